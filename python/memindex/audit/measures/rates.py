"""Shares of tokens and of generations, with intervals that resample whole generations."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from memindex.audit import records
from memindex.base.arrays import Ints

_BUCKETS = 2048
_DRAWS = 1000
_TAIL = 0.025


class Counts(NamedTuple):
    """What each generation adds to the totals. Near copies of a sample are scaled up to all."""

    tokens: Ints
    eligible_tokens: Ints
    eligible: NDArray[np.bool_]
    memorized: Ints
    filtered: Ints
    copied: Ints
    weights: NDArray[np.float64]


@dataclass(frozen=True)
class Share:
    """A count over a total, and the same in each resampling."""

    count: int
    total: int
    generations: int
    draws: NDArray[np.float64]
    unseen: float = 0.0
    """The share that a sample could have missed altogether."""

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
            low, high = (bound, 1.0) if self.count else (0.0, 1 - bound)
        else:
            low, high = np.nanquantile(self.draws, [_TAIL, 1 - _TAIL]).tolist()
        low, high = min(low, self.value - self.unseen), max(high, self.value + self.unseen)
        return [max(0.0, low), min(1.0, high)]

    def over(self, other: "Share") -> records.Ratio:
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


class Shares(NamedTuple):
    tokens: Share
    generations: Share


class Totals(NamedTuple):
    """The shares of some generations, by three measures."""

    generations: int
    tokens: int
    raw: Shares
    filtered: Shares
    copied: Shares

    def rates(self, shares: Shares) -> records.Rates:
        tokens, generations = shares
        return {
            "generations": self.generations,
            "tokens": self.tokens,
            "eligible_generations": generations.total,
            "eligible_tokens": tokens.total,
            "memorized_tokens": tokens.count,
            "memorized_generations": generations.count,
            "token_share": tokens.value,
            "token_share_interval": tokens.interval(),
            "generation_share": generations.value,
            "generation_share_interval": generations.interval(),
        }

    def copies(self) -> records.Copies:
        tokens, generations = self.copied
        return {
            "copied_tokens": tokens.count,
            "copied_generations": generations.count,
            "copied_token_share": tokens.value,
            "copied_token_share_interval": tokens.interval(),
            "copied_generation_share": generations.value,
            "copied_generation_share_interval": generations.interval(),
        }


# Where each pair of columns starts: tokens, and then generations.
_ALL, _ELIGIBLE, _UNSAMPLED, _RAW, _FILTERED, _COPIED, _COLUMNS = range(0, 14, 2)


class RateCounter:
    """Sums for each group, kept in buckets that stand in for generations when resampling.

    The first generations have a bucket each, and later ones go to a random one. A generation is
    never divided, so the dependence among its tokens is kept.
    """

    def __init__(self, random: np.random.Generator) -> None:
        self._random = random
        self._sums = np.zeros((1, _BUCKETS, _COLUMNS))
        self._generations = 0

    def add(self, groups: Ints, counts: Counts) -> None:
        if (needed := int(groups.max(initial=0)) + 1) > len(self._sums):
            self._sums = np.pad(self._sums, [(0, needed - len(self._sums)), (0, 0), (0, 0)])
        bucket = np.arange(self._generations, self._generations + len(groups))
        late = bucket >= _BUCKETS
        bucket[late] = self._random.integers(_BUCKETS, size=late.sum())
        tokens, eligible_tokens, eligible, raw, filtered, copied, weights = counts
        columns = (
            *(tokens, np.ones_like(tokens)),
            *(eligible_tokens, eligible),
            *(np.where(weights == 0, tokens, 0), weights == 0),
            *(raw, raw > 0),
            *(filtered, filtered > 0),
            filtered + weights * (copied - filtered),
            np.where(filtered > 0, 1, weights * (copied > 0)),
        )
        places = (groups * _BUCKETS + bucket) * _COLUMNS
        for number, column in enumerate(columns):
            np.add.at(self._sums.reshape(-1), places + number, column.astype(np.float64))
        self._generations += len(groups)

    def finish(self) -> list[Totals]:
        """Those of all generations, and then of each group."""
        used = min(self._generations, _BUCKETS)
        weights = np.empty((_DRAWS, used))
        for draw in weights:
            draw[:] = np.bincount(self._random.integers(used, size=used), minlength=used)
        return [_totals(sums[:used], weights) for sums in (self._sums.sum(axis=0), *self._sums)]


def _totals(sums: NDArray[np.float64], weights: NDArray[np.float64]) -> Totals:
    totals, draws = [round(total) for total in sums.sum(axis=0).tolist()], weights @ sums
    generations = totals[_ELIGIBLE + 1]
    # Copies in up to this share of the generations could all have escaped the sample.
    escaped = 1 - _TAIL ** (1 / max(1, generations - totals[_UNSAMPLED + 1]))

    def share(pair: int, unit: int) -> Share:
        total = totals[_ELIGIBLE + unit]
        unseen = escaped * totals[_UNSAMPLED + unit] / max(1, total) if pair == _COPIED else 0.0
        with np.errstate(divide="ignore", invalid="ignore"):
            own = np.minimum(draws[:, pair + unit] / draws[:, _ELIGIBLE + unit], 1)
        return Share(min(totals[pair + unit], total), total, generations, own, unseen)

    pairs = (Shares(share(pair, 0), share(pair, 1)) for pair in (_RAW, _FILTERED, _COPIED))
    return Totals(totals[_ALL + 1], totals[_ALL], *pairs)
