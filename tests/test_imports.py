import ast
import subprocess
import sys
from importlib.util import resolve_name
from pathlib import Path

import pytest

import metricbook

PACKAGE = Path(metricbook.__file__).parent
LAYERS = [
    {"colour_science", "errors", "paths"},
    {"solvers"},
    {"learners", "ovk", "baselines", "bounds", "imaging", "datasets", "__init__"},
    {"experiments"},
    {"book"},
    {"cli", "__main__"},
]
RANK = {name: rank for rank, layer in enumerate(LAYERS) for name in layer}


def layers_imported(source, package):
    """The ranks of what a module imports from metricbook, however the import is written."""
    names = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            names += [f"{module}.{alias.name}" for alias in node.names]
    parts = [[*name.split("."), ""] for name in names]
    return {
        RANK.get(second, RANK["__init__"]) for first, second, *_ in parts if first == "metricbook"
    }


def test_imports_point_one_way():
    for path in PACKAGE.rglob("*.py"):
        parts = path.relative_to(PACKAGE.parent).with_suffix("").parts
        imported = layers_imported(path.read_text(encoding="utf-8"), ".".join(parts[:-1]))
        assert max(imported, default=0) <= RANK[parts[1]], f"{path} imports from a later layer"


@pytest.mark.parametrize(
    "source",
    [
        "import metricbook.book.style",
        "from metricbook import book",
        "from ..book.style import GREY",
        "def f():\n    from .. import book",
    ],
)
def test_every_form_of_import_is_seen(source):
    assert layers_imported(source, "metricbook.solvers") == {RANK["book"]}


def test_the_library_loads_no_book_dependency():
    code = "import sys, metricbook, metricbook.cli; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"matplotlib", "colour", "cvxpy", "IPython", "jupyter_core", "sphinx"} & set(loaded)
