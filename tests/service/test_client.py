"""The blocking and asyncio clients."""

import asyncio
import multiprocessing
import pickle
import socket
import subprocess
import sys
import threading
from inspect import iscoroutinefunction

import pytest
from serving import Server, ThreadServer, wait_until

import memindex
from memindex.errors import ArgumentError, ArgumentTypeError
from memindex.index.operations import OPERATIONS
from memindex.service import AsyncIndex, IndexChangedError, UnavailableError, open_async


def test_info_is_the_local_info(remote, local):
    assert remote.info == local.info


@pytest.mark.parametrize("address", ["grpc://", "grpc://host", "grpc://unix:/x", "grpc://h:70000"])
def test_a_malformed_address(address):
    with pytest.raises(ArgumentError, match="HOST:PORT"):
        memindex.open(address)


def test_mistaken_options(server):
    with pytest.raises(ArgumentTypeError, match=r"tiemout: .* timeout"):
        memindex.open(server.url, tiemout=1)
    with pytest.raises(ArgumentError, match="seconds"):
        memindex.open(server.url, timeout=-1)
    with pytest.raises(ArgumentTypeError, match="token is a str"):
        memindex.open(server.url, token=b"0123456789abcdef")
    with pytest.raises(ArgumentError, match="subset"):
        memindex.open(server.url, subset=3)


@pytest.mark.parametrize("timeout", [10**12, float("inf")])
def test_a_huge_timeout_is_not_one_that_has_passed(server, local, timeout):
    with memindex.open(server.url, timeout=timeout) as index:
        assert index.count("ab") == local.count("ab")


def test_no_server_is_a_plain_error(cli):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        url = f"grpc://127.0.0.1:{reserved.getsockname()[1]}"
        with pytest.raises(UnavailableError, match="memindex serve"):
            memindex.open(url, wait=0)
        assert len(cli("info", "--index", url, status=1).stderr.splitlines()) == 1


def test_the_callers_tokenizer_must_be_the_indexs(server, tmp_path):
    memindex.open(server.url, tokenizer="bytes").close()
    folded = memindex.build(texts=["a"], index=tmp_path / "a", tokenizer="bytes", fold=True)
    bare = memindex.build([[1]], tmp_path / "b")
    for index, cause in ((folded, "send text"), (bare, "no tokenizer")):
        with ThreadServer(index) as other, pytest.raises(ArgumentError, match=cause):
            memindex.open(other.url, tokenizer="bytes")


def test_a_batch_rides_out_a_restart(folder, local, corpus):
    queries = corpus.short * 1000
    with Server(folder) as server, memindex.open(server.url) as index:
        assert index.tokenizer
        server.kill()
        restart = threading.Thread(target=server.start)
        restart.start()
        assert index.count_batch(queries).tolist() == local.count_batch(queries).tolist()
        restart.join()


def test_a_restart_on_another_index_is_noticed(tmp_path):
    memindex.build([[1, 2]], tmp_path / "first").close()
    memindex.build([[3, 4]], tmp_path / "second").close()
    with ThreadServer(tmp_path / "first") as server:
        index = memindex.open(server.url)
        copy = pickle.dumps(index)
    with ThreadServer(tmp_path / "second", port=server.port):
        for stale in (index, pickle.loads(copy)):
            with stale, pytest.raises(IndexChangedError):
                stale.count([1, 2])


def test_spawned_workers_are_given_an_open_index(remote, local, corpus):
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert pool.map(remote.count, corpus.short) == local.count_batch(corpus.short).tolist()


def test_workers_forked_before_connecting_work_and_later_ones_get_advice(server):
    script = """
import multiprocessing, sys, memindex, memindex.service
def ask(text):
    try:
        return memindex.longest_match(text, index=sys.argv[1]).length
    except memindex.Error as error:
        return "spawn" in str(error)
for _ in range(2):
    with multiprocessing.get_context("fork").Pool(2) as pool:
        print(pool.map(ask, ["ab", "abab"]), ask("ab"))
"""
    said = subprocess.check_output([sys.executable, "-c", script, server.url], timeout=60)
    assert said == b"[2, 4] 2\n[True, True] 2\n"


def test_asyncio_has_every_query(server, local, corpus):
    assert all(iscoroutinefunction(getattr(AsyncIndex, own.method)) for own in OPERATIONS)

    async def main():
        async with await open_async(server.url) as index:
            matches = await asyncio.gather(*map(index.longest_match, corpus.queries))
            assert matches == local.longest_match_batch(corpus.queries)
            assert list(await index.scan(corpus.queries, 9)) == list(local.scan(corpus.queries, 9))
            passage = await index.document(1, 0, 30)
            assert (passage.text, passage.row) == (local.document(1)[:30].text, 1)
            with pytest.raises(ArgumentError):
                await index.count([-1])
            async with pickle.loads(pickle.dumps(index)) as copy:
                assert await copy.count("ab") == local.count("ab")

    asyncio.run(main())


def test_cancelling_a_task_stops_the_server(gated):
    async def main():
        async with await open_async(server.url) as index:
            task = asyncio.create_task(index.scan([[gated.SLOW]]))
            assert await asyncio.to_thread(gated.entered.acquire, timeout=60)
            task.cancel()
            assert await asyncio.to_thread(gated.cancelled.wait, 60)

    with ThreadServer(gated) as server:
        asyncio.run(main())


def test_asyncio_streams(server):
    async def generations(count, then_wait=False):
        for number in range(count):
            await asyncio.sleep(0)
            yield number, "ab" * 30
        if then_wait:
            await asyncio.Event().wait()

    async def main():
        async with await open_async(server.url) as index:
            found = [(v.id, v.memorized_tokens) async for v in index.verify(generations(600))]
            assert found == [(number, 60) for number in range(600)]
            assert [v.id async for v in index.verify({"only": "ab"})] == ["only"]

            abandoned = index.verify(generations(1, then_wait=True))
            assert (await anext(abandoned)).id == 0
            await abandoned.aclose()
            await asyncio.to_thread(wait_until, lambda: not server.metric("memindex_open_calls"))

    asyncio.run(main())
