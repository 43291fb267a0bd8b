"""Warm queries through Python, beside the peers: one thread and one shard on both sides."""

import sys
from functools import partial
from statistics import median
from typing import Any

import numpy as np
from numpy.typing import NDArray

import memindex
from bench import data
from bench.support import memory
from bench.support.engines import (
    MIN_LENGTH,
    GramEngine,
    check_agreement,
    spans_of,
    windows,
)
from bench.support.report import Report, options
from bench.support.timing import each, in_turns, run, warm_seconds
from bench.support.workloads import QUERY_TOKENS, WORKLOADS, workload

Queries = NDArray[np.uint32]

_MATCH_LENGTHS_TARGETS = {"generated": 30, "held-out": 15}
_SCAN_TARGETS = {"generated": 80, "held-out": 8, "copied": 20}


def rate(call: Any, queries: Queries) -> float:
    """Millions of tokens a second for a batch call."""
    return float(queries.size / 1e6 / warm_seconds(lambda: call(queries))[0])


def peer_match_lengths(index: memindex.Index, peer: GramEngine, queries: Queries) -> float:
    """The peer's rate. Its lengths must be ours, and imply our spans and longest matches."""
    elapsed, results = warm_seconds(each(peer.match_lengths, queries.tolist()))
    theirs = list(map(peer.read_match_lengths, results))
    ours = [lengths.tolist() for lengths in index.match_lengths_batch(queries)]
    check_agreement(f"match lengths of {peer.name}", ours, theirs)

    spans: list[list[tuple[int, int]]] = [[] for _ in queries]
    for span in index.scan(queries, MIN_LENGTH):
        spans[span.query].append((span.start, span.length))
    check_agreement(f"spans of {peer.name}", spans, list(map(spans_of, theirs)))
    check_agreement(
        f"longest matches of {peer.name}",
        [found[:2] for found in index.longest_match_batch(queries)],
        [(lengths.index(max(lengths)), max(lengths)) for lengths in theirs],
    )
    return queries.size / 1e6 / elapsed


def peer_strided_count(index: memindex.Index, peer: GramEngine, queries: Queries) -> float:
    """The peer's rate, with the windows cut beforehand. Its counts must be ours."""
    probes = [window for query in queries.tolist() for window in windows(query)]
    elapsed, results = warm_seconds(each(peer.count, probes))
    theirs = list(map(peer.read_count, results))
    check_agreement(f"counts of {peer.name}", index.count_batch(probes).tolist(), theirs)
    return queries.size / 1e6 / elapsed


def fresh_process_seconds(setup: str, statement: str) -> float:
    program = f"{setup}; from time import perf_counter as c; t = c(); {statement}; print(c() - t)"
    return median(float(run([sys.executable, "-c", program]).stdout) for _ in range(5))


def main() -> None:
    parser = options(__doc__, corpus="200m")
    parser.add_argument("--tokenizer", choices=("gpt2", "pythia"), default="gpt2")
    args = parser.parse_args()
    corpus, tokenizer, size = args.corpus, args.tokenizer, 1000 if args.quick else 20_000
    folder = data.index_folder(corpus, tokenizer=tokenizer)
    index, both = memindex.open(folder, threads=1), memindex.open(folder, threads=2)
    fast, infini = (
        GramEngine(n, corpus, tokenizer=tokenizer) for n in ("fast-gram", "infini-gram")
    )
    work = {
        kind: workload(kind, corpus, size, args.seed, tokenizer=tokenizer) for kind in WORKLOADS
    }
    generated = work["generated"]
    memory.load(folder, fast.folder)

    setup = f"{data.describe(corpus, tokenizer)}; one shard, one thread, in the page cache."
    with Report(f"queries-{corpus}", f"Warm queries: {corpus}", setup) as report:
        compare = partial(report.figure, unit="M tokens/s")
        for kind, queries in work.items():
            name = f"`match_lengths_batch`, {kind}"
            ours = rate(index.match_lengths_batch, queries[: size // 10])
            theirs = peer_match_lengths(index, fast, queries[: size // 100])
            target = _MATCH_LENGTHS_TARGETS.get(kind)
            compare(name, ours, against=fast.name, baseline=theirs, at_least=target)
            if kind == "generated":
                creativity_seconds = QUERY_TOKENS / 1e6 / theirs
                theirs = peer_match_lengths(index, infini, queries[: size // 1000])
                compare(name, ours, against=infini.name, baseline=theirs)

        for kind, queries in work.items():
            name, ours = f"`scan` at {MIN_LENGTH}, {kind}", rate(index.scan, queries)
            theirs = peer_strided_count(index, fast, queries[: size // 8])
            compare(name, ours, against=fast.name, baseline=theirs, at_least=_SCAN_TARGETS[kind])
            if kind == "generated":
                theirs = peer_strided_count(index, infini, queries[: size // 50])
                compare(name, ours, against=infini.name, baseline=theirs)

        lists = generated[: size // 10].tolist()
        report.figure(
            "one `longest_match` call, generated",
            warm_seconds(each(index.longest_match, lists))[0] / len(lists) * 1e6,
            "µs",
            against=fast.name,
            baseline=creativity_seconds * 1e6,
            lower_is_better=True,
            at_least=20,
        )

        for method, queries in (
            ("match_lengths_batch", generated[: size // 5]),
            ("scan", generated),
        ):
            works = [partial(getattr(opened, method), queries) for opened in (both, index)]
            works[0]()  # maps its pages
            two, one = (queries.size / 1e6 / time for time in in_turns(*works, turns=9))
            compare(
                f"`{method}`, generated, two threads",
                two,
                against="one thread",
                baseline=one,
                at_least=1.8,
            )

        opening = fresh_process_seconds("from memindex import open", f"open({str(folder)!r})")
        report.figure("`memindex.open`", opening * 1e3, "ms", at_most=50)
        importing = fresh_process_seconds("pass", "from memindex import open")
        report.figure("importing it, NumPy included", importing * 1e3, "ms", at_most=150)


if __name__ == "__main__":
    main()
