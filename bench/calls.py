"""Single `count`, `next_tokens` and `locate` calls beside the peers, and a very common phrase."""

from collections.abc import Callable
from functools import partial
from itertools import starmap
from typing import Any, NamedTuple

import numpy as np

import memindex
from bench import data
from bench.support import memory
from bench.support.engines import GramEngine, Peer, Query, Tokengrams, check_agreement, plain
from bench.support.report import Report, options
from bench.support.timing import each, in_turns, seconds, warm_seconds
from bench.support.workloads import workload

_LIMIT = 10
_PHRASE = 8
_CONTEXT = 4
_MOST_FOLLOWED = 1000
"""Past this many occurrences, infini-gram and fast-gram by default only sample what follows."""
_PEER_SECONDS = 0.3
_TURNS = 7

Counted = list[tuple[Query, int]]
"""Phrases, each with its number of occurrences."""


class Trial(NamedTuple):
    """One engine's calls, and what they gave when they were made to warm it."""

    work: Callable[[], list[Any]]
    results: list[Any]


def own_trial(call: Callable[[Query], Any], counted: Counted) -> Trial:
    work = each(call, [phrase for phrase, _ in counted])
    return Trial(work, work())


def peer_trial(call: Callable[..., Any], asked: list[Any]) -> Trial:
    """On as many of the argument tuples as it gets through in a short while."""
    twenty, _ = warm_seconds(lambda: list(starmap(call, asked[:20])))
    some = asked[: max(20, int(_PEER_SECONDS * 20 / twenty))]
    return Trial(work := lambda: list(starmap(call, some)), work())


def count_trials(index: memindex.Index, peers: list[Peer], counted: Counted) -> list[Trial]:
    trials = [ours := own_trial(index.count, counted)]
    for peer in peers:
        trials.append(peer_trial(peer.count, [row[:1] for row in counted]))
        theirs = list(map(peer.read_count, trials[-1].results))
        check_agreement(f"count of {peer.name}", ours.results[: len(theirs)], theirs)
    return trials


def next_tokens_trials(index: memindex.Index, peers: list[Peer], counted: Counted) -> list[Trial]:
    trials = [ours := own_trial(index.next_tokens, counted)]
    expected = [dict(zip(*plain(found), strict=True)) for found in ours.results]
    for peer in peers:
        trials.append(peer_trial(peer.next_tokens, counted))
        theirs = list(map(peer.read_next_tokens, trials[-1].results))
        check_agreement(f"next tokens of {peer.name}", expected[: len(theirs)], theirs)
    return trials


def locate_trials(index: memindex.Index, peers: list[Peer], counted: Counted) -> list[Trial]:
    trials = [ours := own_trial(index.locate, counted)]
    expected = [{place.document for place in places} for places in ours.results]
    for peer in peers:
        trials.append(peer_trial(peer.locate, counted))
        theirs = list(map(peer.read_documents, trials[-1].results))
        sampled = isinstance(peer, GramEngine)
        wanted = [a & b if sampled and b else a for a, b in zip(expected, theirs, strict=False)]
        check_agreement(f"documents of {peer.name}", wanted, theirs)
    return trials


def microseconds_a_call(trials: list[Trial]) -> list[float]:
    times = in_turns(*(trial.work for trial in trials), turns=_TURNS)
    return [time / len(trial.results) * 1e6 for time, trial in zip(times, trials, strict=True)]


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
        "lists; the mean time of a call, against the fastest of the three peers. The engines take "
        f"turns, and each figure is the median of {_TURNS}."
    )
    with Report(f"calls-{args.corpus}", f"Single calls: {args.corpus}", setup) as report:
        for method, make_trials, queries, most in (
            ("count", count_trials, phrases, None),
            ("next_tokens", next_tokens_trials, contexts, _MOST_FOLLOWED),
            ("locate", locate_trials, phrases, _LIMIT),
        ):
            name = f"`{method}`, {len(queries[0])} tokens"
            counted = list(zip(queries, index.count_batch(queries).tolist(), strict=True))
            if most:
                name += f", up to {most:,} occurrences"
                counted = [(phrase, count) for phrase, count in counted if count <= most]
            ours, *theirs = microseconds_a_call(make_trials(index, peers, counted))
            times = {peer.name: time for peer, time in zip(peers, theirs, strict=True)}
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
