"""Many trials of random damage to an index. `testkit.damage` says what is checked."""

import argparse
from collections import Counter

from bench.support.cache import scratch
from testkit.damage import build_samples, run_trials


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=10_000)
    parser.add_argument("--seed", type=int, default=0, help="of the first trial")
    arguments = parser.parse_args()
    with scratch() as folder:
        seeds = range(arguments.seed, arguments.seed + arguments.trials)
        counts = run_trials(build_samples(folder), seeds)
    totals: Counter[tuple[str, str]] = Counter()
    for (kind, _, outcome), count in counts.items():
        totals[kind, outcome] += count
    print(f"{arguments.trials:,} trials, {counts.total():,} queries, no wrong answer")
    for kind in sorted({kind for kind, _ in totals}):
        print(f"{kind:>10}: {totals[kind, 'right']:7,} right, {totals[kind, 'error']:7,} errors")


if __name__ == "__main__":
    main()
