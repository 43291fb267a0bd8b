"""Builds from each format beside one from the fastest, and the memory of reading."""

import html
import math
import os
import sys
from collections.abc import Callable, Iterator, Sequence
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

_TOKEN_FORMATS: dict[str, Any] = writers.TOKEN_FORMATS | {
    "DCLM's WebDataset": partial(writers.webdataset, suffix="json.gz")
}
_TEXT_FILES = 8
_COPIES = 4
# The child reports its own peak, since `ru_maxrss` starts from that of its parent.
_READ = """
import re, sys
from pathlib import Path
from memindex.corpus import ReadOptions, discover, read
from memindex.text import load_tokenizer
for source in discover(sys.argv[1:2], ReadOptions(dtype=sys.argv[2] or None)).sources:
    for _ in read(source, load_tokenizer("bytes")):
        pass
print(re.search(r"VmHWM:\\s*(\\d+)", Path("/proc/self/status").read_text())[1])
"""


def _write_jsonl(folder: Path, texts: Sequence[str], as_chat: bool = False) -> None:
    with zstandard.open(folder / "train.jsonl.zst", "wb") as file:
        for text in texts:
            record = (
                {"messages": [{"role": "user", "content": text}]} if as_chat else {"text": text}
            )
            file.write(orjson.dumps(record) + b"\n")


def _write_parquet(folder: Path, texts: Sequence[str]) -> None:
    table = pyarrow.table({"text": texts})
    pyarrow.parquet.write_table(table, folder / "train.parquet", write_batch_size=64)


def _write_text(folder: Path, texts: Sequence[str]) -> None:
    with (folder / "train.txt").open("w", encoding="utf-8") as file:
        file.writelines(texts)


def _write_tar(folder: Path, texts: Sequence[str], with_json: bool = False) -> None:
    def members() -> Iterator[tuple[str, bytes]]:
        for number, text in enumerate(texts):
            if with_json:
                yield f"{number}.json", b'{"url": "https://example.org/%d"}' % number
            yield f"{number}.txt", text.encode()

    writers.tar(folder / "train.tar", members())


def _write_warc(folder: Path, texts: Sequence[str], as_html: bool = False) -> None:
    """Compressed with zstd as the JSON is, so that the format is measured and not the codec."""
    kind = b"response\r\nContent-Type: application/http" if as_html else b"conversion"
    page = "HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n\r\n<pre>{}</pre>"
    with zstandard.open(folder / "train.warc.zst", "wb") as file:
        for text in texts:
            data = (page.format(html.escape(text)) if as_html else text).encode()
            head = b"WARC/1.0\r\nWARC-Type: %s\r\nContent-Length: %d\r\n\r\n" % (kind, len(data))
            file.write(head + data + b"\r\n\r\n")


_TEXT_FORMATS: dict[str, Writer] = {
    "`.jsonl.zst`": _write_jsonl,
    "chat rows": partial(_write_jsonl, as_chat=True),
    "Parquet of text": _write_parquet,
    "plain text": _write_text,
    "a tar of text files": _write_tar,
    "WebDataset of text": partial(_write_tar, with_json=True),
    "WET": _write_warc,
    "WARC of HTML": partial(_write_warc, as_html=True),
}


def build_seconds(inputs: Path) -> tuple[float, int]:
    """And the tokens that it indexed."""
    with scratch() as folder:
        told = [f"--{name}={value}" for name, value in writers.options_for(inputs).items()]
        elapsed = run([*MEMINDEX, "build", inputs, "--index", folder / "index", *told]).seconds
        with memindex.open(folder / "index") as index:
            return elapsed, index.info.tokens


def report_builds(
    report: Report, formats: dict[str, Writer], files: Sequence[Sequence[Any]], repeats: int
) -> None:
    """`files` has the documents of each file."""
    times, tokens = dict.fromkeys(formats, math.inf), {}
    with scratch() as inputs:
        folders = {name: inputs / str(number) for number, name in enumerate(formats)}
        for name, folder in folders.items():
            for number, documents in enumerate(files):
                (folder / str(number)).mkdir(parents=True)
                formats[name](folder / str(number), documents)
        os.sync()  # or writing the inputs back would slow the first builds
        # In rounds, so that a slow spell of the machine does not fall on one format.
        for _ in range(repeats):
            for name, folder in folders.items():
                seconds, tokens[name] = build_seconds(folder)
                times[name] = min(times[name], seconds)
    # Formats of text differ a little in their line ends.
    tolerance = 0.02 if isinstance(files[0][0], str) else 0
    if max(tokens.values()) > min(tokens.values()) * (1 + tolerance):
        sys.exit(f"the formats gave different numbers of tokens: {tokens}")
    for name, seconds in times.items():
        ratio, note = seconds / min(times.values()), f"{seconds:.2f} s"
        report.figure(f"build from {name}", ratio, "of the fastest", at_most=1.25, note=note)


def peak_megabytes(write: Writer, documents: Sequence[Any]) -> float:
    with scratch() as inputs:
        write(inputs, documents)
        dtype = writers.options_for(inputs).get("dtype", "")
        return int(run([sys.executable, "-c", _READ, inputs, dtype]).stdout) * 1024 / 1e6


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
    texts = [text for path in data.text_files(corpus) for text in data.read_texts(path)]
    texts, repeats = (texts[::20], 1) if args.quick else (texts, 4)
    setup = (
        f"{data.describe(corpus)} in {len(file):,} documents, written in each format and built "
        "with no options, but for infini-gram's --dtype. Ids are compared with ids, and text with "
        "text. The best of four whole commands, with the input in the page cache."
    )
    with Report("reading-formats", "Building from each format", setup) as report:
        report_builds(report, _TOKEN_FORMATS, [documents], repeats)
        files = [texts[number::_TEXT_FILES] for number in range(_TEXT_FILES)]
        report_builds(report, _TEXT_FORMATS, files, repeats)
    setup = (
        f"Peak resident memory of a process that only reads, when its file grows {_COPIES}-fold "
        "to about the size of that corpus."
    )
    with Report("reading-memory", "The memory of readers", setup) as report:
        report_memory(report, _TOKEN_FORMATS, documents[::_COPIES])
        report_memory(report, _TEXT_FORMATS, texts[::_COPIES])


if __name__ == "__main__":
    main()
