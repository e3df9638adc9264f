"""The built book, served on loopback under a subpath as GitHub Pages serves it."""

import os
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import yaml
from playwright.sync_api import sync_playwright

from metricbook.paths import ROOT


def pytest_generate_tests(metafunc):
    if "name" in metafunc.fixturenames:
        toc = yaml.safe_load((ROOT / "_toc.yml").read_text(encoding="utf-8"))
        pages = [entry["file"] for part in toc["parts"] for entry in part["chapters"]]
        metafunc.parametrize("name", [toc["root"], *pages])


@pytest.fixture(scope="session")
def html():
    folder = Path(os.environ.get("METRICBOOK_HTML", ROOT / "_build/html")).resolve()
    if not (folder / "index.html").is_file():
        pytest.exit(f"{folder} holds no book: run `make book` first.", 1)
    return folder


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *arguments):
        pass


@pytest.fixture(scope="session")
def site(html):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(QuietHandler, directory=html.parent)) as s:
        threading.Thread(target=s.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{s.server_port}/{html.name}/"
        s.shutdown()


@pytest.fixture(scope="session")
def browser():
    program = os.environ.get("METRICBOOK_BROWSER", "chromium")
    if not (path := shutil.which(program)):
        pytest.exit(f"{program} is not on PATH: install it, or set METRICBOOK_BROWSER.", 1)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-quic"])


@pytest.fixture
def faults():
    """Requests off the site, missing files and script errors. Any left here fails the test."""
    found = []
    yield found
    assert not found


@pytest.fixture
def visit(browser, site, faults):
    """Open a page of the site, and wait for its formulas."""
    contexts = []

    def refuse(route):
        faults.append(f"left the site: {route.request.url}")
        route.abort()

    def open_page(path, width=1300, scheme="light"):
        context = browser.new_context(viewport={"width": width, "height": 800}, color_scheme=scheme)
        contexts.append(context)
        context.set_default_timeout(90_000)
        context.route(lambda url: not url.startswith(site), refuse)
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(f"script error: {error}"))
        page.on("response", lambda r: r.status >= 400 and faults.append(f"{r.status}: {r.url}"))
        page.goto(site + path)
        page.evaluate("async () => { await window.MathJax?.startup?.promise; }")
        return page

    yield open_page
    for context in contexts:
        context.close()
