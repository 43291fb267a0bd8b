import threading

import pytest
from conformance import Corpus
from serving import Server, Stub

import memindex
from memindex.errors import CancelledError
from memindex.index.local import LocalBackend
from memindex.index.operations.matches import SCAN


@pytest.fixture(autouse=True)
def _no_credentials(monkeypatch):
    for name in ("TOKEN", "TOKEN_FILE", "TLS_CA", "TLS_CERT", "TLS_KEY", "PLAINTEXT_TOKEN"):
        monkeypatch.delenv(f"MEMINDEX_{name}", raising=False)


@pytest.fixture(scope="session")
def corpus():
    return Corpus("text")


@pytest.fixture(scope="session")
def folder(corpus, tmp_path_factory):
    """The index of `corpus`. Do not change it."""
    folder = tmp_path_factory.mktemp("service") / "index"
    corpus.build(folder).close()
    return folder


@pytest.fixture(scope="session")
def local(folder):
    return memindex.open(folder)


@pytest.fixture(scope="session")
def server(folder, memindex_program):
    with Server(folder, "--no-auth", program=memindex_program) as server:
        yield server


@pytest.fixture
def stub(server):
    with Stub(server) as stub:
        yield stub


@pytest.fixture
def remote(server):
    with memindex.open(server.url) as index:
        yield index


class Gated(LocalBackend):
    """A real backend whose scans of a query that starts with `SLOW` wait for `gate`."""

    SLOW = 254

    def __init__(self, folder):
        super().__init__(folder)
        self.gate = threading.Event()
        self.entered = threading.Semaphore(0)
        self.cancelled = threading.Event()
        self._scan, self.searches[SCAN] = self.searches[SCAN], self.scan

    def scan(self, batch, min_length, cancel):
        if batch.size and batch.tokens[0] == self.SLOW:
            self.entered.release()
            while not self.gate.wait(0.01):
                if cancel.cancelled:
                    self.cancelled.set()
                    raise CancelledError("cancelled")
        return self._scan(batch, min_length, cancel)


@pytest.fixture
def gated(folder):
    backend = Gated(folder)
    yield backend
    backend.gate.set()
