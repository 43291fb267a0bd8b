"""A corpus far larger than the memory budget: peak memory, rate, and the cost of adding 1%."""

import os
import shutil
from pathlib import Path
from statistics import median

import numpy as np

import memindex
from bench import data
from bench.support import peers
from bench.support.cache import scratch
from bench.support.engines import DisagreementError
from bench.support.report import Report, options
from bench.support.timing import MEMINDEX, run
from testkit.footprint import watched

_TOKENS = 2_500_000_000
_MEMORY = 2**31
_DISK_BYTES_A_TOKEN = 12
_CHUNK = 2**22
_SAMPLE_SECONDS = 0.02
"""Far shorter than a sort, and long enough that watching takes no core from it."""


def write_relabelled(
    path: Path, tokens: data.TokenFile, count: int, seed: int, first_id: int = 0
) -> int:
    """Copies of the corpus, each with its ids permuted, until there are `count` tokens or more.

    So every copy is as hard to sort as real text, and shares no passage with another.
    """
    rng, written = np.random.default_rng(seed), 0
    with path.open("wb") as file:
        while written < count:
            labels = first_id + np.append(rng.permutation(tokens.eos), tokens.eos)
            labels = labels.astype(np.min_scalar_type(first_id + tokens.eos))
            ends = tokens.offsets - np.arange(len(tokens.offsets))
            documents = min(int(np.searchsorted(ends, count - written)), len(tokens))
            stop = tokens.offsets[documents]
            for start in range(0, stop, _CHUNK):
                labels.take(tokens.flat[start : min(start + _CHUNK, stop)]).tofile(file)
            written += int(ends[documents])
        os.fsync(file.fileno())
    return written


def time_beside_bare_sorts(build: list[object], tokens: Path, index: Path) -> tuple[float, float]:
    """The median seconds of a build, and of sorting its tokens on as many cores, taken in turns."""
    floor, builds, sorts = peers.floor_program(), [], []
    for _ in range(3):
        builds.append(run([*MEMINDEX, *build]).seconds)
        with memindex.open(index) as opened:
            cores = min(opened.info.shards, os.cpu_count() or 1)
        shutil.rmtree(index)
        sorts.append(run([floor, tokens, "-", cores]).seconds)
    return median(builds), median(sorts)


def main() -> None:
    args = options(__doc__, "full").parse_args()
    tokens = data.token_file(args.corpus)
    count, budget = (_TOKENS // 50, _MEMORY // 8) if args.quick else (_TOKENS, _MEMORY)
    with scratch() as folder:
        if shutil.disk_usage(folder).free < (needed := count * _DISK_BYTES_A_TOKEN):
            raise SystemExit(f"this needs {needed / 1e9:.0f} GB free in {folder.parent}")
        sizes: dict[str, int] = {}

        def command(verb: str, name: str, share: int, into: str) -> list[object]:
            path = folder / f"{name}.bin"
            sizes[name] = write_relabelled(path, tokens, count // share, args.seed + share)
            reading = ["--dtype", tokens.dtype, "--eos", tokens.eos]
            return [verb, path, *reading, "--memory", budget, "--index", folder / into]

        tenth = command("build", "tenth", 10, "small")
        small, bare = time_beside_bare_sorts(tenth, folder / "tenth.bin", folder / "small")
        large = watched(command("build", "whole", 1, "large"), _SAMPLE_SECONDS)
        added = watched(command("add", "hundredth", 100, "large"), _SAMPLE_SECONDS)
        with memindex.open(folder / "large") as opened:
            info = opened.info
            for name in ("whole", "hundredth"):
                last = np.array(np.memmap(folder / f"{name}.bin", tokens.flat.dtype, "r")[-61:-1])
                if tokens.eos not in last and len(opened.scan([last])) != 1:
                    raise DisagreementError(f"the end of {name}.bin is not in the index")
        if info.tokens != sizes["whole"] + sizes["hundredth"]:
            raise DisagreementError("the index lacks tokens")

    setup = (
        f"{sizes['whole'] / 1e6:,.0f} M tokens in one file, made by re-labelling ids in copies of "
        f"the {args.corpus} corpus, under `--memory {budget // 2**20}M`: {info.shards} shards."
    )
    rate, small_rate = sizes["whole"] / 1e6 / large.seconds, sizes["tenth"] / 1e6 / small
    with Report("scale", "Building beyond memory", setup) as report:
        peak = max(large.peak_bytes, added.peak_bytes)
        report.figure("peak anonymous memory", peak / 2**20, "MiB", at_most=budget / 2**20)
        for name, value, against, baseline, target in (
            ("build, whole command", rate, "a tenth of the corpus", small_rate, 0.8),
            (
                "build of a tenth",
                small_rate,
                "bare libsais sorts",
                sizes["tenth"] / 1e6 / bare,
                0.6,
            ),
        ):
            report.figure(
                name, value, "M tokens/s", against=against, baseline=baseline, at_least=target
            )
        share = 100 * added.seconds / large.seconds
        report.figure("adding 1%", share, "% of a rebuild", at_most=5)


if __name__ == "__main__":
    main()
