"""`search`, `trace` and `infinigram` beside infini-gram and fast-gram."""

import math
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from statistics import median
from typing import Any

import numpy as np

import memindex
from bench import data
from bench.cold import Cost, cost_of
from bench.support import memory, peers
from bench.support.cache import scratch
from bench.support.engines import Query, check_agreement
from bench.support.report import Report, options
from bench.support.timing import each, in_turns, timed, warm_seconds
from bench.support.workloads import workload
from memindex._core import Cancellation
from memindex.errors import CancelledError
from memindex.index.backend import cancelled_by
from memindex.index.tracing import Words

_PEERS = ("infini-gram", "fast-gram")
_WITHIN = 100
"""The peers' default."""
_RARE, _COMMON = (100, 1000), 1e-3
"""Occurrences of a rare term, and the share of the corpus that a common one is."""
_TRACED, _SCORED = 450, 512
_PAGES = (["the"], ["return"], ["e"], ["static", "struct"], ["mutex", ["deadlock", "livelock"]])


class Peer:
    """With OLMoTrace's settings, and memindex's word starts and delimiters."""

    def __init__(self, name: str, corpus: str, words: Words, *, cold: bool = False) -> None:
        self.name, self.folder = name, peers.infinigram_folder(corpus)
        self._delimiters = words.ends_span.nonzero()[0].tolist()
        given = str(self.folder), data.token_file(corpus).eos
        starts = words.starts_word.nonzero()[0].tolist()
        if name == "fast-gram":
            self.engine = peers.load("fastgram").GramEngine(*given, threads=1, bow_ids=set(starts))
            self._probability = self.engine.prob
            return
        depths = {} if cold else {f"{part}_prefetch_depth": 0 for part in ("ds", "sa", "od")}
        with scratch() as folder:
            (folder / "starts").write_text("\n".join(map(str, starts)))
            engine = peers.load("infini_gram.engine").InfiniGramEngine
            self.engine = engine(*given, bow_ids_path=str(folder / "starts"), **depths)
        self._probability = self.engine.infgram_prob

    def attribute(self, text: Query) -> list[dict[str, Any]]:
        return list(self.engine.attribute(text, self._delimiters, 1, 1_000_000, True)["spans"])

    def infinigram(self, text: Query) -> list[dict[str, Any]]:
        return [self._probability(text[:n], token) for n, token in enumerate(text)]

    def count_and(self, terms: list[Query]) -> Any:
        return self.engine.count_cnf([[term] for term in terms], max_diff_tokens=_WITHIN)


def race(
    report: Report,
    name: str,
    ours: Callable[[Any], object],
    theirs: dict[str, Callable[[Any], object]],
    queries: list[Any],
    at_least: float | None,
) -> None:
    works = [each(call, queries) for call in (ours, *theirs.values())]
    own, *others = in_turns(*works, turns=3)
    best, peer = min(zip(others, theirs, strict=True))
    report.figure(
        name,
        own / len(queries) * 1e6,
        "µs",
        against=peer,
        baseline=best / len(queries) * 1e6,
        lower_is_better=True,
        at_least=at_least,
    )


def report_and(
    report: Report, index: memindex.Index, both: list[Peer], corpus: str, size: int
) -> None:
    ids, counts = index.next_tokens([])
    rng, offsets = np.random.default_rng(0), data.token_file(corpus).offsets
    rare = ids[(counts >= _RARE[0]) & (counts <= _RARE[1])]
    common = ids[counts >= _COMMON * index.info.tokens]
    for name, kinds, target in (
        ("a rare and a common term", (rare, common), 5),
        ("two rare terms", (rare, rare), None),
        ("two common terms, which the peers sample", (common, common), None),
    ):
        pairs = np.stack([rng.choice(kind, (size, 1)) for kind in kinds], 1).tolist()
        search = partial(index.search, within=_WITHIN)
        for pair in pairs[:3] if target else ():
            # infini-gram loses a match that has a neighbour in the next document.
            found = both[0].engine.find_cnf([[term] for term in pair], 2**62, _WITHIN)
            places = np.array(found["ptrs_by_shard"][0], np.int64) // 2
            theirs = set((offsets.searchsorted(places, "right") - 1).tolist())
            check_agreement("AND", [theirs & set(search(pair, limit=None).documents)], [theirs])
        race(report, f"AND of {name}", search, {p.name: p.count_and for p in both}, pairs, target)


def report_infinigram(
    report: Report, index: memindex.Index, both: list[Peer], texts: list[Query]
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
    report: Report, index: memindex.Index, both: list[Peer], words: Words, texts: list[Query]
) -> None:
    for text in texts[:3]:
        # For the peers, no word starts after a line end or at the start of the text.
        text = [token for token in text if not words.ends_word[token]]
        text = text[words.starts_word[text].argmax() :]
        ours = [(s.start, s.length, s.count) for s in index.trace(text, sources=0)]
        theirs = [(s["l"], s["length"], s["count"]) for s in both[0].attribute(text)]
        check_agreement("trace", ours, [span for span in theirs if span in ours])
        check_agreement("trace", [len(ours)], [min(math.ceil(len(text) / 20), len(theirs))])
    name, calls = f"the spans of `trace` for {_TRACED} tokens", {p.name: p.attribute for p in both}
    race(report, name, partial(index.trace, sources=0), calls, texts, 10)
    whole, _ = warm_seconds(each(index.trace, texts))
    report.figure("the same, with ranked sources", whole / len(texts) * 1e3, "ms")


def cold_trace(name: str, corpus: str, words: Words, text: Query) -> Cost:
    if name != "memindex":
        return cost_of(partial(Peer(name, corpus, words, cold=True).attribute, text))[0]
    index = memindex.open(data.index_folder(corpus), threads=1)
    index.trace([], sources=0)  # loads the tokenizer
    index._own_words = words
    return cost_of(partial(index.trace, text, sources=0))[0]


def report_cold(report: Report, corpus: str, texts: list[Query]) -> Words:
    """The peers count each id when they open, outside the time. memindex does so on first use."""
    with memindex.open(data.index_folder(corpus)) as index:
        index.trace_batch(texts, sources=0)
        counted, fresh = index._words(), Words(index.require_tokenizer().token_bytes())

    def cost(name: str, words: Words) -> Cost:
        costs = []
        for text in texts:
            is_ours = name == "memindex"
            memory.evict(data.index_folder(corpus) if is_ours else peers.infinigram_folder(corpus))
            costs.append(memory.in_child(cold_trace, name, corpus, words, text))
        return Cost(*map(median, zip(*costs, strict=True)))

    theirs = {name: cost(name, fresh) for name in _PEERS}
    for name, words, target in ("cold", counted, 10), ("cold, and counting each id", fresh, None):
        own = cost("memindex", words)
        for column, (unit, scale) in enumerate((("ms", 1e3), ("pages", 1))):
            best, peer = min((found[column], peer) for peer, found in theirs.items())
            report.figure(
                f"the spans of `trace`, {name}",
                own[column] * scale,
                unit,
                against=peer,
                baseline=best * scale,
                lower_is_better=True,
                at_least=target,
            )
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
    corpus, size = args.corpus, 3 if args.quick else 20
    traced, scored = (
        workload("held-out", corpus, size, args.seed, length).tolist()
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
        both = [Peer(name, corpus, words) for name in _PEERS]
        with memindex.open(data.index_folder(corpus)) as index:
            report_trace(report, index, both, words, traced)
            report_infinigram(report, index, both, scored)
            report_and(report, index, both, corpus, size)
            report_pages(report, index)


if __name__ == "__main__":
    main()
