"""Shares of tokens and of generations, with intervals that resample whole generations."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from memindex.base.arrays import Ints

_BUCKETS = 2048
_DRAWS = 1000
_TAIL = 0.025


@dataclass(frozen=True)
class Share:
    """A count over a total, and the same in each resampling."""

    count: int
    total: int
    generations: int
    draws: NDArray[np.float64]

    @property
    def value(self) -> float:
        return self.count / self.total if self.total else 0.0

    def interval(self) -> list[float]:
        """At 95%."""
        if self.generations < 2 or not self.total:
            return [0.0, 1.0]
        # Resampling sees no doubt in none or all, so these take the exact binomial bound.
        if self.count in (0, self.total):
            bound = _TAIL ** (1 / self.generations)
            return [bound, 1.0] if self.count else [0.0, 1 - bound]
        return [float(edge) for edge in np.nanquantile(self.draws, [_TAIL, 1 - _TAIL])]

    def over(self, other: "Share") -> dict[str, Any]:
        """The ratio, and its interval. None stands for infinity, or for 0/0."""
        (low, high), (other_low, other_high) = self.interval(), other.interval()
        edges = [low / other_high, high / other_low if other_low else np.inf]
        if min(self.generations, other.generations) > 1 and self.count and other.count:
            with np.errstate(divide="ignore", invalid="ignore"):
                ratios = self.draws / other.draws
            edges = np.nanquantile(ratios, [_TAIL, 1 - _TAIL], method="nearest").tolist()
        return {
            "ratio": self.value / other.value if other.count else None,
            "interval": [edge if np.isfinite(edge) else None for edge in edges],
        }


@dataclass(frozen=True)
class Rates:
    """How much of some generations is memorized."""

    tokens: Share
    generations: Share

    def figures(self) -> dict[str, Any]:
        return {
            "generations": self.generations.total,
            "tokens": self.tokens.total,
            "memorized_tokens": self.tokens.count,
            "memorized_generations": self.generations.count,
            "token_share": self.tokens.value,
            "token_share_interval": self.tokens.interval(),
            "generation_share": self.generations.value,
            "generation_share_interval": self.generations.interval(),
        }


class RateCounter:
    """Sums for each group, kept in buckets that stand in for generations when resampling.

    The first generations have a bucket each, and later ones go to a random one. A generation is
    never divided, so the dependence among its tokens is kept.
    """

    def __init__(self, random: np.random.Generator) -> None:
        self._random = random
        self._sums = np.zeros((1, _BUCKETS, 6), np.int64)
        self.generations = self.tokens = 0

    def add(self, groups: Ints, sizes: Ints, memorized: Ints, filtered: Ints) -> None:
        if (needed := int(groups.max(initial=0)) + 1) > len(self._sums):
            self._sums = np.pad(self._sums, [(0, needed - len(self._sums)), (0, 0), (0, 0)])
        bucket = np.arange(self.generations, self.generations + len(sizes))
        late = bucket >= _BUCKETS
        bucket[late] = self._random.integers(_BUCKETS, size=late.sum())
        columns = (sizes, np.ones_like(sizes), memorized, memorized > 0, filtered, filtered > 0)
        for number, column in enumerate(columns):
            place = (groups * _BUCKETS + bucket) * len(columns) + number
            np.add.at(self._sums.reshape(-1), place, column.astype(np.int64))
        self.generations += len(sizes)
        self.tokens += int(sizes.sum())

    def finish(self) -> list[tuple[Rates, Rates]]:
        """The raw and filtered rates of all generations, and then of each group."""
        used = min(self.generations, _BUCKETS)
        weights = np.empty((_DRAWS, used))
        for draw in weights:
            draw[:] = np.bincount(self._random.integers(used, size=used), minlength=used)
        return [_rates(sums[:used], weights) for sums in (self._sums.sum(axis=0), *self._sums)]


def _rates(sums: Ints, weights: NDArray[np.float64]) -> tuple[Rates, Rates]:
    totals, draws = sums.sum(axis=0).tolist(), weights @ sums.astype(np.float64)

    def share(column: int) -> Share:
        whole = column % 2
        with np.errstate(invalid="ignore"):
            return Share(
                totals[column], totals[whole], totals[1], draws[:, column] / draws[:, whole]
            )

    return Rates(share(2), share(3)), Rates(share(4), share(5))
