"""Starting, stopping, new commits and subsets."""

import shutil
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from serving import Server, Stub, ThreadServer, wait_until

import memindex
from memindex.errors import ArgumentError, DamagedIndexError
from memindex.service import IndexChangedError, verify
from memindex.service import index_pb2 as pb
from memindex.service.server.snapshots import open_local


@pytest.fixture
def own(folder, tmp_path):
    """A copy of the index, to change."""
    return shutil.copytree(folder, tmp_path / "own")


def add_text(folder, text):
    source = folder.parent / f"{text}.jsonl"
    source.write_text(f'{{"text": "{text}"}}\n')
    memindex.add(source, folder).close()


def test_it_says_where_it_listens_and_stops_on_sigterm(folder):
    command = [sys.executable, "-m", "memindex", "serve", "--index", folder]
    command += ["--listen", "localhost:0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            said, _, address = process.stdout.readline().strip().rpartition(" ")
            assert said == "listening on"
            with memindex.open(f"grpc://{address}") as index:
                assert index.count("a")
        finally:
            process.terminate()
    assert process.returncode == 0


def test_mistakes_get_one_message(cli, folder, server):
    assert "no index" in cli("serve", "--listen", "127.0.0.1:0", status=1).stderr
    assert "HOST:PORT" in cli("serve", "--listen", "50051", status=2).stderr
    taken = cli("serve", "--index", folder, "--listen", server.address, status=1)
    assert "in use" in taken.stderr
    assert len(taken.stderr.splitlines()) == 1


@pytest.mark.parametrize("taken", ["127.0.0.1", "::1"])
def test_a_name_is_refused_if_any_of_its_addresses_is_taken(cli, folder, taken):
    family = socket.AF_INET6 if ":" in taken else socket.AF_INET
    with socket.create_server((taken, 0), family=family) as other:
        listen = f"localhost:{other.getsockname()[1]}"
        done = cli("serve", "--index", folder, "--listen", listen, status=1, timeout=60)
    assert "in use" in done.stderr


def test_a_stop_lets_calls_finish_and_tells_health_watchers(gated):
    server = ThreadServer(gated, grace=60)
    with Stub(server) as stub, ThreadPoolExecutor(1) as pool:
        watch = health_pb2_grpc.HealthStub(stub.channel).Watch(health_pb2.HealthCheckRequest())
        assert next(watch).status == health_pb2.HealthCheckResponse.SERVING
        request = pb.ScanRequest(queries=[{"tokens": [gated.SLOW]}, {"text": "ab" * 30}])
        call = stub.method("Scan").future(request)
        assert gated.entered.acquire(timeout=60)
        stopping = pool.submit(server.__exit__)
        assert next(watch).status == health_pb2.HealthCheckResponse.NOT_SERVING
        assert not stopping.done()
        gated.gate.set()
        assert call.result().length == [60]
        stopping.result(30)


def test_a_new_commit_drops_no_call_and_surprises_no_client(own, memindex_program):
    done = threading.Event()
    with (
        Server(own, "--no-auth", program=memindex_program) as server,
        Stub(server) as stub,
        ThreadPoolExecutor(2) as pool,
    ):

        def hammer(count):
            counts = [count()]
            while not done.is_set():
                counts.append(count())
            return [*counts, count()]

        pinned, follower = memindex.open(server.url), memindex.open(server.url, follow=True)
        streamer = memindex.open(server.url, follow=True)
        hammers = [
            pool.submit(hammer, lambda: stub.Count(queries=[{"text": "new"}]).counts[0]),
            pool.submit(hammer, lambda: follower.count("new")),
        ]
        try:
            assert not memindex.longest_match("new", 3, index=server.url)
            wait_until(lambda: server.metric("memindex_calls_total", method="Count") > 20)
            add_text(own, "new one")
            wait_until(lambda: server.metric("memindex_reloads_total", outcome="done"))
            add_text(own, "new two")
            with memindex.open(server.url) as fresh:  # sees a commit at once
                assert fresh.count("new") == 2
        finally:
            done.set()
        for counts in (hammering.result() for hammering in hammers):
            assert counts == sorted(counts)
            assert (counts[0], counts[-1]) == (0, 2)

        assert memindex.longest_match("new", 3, index=server.url)
        assert next(verify(streamer, [(0, "new two")], 7)).memorized_tokens == 7
        with pytest.raises(IndexChangedError, match="follow=True"):
            pinned.count("new")
        with pytest.raises(IndexChangedError):
            list(verify(pinned, [(0, "new")]))


def test_a_rebuild_under_the_server(own, memindex_program):
    with (
        Server(own, program=memindex_program) as server,
        memindex.open(server.url, follow=True) as index,
    ):
        assert index.count("ab")
        shutil.rmtree(own)
        wait_until(lambda: "still serving" in server.log)
        assert index.count("ab")
        memindex.build([[1, 2, 3]], own).close()
        wait_until(lambda: "now serving" in server.log)
        with pytest.raises(IndexChangedError, match="another tokenizer"):
            index.count([1])


def mapped_but_deleted(folder):
    lines = Path("/proc/self/maps").read_text().splitlines()
    return [line for line in lines if str(folder) in line and line.endswith("(deleted)")]


@pytest.mark.parametrize("can_reopen", [True, False])
def test_erased_text_is_neither_given_nor_held(tmp_path, monkeypatch, can_reopen):
    # Only the call itself can notice the commit in time.
    monkeypatch.setattr("memindex.service.server.running._POLL_SECONDS", 60)
    folder, texts = tmp_path / "index", ["a secret", "kept"]
    memindex.build(texts=texts, index=folder, tokenizer="bytes", ids=["e", "k"]).close()
    with ThreadServer(folder, watch=folder) as server, Stub(server) as stub:
        assert stub.GetDocument(document=0).text == "a secret"
        memindex.remove(index=folder, ids=["e"])
        if can_reopen:
            assert stub.GetDocument(document=0).text == "kept"
        else:
            next(folder.glob("*.suffixes")).unlink()
            with pytest.raises(grpc.RpcError, match="cannot open its index"):
                stub.GetDocument(document=0)
        assert not mapped_but_deleted(folder)


def test_damage_is_reported_and_the_server_recovers(own, local):
    saved = {path: path.read_bytes() for path in own.glob("*.text")}
    query, request = [97, 98], health_pb2.HealthCheckRequest()

    def truncate():
        for path in saved:
            path.write_bytes(b"")

    def restore():
        for path, data in saved.items():
            path.unlink()
            path.write_bytes(data)

    with ThreadServer(own) as server, memindex.open(server.url) as index, Stub(server) as stub:
        health = health_pb2_grpc.HealthStub(stub.channel)
        # As after another NFS client's commit: the open files are bad, and the folder is whole.
        truncate()
        restore()
        assert index.count(query) == local.count(query)
        assert server.metric("memindex_reloads_total", outcome="done") == 1

        truncate()
        for _ in range(2):
            with pytest.raises(DamagedIndexError):
                index.count(query)
        wait_until(
            lambda: health.Check(request).status == health_pb2.HealthCheckResponse.NOT_SERVING
        )
        restore()
        wait_until(lambda: health.Check(request).status == health_pb2.HealthCheckResponse.SERVING)
        assert index.count(query) == local.count(query)


def test_a_subset_answers_only_those_who_ask_for_one(folder, local, server, memindex_program):
    with (
        Server(folder, "--shards", "0/2", "--no-auth", program=memindex_program) as first,
        ThreadServer(open_local(folder, 1, (1, 2))) as second,
    ):
        with pytest.raises(ArgumentError, match="only group 0/2"):
            memindex.open(first.url)
        with Stub(first) as stub, pytest.raises(grpc.RpcError, match="FAILED_PRECONDITION"):
            stub.Scan(queries=[{"text": "ab"}])
        with (
            memindex.open(first.url, subset=(0, 2)) as low,
            memindex.open(second.url, subset=(1, 2)) as high,
        ):
            assert 0 < low.count("ab") == local.count("ab") - high.count("ab") < local.count("ab")
    with pytest.raises(ArgumentError, match="whole index"):
        memindex.open(server.url, subset=(0, 2))


def test_subsets_of_equal_content_cut_in_other_places_do_not_mix(own):
    before = open_local(own, 1, (0, 2))
    memindex.compact(own)
    after = open_local(own, 1, (0, 2))
    assert before.info.fingerprint == after.info.fingerprint
    with pytest.raises(IndexChangedError):
        after.check(pb.Expectation(subset=before.subset))
