"""One suite for every transport. test_ray.py runs it on a real cluster too."""

from contextlib import ExitStack, contextmanager
from types import SimpleNamespace

import pytest
from conformance import (
    CHECKS,
    CORPORA,
    Corpus,
    SpelledCorpus,
    check_search,
    check_strings,
    check_trace,
)
from serving import ThreadServer

import memindex
from memindex.index.local import LocalBackend
from memindex.service.client import connect
from memindex.service.cluster.front import Front
from memindex.service.limits import Limits
from memindex.service.server.snapshots import open_local


@pytest.fixture(scope="module", params=CORPORA)
def built(request, tmp_path_factory):
    corpus, folder = Corpus(request.param), tmp_path_factory.mktemp("conformance") / "index"
    corpus.build(folder).close()
    return corpus, folder


def front_over(whole, parts):
    members = [SimpleNamespace(backend=lambda part=part: part, close=part.close) for part in parts]
    return Front(whole.manifest, whole.stored_tokenizer(), members)


def front_of(folder, groups):
    parts = [LocalBackend(folder, 1, (group, groups)) for group in range(groups)]
    return front_over(LocalBackend(folder), parts)


TRANSPORTS = ["local", "grpc", "tight limits", "front", "empty groups"]


@contextmanager
def opened(transport, folder):
    tight = Limits(message_bytes=4096, queries=7, rows=3000)
    servers = {
        "grpc": lambda: ThreadServer(folder),
        "tight limits": lambda: ThreadServer(folder, limits=tight),
        "front": lambda: ThreadServer(front_of(folder, 3)),
        "empty groups": lambda: ThreadServer(front_of(folder, 20)),
    }
    with ExitStack() as stack:
        start = servers.get(transport)
        yield stack.enter_context(
            memindex.open(stack.enter_context(start()).url if start else folder)
        )


@pytest.fixture(scope="module", params=TRANSPORTS)
def index(request, built):
    with opened(request.param, built[1]) as index:
        yield index


@pytest.mark.parametrize("check", CHECKS, ids=lambda check: check.__name__)
def test_conforms(check, index, built):
    check(index, built[0])


def test_strings_are_found_however_they_are_spelled(tmp_path):
    corpus = SpelledCorpus()
    assert corpus.build(tmp_path / "index").info.shards > 3
    for transport in ("local", "grpc", "front"):
        with opened(transport, tmp_path / "index") as index:
            for check in (check_strings, check_search, check_trace):
                check(index, corpus)


def test_all_the_groups_of_a_cluster_look_for_one_spelling(tmp_path):
    texts = ["one\r\ntwo" + "." * 300, "one\ntwo\nthree" + "." * 300]
    memindex.build(
        texts=texts, index=(folder := tmp_path / "index"), tokenizer="bytes", shard_tokens=320
    )
    whole = LocalBackend(folder)
    with ExitStack() as stack:
        servers = [stack.enter_context(ThreadServer(open_local(folder, 1, (n, 2)))) for n in (0, 1)]
        parts = [connect(server.url, subset=(n, 2)) for n, server in enumerate(servers)]
        front = stack.enter_context(memindex.Index(front_over(whole, parts)))
        found = front.locate_batch(["one\r\ntwo", "two\r\nthree"])
    assert [[place.document for place in places] for places in found] == [[0], [1]]
