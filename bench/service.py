"""The gRPC service on loopback: single calls, batched scans, the Verify stream, and crowds."""

import asyncio
import multiprocessing
import subprocess
import time
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NamedTuple

import grpc
import numpy as np
import uvloop

import memindex
from bench import data
from bench.support.report import Report, options
from bench.support.timing import MEMINDEX, each, in_turns, timed
from bench.support.workloads import WORKLOADS, workload
from memindex.base.access_tokens import PublishedToken, new_token
from memindex.base.addresses import Address
from memindex.service import index_pb2 as pb
from memindex.service import verify
from memindex.service.wire import SERVICE, write_integers
from testkit.footprint import anonymous_bytes

SPAWN = multiprocessing.get_context("spawn")
CLIENTS = 64
CLIENT_PROCESSES = 4
HUGE_REQUESTS, HUGE_BYTES = 20, 16_000_000


class Served(NamedTuple):
    address: str
    pid: int

    @property
    def url(self) -> str:
        return f"grpc://{self.address}"

    def anonymous_megabytes(self) -> float:
        """The server's own memory, without the pages of the index."""
        return anonymous_bytes(self.pid) / 1e6


@contextmanager
def serving(folder: Path) -> Iterator[Served]:
    command = [*MEMINDEX, "serve", f"--index={folder}", "--listen=127.0.0.1:0", "--threads=1"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            yield Served(process.stdout.readline().split()[-1], process.pid)
        finally:
            process.terminate()


def batched(report: Report, name: str, queries: Any, local: memindex.Index, url: str) -> None:
    with memindex.open(url) as remote:
        assert list(remote.scan(queries)) == list(local.scan(queries))
        far, near = in_turns(lambda: remote.scan(queries), lambda: local.scan(queries), turns=7)
    report.figure(
        f"scan over gRPC, {name}",
        queries.size / far / 1e6,
        "M tokens/s",
        against="in process",
        baseline=queries.size / near / 1e6,
        at_least=0.7,
    )


def serve_nothing(use_asyncio: bool, parent: Connection) -> None:
    """Answers each message with an empty one, on either of grpcio's servers."""

    def blocking(requests: Iterator[bytes], _: object) -> Iterator[bytes]:
        return (b"" for _ in requests)

    async def awaiting(requests: AsyncIterator[bytes], context: Any) -> None:
        async for _ in requests:
            await context.write(b"")

    async def once(*_: object) -> bytes:
        return b""

    async def main() -> None:
        server: Any = grpc.aio.server() if use_asyncio else grpc.server(ThreadPoolExecutor(2))
        methods: dict[str, Any] = {
            "Verify": grpc.stream_stream_rpc_method_handler(awaiting if use_asyncio else blocking),
            "Count": grpc.unary_unary_rpc_method_handler(once if use_asyncio else lambda *_: b""),
        }
        server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(SERVICE, methods)])
        port = server.add_insecure_port("127.0.0.1:0")
        if starting := server.start():
            await starting
        parent.send(f"127.0.0.1:{port}")
        await asyncio.Event().wait()

    uvloop.run(main())


@contextmanager
def empty_handler(use_asyncio: bool) -> Iterator[str]:
    ours, theirs = SPAWN.Pipe()
    process = SPAWN.Process(target=serve_nothing, args=(use_asyncio, theirs))
    process.start()
    try:
        yield ours.recv()
    finally:
        process.terminate()
        process.join()


def credentials(address: str) -> list[tuple[str, str]]:
    """The empty handlers get a header of the same size."""
    found = PublishedToken.find(Address.parse(address))
    return [("authorization", f"Bearer {found.token if found else new_token()}")]


def bare_channel(address: str) -> grpc.Channel:
    own = [("grpc.enable_http_proxy", 0), ("grpc.use_local_subchannel_pool", 1)]
    return grpc.insecure_channel(address, own)


def single(report: Report, phrases: Any, url: str, empty: list[str]) -> None:
    with memindex.open(url) as remote, ExitStack() as stack:
        channels = [stack.enter_context(bare_channel(address)) for address in empty]
        calls: list[Any] = [
            partial(channel.unary_unary(f"/{SERVICE}/Count"), metadata=credentials(address))
            for channel, address in zip(channels, empty, strict=True)
        ]
        messages = [phrase.tobytes() for phrase in phrases]
        ours, *floors = in_turns(
            each(remote.count, list(phrases)), *(each(call, messages) for call in calls), turns=15
        )
    report.figure(
        "one `count` call",
        ours / len(phrases) * 1e6,
        "µs",
        against="an empty handler",
        baseline=min(floors) / len(phrases) * 1e6,
        lower_is_better=True,
    )


def send_all(address: str, messages: list[bytes]) -> None:
    with bare_channel(address) as channel:
        responses: Any = channel.stream_stream(f"/{SERVICE}/Verify")(
            iter(messages), metadata=credentials(address)
        )
        assert sum(1 for _ in responses) == len(messages)


def streamed(
    report: Report, queries: Any, local: memindex.Index, served: Served, empty: list[str]
) -> None:
    messages = []
    for query in queries:
        request = pb.VerifyRequest()
        write_integers(request.packed, query)
        messages.append(request.SerializeToString())
    with memindex.open(served.url) as remote:
        found = [(v.id, *span[:2]) for v in verify(remote, enumerate(queries)) for span in v.spans]
        assert found == [span[:3] for span in local.scan(queries)]
        client, bare, *floors = in_turns(
            lambda: list(verify(remote, enumerate(queries))),
            *(partial(send_all, at, messages) for at in (served.address, *empty)),
            turns=3,
        )
    for name, seconds in (("prepared messages", bare), ("through verify()", client)):
        report.figure(
            f"Verify stream, {name}",
            len(queries) / seconds,
            "generations/s",
            against="an empty handler",
            baseline=len(queries) / min(floors),
            at_least=0.6,
        )


class Outcome(NamedTuple):
    latencies: list[float]
    errors: int
    wrong: int


def run_client(url: str, queries: Any, expected: list[Any], until: float, seed: int) -> Outcome:
    """One generation a call, each as soon as the last is answered. Nothing is retried."""
    latencies, errors, wrong, random = [], 0, 0, np.random.default_rng(seed)
    with memindex.open(url, wait=60, retry_for=0) as index:
        while time.time() < until:
            number = int(random.integers(len(queries)))
            try:
                seconds, spans = timed(partial(index.scan, queries[number : number + 1]))
            except memindex.Error:
                errors += 1
            else:
                latencies.append(seconds)
                wrong += list(spans) != expected[number]
    return Outcome(latencies, errors, wrong)


def run_clients(client: Callable[[int], Outcome], seeds: range) -> list[Outcome]:
    with ThreadPoolExecutor(len(seeds)) as threads:
        return list(threads.map(client, seeds))


def crowded(
    report: Report, queries: Any, local: memindex.Index, served: Served, duration: float
) -> None:
    expected = [list(local.scan([query])) for query in queries]
    client = partial(run_client, served.url, queries, expected, time.time() + duration)
    with ProcessPoolExecutor(CLIENT_PROCESSES, SPAWN) as processes:
        shares = [range(first, CLIENTS, CLIENT_PROCESSES) for first in range(CLIENT_PROCESSES)]
        running = [processes.submit(run_clients, client, seeds) for seeds in shares]
        time.sleep(duration * 0.3)
        warm = served.anonymous_megabytes()
        time.sleep(duration * 0.65)
        growth = served.anonymous_megabytes() - warm
        outcomes = [outcome for share in running for outcome in share.result()]
    milliseconds = np.concatenate([outcome.latencies for outcome in outcomes]) * 1000
    name = f"{CLIENTS} clients for {duration:.0f} s"
    report.figure(f"{name}: calls", len(milliseconds) / duration, "calls/s")
    report.figure(f"{name}: p50", np.percentile(milliseconds, 50), "ms")
    report.figure(f"{name}: p99", np.percentile(milliseconds, 99), "ms")
    report.figure(f"{name}: errors", sum(o.errors for o in outcomes), "calls", at_most=0)
    report.figure(f"{name}: wrong answers", sum(o.wrong for o in outcomes), "calls", at_most=0)
    note = f"from {warm:.0f} MB, once warm"
    report.figure(f"{name}: growth of the server", growth, "MB", at_most=5, note=note)


def send_huge(address: str, queries: Any) -> int:
    """Send them all at once, each on its own connection. Gives the number that found room."""
    rows = HUGE_BYTES // 2 // queries.shape[1]
    request = pb.ScanRequest()
    write_integers(request.packed.tokens, np.resize(queries, rows * queries.shape[1]))
    write_integers(request.packed.lengths, np.full(rows, queries.shape[1]))
    message = request.SerializeToString()
    with ExitStack() as stack:
        channels = [stack.enter_context(bare_channel(address)) for _ in range(HUGE_REQUESTS)]
        calls: list[Any] = [
            c.unary_unary(f"/{SERVICE}/Scan").future(message, metadata=credentials(address))
            for c in channels
        ]
        codes = [call.code().name for call in calls]
    assert set(codes) <= {"OK", "RESOURCE_EXHAUSTED"}, codes
    return codes.count("OK")


def flooded(report: Report, queries: Any, served: Served) -> None:
    with memindex.open(served.url, retry_for=0) as index, ProcessPoolExecutor(1, SPAWN) as process:
        flood, waits = process.submit(send_huge, served.address, queries), []
        while not flood.done():
            waits.append(timed(partial(index.count, queries[0, :16]))[0])
            time.sleep(0.01)
    report.figure(
        f"the slowest small call among {HUGE_REQUESTS} requests of {HUGE_BYTES / 1e6:.0f} MB",
        max(waits) * 1000,
        "ms",
        note=f"{flood.result()} of them found room",
    )


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--soak", action="store_true", help="run the many clients for five minutes")
    args = parser.parse_args()
    count = 2000 if args.quick else 20_000
    folder = data.index_folder(args.corpus, shards=1)
    setup = (
        f"The {args.corpus} corpus in one shard, {count:,} queries of 512 tokens, one thread a "
        "search, with clients and server on the same cores. The server may search several messages "
        "at once. The empty handler is on the faster of grpcio's two servers."
    )
    with (
        Report("service", "The gRPC service", setup) as report,
        memindex.open(folder, threads=1) as local,
        serving(folder) as served,
    ):
        queries = {name: workload(name, args.corpus, count, args.seed) for name in WORKLOADS}
        for name in WORKLOADS:
            batched(report, name, queries[name], local, served.url)
        with empty_handler(False) as blocking, empty_handler(True) as awaiting:
            empty = [blocking, awaiting]
            single(report, queries["copied"][:100, :16], served.url, empty)
            streamed(report, queries["generated"][: count // 2], local, served, empty)
        duration = 300 if args.soak else 8 if args.quick else 60
        crowded(report, queries["generated"][:1000], local, served, duration)
        flooded(report, queries["generated"], served)


if __name__ == "__main__":
    main()
