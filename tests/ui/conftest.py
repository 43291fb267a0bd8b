import pytest
from audit.conftest import folder as folder
from audit.conftest import index as index

from memindex.ui import UiServer


@pytest.fixture(scope="module")
def ui(index):
    with UiServer(index) as server:
        yield server.url
