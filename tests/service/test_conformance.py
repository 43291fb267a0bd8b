"""One suite for every transport. test_ray.py runs it on a real cluster too."""

from contextlib import ExitStack
from types import SimpleNamespace

import pytest
from conformance import CHECKS, CORPORA, Corpus
from serving import ThreadServer

import memindex
from memindex.index.local import LocalBackend
from memindex.service.cluster.front import Front
from memindex.service.limits import Limits


@pytest.fixture(scope="module", params=CORPORA)
def built(request, tmp_path_factory):
    corpus, folder = Corpus(request.param), tmp_path_factory.mktemp("conformance") / "index"
    corpus.build(folder).close()
    return corpus, folder


def front_of(folder, groups):
    whole = LocalBackend(folder)
    parts = [LocalBackend(folder, 1, (group, groups)) for group in range(groups)]
    members = [SimpleNamespace(backend=lambda part=part: part, close=part.close) for part in parts]
    return Front(whole.manifest, whole.stored_tokenizer(), members)


@pytest.fixture(scope="module", params=["local", "grpc", "tight limits", "front", "empty groups"])
def index(request, built):
    _, folder = built
    tight = Limits(message_bytes=4096, queries=7, rows=3000)
    servers = {
        "grpc": lambda: ThreadServer(folder),
        "tight limits": lambda: ThreadServer(folder, limits=tight),
        "front": lambda: ThreadServer(front_of(folder, 3)),
        "empty groups": lambda: ThreadServer(front_of(folder, 20)),
    }
    with ExitStack() as stack:
        start = servers.get(request.param)
        yield stack.enter_context(
            memindex.open(stack.enter_context(start()).url if start else folder)
        )


@pytest.mark.parametrize("check", CHECKS, ids=lambda check: check.__name__)
def test_conforms(check, index, built):
    check(index, built[0])
