"""`memindex check` on generated text, beside only tokenizing that text."""

import json
from collections.abc import Iterator
from pathlib import Path
from statistics import median

import orjson

import memindex
from bench import data
from bench.support.cache import CACHE, cached, scratch
from bench.support.report import Report, options
from bench.support.timing import timed
from bench.support.workloads import QUERY_TOKENS, workload
from memindex.text import Tokenizer
from testkit.footprint import watched

_CHUNK = 4096
_ROUNDS = 3
_TOKENIZING = "tokenizing alone, with the text in memory"


def generations_file(kind: str, corpus: str, tokens: int, seed: int, tokenizer: Tokenizer) -> Path:
    """JSON Lines of a workload as text, each with an id and a prompt."""

    def make(out: Path) -> None:
        rows = workload(kind, corpus, tokens // QUERY_TOKENS, seed)
        with (out / "generations.jsonl").open("wb") as file:
            for number, row in enumerate(rows):
                record = {"id": number, "prompt": "Write on.", "text": tokenizer.decode(row)}
                file.write(orjson.dumps(record, option=orjson.OPT_APPEND_NEWLINE))

    folder = CACHE / corpus / "generations" / f"{kind}-{tokens}-{seed}"
    return cached(folder, make) / "generations.jsonl"


def chunks(path: Path) -> Iterator[list[str]]:
    with path.open("rb") as file:
        while lines := file.readlines(_CHUNK * QUERY_TOKENS * 2):
            yield [orjson.loads(line)["text"] for line in lines]


def tokenizing_rate(path: Path, tokenizer: Tokenizer) -> float:
    """M tokens a second on all cores. Loading the tokenizer and reading the file are not timed."""
    tokenizer.encode("")
    seconds = tokens = 0.0
    for texts in chunks(path):
        elapsed, (ids, _) = timed(lambda: tokenizer.encode_batch(texts))  # noqa: B023
        seconds, tokens = seconds + elapsed, tokens + len(ids)
    return tokens / seconds / 1e6


def checked(path: Path, index: Path, *more: str) -> tuple[float, float]:
    """M tokens a second of the whole command, which writes all its files, and its peak GB."""
    with scratch() as out:
        done = watched(["check", path, "--index", index, "--out", out, *more], interval=0.02)
        summary = json.loads((out / "summary.json").read_text())
    assert summary["filtered"]["memorized_tokens"], "the planted copies were not found"
    return summary["tokens"] / done.seconds / 1e6, done.peak_bytes / 1e9


def main() -> None:
    args = options(__doc__).parse_args()
    tokens = 2_000_000 if args.quick else 100_000_000
    index = data.index_folder(args.corpus)
    with memindex.open(index) as opened:
        tokenizer = opened.require_tokenizer()

    def text(kind: str, count: int) -> Path:
        return generations_file(kind, args.corpus, count, args.seed, tokenizer)

    setup = (
        f"{data.describe(args.corpus)}, warm. The whole command, from JSON Lines of text to the "
        f"report, on all cores. Both sides are medians of {_ROUNDS} alternating runs. "
        "Near copies are sought by default; the rows without them use --exact. "
        "Memory leaves out the mapped pages of the index."
    )
    with Report("audit", "The audit", setup) as report:
        checked(text("generated", tokens // 20), index)
        for kind, count in (
            ("generated", tokens),
            ("held-out", tokens // 5),
            ("copied", tokens // 5),
        ):
            path, has_target = text(kind, count), kind == "generated"
            # They take turns, since a shared machine's speed drifts by more than the margin.
            rounds = [
                (
                    tokenizing_rate(path, tokenizer),
                    *checked(path, index, "--exact"),
                    *checked(path, index),
                )
                for _ in range(1 if args.quick else _ROUNDS)
            ]
            baseline, rate, peak, default_rate, default_peak = map(
                median, zip(*rounds, strict=True)
            )
            name = f"check, {count / 1e6:g} M tokens, {kind}"
            report.figure(
                name,
                rate,
                "M tokens/s",
                against=_TOKENIZING,
                baseline=baseline,
                at_least=0.5 if has_target else None,
            )
            report.figure(f"{name}, peak memory", peak, "GB", at_most=2 if has_target else None)
            name += ", with near copies"
            report.figure(
                name,
                default_rate,
                "M tokens/s",
                against="--exact",
                baseline=rate,
                at_least=0.25 if has_target else None,
            )
            report.figure(f"{name}, peak memory", default_peak, "GB", at_most=2)


if __name__ == "__main__":
    main()
