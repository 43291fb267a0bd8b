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
