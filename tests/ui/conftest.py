import pytest
from audit.planting import build_corpus

import memindex
from memindex.ui import UiServer


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    return build_corpus(tmp_path_factory.mktemp("ui"))


@pytest.fixture(scope="session")
def index(folder):
    with memindex.open(folder) as opened:
        yield opened


@pytest.fixture(scope="module")
def ui(index):
    with UiServer(index) as server:
        yield server.url
