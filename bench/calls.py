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
_SLOW_SHARE = 50
"""`next_tokens` takes the peers milliseconds, so both sides get this much fewer phrases."""


def microseconds(work: Callable[[], list[Any]]) -> tuple[float, list[Any]]:
    elapsed, results = warm_seconds(work)
    return elapsed / len(results) * 1e6, results


def time_count(index: memindex.Index, peers: list[Peer], phrases: list[Query]) -> dict[str, float]:
    ours, expected = microseconds(each(index.count, phrases))
    times = {"memindex": ours}
    for peer in peers:
        times[peer.name], results = microseconds(each(peer.count, phrases))
        check_agreement(f"count of {peer.name}", expected, list(map(peer.read_count, results)))
    return times


def time_next_tokens(
    index: memindex.Index, peers: list[Peer], phrases: list[Query]
) -> dict[str, float]:
    ours, results = microseconds(each(index.next_tokens, phrases))
    expected = [dict(zip(ids.tolist(), counts.tolist(), strict=True)) for ids, counts in results]
    times = {"memindex": ours}
    counted = list(zip(phrases, index.count_batch(phrases).tolist(), strict=True))
    for peer in peers:
        times[peer.name], results = microseconds(partial(_ask_each, peer.next_tokens, counted))
        theirs = list(map(peer.read_next_tokens, results))
        check_agreement(f"next tokens of {peer.name}", expected, theirs)
    return times


def time_locate(index: memindex.Index, peers: list[Peer], phrases: list[Query]) -> dict[str, float]:
    """On the phrases rare enough for every engine to list all their places."""
    counted = zip(phrases, index.count_batch(phrases).tolist(), strict=True)
    rare = [(phrase, count) for phrase, count in counted if count <= _LIMIT]
    ours, results = microseconds(each(index.locate, [phrase for phrase, _ in rare]))
    expected = [{place.document for place in places} for places in results]
    times = {"memindex": ours}
    for peer in peers:
        times[peer.name], results = microseconds(partial(_ask_each, peer.locate, rare))
        theirs = list(map(peer.read_documents, results))
        sampled = isinstance(peer, GramEngine)
        wanted = [a & b if sampled and b else a for a, b in zip(expected, theirs, strict=True)]
        check_agreement(f"documents of {peer.name}", wanted, theirs)
    return times


def _ask_each(call: Callable[[Query, int], Any], counted: list[tuple[Query, int]]) -> list[Any]:
    return list(starmap(call, counted))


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
    contexts = [phrase[:_CONTEXT] for phrase in phrases[: size // _SLOW_SHARE]]

    setup = (
        f"{data.describe(args.corpus)}; one shard, in the page cache. Phrases of the corpus, as "
        "lists; the mean time of a call, against the fastest of the three peers."
    )
    with Report(f"calls-{args.corpus}", f"Single calls: {args.corpus}", setup) as report:
        for name, measure, queries in (
            (f"`count`, {_PHRASE} tokens", time_count, phrases),
            (f"`next_tokens`, {_CONTEXT} tokens", time_next_tokens, contexts),
            (f"`locate`, {_PHRASE} tokens, up to {_LIMIT} places", time_locate, phrases),
        ):
            times = measure(index, peers, queries)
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
