"""Unique memorized n-grams: how many, how they grow, and how many a larger sample would give."""

import math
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
    growth: records.Growth
    unique_bytes: int
    """The size of the distinct text that the filtered n-grams make up."""


class UniqueNgrams:
    """Counts in bounded memory, and so gives its totals only once, at the end."""

    def __init__(self, index: Index, size: int) -> None:
        self._index, self._size, self._tokens = index, size, 0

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
        self._tokens += len(scores.tokens)

    def finish(self, groups: int = 1) -> NgramTotals:
        steps = range(1, _CHECKPOINTS + 1)
        checkpoints = sorted({self._tokens * step // _CHECKPOINTS for step in steps})
        (frequencies, first_seen), size = self._counter.finish(groups, checkpoints)
        raw, filtered = first_seen.reshape(-1, 2).cumsum(axis=0).T.tolist()
        pairs = frequencies.reshape(groups + 1, 2, -1).tolist()
        growth = records.Growth(tokens=checkpoints, unique_ngrams=raw, filtered=filtered)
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
