"""Limits, batching, fairness and cancellation."""

import asyncio
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import chain

import grpc
import numpy as np
import pytest
from serving import Stub, ThreadServer, wait_until

import memindex
from memindex.errors import ArgumentError, CancelledError
from memindex.index.local import LocalBackend
from memindex.index.operations.matches import SCAN
from memindex.service import OverloadedError
from memindex.service import index_pb2 as pb
from memindex.service.limits import Limits
from memindex.service.server.methods import QUERY_METHODS
from memindex.service.server.metrics import Metrics
from memindex.service.server.scheduler import Scheduler
from memindex.service.server.snapshots import Snapshot, Snapshots
from memindex.service.wire import SERVICE


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """A server, and the tokens of its index's only document."""
    tokens = np.random.default_rng(0).integers(0, 70_000, 1_000_000, np.uint32)
    folder = tmp_path_factory.mktemp("large") / "index"
    memindex.build([tokens], folder).close()
    with ThreadServer(folder) as server:
        yield server, tokens


def test_a_request_of_over_5_mb(large):
    server, tokens = large
    with memindex.open(server.url) as index:
        spans = index.scan([[1], np.concatenate([tokens, tokens[:500_000]]), tokens[:60]])
    assert [span[:3] for span in spans] == [(1, 0, 1_000_000), (1, 1_000_000, 500_000), (2, 0, 60)]


def test_a_tiny_request_with_an_answer_of_over_50_mb(tmp_path):
    name = "a long id " * 100
    memindex.build([[7] * 60_000], tmp_path / "index", ids=[name]).close()
    with (
        ThreadServer(tmp_path / "index") as server,
        memindex.open(server.url) as index,
    ):
        found = index.locate([7], limit=None)
    assert found == [(0, offset, "<memory>", 0, name) for offset in range(60_000)]


def test_a_batch_is_split_and_keeps_its_numbering(large):
    server, tokens = large
    queries = np.tile(tokens, 3).reshape(-1, 100)
    queries[1::2] = 70_001
    before = server.metric("memindex_calls_total", method="Scan")
    with memindex.open(server.url) as index:
        assert index.scan(queries).query.tolist() == list(range(0, len(queries), 2))
        assert np.array_equal(index.document(0).tokens, tokens)
    assert server.metric("memindex_calls_total", method="Scan") - before > 2


def test_cancelling_stops_the_search_itself(large):
    server, _ = large
    novel = np.random.default_rng(1).integers(0, 65_000, 4_000_000, np.uint16)
    request = pb.MatchLengthsRequest()
    request.packed.tokens.data, request.packed.tokens.width = novel.tobytes(), 2
    request.packed.lengths.data, request.packed.lengths.width = np.uint32(len(novel)).tobytes(), 4
    searched = server.metric("memindex_query_tokens_total")
    with Stub(server) as stub:
        call = stub.method("MatchLengths").future(request)
        wait_until(lambda: server.metric("memindex_searches") == 1)
        assert call.cancel()
        wait_until(lambda: server.metric("memindex_searches") == 0)
    # Only a search that reaches its end counts its tokens.
    assert server.metric("memindex_query_tokens_total") == searched


def test_a_timeout_reaches_the_backend(gated):
    with ThreadServer(gated) as server, memindex.open(server.url, timeout=1) as index:
        with pytest.raises(CancelledError, match="timeout"):
            index.scan([[gated.SLOW]])
        assert gated.cancelled.wait(60)


def test_requests_past_a_limit_are_refused(folder):
    limits = Limits(message_bytes=4096, query_tokens=100, queries=5, rows=20)
    with ThreadServer(folder, limits=limits) as server, Stub(server) as stub:
        for method, fields, code in [
            ("Count", {"queries": [{"text": "a" * 5000}]}, "RESOURCE_EXHAUSTED"),
            ("Scan", {"queries": [{}, {"text": "a" * 101}]}, "INVALID_ARGUMENT.*query 1 has 101"),
            ("Count", {"queries": [{}] * 6}, "INVALID_ARGUMENT.*of 5 queries"),
            ("Locate", {"queries": [{"text": "a"}], "limit": 21}, "INVALID_ARGUMENT.*occurrences"),
            ("NextTokens", {"queries": [{}] * 5}, "INVALID_ARGUMENT.*next tokens"),
            ("GetDocument", {"document": 3}, "INVALID_ARGUMENT.*100 at a time"),
        ]:
            with pytest.raises(grpc.RpcError, match=f"(?s){code}"):
                getattr(stub, method)(**fields)
        with memindex.open(server.url) as index:
            with pytest.raises(ArgumentError, match="query 700 has 101 tokens"):
                index.count_batch([[1]] * 700 + [[1] * 101] + [[1]] * 299)
            with pytest.raises(ArgumentError, match=r"query 7: .* lower the limit"):
                index.locate_batch([[1]] * 7 + ["a"], limit=None)
            assert np.array_equal(
                index.document(3).tokens, memindex.open(folder).document(3).tokens
            )


@pytest.mark.parametrize("limit", [{"rows": 400}, {"query_tokens": 400}], ids=str)
def test_a_scan_fits_any_query_to_the_limits(folder, local, corpus, limit):
    rng = random.Random(0)
    texts = [query[:40] for query in corpus.queries if isinstance(query, str)]
    queries = ["ab", "a" * 3000, *("".join(rng.choices(texts, k=30)) for _ in range(5)), "é"]
    with ThreadServer(folder, limits=Limits(**limit)) as server, memindex.open(server.url) as index:
        for min_length in (1, 20, 85, 1000):
            assert list(index.scan(queries, min_length)) == list(local.scan(queries, min_length))
    assert len(local.scan(queries, 85)) > 2000


def test_a_match_too_long_for_the_windows_is_an_error(folder):
    with (
        ThreadServer(folder, limits=Limits(query_tokens=60)) as server,
        memindex.open(server.url) as index,
        pytest.raises(ArgumentError, match="query 1 has a match of over 30"),
    ):
        index.scan(["a", "a" * 90])


def test_huge_queries_fill_the_queue_and_starve_no_small_one(gated, local):
    huge = [np.full(100_000, gated.SLOW)]
    with (
        ThreadServer(gated, limits=Limits(queued_bytes=1_000_000), threads=2) as server,
        memindex.open(server.url) as patient,
        memindex.open(server.url, retry_for=0) as hasty,
        ThreadPoolExecutor(12) as pool,
    ):
        scans = [pool.submit(patient.scan, huge) for _ in range(12)]
        wait_until(lambda: server.metric("memindex_queued_bytes") >= 900_000)
        with pytest.raises(OverloadedError):
            hasty.scan(huge)
        assert list(hasty.scan(["abab"], 2)) == list(local.scan(["abab"], 2))
        assert server.metric("memindex_queued_bytes") <= 1_000_000
        gated.gate.set()
        assert [len(scan.result()) for scan in scans] == [0] * 12
        wait_until(lambda: server.metric("memindex_queued_bytes") == 0)


def test_a_slow_small_query_holds_up_no_other(gated):
    with ThreadServer(gated) as server, Stub(server) as stub:
        slow = stub.method("Scan").future(pb.ScanRequest(queries=[{"tokens": [gated.SLOW]}]))
        assert gated.entered.acquire(timeout=60)
        assert stub.Scan(queries=[{"text": "ab" * 30}]).length == [60]
        assert slow.cancel()
        assert gated.cancelled.wait(60)


def test_too_many_calls_are_refused(gated):
    with ThreadServer(gated, limits=Limits(calls=1)) as server, Stub(server) as stub:
        slow = stub.method("Scan").future(pb.ScanRequest(queries=[{"tokens": [gated.SLOW]}]))
        assert gated.entered.acquire(timeout=60)
        with pytest.raises(grpc.RpcError, match="RESOURCE_EXHAUSTED"):
            stub.GetInfo()
        gated.gate.set()
        slow.result()
        assert stub.GetInfo().limits.calls == 1


def test_stalled_uploads_are_limited_and_hold_up_no_one(folder, monkeypatch):
    monkeypatch.setattr("memindex.service.server.admission._MOST_ARRIVING", 2)
    release = threading.Event()

    def late():
        release.wait(60)
        yield b""

    with ThreadServer(folder) as server, Stub(server) as stub:
        count = stub.channel.stream_unary("/memindex.v1.IndexService/Count")
        calls = [count.future(late()) for _ in range(3)]
        wait_until(lambda: any(call.done() for call in calls))
        assert stub.Count(queries=[{"text": "ab"}]).counts[0]
        release.set()
        assert sorted(call.code().name for call in calls) == ["OK", "OK", "RESOURCE_EXHAUSTED"]


def test_small_requests_share_a_search_and_keep_their_own_answers(local, corpus):
    queries = [query for query in corpus.queries if query != [2**40, 1]]
    requests = [
        pb.ScanRequest(queries=[{"text" if isinstance(query, str) else "tokens": query}] * 2)
        for query in queries
    ]
    requests[10].queries.add(text="a", tokens=[1])
    metrics = Metrics()

    async def submit_together():
        snapshots = Snapshots(lambda: Snapshot(local), None, metrics)
        scan = next(method for method in QUERY_METHODS if method.name == "Scan")
        with closing(Scheduler(snapshots, Limits(), metrics, 1)) as scheduler:
            return await asyncio.gather(
                *(scheduler.submit(scan, request.SerializeToString()) for request in requests)
            )

    answers = asyncio.run(submit_together())
    assert "query 2 has both" in answers[10].message
    del answers[10], queries[10]
    for answer, query in zip(answers, queries, strict=True):
        found, spans = pb.ScanResponse.FromString(answer), local.scan([query] * 2)
        for name in ("query", "start", "length", "char_start", "char_end"):
            column = getattr(spans, name)
            assert list(getattr(found, name)) == ([] if column is None else column.tolist())
    assert metrics.registry.get_sample_value("memindex_batch_requests_count") == 1
    assert metrics.registry.get_sample_value("memindex_batch_requests_sum") == len(answers)


def test_an_unexpected_failure_logs_no_query(folder, caplog):
    def broken(batch, *_):
        raise RuntimeError(bytes(batch.tokens.tolist()).decode())

    backend = LocalBackend(folder)
    backend.searches[SCAN] = broken
    private = "my private text"
    with ThreadServer(backend) as server, memindex.open(server.url) as index:
        with pytest.raises(memindex.Error, match="RuntimeError"):
            index.scan([private])
        assert index.longest_match("ab")
    assert "RuntimeError" in caplog.text
    assert private not in caplog.text


@pytest.mark.parametrize("method", ["Locate", "Verify"])
def test_answers_that_nobody_reads_do_not_pile_up(tmp_path, method):
    memindex.build([[7] * 1000], tmp_path / "index", ids=["a long id " * 100]).close()
    limits = Limits(queued_bytes=7_000_000)  # three answers, and gRPC's copies of them
    request = {
        "Locate": pb.LocateRequest(queries=[{"tokens": [7]}], limit=1000),
        "Verify": pb.VerifyRequest(tokens=[7], min_length=1, sources=1000),
    }[method].SerializeToString()
    with (
        ThreadServer(tmp_path / "index", limits=limits) as server,
        Stub(server, ("grpc.http2.bdp_probe", 0), ("grpc.http2.lookahead_bytes", 1024)) as stub,
    ):
        unread = stub.channel.stream_stream(f"/{SERVICE}/{method}")
        calls = [unread(iter([request])) for _ in range(20)]
        wait_until(lambda: server.metric("memindex_query_tokens_total") == 20)
        wait_until(lambda: server.metric("memindex_queued_bytes") > 4_000_000)
        assert server.metric("memindex_queued_bytes") <= limits.queued_bytes
        with pytest.raises(grpc.RpcError, match="RESOURCE_EXHAUSTED"):
            list(chain(*calls))
        for call in calls:
            call.cancel()
        wait_until(lambda: server.metric("memindex_queued_bytes") == 0)
