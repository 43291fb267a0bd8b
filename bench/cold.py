"""Queries on an index that is out of the page cache, or of which a quarter fits. Linux only."""

import sys
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np

import memindex
from bench import data
from bench.queries import Queries
from bench.support import memory, peers
from bench.support.cache import folder_bytes
from bench.support.engines import MIN_LENGTH, GramEngine, check_agreement, windows
from bench.support.report import Report, options
from bench.support.timing import each, timed
from bench.support.workloads import QUERY_TOKENS, workload
from memindex._core import Batch, Cancellation
from memindex.errors import CancelledError
from memindex.index.backend import cancelled_by

T = TypeVar("T")

PEERS = ("infini-gram", "fast-gram")
_SCANNED = 10
"""Queries after each eviction: one holds a planted passage, and more would warm the index."""
_CAPPED_TOKENS = 10_000_000
_TIME_LIMIT_SECONDS = 60


class Cost(NamedTuple):
    seconds: float
    pages: float


def cost_of(work: Callable[[], Any]) -> tuple[Cost, Any]:
    before = memory.pages_read()
    elapsed, result = timed(work)
    return Cost(elapsed, memory.pages_read() - before), result


def after_eviction(work: Callable[..., T], engine: str, corpus: str, shards: int, *more: Any) -> T:
    """Call `work` with the other arguments in a new process, on an index that is not cached."""
    folder_of = data.index_folder if engine == "memindex" else peers.infinigram_folder
    memory.evict(folder_of(corpus, shards))
    return memory.in_child(work, engine, corpus, shards, *more)


def report_beside_best(
    report: Report,
    name: str,
    ours: float,
    theirs: dict[str, float],
    unit: str,
    target: float | None,
) -> None:
    """A figure of which less is better, beside the best of the peers'."""
    peer = min(theirs, key=theirs.__getitem__)
    report.figure(
        name, ours, unit, against=peer, baseline=theirs[peer], lower_is_better=True, at_least=target
    )


def report_costs(
    report: Report, name: str, ours: Cost, theirs: dict[str, Cost], targets: Cost | None
) -> None:
    for field, (what, unit, scale) in enumerate([("time", "ms", 1e3), ("reads", "pages", 1)]):
        others = {peer: cost[field] * scale for peer, cost in theirs.items()}
        own, target = ours[field] * scale, targets[field] if targets else None
        report_beside_best(report, f"{name}, {what}", own, others, f"{unit} a query", target)


def ask(engine: str, corpus: str, shards: int, call: str, queries: Queries) -> tuple[Cost, Any]:
    """The cost of the queries on an index just opened, and an answer that all engines share."""
    lists = queries.tolist()
    probes = [window for query in lists for window in windows(query)]
    if engine == "memindex":
        index = memindex.open(data.index_folder(corpus, shards), threads=1)
        if call == "scan":
            cost, _ = cost_of(lambda: index.scan(queries, MIN_LENGTH))
            return cost, index.count_batch(probes).tolist()
        cost, results = cost_of(each(index.match_lengths, lists))
        return cost, [lengths.tolist() for lengths in results]
    peer = GramEngine(engine, corpus, shards, cold=True)
    if call == "scan":
        cost, results = cost_of(each(peer.count, probes))
        return cost, list(map(peer.read_count, results))
    cost, results = cost_of(each(peer.match_lengths, lists))
    return cost, list(map(peer.read_match_lengths, results))


def cold_cost(
    engine: str, corpus: str, shards: int, call: str, rounds: Queries
) -> tuple[Cost, Any]:
    """The mean cost of a query, with an eviction and a new process for each round of them."""
    measured = [after_eviction(ask, engine, corpus, shards, call, queries) for queries in rounds]
    cost = Cost(*np.mean([cost for cost, _ in measured], axis=0) / rounds.shape[1])
    return cost, [answer for _, answer in measured]


def report_cold(report: Report, corpus: str, generated: Queries, rounds: int) -> None:
    scans = generated[: rounds * _SCANNED].reshape(rounds, _SCANNED, -1)
    singles = generated[:rounds].reshape(rounds, 1, -1)
    for name, call, queries, targets in (
        (f"cold `scan` at {MIN_LENGTH}", "scan", scans, Cost(10, 20)),
        ("cold `match_lengths`", "match_lengths", singles, Cost(4, 4)),
    ):
        ours, expected = cold_cost("memindex", corpus, 1, call, queries)
        theirs = {}
        for peer in PEERS:
            theirs[peer], answers = cold_cost(peer, corpus, 1, call, queries)
            check_agreement(f"{name} of {peer}", expected, answers)
        report_costs(report, name, ours, theirs, targets)
        sharded, answers = cold_cost("memindex", corpus, 256, call, queries)
        check_agreement(f"{name} on many shards", expected, answers)
        report.figure(f"{name}, 256 shards, time", sharded.seconds * 1e3, "ms a query")
        report.figure(f"{name}, 256 shards, reads", sharded.pages, "pages a query")


def capped_batch(
    group: memory.Cgroup, folder: Path, call: str, queries: Queries
) -> tuple[Cost, bool]:
    """The cost of one batch inside the cgroup, and whether it finished in time."""
    batch = Batch(queries)
    group.join()

    def work() -> bool:
        index = memindex.open(folder)
        try:
            with cancelled_by(Cancellation(_TIME_LIMIT_SECONDS)):
                if call == "scan":
                    index.scan(batch, MIN_LENGTH)
                else:
                    index.match_lengths_batch(batch)
        except CancelledError:
            return False
        return True

    return cost_of(work)


def report_capped(report: Report, corpus: str, queries: Queries) -> None:
    folder = data.index_folder(corpus, 16)
    size = folder_bytes(folder)
    for call in ("scan", "match_lengths"):
        with ExitStack() as stack:
            try:
                group = stack.enter_context(memory.memory_cgroup())
            except OSError as error:
                print(f"skipped the capped cache, which needs a cgroup: {error}", file=sys.stderr)
                return
            # A cgroup caps the heap and the cache together. The cache that is loaded here is not
            # charged to it, so a first run measures the heap alone.
            memory.load(folder)
            memory.in_child(capped_batch, group, folder, call, queries)
            group.limit(group.peak() + size // 4)
            memory.evict(folder)
            cost, finished = memory.in_child(capped_batch, group, folder, call, queries)
        name = f"capped `{call}`, {queries.size / 1e6:.3g} M tokens"
        reads = cost.pages * memory.PAGE / size
        if finished:
            report.figure(f"{name}, reads", reads, "× the index", at_most=1.2)
            report.figure(f"{name}, rate", queries.size / 1e6 / cost.seconds, "M tokens/s")
        else:
            note = f"stopped unfinished, after reading the index {reads:.1f} times"
            report.figure(
                f"{name}, time", cost.seconds, "s", at_most=_TIME_LIMIT_SECONDS, note=note
            )


def main() -> None:
    parser = options(__doc__, corpus="200m")
    parser.add_argument("--only", choices=("cold", "capped"))
    args = parser.parse_args()
    count = 200 if args.quick else _CAPPED_TOKENS // QUERY_TOKENS + 1
    generated = workload("generated", args.corpus, count, args.seed)
    corpus = data.describe(args.corpus)
    if args.only != "capped":
        setup = (
            f"{corpus}; generated queries, one thread, one shard unless stated. A page is 4 KiB "
            "read from the disk. Each row is against the better of infini-gram and fast-gram."
        )
        with Report(f"cold-{args.corpus}", f"A cold index: {args.corpus}", setup) as report:
            report_cold(report, args.corpus, generated, 2 if args.quick else 10)
    if args.only != "cold":
        setup = f"{corpus} in 16 shards; one batch of generated queries, on all cores."
        title = f"A page cache a quarter of the index: {args.corpus}"
        with Report(f"cold-capped-{args.corpus}", title, setup) as report:
            report_capped(report, args.corpus, generated)


if __name__ == "__main__":
    main()
