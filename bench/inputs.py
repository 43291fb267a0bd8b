"""Inputs that could be slow: a large vocabulary, and repetitive corpora and queries."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

import memindex
from bench import data
from bench.queries import Queries, rate
from bench.support import memory
from bench.support.cache import scratch
from bench.support.report import Report, options
from bench.support.timing import timed
from bench.support.workloads import passages, workload

_LONG_QUERY = 100_000
_RUN = 1000
_COPIES = 10_000


def report_vocabulary(report: Report, corpus: str, size: int, seed: int) -> None:
    rates = {}
    for tokenizer in ("gpt2", "xlmr"):
        folder = data.index_folder(corpus, tokenizer=tokenizer)
        memory.load(folder)
        queries = workload("generated", corpus, size, seed, tokenizer=tokenizer)
        with memindex.open(folder, threads=1) as index:
            rates[tokenizer] = (
                rate(index.scan, queries),
                rate(index.match_lengths_batch, queries[: size // 10]),
            )
            info = index.info
    report.figure("index size", info.bytes / info.tokens, "B a token", at_most=6.6)
    names = ("`scan` at 50, generated", "`match_lengths_batch`, generated")
    for name, wide, narrow in zip(names, rates["xlmr"], rates["gpt2"], strict=True):
        report.figure(name, wide, "M tokens/s", against="GPT-2", baseline=narrow)


def repetitive_cases(corpus: str, tokens: int, seed: int) -> Iterator[tuple[str, Queries, Queries]]:
    """A name, a corpus with a document a row, and queries. The first is ordinary text."""
    random, source = np.random.default_rng(seed), data.token_file(corpus)
    asked = (tokens // 10 // _LONG_QUERY, _LONG_QUERY)
    ordinary = passages(source, tokens // _RUN, _RUN, random)
    yield "ordinary text", ordinary, workload("generated", corpus, asked[0], seed, asked[1])
    for name, period in (("one token", [7]), ("`abab…`", [7, 8])):
        pattern = np.array(period, np.uint32)
        queries = np.resize(pattern, asked)
        yield f"{name}, one run", np.resize(pattern, (1, tokens)), queries
        yield f"{name}, queries outrun the corpus", np.resize(pattern, ordinary.shape), queries
    document = passages(source, 1, tokens // _COPIES, random)
    yield f"one document {_COPIES:,} times", document.repeat(_COPIES, 0), np.resize(document, asked)


def case_rates(folder: Path, documents: Queries, queries: Queries) -> dict[str, float]:
    np.save(folder / "corpus.npy", documents)
    elapsed, built = timed(lambda: memindex.build(folder / "corpus.npy", folder / "index"))
    with built, memindex.open(folder / "index", threads=1) as index:
        return {
            "build": documents.size / 1e6 / elapsed,
            "`match_lengths_batch`": rate(index.match_lengths_batch, queries),
            "`scan` at 50": rate(index.scan, queries),
        }


def report_repetition(report: Report, corpus: str, tokens: int, seed: int) -> None:
    ordinary: dict[str, float] = {}
    for name, documents, queries in repetitive_cases(corpus, tokens, seed):
        with scratch() as folder:
            rates = case_rates(folder, documents, queries)
        for work, baseline in ordinary.items():
            report.figure(
                f"{name}: {work}",
                rates[work],
                "M tokens/s",
                against="ordinary text",
                baseline=baseline,
            )
        ordinary = ordinary or rates


def main() -> None:
    args = options(__doc__).parse_args()
    setup = f"The {args.corpus} corpus in XLM-R's 250,002 ids; one shard, one thread, warm."
    with Report("inputs-vocabulary", "A large vocabulary", setup) as report:
        report_vocabulary(report, args.corpus, 1000 if args.quick else 20_000, args.seed)
    tokens = 1_000_000 if args.quick else 10_000_000
    setup = f"Corpora of {tokens:,} tokens, and queries of {_LONG_QUERY:,} with the same pattern."
    with Report("inputs-repetition", "Repetitive input", setup) as report:
        report_repetition(report, args.corpus, tokens, args.seed)


if __name__ == "__main__":
    main()
