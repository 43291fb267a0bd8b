"""Unique memorized n-grams: how many, how they grow, and how many a larger sample would give."""

import math
from collections.abc import Sequence
from typing import Any

from memindex._core import audit as loops
from memindex.audit.evidence.scoring import Scores
from memindex.base.arrays import Ints

EXTRAPOLATION = 10
"""The multiple of the sample that is extrapolated to."""

_IN_MEMORY = 1 << 23
_CHECKPOINTS = 100


class UniqueNgrams:
    def __init__(self, size: int) -> None:
        self._counter = loops.NgramCounter(size, _IN_MEMORY)
        self._tokens = 0

    def add(self, scores: Scores, groups: Ints) -> None:
        generations = scores.tokens, scores.offsets
        self._counter.add(
            generations, scores.columns, scores.kept, scores.echo, groups, self._tokens
        )
        self._tokens += len(scores.tokens)

    def finish(self, groups: int) -> tuple[list[list[dict[str, int]]], dict[str, Any]]:
        """Raw and filtered figures for the whole and then each group, and the growth curve."""
        steps = range(1, _CHECKPOINTS + 1)
        checkpoints = sorted({self._tokens * step // _CHECKPOINTS for step in steps})
        frequencies, first_seen = self._counter.finish(groups, checkpoints)
        raw, filtered = first_seen.reshape(-1, 2).cumsum(axis=0).T.tolist()
        figures = [
            [
                {"unique_ngrams": sum(counts), "extrapolated_ngrams": round(extrapolate(counts))}
                for counts in pair
            ]
            for pair in frequencies.reshape(groups + 1, 2, -1).tolist()
        ]
        return figures, {"tokens": checkpoints, "unique_ngrams": raw, "filtered": filtered}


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
