"""`memindex check --corpus`, beside building an index first, and beside only reading the corpus."""

from collections import deque
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import orjson

import memindex
from bench import data
from bench.audit import generations_file
from bench.support.cache import scratch
from bench.support.report import Report, options
from bench.support.timing import timed
from memindex import corpus
from memindex.base.machine import available_cpus
from memindex.base.progress import Progress, Stage
from memindex.onepass.corpus import SCRATCH
from testkit.footprint import Watched, watched

_TOKENIZER = data.TOKENIZERS["gpt2"]
_LICENCE_TOKENS = 200


def one_pass(generations: Path, arguments: list[Any], *more: Any) -> tuple[Watched, Any]:
    with scratch() as out:
        command = ["check", generations, "--out", out, "--tokenizer", _TOKENIZER, *more]
        done = watched([*command, "--corpus", *arguments], interval=0.02)
        return done, orjson.loads((out / "summary.json").read_bytes())


def build_then_check(generations: Path, arguments: list[Any]) -> tuple[float, Any]:
    with scratch() as folder:
        index, out = folder / "index", folder / "report"
        built = watched(["build", *arguments, "--tokenizer", _TOKENIZER, "--index", index], 0.02)
        checked = watched(["check", generations, "--index", index, "--out", out, "--exact"], 0.02)
        return built.seconds + checked.seconds, orjson.loads((out / "summary.json").read_bytes())


def scratch_percent(generations: Any, path: Path, **reading: Any) -> float:
    """Scratch is at its largest when the audit starts."""
    sizes = []

    class Measuring(Progress):
        def begin(self, stage: Stage, tokens: int | None, done: int = 0) -> None:
            if stage is Stage.CHECKING:
                sizes.append(sum(file.stat().st_size for file in (out / SCRATCH).rglob("*")))

    with scratch() as out:
        memindex.check(
            generations, corpus=path, out=out, exact=True, progress=Measuring(), **reading
        )
    return 100 * sizes[0] / path.stat().st_size


def licence_percent(tokens: data.TokenFile, documents: int) -> float:
    """Each document is the same licence, between 10 tokens of its own on each side."""
    licence = next(d for d in map(tokens.document, range(len(tokens))) if len(d) > _LICENCE_TOKENS)
    rows = np.empty((documents, _LICENCE_TOKENS + 21), np.uint16)
    own = np.random.default_rng(0).integers(tokens.eos, size=(documents, 20), dtype=np.uint16)
    rows[:, :10], rows[:, -11:-1], rows[:, -1] = own[:, :10], own[:, 10:], tokens.eos
    rows[:, 10:-11] = licence[:_LICENCE_TOKENS]
    with scratch() as folder:
        rows.tofile(path := folder / "licences.bin")
        records = [{"token_ids": licence[:_LICENCE_TOKENS].tolist()}]
        return scratch_percent(records, path, dtype="u16", eos=tokens.eos, tokenizer="index")


def reading_seconds(files: list[Path]) -> float:
    """Reading and tokenizing, a file on each core, with the tokenizer loaded beforehand."""
    tokenizer = data.load_tokenizer()
    tokenizer.encode_batch(["warm up " * 10**5])

    def read_all() -> None:
        with ThreadPoolExecutor(available_cpus()) as pool:
            streams = (corpus.read(s, tokenizer, threads=1) for s in corpus.discover(files).sources)
            list(pool.map(lambda batches: deque(batches, maxlen=0), streams))

    return timed(read_all)[0]


def main() -> None:
    args = options(__doc__, "full").parse_args()
    name, count = ("tiny", 100_000) if args.quick else (args.corpus, 10_000_000)
    tokens, tokenizer = data.token_file(name), data.load_tokenizer()
    generations = generations_file("generated", name, count, args.seed, tokenizer)
    setup = (
        f"{count / 1e6:g} M generated tokens against {data.describe(name)}, warm. Whole commands "
        "on all cores, run once. Rates are in tokens of the corpus."
    )

    def rate(tokens: int, seconds: float) -> float:
        return tokens / seconds / 1e6

    with Report("onepass", "An audit with no index", setup) as report:
        seconds, expected = build_then_check(generations, tokens.build_arguments())
        done, found = one_pass(generations, tokens.build_arguments(), "--exact")
        for key in ("memorized_tokens", "unique_ngrams", "spans"):
            assert found[key] == expected[key], f"{key} differs from that of a full index"
        label, exact = "check --corpus --exact, token file", rate(tokens.tokens, done.seconds)
        report.figure(label, exact, "M tokens/s", at_least=100)
        against: dict[str, Any] = {"baseline": rate(tokens.tokens, seconds), "at_least": 3}
        report.figure(
            f"{label}, no build", exact, "M tokens/s", against="build, then check", **against
        )
        report.figure(f"{label}, peak memory", done.peak_bytes / 1e9, "GB")

        done, _ = one_pass(generations, tokens.build_arguments())
        label = "check --corpus, with near copies, token file"
        report.figure(label, rate(tokens.tokens, done.seconds), "M tokens/s")
        report.figure(f"{label}, peak memory", done.peak_bytes / 1e9, "GB")

        files = data.text_files(name)[: 1 if args.quick else None]
        done, found = one_pass(
            generations, [files[0], *(f"--corpus={f}" for f in files[1:])], "--exact"
        )
        read = found["index"]["tokens"]
        report.figure(
            "check --corpus --exact, .jsonl.zst",
            rate(read, done.seconds),
            "M tokens/s",
            against="only reading and tokenizing",
            baseline=rate(read, reading_seconds(files)),
            at_least=0.7,
        )

        if not args.quick:
            tokens = data.token_file(name := "prose")
            generations = generations_file("generated", name, count, args.seed, tokenizer)
        reading = {"dtype": tokens.dtype, "eos": tokens.eos, "tokenizer": tokenizer}
        share = scratch_percent(generations, tokens.path, **reading)
        report.figure("scratch, on prose", share, "% of the token file", at_most=5)
        documents = 20_000 if args.quick else 1_000_000
        share = licence_percent(tokens, documents)
        report.figure(
            f"scratch, a licence in {documents:,} documents", share, "% of the token file"
        )


if __name__ == "__main__":
    main()
