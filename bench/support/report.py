"""The one way a benchmark records a figure: printed beside its target, and saved for the docs."""

import argparse
import json
import os
import platform
import re
import shlex
import sys
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

from bench.data import CORPORA
from bench.support.cache import CACHE
from bench.support.timing import machine_is_busy
from memindex import __version__

RESULTS = Path(os.environ.get("MEMINDEX_BENCH_RESULTS") or CACHE / "results")


def options(description: str | None, corpus: str = "prose") -> argparse.ArgumentParser:
    """The options that every section takes. Add your own before parsing."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--corpus", choices=CORPORA, default=corpus)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--quick", action="store_true", help="a small trial, to check that it runs")
    return parser


def number(value: float) -> str:
    """Three significant figures, with no exponent."""
    if isinstance(value, int) or abs(value) >= 99.95:
        return f"{value:,.0f}"
    return f"{float(f'{value:.3g}'):.10f}".rstrip("0").rstrip(".")


@dataclass(frozen=True)
class Figure:
    """A measurement. With a `baseline`, the target is for the ratio to it."""

    name: str
    value: float
    unit: str
    at_least: float | None = None
    at_most: float | None = None
    against: str | None = None
    baseline: float | None = None
    lower_is_better: bool = False
    note: str = ""

    @property
    def ratio(self) -> float | None:
        """How many times better than the baseline."""
        if self.baseline is None:
            return None
        pair = (self.baseline, self.value) if self.lower_is_better else (self.value, self.baseline)
        return pair[0] / pair[1] if pair[1] else float("inf")

    @property
    def met(self) -> bool | None:
        judged = self.value if self.ratio is None else self.ratio
        if self.at_least is not None:
            return judged >= self.at_least
        return None if self.at_most is None else judged <= self.at_most

    @property
    def target(self) -> str:
        sign, bound = ("≥", self.at_least) if self.at_most is None else ("≤", self.at_most)
        if bound is None:
            return ""
        return f"{sign} {number(bound)}{'' if self.ratio is None else '×'}"

    def __str__(self) -> str:
        parts = [f"{self.name:<58} {number(self.value):>10} {self.unit}"]
        if self.ratio is not None and self.baseline is not None:
            parts.append(f"{number(self.ratio)}× {self.against} ({number(self.baseline)})")
        if self.target:
            parts.append(f"[target {self.target}: {'met' if self.met else 'MISSED'}]")
        return "  ".join([*parts, self.note]).rstrip()


class Report:
    """The figures of one section: `with Report("guard", "The guard", setup) as report`.

    They are saved when the block ends without an error, unless the run is `--quick`.
    """

    def __init__(self, section: str, title: str, setup: str = "") -> None:
        self.section, self.title, self.setup = section, title, setup
        self.figures: list[Figure] = []

    def __enter__(self) -> Self:
        print(f"\n{self.title}\n{self.setup}".rstrip(), flush=True)
        self._busy = machine_is_busy()
        if self._busy:
            print("  (other programs are running, so these times are rough)", flush=True)
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        if failure is None and "--quick" not in sys.argv:
            saved = {
                "title": self.title,
                "setup": self.setup,
                "command": shlex.join(["python", "-m", _main_module(), *sys.argv[1:]]),
                "hardware": hardware(),
                "version": __version__,
                "busy": self._busy,
                "figures": list(map(asdict, self.figures)),
            }
            RESULTS.mkdir(parents=True, exist_ok=True)
            (RESULTS / f"{self.section}.json").write_text(json.dumps(saved, indent=1))

    def figure(
        self,
        name: str,
        value: float,
        unit: str,
        *,
        at_least: float | None = None,
        at_most: float | None = None,
        against: str | None = None,
        baseline: float | None = None,
        lower_is_better: bool = False,
        note: str = "",
    ) -> None:
        """Record `value`. `baseline` is what `against`, a peer or another setting, reached."""
        value = value if isinstance(value, int) else float(value)
        baseline = None if baseline is None else float(baseline)
        figure = Figure(
            name, value, unit, at_least, at_most, against, baseline, lower_is_better, note
        )
        self.figures.append(figure)
        print(f"  {figure}", flush=True)


@dataclass(frozen=True)
class Section:
    """What a `Report` saved."""

    name: str
    title: str
    setup: str
    command: str
    hardware: str
    version: str
    figures: list[Figure]
    busy: bool = True
    """Whether other programs were running when it began."""


def saved_sections(folder: Path = RESULTS, since: float = 0) -> list[Section]:
    sections = []
    for path in sorted(folder.glob("*.json")):
        if path.stat().st_mtime >= since:
            saved = json.loads(path.read_text())
            figures = [Figure(**figure) for figure in saved.pop("figures")]
            sections.append(Section(path.stem, **saved, figures=figures))
    return sections


def hardware() -> str:
    cpus = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpus.read_text()) if cpus.exists() else None
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return (
        f"{os.cpu_count()} cores of {model[1] if model else platform.machine()}, "
        f"{memory:.0f} GiB of memory, {platform.system()}, Python {platform.python_version()}"
    )


def _main_module() -> str:
    spec = sys.modules["__main__"].__spec__
    return spec.name if spec else "bench"
