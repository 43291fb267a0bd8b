"""The same warm queries on 1, 16 and 256 shards, with one thread."""

from functools import partial

import memindex
from bench import data
from bench.queries import peer_match_lengths
from bench.support import memory
from bench.support.engines import GramEngine, check_agreement, plain
from bench.support.report import Report, options
from bench.support.timing import in_turns, warm_seconds
from bench.support.workloads import workload

SHARDS = (1, 16, 256)

_LONG = 16
_TURNS = 5


def main() -> None:
    args = options(__doc__, corpus="200m").parse_args()
    size = 1000 if args.quick else 20_000
    folders = [data.index_folder(args.corpus, shards) for shards in SHARDS]
    one, sixteen, most = (memindex.open(folder, threads=1) for folder in folders)
    fast = GramEngine("fast-gram", args.corpus, 16)
    memory.load(*folders, fast.folder)

    generated = workload("generated", args.corpus, size, args.seed)
    heldout = workload("held-out", args.corpus, size // 4, args.seed)
    some = generated[: size // 4]
    long = some[[found.length >= _LONG for found in one.longest_match_batch(some)]]
    phrases = workload("copied", args.corpus, size // 2, args.seed, 8)
    # Each row: its name, the call, its queries, and how many times slower the most shards may be.
    rows = [
        ("`scan` at 50, generated", "scan", generated, 2),
        ("`scan` at 50, held-out", "scan", heldout, None),
        (f"`longest_match_batch`, answers of {_LONG} or more", "longest_match_batch", long, 3),
        ("`match_lengths_batch`, generated", "match_lengths_batch", some[: size // 500], None),
        ("`count_batch`, 8 tokens", "count_batch", phrases, None),
    ]

    setup = (
        f"{data.describe(args.corpus)}; one thread, in the page cache. The indexes take turns, and "
        f"each figure is the median of {_TURNS}."
    )
    with Report(f"shards-{args.corpus}", f"Many shards: {args.corpus}", setup) as report:
        for name, method, queries, slowdown in rows:
            works = [partial(getattr(index, method), queries) for index in (one, sixteen, most)]
            expected, *answers = (plain(work()) for work in works)
            base, *times = in_turns(*works, turns=_TURNS)
            for index, answer, elapsed in zip((sixteen, most), answers, times, strict=True):
                check_agreement(f"{name} on {index.info.shards} shards", answer, expected)
                report.figure(
                    f"{name}, {index.info.shards} shards",
                    queries.size / 1e6 / elapsed,
                    "M tokens/s",
                    against="one shard",
                    baseline=queries.size / 1e6 / base,
                    at_least=1 / slowdown if slowdown and index is most else None,
                )
        queries = generated[: size // 40]
        report.figure(
            "`match_lengths_batch`, generated, 16 shards a side",
            queries.size / 1e6 / warm_seconds(partial(sixteen.match_lengths_batch, queries))[0],
            "M tokens/s",
            against=fast.name,
            baseline=peer_match_lengths(sixteen, fast, generated[: size // 1000]),
            at_least=20,
        )
        report.figure(
            f"index size, {most.info.shards} shards",
            most.info.bytes / most.info.tokens,
            "B a token",
        )


if __name__ == "__main__":
    main()
