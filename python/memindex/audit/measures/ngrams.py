"""Unique memorized n-grams: how many, how they grow, and how many a larger sample would give."""

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from memindex._core import audit as loops
from memindex.audit import records
from memindex.audit.evidence.scoring import Scores
from memindex.audit.evidence.vocabulary import vocabulary_of
from memindex.base.arrays import Ints
from memindex.index.api import Index

EXTRAPOLATION = 10
"""The multiple of the sample that is extrapolated to."""

_IN_MEMORY = 1 << 23
_CHECKPOINTS = 100


class NgramTotals(NamedTuple):
    figures: list[list[records.Ngrams]]
    """Raw and filtered, for all generations and then for each group."""
    growth: list[records.Growth]
    """In the same order. A group's is along its own tokens."""
    unique_bytes: int
    """The size of the distinct text that the filtered n-grams make up."""


class _Checkpoints:
    """The ends of some generations of one group, evenly spaced in number, and of its last."""

    def __init__(self) -> None:
        self._ends = np.empty((0, 2), np.int64)
        self._last = np.zeros(2, np.int64)
        self._generations, self._stride = 0, 1

    def add(self, positions: Ints, sizes: Ints) -> None:
        ends = np.stack([positions, self._last[1] + sizes.cumsum()], axis=1)
        first = -(self._generations + 1) % self._stride
        self._ends = np.concatenate([self._ends, ends[first :: self._stride]])
        self._generations, self._last = self._generations + len(ends), ends[-1].copy()
        while len(self._ends) >= _CHECKPOINTS:
            self._ends, self._stride = self._ends[1::2], 2 * self._stride

    def finish(self) -> list[list[int]]:
        """Their positions among all tokens, and among the group's own."""
        return list(np.unique([*self._ends, self._last], axis=0).T.tolist())


class UniqueNgrams:
    """Counts in bounded memory, and so gives its totals only once, at the end."""

    def __init__(self, index: Index, size: int) -> None:
        self._index, self._size, self._tokens = index, size, 0
        self._groups: defaultdict[int, _Checkpoints] = defaultdict(_Checkpoints)

    @cached_property
    def _counter(self) -> loops.NgramCounter:
        # Made late, since a tokenizer that has yet to encode would be loaded twice.
        return loops.NgramCounter(vocabulary_of(self._index.tokenizer), self._size, _IN_MEMORY)

    def add(self, scores: Scores, groups: Ints | None = None) -> None:
        generations = scores.tokens, scores.offsets
        groups = np.zeros_like(scores.sizes) if groups is None else groups
        self._counter.add(
            generations, scores.ranges, scores.kept, scores.echo, groups, self._tokens
        )
        order, sizes = np.argsort(groups, kind="stable"), scores.sizes
        numbers, firsts = np.unique(groups[order], return_index=True)
        for group, own in zip(numbers.tolist(), np.split(order, firsts)[1:], strict=True):
            self._groups[group].add(self._tokens + scores.offsets[own + 1], sizes[own])
        self._tokens += len(scores.tokens)

    def finish(self, groups: int = 1) -> NgramTotals:
        steps = range(1, _CHECKPOINTS + 1)
        overall = sorted({self._tokens * step // _CHECKPOINTS for step in steps})
        rows = [[overall, overall], *(self._groups[group].finish() for group in range(groups))]
        (frequencies, first_seen), size = self._counter.finish([row[0] for row in rows])
        growth, new = [], first_seen.reshape(-1, 2)
        for _, tokens in rows:
            raw, filtered = new[: len(tokens)].cumsum(axis=0).T.tolist()
            growth.append(records.Growth(tokens=tokens, unique_ngrams=raw, filtered=filtered))
            new = new[len(tokens) :]
        pairs = frequencies.reshape(groups + 1, 2, -1).tolist()
        return NgramTotals([list(map(_figures, pair)) for pair in pairs], growth, size)


def _figures(frequencies: list[int]) -> records.Ngrams:
    return {
        "unique_ngrams": sum(frequencies),
        "extrapolated_ngrams": round(extrapolate(frequencies)),
    }


def extrapolate(frequencies: Sequence[int], times: float = EXTRAPOLATION) -> float:
    """The distinct items in a sample `times` as large, by smoothed Good-Turing.

    `frequencies[r - 1]` items were seen r times, and the last entry holds all commoner ones. Turing
    expects one seen r times to come r* = (r + 1) N[r + 1] / N[r] times in an equal new sample. We
    smooth r* as a line in r, which is flat if items are equally likely and has slope 1 if they
    follow a power law. After s more samples, new items then arrive at N[1] (1 + slope s) ^
    (-1* / slope) a sample, and the estimate is the integral of that.
    """
    seen, more = sum(frequencies), times - 1
    n = [0, *frequencies[:-1]]
    if not n[1]:
        return seen
    first = 2 * n[2] / n[1]
    rs = range(2, len(n) - 1)
    rise = sum((r + 1) * n[r + 1] - first * n[r] for r in rs)
    slope = min(1, max(1e-6, rise / max(1, sum((r - 1) * n[r] for r in rs))))
    exponent, growth = 1 - first / slope, math.log1p(slope * more)
    area = math.expm1(exponent * growth) / exponent if exponent else growth
    return seen + n[1] * area / slope
