"""Charts, as inline SVG."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from memindex.ui.markup.markup import short

_WIDTH, _HEIGHT = 350, 210
_LEFT, _RIGHT, _TOP, _BOTTOM = 46, 336, 10, 172


class Series(NamedTuple):
    name: str
    """As HTML."""
    colour: str
    """A class of the style sheet."""
    values: Sequence[float]
    places: Sequence[float] = ()


def line_chart(
    title: str,
    caption: str,
    axis: str,
    series: Sequence[Series],
    *,
    logarithmic: bool = False,
    shares: bool = False,
) -> str:
    """With `logarithmic` the horizontal axis starts at 1, and with `shares` the other ends at 1."""
    widest = max(max(line.places) for line in series)
    if logarithmic:
        ticks: Sequence[float] = [n for n in (1, 2, 5, 10, 20, 50, 100, 200) if n <= widest]
    else:
        ticks = [tick for tick in _ticks(widest, 5) if tick <= widest]

    def x(place: float) -> float:
        part = math.log(place) / math.log(max(widest, 2)) if logarithmic else place / widest
        return _LEFT + part * (_RIGHT - _LEFT)

    grid, y = _grid(max(max(line.values) for line in series), shares)
    marks = "".join(_below(x(tick), short(tick)) for tick in ticks)
    for line in reversed(series):
        points = (f"{x(a):.1f},{y(b):.1f}" for a, b in zip(line.places, line.values, strict=True))
        marks += f'<polyline class="{line.colour}" points="{" ".join(points)}"/>'
    return _figure(title, caption, axis, grid + marks, series)


def bar_chart(
    title: str, caption: str, axis: str, labels: Sequence[str], series: Sequence[Series]
) -> str:
    """A stack of the series for each label."""
    columns = list(zip(*(line.values for line in series), strict=True))
    marks, y = _grid(max(map(sum, columns)), False)
    step = (_RIGHT - _LEFT) / max(len(labels), 3)
    for number, (label, column) in enumerate(zip(labels, columns, strict=True)):
        left, height = _LEFT + number * step, 0.0
        if number % math.ceil(len(labels) / 7) == 0:
            marks += _below(left + step / 2, label)
        for line, value in zip(series, column, strict=True):
            size = max(1, y(0) - y(value)) if value else 0
            height += size
            marks += (
                f'<rect class="{line.colour}" x="{left + step * 0.15:.1f}" y="{y(0) - height:.1f}" '
                f'width="{step * 0.7:.1f}" height="{size:.1f}"><title>{value:,}</title></rect>'
            )
    return _figure(title, caption, axis, marks, series)


def strip(ranges: Sequence[Sequence[int]], length: int) -> str:
    """A document from end to end, with these token ranges filled in."""
    cells = 400
    filled = bytearray(cells)
    for start, stop in ranges:
        first, last = start * cells // length, -(-stop * cells // length)
        filled[first:last] = b"\1" * (last - first)
    bars, at = "", 0
    while (first := filled.find(1, at)) >= 0:
        at = (filled + b"\0").find(0, first)
        bars += f'<rect class="copy" x="{first}" width="{max(at - first, 2)}" height="1"/>'
    return f'<svg class="strip" viewBox="0 0 {cells} 1" preserveAspectRatio="none">{bars}</svg>'


def whisker(value: float, low: float, high: float, most: float, colour: str) -> str:
    """A bar with its interval, on a scale from 0 to `most`."""
    bar, start, end = (min(100, 100 * share / most) for share in (value, low, high))
    return (
        f'<svg class="whisker"><rect class="{colour}" y="2" width="{bar:.1f}%" height="12"/>'
        f'<line x1="{start:.1f}%" x2="{end:.1f}%" y1="8" y2="8"/></svg>'
    )


def _ticks(most: float, steps: int = 4) -> list[float]:
    """Round whole numbers from 0 to at least `most`."""
    most = max(most, 1)
    unit = max(1, 10 ** math.floor(math.log10(most / steps)))
    step = next(unit * times for times in (1, 2, 5, 10) if unit * times * steps >= most)
    return [step * n for n in range(math.ceil(most / step) + 1)]


def _grid(most: float, shares: bool) -> tuple[str, Callable[[float], float]]:
    ticks = [0, 0.25, 0.5, 0.75, 1] if shares else _ticks(most)

    def y(value: float) -> float:
        return _BOTTOM - value / ticks[-1] * (_BOTTOM - _TOP)

    return "".join(
        f'<line x1="{_LEFT}" x2="{_RIGHT}" y1="{y(tick):.1f}" y2="{y(tick):.1f}"/>'
        f'<text x="{_LEFT - 7}" y="{y(tick) + 4:.1f}" text-anchor="end">'
        f"{f'{tick:.0%}' if shares else short(tick)}</text>"
        for tick in ticks
    ), y


def _below(x: float, text: str, line: int = 1) -> str:
    return f'<text x="{x:.1f}" y="{_BOTTOM + 17 * line}" text-anchor="middle">{text}</text>'


def _figure(title: str, caption: str, axis: str, marks: str, series: Sequence[Series]) -> str:
    legend = "".join(f'<span><i class="{line.colour}"></i>{line.name}</span>' for line in series)
    return (
        f'<figure class="panel"><h3>{title}</h3>'
        f'<svg class="chart" viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img" aria-label="{title}">'
        f"{marks}{_below((_LEFT + _RIGHT) / 2, axis, 2)}</svg>"
        f'<div class="legend">{legend}</div><figcaption>{caption}</figcaption></figure>'
    )
