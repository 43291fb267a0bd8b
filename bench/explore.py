"""`search`, `trace` and `infinigram` beside infini-gram and fast-gram."""

import math
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from statistics import median
from typing import Any

import numpy as np

import memindex
from bench import data
from bench.cold import PEERS, Cost, after_eviction, cost_of, report_beside_best, report_costs
from bench.support import memory, peers
from bench.support.engines import GramEngine, Query, check_agreement
from bench.support.report import Report, options
from bench.support.timing import each, in_turns, timed, warm_seconds
from bench.support.workloads import workload
from memindex._core import Cancellation
from memindex.errors import CancelledError
from memindex.index.backend import cancelled_by
from memindex.index.tracing import Words

_WITHIN = 100
"""The peers' default."""
_RARE, _COMMON = (100, 1000), 1e-3
"""Occurrences of a rare term, and the share of the corpus that a common one is."""
_TRACED, _SCORED = 450, 512
_TEXTS = 5
"""The peers take up to seconds for each."""
_PAGES = (["the"], ["return"], ["e"], ["static", "struct"], ["mutex", ["deadlock", "livelock"]])


def open_peer(name: str, corpus: str, words: Words, *, cold: bool = False) -> GramEngine:
    return GramEngine(name, corpus, cold=cold, word_starts=words.starts_word.nonzero()[0].tolist())


def tracer(peer: GramEngine, words: Words) -> Callable[[Query], list[dict[str, Any]]]:
    return partial(peer.trace, delimiters=words.ends_span.nonzero()[0].tolist())


def race(
    report: Report,
    name: str,
    ours: Callable[[Any], object],
    theirs: Mapping[str, Callable[[Any], object]],
    queries: list[Any],
    at_least: float,
) -> None:
    works = [each(call, queries) for call in (ours, *theirs.values())]
    for work in works:  # maps the pages
        work()
    own, *others = (seconds / len(queries) * 1e6 for seconds in in_turns(*works, turns=3))
    report_beside_best(report, name, own, dict(zip(theirs, others, strict=True)), "µs", at_least)


def report_and(
    report: Report, index: memindex.Index, both: list[GramEngine], corpus: str, size: int
) -> None:
    ids, counts = index.next_tokens([])
    rng, offsets = np.random.default_rng(0), data.token_file(corpus).offsets
    rare = ids[(counts >= _RARE[0]) & (counts <= _RARE[1])]
    common = ids[counts >= _COMMON * index.info.tokens]
    for name, kinds in (
        ("a rare and a common term", (rare, common)),
        ("two rare terms", (rare, rare)),
        ("two common terms, which the peers sample", (common, common)),
    ):
        pairs = np.stack([rng.choice(kind, (size, 1)) for kind in kinds], 1).tolist()
        search = partial(index.search, within=_WITHIN)
        for pair in pairs[:3] if kinds[0] is rare else ():
            # infini-gram loses a match that has a neighbour in the next document.
            places = both[0].search_positions(pair, _WITHIN)
            theirs = set((offsets.searchsorted(places, "right") - 1).tolist())
            check_agreement("AND", [theirs & set(search(pair, limit=None).documents)], [theirs])
        calls = {peer.name: partial(peer.search, within=_WITHIN) for peer in both}
        race(report, f"AND of {name}", search, calls, pairs, 5)


def report_infinigram(
    report: Report, index: memindex.Index, both: list[GramEngine], texts: list[Query]
) -> None:
    scores = index.infinigram(texts[0])
    for peer in both:
        # They count the ends of documents as followed, and then do not back off.
        rows = zip(scores.context_length, scores.count, peer.infinigram(texts[0]), strict=True)
        compared = [row for row in rows if row[2]["cont_cnt"]]
        theirs = [(found["suffix_len"], found["cont_cnt"]) for *_, found in compared]
        check_agreement(f"infinigram of {peer.name}", [row[:2] for row in compared], theirs)
    name, calls = f"`infinigram` of {_SCORED} tokens", {p.name: p.infinigram for p in both}
    race(report, name, index.infinigram, calls, texts, 30)


def report_trace(
    report: Report, index: memindex.Index, both: list[GramEngine], words: Words, texts: list[Query]
) -> None:
    for text in texts[:3]:
        # For the peers, no word starts after a line end or at the start of the text.
        text = [token for token in text if not words.ends_word[token]]
        text = text[words.starts_word[text].argmax() :]
        ours = [(s.start, s.length, s.count) for s in index.trace(text, sources=0)]
        theirs = [(s["l"], s["length"], s["count"]) for s in tracer(both[0], words)(text)]
        check_agreement("trace", ours, [span for span in theirs if span in ours])
        check_agreement("trace", [len(ours)], [min(math.ceil(len(text) / 20), len(theirs))])
    name, calls = (
        f"the spans of `trace` for {_TRACED} tokens",
        {p.name: tracer(p, words) for p in both},
    )
    race(report, name, partial(index.trace, sources=0), calls, texts, 10)
    whole, _ = warm_seconds(each(index.trace, texts))
    report.figure("the same, with ranked sources", whole / len(texts) * 1e3, "ms")


def cold_trace(name: str, corpus: str, shards: int, words: Words, text: Query) -> Cost:
    if name != "memindex":
        return cost_of(partial(tracer(open_peer(name, corpus, words, cold=True), words), text))[0]
    index = memindex.open(data.index_folder(corpus, shards), threads=1)
    index.trace([], sources=0)  # loads the tokenizer
    index._own_words = words
    return cost_of(partial(index.trace, text, sources=0))[0]


def report_cold(report: Report, corpus: str, texts: list[Query]) -> Words:
    """The peers count each id when they open, outside the time. memindex does so on first use."""
    with memindex.open(data.index_folder(corpus)) as index:
        index.trace_batch(texts, sources=0)
        counted, fresh = index._words(), Words(index.require_tokenizer().token_bytes())

    def cost(name: str, words: Words) -> Cost:
        costs = [after_eviction(cold_trace, name, corpus, 1, words, text) for text in texts]
        return Cost(*map(median, zip(*costs, strict=True)))

    theirs = {name: cost(name, fresh) for name in PEERS}
    name = "the spans of `trace`, cold"
    report_costs(report, name, cost("memindex", counted), theirs, Cost(10, 10))
    report_costs(report, f"{name}, counting each id", cost("memindex", fresh), theirs, None)
    return fresh


def report_pages(report: Report, index: memindex.Index) -> None:
    for terms in _PAGES:
        elapsed, found = warm_seconds(partial(index.search, terms, snippets=1, by_source=True))
        name, note = f"a page of results for `{terms}`", f"{found.total:,} documents"
        report.figure(name, elapsed * 1e3, "ms", at_most=100, note=note)

    # Few tokens hold both, so this cannot stop early.
    frequent = partial(index.search, [" ", "\n"], within=0, limit=None)
    note = f"{index.count(' '):,} and {index.count(chr(10)):,} occurrences"
    grown = memory.heap_growth(frequent) / 2**20
    report.figure(
        "memory for a space and a line end in one token", grown, "MiB", at_most=64, note=note
    )
    cancel, asked = Cancellation(), list[float]()
    timer = threading.Timer(
        timed(frequent)[0] / 4, lambda: (asked.append(time.perf_counter()), cancel.cancel())
    )
    timer.start()
    with cancelled_by(cancel), suppress(CancelledError):
        frequent()
    stopped = time.perf_counter()
    timer.join()
    report.figure("cancelling that search", (stopped - asked[0]) * 1e3, "ms", at_most=100)


def main() -> None:
    args = options(__doc__, corpus="full").parse_args()
    corpus, size = "prose" if args.quick else args.corpus, 3 if args.quick else 20
    traced, scored = (
        workload("held-out", corpus, min(size, _TEXTS), args.seed, length).tolist()
        for length in (_TRACED, _SCORED)
    )
    setup = (
        f"{data.describe(corpus)}, in one shard. Texts are held out. In an AND the terms start "
        f"within {_WITHIN} tokens; a rare one occurs {_RARE[0]:,} to {_RARE[1]:,} times, and a "
        "common one is a thousandth of the corpus or more. Each figure is beside the faster peer's."
    )
    with Report("explore", "Search, trace and the n-gram model", setup) as report:
        words = report_cold(report, corpus, traced[: 1 if args.quick else 3])
        memory.load(data.index_folder(corpus), peers.infinigram_folder(corpus))
        both = [open_peer(name, corpus, words) for name in PEERS]
        with memindex.open(data.index_folder(corpus)) as index:
            report_trace(report, index, both, words, traced)
            report_infinigram(report, index, both, scored)
            report_and(report, index, both, corpus, size)
            report_pages(report, index)


if __name__ == "__main__":
    main()
