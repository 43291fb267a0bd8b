"""Run the sections of the benchmark, each in a process of its own, and list the targets missed."""

import argparse
import os
import random
import subprocess
import sys
import time
from collections import defaultdict
from pathlib import Path
from statistics import median

from bench.data import CORPORA
from bench.sections import SECTIONS
from bench.support.cache import CACHE, ROOT, scratch
from bench.support.report import RESULTS, number, saved_sections


def run(command: list[str], checkout: Path = ROOT, results: Path = RESULTS) -> bool:
    """Run a section of that checkout on that checkout's code. False if it failed."""
    places = {"MEMINDEX_BENCH_CACHE": str(CACHE), "MEMINDEX_BENCH_RESULTS": str(results)}
    if checkout != ROOT:
        places["PYTHONPATH"] = str(checkout / "python")
    start = time.time()
    done = subprocess.run([sys.executable, "-m", *command], cwd=checkout, env=os.environ | places)
    print(f"  ({command[0]} took {time.time() - start:.0f} s)", flush=True)
    if done.returncode:
        print(f"failed in {checkout}: python -m {' '.join(command)}", file=sys.stderr)
    return done.returncode == 0


def judge(commands: list[list[str]]) -> bool:
    began, succeeded = time.time(), [run(command) for command in commands]
    judged = [(s, f) for s in saved_sections(since=began) for f in s.figures if f.met is not None]
    if judged:
        print(f"\n{sum(bool(figure.met) for _, figure in judged)} of {len(judged)} targets met")
    for saved, figure in judged:
        if not figure.met:
            print(f"  {saved.name}: {figure}")
    return all(succeeded)


def compare(commands: list[list[str]], other: Path, rounds: int) -> bool:
    """The two checkouts alternate, so that a busy machine slows both."""
    values: dict[str, dict[Path, list[float]]] = defaultdict(lambda: {other: [], ROOT: []})
    succeeded = []
    for command in commands:
        for checkout in [other, ROOT] * rounds:
            with scratch() as results:
                succeeded.append(run(command, checkout, results))
                for saved in saved_sections(results):
                    for figure in saved.figures:
                        name = f"{saved.name}: {figure.name} ({figure.unit})"
                        values[name][checkout].append(figure.value)
    print(f"\n{'other':>10} {'this':>10} {'this/other':>10}")
    for name, both in values.items():
        old, new = (median(measured) if measured else None for measured in both.values())
        cells = old, new, new / old if old and new is not None else None
        print(*(f"{'-' if cell is None else number(cell):>10}" for cell in cells), "", name)
    return all(succeeded)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(SECTIONS))
    parser.add_argument("--corpus", choices=CORPORA, help="instead of each section's own")
    parser.add_argument(
        "--seed", type=int, default=random.randrange(10_000), help="fresh by default"
    )
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--quick", action="store_true", help="a small trial, which saves nothing")
    mode.add_argument(
        "--against",
        type=Path,
        metavar="CHECKOUT",
        help="also run the sections of another built checkout, and compare; saves nothing",
    )
    parser.add_argument("--rounds", type=int, default=1, help="with --against: runs of each")
    args = parser.parse_args()
    if unknown := set(args.sections) - set(SECTIONS):
        parser.error(f"no such section: {', '.join(sorted(unknown))}")
    other = args.against and args.against.resolve()
    if other and (other == ROOT or not any(other.glob("python/memindex/_core.*.so"))):
        parser.error(f"{other} is not another checkout in which `make develop` has been run")

    corpus = args.corpus or ("tiny" if args.quick else None)
    shared = ["--seed", str(args.seed), *(["--quick"] if args.quick else [])]
    commands = [
        [f"bench.{section}", *own, *shared]
        for section in args.sections or SECTIONS
        for own in ([["--corpus", corpus]] if corpus else SECTIONS[section])
    ]
    return 0 if (compare(commands, other, args.rounds) if other else judge(commands)) else 1


if __name__ == "__main__":
    sys.exit(main())
