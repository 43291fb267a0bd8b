"""Building from a token file: memindex, the floor of a bare sort and write, and the peers.

The peers' own builds take minutes, so their times are kept and used again until --retime-peers.
"""

import filecmp
import json
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import median

import numpy as np

import memindex
from bench import data
from bench.support import memory, peers
from bench.support.cache import CACHE, folder_bytes, scratch
from bench.support.engines import DisagreementError
from bench.support.report import Report, options
from bench.support.timing import MEMINDEX, Run, machine_is_busy, run
from bench.support.workloads import QUERY_TOKENS
from testkit.footprint import watched

_TARGETS = {"prose": 10, "200m": 20}


def build_infinigram(corpus: str) -> Run:
    with scratch() as folder:
        peers.write_infinigram_inputs(data.token_file(corpus), folder)
        environment = os.environ | {"PYTHONPATH": str(peers.site())}
        done = run(peers.infinigram_build_command(folder), env=environment)
        _check_same_order(folder, peers.infinigram_folder(corpus))
    return done


def build_tokengrams(corpus: str) -> Run:
    with scratch() as folder:
        command = peers.tokengrams_build_command(data.token_file(corpus).path, folder / "table.idx")
        done = run(command, env=os.environ | {"PYTHONPATH": str(peers.site() / "tokengrams")})
        queried = peers.tokengrams_folder(corpus) / "table.idx"
        if not filecmp.cmp(folder / "table.idx", queried, shallow=False):
            raise DisagreementError(f"tokengrams' own sort differs from {queried}")
    return done


_BUILDERS = {"infini-gram": build_infinigram, "tokengrams": build_tokengrams}


def _check_same_order(own: Path, queried: Path) -> None:
    """infini-gram may swap suffixes that share 50,000 tokens, which no query here can tell."""
    text = (queried / "tokenized.0").read_bytes()
    first, second = (
        np.memmap(folder / "table.0", np.uint8, "r").reshape(len(text) // 2, -1)
        for folder in (own, queried)
    )
    for rank in np.unique(np.flatnonzero(first != second) // first.shape[1]).tolist():
        a, b = (int.from_bytes(table[rank].tobytes(), "little") for table in (first, second))
        if text[a : a + 2 * QUERY_TOKENS] != text[b : b + 2 * QUERY_TOKENS]:
            raise DisagreementError(f"infini-gram's own sort differs from {queried} at {rank}")


def peer_seconds(name: str, corpus: str, *, retime: bool = False) -> tuple[float, str]:
    """The time of a peer's build, and a note on how it was taken."""
    path = CACHE / "peers" / f"{name}-{corpus}-build.json"
    earlier = path.exists() and not retime
    if not earlier:
        busy = machine_is_busy()
        done = _BUILDERS[name](corpus)
        busy |= machine_is_busy()
        path.write_text(json.dumps({"wall": done.seconds, "cpu": done.cpu_seconds, "busy": busy}))
    kept = json.loads(path.read_text())
    if kept["busy"]:
        # Its wall time would flatter memindex.
        return kept[
            "cpu"
        ] / os.cpu_count(), "peer estimated: its CPU time on a busy machine ÷ cores"
    return kept["wall"], "peer timed in an earlier run" * earlier


def command_seconds(command: Callable[[Path], Sequence[object]], repeats: int) -> float:
    def once() -> float:
        with scratch() as folder:
            return run(command(folder)).seconds

    return median(once() for _ in range(repeats))


def main() -> None:
    parser = options(__doc__)
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--retime-peers", action="store_true")
    choice.add_argument("--no-peers", action="store_true")
    args = parser.parse_args()
    tokens, floor, cores = data.token_file(args.corpus), peers.floor_program(), os.cpu_count()
    millions, repeats = tokens.tokens / 1e6, 1 if args.quick else 3
    build = ["build", *tokens.build_arguments(), "--index"]
    memory.load(tokens.folder)

    setup = f"{data.describe(args.corpus)}, from one token file, on {cores} cores."
    with Report(f"build-{args.corpus}", f"Building: {args.corpus}", setup) as report:
        rate = millions / command_seconds(lambda out: [*MEMINDEX, *build, out / "index"], repeats)
        bare = millions / command_seconds(lambda out: [floor, tokens.path, out, cores], repeats)
        report.figure(
            "`memindex build`, whole command",
            rate,
            "M tokens/s",
            against="a bare sort and write on each core",
            baseline=bare,
        )
        with scratch() as folder:
            peak = watched([*build, folder / "index"]).peak_bytes
            with memindex.open(folder / "index") as index:
                if index.info.tokens != tokens.tokens:
                    raise DisagreementError(f"{index!r} was built from {tokens.tokens} tokens")
            size = folder_bytes(folder / "index") / tokens.tokens
        report.figure("peak memory", peak / tokens.tokens, "B a token")
        report.figure("index size", size, "B a token", at_most=6.3)
        for name in () if args.no_peers else _BUILDERS:
            elapsed, note = peer_seconds(name, args.corpus, retime=args.retime_peers)
            report.figure(
                f"build from {millions:.0f} M tokens",
                rate,
                "M tokens/s",
                against=name,
                baseline=millions / elapsed,
                at_least=_TARGETS.get(args.corpus),
                note=note,
            )


if __name__ == "__main__":
    main()
