import shutil
from types import SimpleNamespace

import pytest
from audit.planting import build_corpus, read_jsonl

import memindex


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    return build_corpus(tmp_path_factory.mktemp("audit"))


@pytest.fixture(scope="session")
def index(folder):
    with memindex.open(folder) as opened:
        yield opened


@pytest.fixture(scope="session")
def folded(tmp_path_factory):
    with memindex.open(build_corpus(tmp_path_factory.mktemp("folded"), fold=True)) as opened:
        yield opened


@pytest.fixture
def check(index, tmp_path):
    """Audit texts, records or a path. The result has each output as an attribute."""

    def run(generations, **options):
        if isinstance(generations, list):
            generations = [{"text": g} if isinstance(g, str) else g for g in generations]
        out = tmp_path / "report"
        summary = memindex.check(generations, **{"index": index, "out": out} | options)
        rows = {path.stem: read_jsonl(path) for path in out.glob("*.jsonl")}
        return SimpleNamespace(summary=summary, page=out / "report.html", **rows)

    return run


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    program = shutil.which("chromium")
    if not program:
        pytest.skip("needs Chromium on the PATH")
    with sync_playwright() as playwright:
        # Nothing but the page under test can be reached.
        offline = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        yield playwright.chromium.launch(executable_path=program, args=[offline])


@pytest.fixture
def tab(browser):
    """A page, with the addresses that it asked for as `tab.asked`."""
    page = browser.new_page()
    page.asked = []
    page.on("request", lambda request: page.asked.append(request.url))
    yield page
    page.close()
