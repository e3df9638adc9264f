"""A chapter as the notebook that its page offers, readable in a Jupyter that knows no MyST."""

import re
from ast import literal_eval
from pathlib import Path

import nbformat
from docutils import nodes
from nbformat import NotebookNode
from nbformat.v4 import new_markdown_cell, new_output
from sphinx.application import Sphinx

from metricbook.book.citable import MIME_TYPE
from metricbook.book.citation import Edition

_PREFACE = """\
*A chapter of metricbook, {edition}. It runs from any folder once you have run
`pip install ".[book]"` in a clone. Numbers in the text are those of the saved run; figures, tables
and printed output follow yours.*"""
# In order: comments and labels, the fences of theorems and solutions, and roles.
_PLAINER = (
    (r"(?m)^(\([\w-]+\)=|:(label|class|name|nonumber):.*|:{3,})$\n?", ""),
    (r"(?m)^:{3,}\{admonition\} *(.*)", r"**\1.**"),
    (r"(?m)^:{3,}\{(?:prf:)?(\w+)\} *(.*)", lambda m: f"**{m[1].title()}.** {m[2]}\n"),
    (r"(?m)\$\$ \(([\w-]+)\)$", r"$$\n(`\1`)"),
    (r"\{(?:doc|ref|numref|prf:ref)\}`([^`<]+?)\s*<[^`]+>`", r"\1"),
    (r"\{cite:\w+\}`([^`]+)`", r"[\1]"),
    (r"\{[a-z:]+\}`(?:~[\w.]+\.)?([^`]+)`", r"`\1`"),
)


def handout(notebook: NotebookNode, edition: Edition) -> NotebookNode:
    """Plain Markdown for the text, a caption for each figure, and no trace of the build."""
    quoted = {}
    for cell in notebook.cells:
        cell.metadata = {key: cell.metadata[key] for key in ("tags",) if cell.metadata.get(key)}
        if cell.cell_type != "code":
            continue
        outputs = []
        for output in cell.outputs:
            if scrap := output.get("metadata", {}).get("scrapbook"):
                quoted[scrap["name"]] = literal_eval(
                    output.data[f"{scrap['mime_prefix']}text/plain"]
                )
                continue
            outputs.append(output)
            if item := output.get("data", {}).pop(MIME_TYPE, None):
                caption = _plain(f"`{item['label']}`: {item['caption']}")
                outputs.append(new_output("display_data", {"text/markdown": caption}))
        cell.outputs = outputs
    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            text = re.sub(r"\{glue:text\}`(\w+)`", lambda m: quoted.get(m[1], m[0]), cell.source)
            cell.source = _plain(text)
    notebook.cells.insert(0, new_markdown_cell(_PREFACE.format(edition=edition)))
    notebook.metadata = {key: notebook.metadata[key] for key in ("kernelspec", "language_info")}
    return notebook


def _plain(text: str) -> str:
    for pattern, replacement in _PLAINER:
        text = re.sub(pattern, replacement, text)
    return text


def offer_notebook(app: Sphinx, doctree: nodes.document) -> None:
    """Put a link to the notebook under a chapter's title."""
    page = app.env.docname
    if "kernelspec" in app.env.metadata[page] and (title := doctree.next_node(nodes.title)):
        path = f"{'../' * page.count('/')}_sources/{page}.ipynb"
        link = f'<p class="handout"><a href="{path}" download>Download this notebook</a></p>'
        title.parent.insert(title.parent.index(title) + 1, nodes.raw("", link, format="html"))


def write_handouts(app: Sphinx) -> None:
    """Replace the executed notebooks beside the pages, which the theme's button offers too."""
    for page, metadata in app.env.metadata.items():
        if "kernelspec" in metadata:
            executed = Path(app.env.mystnb_config.output_folder, f"{page}.ipynb")  # type: ignore[attr-defined]
            notebook = handout(nbformat.read(executed, as_version=4), Edition.of(app.config))
            nbformat.write(notebook, Path(app.outdir, "_sources", f"{page}.ipynb"))
