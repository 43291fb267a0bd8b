"""Where the marks of a chart go. The macros of `charts.html` draw them."""

import math
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from memindex.base.wording import short

LEFT, RIGHT, TOP, BOTTOM = 46, 336, 10, 172
CELLS = 400
"""The width of a strip."""

_MOST_LABELS = 8


class Series(NamedTuple):
    name: str
    colour: str
    """A class of the style sheet."""
    values: Sequence[float]
    places: Sequence[float] = ()


class Bar(NamedTuple):
    colour: str
    value: float
    x: float
    y: float
    width: float
    height: float


class Plot(NamedTuple):
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    lines: Sequence[tuple[str, str]] = ()
    """The colour and the points of each."""
    bars: Sequence[Bar] = ()


def lines(series: Sequence[Series], logarithmic: bool, shares: bool) -> Plot:
    places = [place for line in series for place in line.places]
    if logarithmic:
        first, last = min(1, *places), max(2, *places)
        ticks = _logarithmic_ticks(first, last)
    else:
        first, last = 0, max(1, *places)
        ticks = [tick for tick in _ticks(last, 5) if tick <= last]

    def x(place: float) -> float:
        part = math.log(place / first, last / first) if logarithmic else place / last
        return round(LEFT + part * (RIGHT - LEFT), 1)

    def points(line: Series) -> str:
        return " ".join(f"{x(a)},{y(b)}" for a, b in zip(line.places, line.values, strict=True))

    y_ticks, y = _vertical_axis(max(max(line.values) for line in series), shares)
    x_ticks = [(x(tick), short(tick)) for tick in ticks]
    return Plot(x_ticks, y_ticks, lines=[(line.colour, points(line)) for line in series])


def bars(labels: Sequence[str], series: Sequence[Series]) -> Plot:
    columns = list(zip(*(line.values for line in series), strict=True))
    y_ticks, y = _vertical_axis(max(map(sum, columns)), False)
    step, drawn = (RIGHT - LEFT) / max(len(labels), 3), []
    for number, column in enumerate(columns):
        left, top = LEFT + (number + 0.15) * step, y(0)
        for line, value in zip(series, column, strict=True):
            height = max(1, y(0) - y(value)) if value else 0
            top -= height
            box = (round(edge, 1) for edge in (left, top, step * 0.7, height))
            drawn.append(Bar(line.colour, value, *box))
    x_ticks = [(round(LEFT + (n + 0.5) * step, 1), label) for n, label in enumerate(labels)]
    return Plot(x_ticks[:: math.ceil(len(labels) / (_MOST_LABELS - 1))], y_ticks, bars=drawn)


def filled_cells(ranges: Sequence[Sequence[int]], length: int) -> list[tuple[int, int]]:
    """The start and width of each run of cells that these ranges of a document touch."""
    filled = bytearray(CELLS)
    for start, stop in ranges:
        first, last = start * CELLS // length, -(-stop * CELLS // length)
        filled[first:last] = b"\1" * (last - first)
    return [(run.start(), max(len(run[0]), 2)) for run in re.finditer(b"\1+", filled)]


def _ticks(most: float, steps: int = 4) -> list[float]:
    """Round whole numbers from 0 to at least `most`."""
    most = max(most, 1)
    unit = max(1, 10 ** math.floor(math.log10(most / steps)))
    step = next(unit * times for times in (1, 2, 5, 10) if unit * times * steps >= most)
    return [step * n for n in range(math.ceil(most / step) + 1)]


def _logarithmic_ticks(first: float, last: float) -> list[float]:
    """1, 2, 5, 10 and so on, or powers of ten if those would crowd the axis."""
    powers = [10.0**n for n in range(math.floor(math.log10(first)), int(math.log10(last)) + 1)]
    ticks = [t for power in powers for t in (power, 2 * power, 5 * power) if first <= t <= last]
    if len(ticks) > _MOST_LABELS:
        ticks = [power for power in powers if power >= first]
    return ticks[:: math.ceil(len(ticks) / _MOST_LABELS)]


def _vertical_axis(
    most: float, shares: bool
) -> tuple[list[tuple[float, str]], Callable[[float], float]]:
    ticks = [0, 0.25, 0.5, 0.75, 1] if shares else _ticks(most)

    def y(value: float) -> float:
        return round(BOTTOM - value / ticks[-1] * (BOTTOM - TOP), 1)

    return [(y(tick), f"{tick:.0%}" if shares else short(tick)) for tick in ticks], y
