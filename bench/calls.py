"""Single `count`, `next_tokens` and `locate` calls beside the peers, and a very common phrase."""

from collections.abc import Callable
from functools import partial
from itertools import starmap
from typing import Any

import numpy as np

import memindex
from bench import data, memory
from bench.engines import GramEngine, Peer, Query, Tokengrams, check_agreement
from bench.report import Report, options
from bench.timing import each, seconds, warm_seconds
from bench.workloads import workload

_LIMIT = 10
_PHRASE = 8
_CONTEXT = 4
_MOST_FOLLOWED = 1000
"""Past this many occurrences, infini-gram and fast-gram by default only sample what follows."""
_PEER_SECONDS = 0.5

Counted = list[tuple[Query, int]]
"""Phrases, each with its number of occurrences."""


def microseconds(work: Callable[[], list[Any]]) -> tuple[float, list[Any]]:
    elapsed, results = warm_seconds(work)
    return elapsed / len(results) * 1e6, results


def peer_microseconds(call: Callable[..., Any], asked: list[Any]) -> tuple[float, list[Any]]:
    """On as many of the argument tuples as it gets through in a short while."""
    trial, _ = microseconds(lambda: list(starmap(call, asked[:20])))
    some = asked[: max(20, int(_PEER_SECONDS * 1e6 / trial))]
    return microseconds(lambda: list(starmap(call, some)))


def time_count(index: memindex.Index, peers: list[Peer], counted: Counted) -> dict[str, float]:
    ours, expected = microseconds(each(index.count, [phrase for phrase, _ in counted]))
    times = {"memindex": ours}
    for peer in peers:
        times[peer.name], results = peer_microseconds(peer.count, [row[:1] for row in counted])
        theirs = list(map(peer.read_count, results))
        check_agreement(f"count of {peer.name}", expected[: len(theirs)], theirs)
    return times


def time_next_tokens(
    index: memindex.Index, peers: list[Peer], counted: Counted
) -> dict[str, float]:
    ours, results = microseconds(each(index.next_tokens, [phrase for phrase, _ in counted]))
    expected = [dict(zip(ids.tolist(), counts.tolist(), strict=True)) for ids, counts in results]
    times = {"memindex": ours}
    for peer in peers:
        times[peer.name], results = peer_microseconds(peer.next_tokens, counted)
        theirs = list(map(peer.read_next_tokens, results))
        check_agreement(f"next tokens of {peer.name}", expected[: len(theirs)], theirs)
    return times


def time_locate(index: memindex.Index, peers: list[Peer], counted: Counted) -> dict[str, float]:
    ours, results = microseconds(each(index.locate, [phrase for phrase, _ in counted]))
    expected = [{place.document for place in places} for places in results]
    times = {"memindex": ours}
    for peer in peers:
        times[peer.name], results = peer_microseconds(peer.locate, counted)
        theirs = list(map(peer.read_documents, results))
        sampled = isinstance(peer, GramEngine)
        wanted = [a & b if sampled and b else a for a, b in zip(expected, theirs, strict=False)]
        check_agreement(f"documents of {peer.name}", wanted, theirs)
    return times


def common_phrase(report: Report, index: memindex.Index) -> None:
    ids, counts = index.next_tokens([])
    phrase = [int(ids[np.argmax(counts)])]
    occurrences = f"{counts.max() / 1e6:.3g} M occurrences"
    calls = [
        partial(getattr(index, name), phrase)
        for name in ("count", "locate", "next_tokens", "count_documents")
    ]
    growth = max(map(memory.heap_growth, calls))
    for call in calls:
        report.figure(f"`{call.func.__name__}`, {occurrences}", seconds(call) * 1e3, "ms")
    report.figure("most memory that one of those takes", growth / 2**20, "MiB")


def main() -> None:
    args = options(__doc__, corpus="200m").parse_args()
    size = 1000 if args.quick else 20_000
    folder = data.index_folder(args.corpus)
    index = memindex.open(folder, threads=1)
    fast, infini = GramEngine("fast-gram", args.corpus), GramEngine("infini-gram", args.corpus)
    peers: list[Peer] = [fast, infini, Tokengrams(args.corpus)]
    memory.load(folder, fast.folder)
    phrases = workload("copied", args.corpus, size, args.seed, _PHRASE).tolist()
    contexts = [phrase[:_CONTEXT] for phrase in phrases]

    setup = (
        f"{data.describe(args.corpus)}; one shard, in the page cache. Phrases of the corpus, as "
        "lists; the mean time of a call, against the fastest of the three peers."
    )
    with Report(f"calls-{args.corpus}", f"Single calls: {args.corpus}", setup) as report:
        for method, measure, queries, most in (
            ("count", time_count, phrases, None),
            ("next_tokens", time_next_tokens, contexts, _MOST_FOLLOWED),
            ("locate", time_locate, phrases, _LIMIT),
        ):
            name = f"`{method}`, {len(queries[0])} tokens"
            counted = list(zip(queries, index.count_batch(queries).tolist(), strict=True))
            if most:
                name += f", up to {most:,} occurrences"
                counted = [(phrase, count) for phrase, count in counted if count <= most]
            times = measure(index, peers, counted)
            ours = times.pop("memindex")
            fastest, *others = sorted(times, key=times.__getitem__)
            report.figure(
                name,
                ours,
                "µs",
                against=fastest,
                baseline=times[fastest],
                lower_is_better=True,
                at_least=2,
                note=", ".join(f"{other} {times[other]:,.1f}" for other in others),
            )
        common_phrase(report, index)


if __name__ == "__main__":
    main()
