"""The `Verify` stream and its blocking client."""

import itertools
import queue
import time

import pytest
from serving import Server, Stub, ThreadServer, wait_until

import memindex
from memindex.errors import ArgumentError, ArgumentTypeError
from memindex.service import UnavailableError, verify
from memindex.service import index_pb2 as pb
from memindex.service.limits import Limits


@pytest.mark.parametrize(("min_length", "sources"), [(50, 1), (8, 0), (20, 10**6)])
def test_verdicts_are_those_of_brute_force(remote, local, corpus, min_length, sources):
    verdicts = list(verify(remote, enumerate(corpus.queries), min_length, sources))
    assert [verdict.id for verdict in verdicts] == list(range(len(corpus.queries)))
    for verdict, query in zip(verdicts, corpus.queries, strict=True):
        tokens = corpus.tokens(query)
        spans = [span[1:] for span in corpus.naive.scan([tokens], min_length)]
        assert [span[:2] for span in verdict.spans] == spans
        assert [s[:4] for s in verdict.spans] == [s[1:] for s in local.scan([query], min_length)]
        assert (verdict.tokens, verdict.fingerprint) == (len(tokens), local.info.fingerprint)
        covered = {place for start, length in spans for place in range(start, start + length)}
        assert verdict.memorized_tokens == len(covered)
        for span in verdict.spans[:3]:
            places = corpus.naive.occurrences(tokens[span.start : span.start + span.length])
            assert span.count == len(places)
            assert len(span.sources) == min(sources, len(places))
            assert {source[:2] for source in span.sources} <= set(places)


def test_bad_generations_fail_alone(folder):
    bad = {100: [1, -2], 200: [1.5], 300: "a" * 501, 400: "a" * 9000}
    generations = {number: bad.get(number, "ab" * 30) for number in range(1000)}
    limits = Limits(message_bytes=4096, query_tokens=500)
    with (
        ThreadServer(folder, limits=limits) as server,
        memindex.open(server.url) as ix,
    ):
        verdicts = list(verify(ix, generations))
    assert [verdict.id for verdict in verdicts if verdict.error] == list(bad)
    assert [v.memorized_tokens for v in verdicts if not v.error] == [60] * 996
    with pytest.raises(ArgumentError, match="501 tokens"):
        _ = verdicts[300].spans


def test_ids_come_back_from_the_server(stub):
    requests = [pb.VerifyRequest(id="x", text="ab" * 30), pb.VerifyRequest(id="y", min_length=0)]
    first, second = stub.method("Verify")(iter(requests))
    assert (first.id, first.memorized_tokens, first.HasField("error")) == ("x", 60, False)
    assert (second.id, second.error.code) == ("y", 3)


def test_a_lone_surrogate_and_a_long_repeat(remote, corpus):
    broken, repeat = verify(remote, enumerate(["\ud800" + "ab" * 30, "a" * 20_000]))
    assert [span[2:4] for span in broken.spans] == [(1, 61)]
    assert repeat.memorized_tokens == 20_000
    assert {span.count for span in repeat.spans} == {
        corpus.naive.count([97] * repeat.spans[0].length)
    }


def test_each_verdict_comes_without_waiting_for_the_next_generation(remote):
    generations = queue.Queue()
    verdicts = verify(remote, iter(generations.get, None))
    for number in range(3):
        generations.put((number, "ab"))
        assert next(verdicts).id == number
    generations.put(None)
    assert list(verdicts) == []


def test_a_failing_source_is_raised_after_its_verdicts(remote):
    def generations():
        yield "first", "ab"
        raise KeyError("mine")

    verdicts = verify(remote, generations())
    assert next(verdicts).id == "first"
    with pytest.raises(KeyError, match="mine"):
        next(verdicts)
    with pytest.raises(ArgumentTypeError, match="pairs"):
        list(verify(remote, ["ab"]))


def test_a_server_that_is_behind_stops_reading(gated):
    sent = itertools.count()
    request = pb.VerifyRequest(tokens=[gated.SLOW] * 50_000).SerializeToString()
    with ThreadServer(gated) as server, Stub(server) as stub:
        call = stub.method("Verify")(request for _ in itertools.takewhile(lambda n: n < 5000, sent))
        wait_until(lambda: server.metric("memindex_queued_bytes") > 4_000_000)
        time.sleep(0.5)
        assert server.metric("memindex_queued_bytes") < 5_000_000
        assert next(sent) < 1000
        call.cancel()
        assert gated.cancelled.wait(60)
        wait_until(lambda: server.metric("memindex_queued_bytes") == 0)


def test_a_client_that_is_behind_stops_taking(server, remote):
    numbers = itertools.count()
    verdicts = verify(remote, ((number, "ab") for number in numbers))
    next(verdicts)
    time.sleep(0.5)
    assert next(numbers) < 1100
    verdicts.close()
    wait_until(lambda: server.metric("memindex_open_calls") == 0)


def test_restarts_lose_and_repeat_nothing(folder):
    generations = ((number, "ab" * (25 + number % 40)) for number in range(2500))
    with Server(folder) as server, memindex.open(server.url) as index:
        seen = []
        for verdict in verify(index, generations):
            seen.append((verdict.id, verdict.memorized_tokens))
            if verdict.id == 100:
                server.kill()
                server.start()
            elif verdict.id == 1200:
                assert server.stop() == 0
                server.start()
    assert seen == [(number, 2 * (25 + number % 40)) for number in range(2500)]


def test_a_restart_while_the_source_is_waiting(folder):
    generations = queue.Queue()
    with Server(folder) as server, memindex.open(server.url) as index:
        verdicts = verify(index, iter(generations.get, None))
        generations.put((0, "ab"))
        assert next(verdicts).id == 0
        assert server.stop() == 0
        server.start()
        for item in ((1, "ab"), (2, "ab"), None):
            generations.put(item)
        assert [verdict.id for verdict in verdicts] == [1, 2]


def test_a_server_that_stays_away_is_an_error(folder):
    with ThreadServer(folder) as server:
        index = memindex.open(server.url, retry_for=0.2)
    with index, pytest.raises(UnavailableError):
        list(verify(index, [(0, "ab")]))
