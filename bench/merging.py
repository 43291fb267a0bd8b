"""Large shards from every core: what a default build gives, and what merging costs."""

import os
import shutil
from functools import partial

import numpy as np

import memindex
from bench import data
from bench.build import command_seconds, peer_seconds
from bench.support import memory
from bench.support.cache import scratch
from bench.support.engines import DisagreementError, check_agreement, plain
from bench.support.report import Report, options
from bench.support.timing import MEMINDEX, each, in_turns, timed
from bench.support.workloads import passages, workload
from testkit.footprint import watched

_MIB = 2**20
_BUDGET = 2500 * _MIB
_SAMPLE_SECONDS = 0.02
_SHARDS = 16
_COPIES = 10_000


def report_default_build(report: Report, corpus: str, seed: int, queries: int) -> None:
    tokens, single = data.token_file(corpus), data.index_folder(corpus)
    with scratch() as folder:
        build = ["build", *tokens.build_arguments(), "--threads", 16, "--memory", _BUDGET]
        done = watched([*build, "--index", folder / "index"], _SAMPLE_SECONDS)
        built, one = (memindex.open(path, threads=1) for path in (folder / "index", single))
        report.figure("shards", built.info.shards, "", at_most=2)
        report.figure("peak memory", done.peak_bytes / _MIB, "MiB", at_most=_BUDGET // _MIB)
        report.figure("build, whole command", tokens.tokens / 1e6 / done.seconds, "M tokens/s")
        memory.load(folder / "index", single)
        generated = workload("generated", corpus, queries, seed)
        novel = generated[[number for number in range(queries) if number % 10]]
        for name, asked in (
            ("longest_match", novel),
            ("match_lengths", novel),
            ("count", novel[:, 8:16]),
        ):
            works = [each(getattr(index, name), list(asked)) for index in (built, one)]
            if name != "longest_match":  # that may name any place of its match
                check_agreement(name, *(list(map(plain, work())) for work in works))
            elapsed, base = (1e6 * seconds / len(asked) for seconds in in_turns(*works, turns=5))
            report.figure(
                f"`{name}` of novel text",
                elapsed,
                "µs",
                against="one sorted shard",
                baseline=base,
                lower_is_better=True,
                at_least=0.5,
            )


def report_merged_build(report: Report, corpus: str, *, quick: bool) -> None:
    tokens, cores = data.token_file(corpus), os.cpu_count() or 1
    memory.load(tokens.folder)

    def rate(*arguments: object) -> float:
        build = [*MEMINDEX, "build", *tokens.build_arguments(), *arguments, "--index"]
        seconds = command_seconds(lambda out: [*build, out / "index"], 1 if quick else 3)
        return tokens.tokens / 1e6 / seconds

    # This is too little memory to sort the shard whole, and enough to merge it.
    merged = rate("--memory", 4 * tokens.tokens + 150 * _MIB)
    figure = partial(report.figure, "a merged build, whole command", merged, "M tokens/s")
    unmerged = rate("--shard-tokens", tokens.tokens * 101 // 100 // cores)
    figure(against="a shard for each core", baseline=unmerged, at_least=0.5)
    if not quick:
        seconds, note = min(peer_seconds(name, corpus) for name in ("infini-gram", "tokengrams"))
        best = tokens.tokens / 1e6 / seconds
        figure(against="the best peer", baseline=best, at_least=20, note=note)


def report_compact(report: Report, corpus: str) -> None:
    tokens = data.token_file(corpus)
    with scratch() as folder:
        shutil.copytree(data.index_folder(corpus, _SHARDS), folder / "index")
        os.sync()
        merged = watched(["compact", "--index", folder / "index"], _SAMPLE_SECONDS)
        build = ["build", *tokens.build_arguments(), "--threads", 1, "--index", folder / "sorted"]
        sort = watched(build, _SAMPLE_SECONDS)
        with memindex.open(folder / "index") as index:
            if (index.info.shards, index.info.tokens) != (1, tokens.tokens):
                raise DisagreementError(f"{index!r} is not the corpus in one shard")
    figure = partial(report.figure, against="sorting it again", lower_is_better=True)
    figure("`compact` from 16 shards", merged.seconds, "s", baseline=sort.seconds, at_least=1)
    peaks = merged.peak_bytes / _MIB, sort.peak_bytes / _MIB
    figure("its peak memory", peaks[0], "MiB", baseline=peaks[1], at_least=2)


def report_repeats(report: Report, corpus: str, seed: int, tokens: int) -> None:
    source, random = data.token_file(corpus), np.random.default_rng(seed)
    share = tokens // _SHARDS
    cases = {
        "ordinary text": passages(source, _COPIES, tokens // _COPIES, random),
        "one token only": np.full((_SHARDS, share), 7),
        f"one document {_COPIES:,} times": np.tile(
            passages(source, 1, tokens // _COPIES, random), (_COPIES, 1)
        ),
        "the same book in every shard": np.tile(source.flat[:share] % source.eos, (_SHARDS, 1)),
    }
    rates = {}
    for name, documents in cases.items():
        with scratch() as folder:
            memindex.build(list(documents), folder / "index", shard_tokens=share).close()
            rates[name] = tokens / 1e6 / timed(partial(memindex.compact, folder / "index"))[0]
            if not (found := memindex.verify(folder / "index")) or found.shards != 1:
                raise DisagreementError(f"{name} did not give one sound shard: {found}")
    ordinary = rates.pop("ordinary text")
    for name, rate in rates.items():
        report.figure(name, rate, "M tokens/s", against="ordinary text", baseline=ordinary)


def main() -> None:
    args = options(__doc__, "full").parse_args()
    large, small = ("tiny", "tiny") if args.quick else (args.corpus, "200m")
    setup = (
        f"{data.describe(large)}, built with `--threads 16 --memory {_BUDGET // _MIB}M`. Queries "
        "are single calls on one thread, in the page cache."
    )
    with Report("merging-default", "A build with many threads", setup) as report:
        report_default_build(report, large, args.seed, 50 if args.quick else 2000)
    setup = f"{data.describe(small)}, on {os.cpu_count()} cores."
    with Report("merging-cost", "The cost of merging", setup) as report:
        report_merged_build(report, small, quick=args.quick)
        report_compact(report, small)
    tokens = 320_000 if args.quick else 10_000_000
    setup = f"`compact` of {tokens:,} tokens from {_SHARDS} shards. Each result is verified."
    with Report("merging-repeats", "Merging repetitive text", setup) as report:
        report_repeats(report, small, args.seed, tokens)


if __name__ == "__main__":
    main()
