"""Builds from each tokenized format beside one from a raw `.bin`, and the memory of reading."""

import math
import os
import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import orjson
import pyarrow
import pyarrow.parquet
import zstandard

import memindex
from bench import data
from bench.support.cache import scratch
from bench.support.report import Report, options
from bench.support.timing import MEMINDEX, run
from testkit import writers

Writer = Callable[[Path, Sequence[Any]], None]

_TOKEN_FORMATS: dict[str, Any] = writers.TOKEN_FORMATS
_RAW = "raw .bin"
_COPIES = 4
# The child reports its own peak, since `ru_maxrss` starts from that of its parent.
_READ = """
import re, sys
from pathlib import Path
from memindex.corpus import discover, read
from memindex.text import load_tokenizer
for source in discover(sys.argv[1:]).sources:
    for _ in read(source, load_tokenizer("bytes")):
        pass
print(re.search(r"VmHWM:\\s*(\\d+)", Path("/proc/self/status").read_text())[1])
"""


def _write_jsonl(folder: Path, texts: Sequence[str]) -> None:
    with zstandard.open(folder / "train.jsonl.zst", "wb") as file:
        for text in texts:
            file.write(orjson.dumps({"text": text}) + b"\n")


def _write_parquet(folder: Path, texts: Sequence[str]) -> None:
    table = pyarrow.table({"text": texts})
    pyarrow.parquet.write_table(table, folder / "train.parquet", write_batch_size=64)


def _write_text(folder: Path, texts: Sequence[str]) -> None:
    with (folder / "train.txt").open("w", encoding="utf-8") as file:
        file.writelines(texts)


_TEXT_FORMATS: dict[str, Writer] = {
    "`.jsonl.zst`": _write_jsonl,
    "Parquet of text": _write_parquet,
    "one text file": _write_text,
}


def build_seconds(inputs: Path, tokens: int) -> float:
    with scratch() as folder:
        elapsed = run([*MEMINDEX, "build", inputs, "--index", folder / "index"]).seconds
        with memindex.open(folder / "index") as index:
            if index.info.tokens != tokens:
                sys.exit(f"{inputs} gave {index.info.tokens:,} tokens, not {tokens:,}")
    return elapsed


def report_builds(report: Report, documents: Sequence[Any], repeats: int) -> None:
    tokens, times = sum(map(len, documents)), dict.fromkeys(_TOKEN_FORMATS, math.inf)
    with scratch() as inputs:
        folders = {name: inputs / str(number) for number, name in enumerate(times)}
        for name, folder in folders.items():
            folder.mkdir()
            _TOKEN_FORMATS[name](folder, documents)
        os.sync()  # or writing the inputs back would slow the first builds
        # In rounds, so that a slow spell of the machine does not fall on one format.
        for _ in range(repeats):
            for name, folder in folders.items():
                times[name] = min(times[name], build_seconds(folder, tokens))
    for name in times:
        figure = partial(report.figure, f"build from {name}")
        if name == _RAW:
            figure(times[name], "s")
        else:
            note = f"{times[name]:.2f} s"
            figure(times[name] / times[_RAW], f"of the {_RAW} time", at_most=1.25, note=note)


def peak_megabytes(write: Writer, documents: Sequence[Any]) -> float:
    with scratch() as inputs:
        write(inputs, documents)
        return int(run([sys.executable, "-c", _READ, inputs]).stdout) * 1024 / 1e6


def report_memory(report: Report, formats: dict[str, Writer], documents: list[Any]) -> None:
    for name, write in formats.items():
        small, large = (peak_megabytes(write, documents * n) for n in (1, _COPIES))
        note = f"{small:.0f} MB, then {large:.0f} MB"
        report.figure(f"reading {name}", large / small, "of the peak", at_most=1.25, note=note)


def main() -> None:
    args = options(__doc__).parse_args()
    corpus = "tiny" if args.quick else args.corpus
    file = data.token_file(corpus)
    documents = [file.document(number) for number in range(len(file))]
    setup = (
        f"{data.describe(corpus)} in {len(file):,} documents, written in each format and built "
        "with no options. The best of four whole commands, with the input in the page cache."
    )
    with Report("reading-formats", "Building from each format", setup) as report:
        report_builds(report, documents, 1 if args.quick else 4)
    setup = (
        f"Peak resident memory of a process that only reads, when its file grows {_COPIES}-fold "
        "to about the size of that corpus."
    )
    texts = [text for path in data.text_files(corpus) for text in data.read_texts(path)]
    share = slice(None, None, _COPIES * (20 if args.quick else 1))
    with Report("reading-memory", "The memory of readers", setup) as report:
        report_memory(report, _TOKEN_FORMATS, documents[::_COPIES])
        report_memory(report, _TEXT_FORMATS, texts[share])


if __name__ == "__main__":
    main()
