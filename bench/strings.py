"""Strings, beside ripgrep on the raw text: warm, cold, very short, and through each interface."""

import random
import shutil
import subprocess
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median, quantiles

import memindex
from bench import data
from bench.service import serving
from bench.support import memory
from bench.support.cache import cached
from bench.support.engines import check_agreement
from bench.support.report import Report, options
from bench.support.timing import MEMINDEX, run, seconds, timed

_LENGTH = 40
_COMMON = "e t0_s\n"
"""Every string of one or two of these is timed. They are the corpus's most common characters."""


def raw_files(corpus: str) -> list[Path]:
    """The corpus as plain UTF-8, with a zero byte between documents."""

    def make(out: Path) -> None:
        left = len(data.token_file(corpus))
        for number, path in enumerate(data.text_files(corpus)):
            texts = data.read_texts(path)[:left]
            (out / f"{number:02}.txt").write_bytes("\0".join(texts).encode())
            if not (left := left - len(texts)):
                break

    return sorted(cached(data.token_file(corpus).folder.with_name("raw"), make).iterdir())


def slices(files: list[Path], count: int, rng: random.Random) -> list[str]:
    """Strings cut from random places of the text, whatever lies there."""
    found: list[str] = []
    while len(found) < count:
        with (path := rng.choice(files)).open("rb") as file:
            file.seek(rng.randrange(path.stat().st_size))
            text = file.read(4 * _LENGTH).decode(errors="ignore")[:_LENGTH]
        if len(text) == _LENGTH and "\0" not in text:
            found.append(text)
    return found


def ripgrep(files: list[Path], text: str, *flags: str) -> int:
    command = ["rg", "--no-config", "--text", "--encoding=none", "--fixed-strings", *flags]
    command += ["--multiline"] if "\n" in text else []
    command += ["--count-matches", "--no-filename", f"--regexp={text}", *map(str, files)]
    return sum(map(int, subprocess.run(command, capture_output=True, check=True).stdout.split()))


def can_overlap(text: str) -> bool:
    """ripgrep does not count an occurrence that overlaps the one before."""
    text = text.lower()
    return any(text.startswith(text[start:]) for start in range(1, len(text)))


def call_times(call: Callable[[str], object], texts: list[str]) -> list[float]:
    """The microseconds of each call, after one that maps its pages."""
    list(map(call, texts))
    return [timed(partial(call, text))[0] * 1e6 for text in texts]


def cold_pages(folder: Path, text: str, *, checksums_cached: bool) -> int:
    """A long-lived process has the checksums, a thousandth of the index, after a few queries."""
    memory.evict(folder)
    for path in folder.glob("*.checksums") if checksums_cached else ():
        path.read_bytes()
    return memory.in_child(_pages_of_count, folder, text)


def _pages_of_count(folder: Path, text: str) -> int:
    index = memindex.open(folder)
    before = memory.pages_read()
    index.count(text)
    return memory.pages_read() - before


def report_warm(report: Report, index: memindex.Index, files: list[Path], texts: list[str]) -> None:
    version = run(["rg", "--version"]).stdout.splitlines()[0].partition(" (")[0]
    compared = [text for text in texts if not can_overlap(text)][:30]
    for name, flags, keywords in (
        (f"`count` of {_LENGTH} characters", [], {}),
        ("the same, with `ignore_case`", ["--ignore-case"], {"ignore_case": True}),
    ):
        count = partial(index.count, **keywords)
        times = call_times(count, texts)
        theirs = [timed(partial(ripgrep, files, text, *flags)) for text in compared]
        check_agreement(name, list(map(count, compared)), [found for _, found in theirs])
        report.figure(
            f"{name}, median",
            median(times),
            "µs",
            against=version,
            baseline=median(elapsed for elapsed, _ in theirs) * 1e6,
            lower_is_better=True,
            at_least=None if flags else 1000,
        )
        if not flags:
            report.figure("the same, by itself", median(times), "µs", at_most=200)
            report.figure("the same, 99th percentile", quantiles(times, n=100)[-1], "µs")
    report.figure("`locate`, median", median(call_times(index.locate, texts)), "µs")
    batch = seconds(partial(index.count_batch, texts))
    report.figure("`count_batch`, all cores", len(texts) / batch, "strings/s")

    short = [first + second for first in _COMMON for second in ["", *_COMMON]]
    checked = [text for text in short if not can_overlap(text)][::6]
    expected = [ripgrep(files, text) for text in checked]
    check_agreement("short strings", list(map(index.count, checked)), expected)
    slowest, text = max(zip(call_times(index.count, short), short, strict=True))
    name = f"the slowest of {len(short)} strings of one or two characters"
    report.figure(name, slowest / 1e6, "s", at_most=1, note=f"`{text!r}`")


def main() -> None:
    args = options(__doc__, corpus="full").parse_args()
    if not shutil.which("rg"):
        raise SystemExit("this section compares with ripgrep: install it")
    folder, files = data.index_folder(args.corpus), raw_files(args.corpus)
    texts = slices(files, 100 if args.quick else 1000, random.Random(args.seed))
    setup = (
        f"{data.describe(args.corpus)}, in one shard. The strings are cut from random places. "
        "ripgrep searches the same text, in the page cache, on all cores."
    )
    with Report("strings", "Strings", setup) as report:
        for name, is_cached in ("nothing cached", False), ("the checksums cached", True):
            pages = [
                cold_pages(folder, text, checksums_cached=is_cached)
                for text in texts[: len(texts) // 10]
            ]
            note = f"90th percentile {quantiles(pages, n=10)[-1]:,.0f}"
            report.figure(
                f"cold `count`, {name}, median", median(pages), "pages", at_most=200, note=note
            )

        memory.load(folder, files[0].parent)
        with memindex.open(folder) as index:
            report_warm(report, index, files, texts)
        with serving(folder) as server, memindex.open(server.url) as remote:
            report.figure(
                "`count` over gRPC, median", median(call_times(remote.count, texts)), "µs"
            )
        command = [*MEMINDEX, "count", "--index", folder, "--", texts[0]]
        report.figure("`memindex count`, whole command", seconds(lambda: run(command)), "s")


if __name__ == "__main__":
    main()
