"""Run the sections of the benchmark, each in a process of its own, and list the targets missed."""

import argparse
import random
import subprocess
import sys
import time

from bench.data import CORPORA
from bench.sections import SECTIONS
from bench.support.cache import ROOT
from bench.support.report import saved_sections


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(SECTIONS))
    parser.add_argument("--corpus", choices=CORPORA, help="instead of each section's own")
    parser.add_argument(
        "--seed", type=int, default=random.randrange(10_000), help="fresh by default"
    )
    parser.add_argument("--quick", action="store_true", help="a small trial, which saves nothing")
    args = parser.parse_args()
    if unknown := set(args.sections) - set(SECTIONS):
        parser.error(f"no such section: {', '.join(sorted(unknown))}")
    corpus = args.corpus or ("tiny" if args.quick else None)

    began, failed = time.time(), []
    for section in args.sections or SECTIONS:
        for own in [["--corpus", corpus]] if corpus else SECTIONS[section]:
            command = ["-m", f"bench.{section}", *own, "--seed", str(args.seed)]
            command += ["--quick"] * args.quick
            start = time.time()
            if subprocess.run([sys.executable, *command], cwd=ROOT).returncode:
                failed.append(" ".join(["python", *command]))
            print(f"  ({section} took {time.time() - start:.0f} s)", flush=True)

    judged = [(s, f) for s in saved_sections(began) for f in s.figures if f.met is not None]
    if judged:
        print(f"\n{sum(bool(figure.met) for _, figure in judged)} of {len(judged)} targets met")
    for saved, figure in judged:
        if not figure.met:
            print(f"  {saved.name}: {figure}")
    for command_line in failed:
        print(f"failed: {command_line}", file=sys.stderr)
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
