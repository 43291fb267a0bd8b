"""The share of n-grams that the corpus lacks, for each n, on a random sample of generations."""

from typing import NamedTuple

import numpy as np

from memindex._core import Batch
from memindex.audit import records
from memindex.audit.evidence.scoring import Scores
from memindex.base.arrays import Ints, Tokens
from memindex.index.api import Index
from memindex.index.queries import Encoded

_SIZES = [*range(1, 11), 12, 14, 16, 20, 25, 32, 40, 50, 64, 80, 100, 128, 160, 200, 256]


class _Drawn(NamedTuple):
    key: float
    group: int
    tokens: Tokens


class NoveltySample:
    """Each generation gets a random key, and the lowest keys are kept, up to `budget` tokens."""

    def __init__(self, budget: int, random: np.random.Generator) -> None:
        self._budget, self._random = budget, random
        self._sample: list[_Drawn] = []
        self._highest_key = 1.0 if budget else 0.0

    def add(self, scores: Scores, groups: Ints) -> None:
        keys, sizes = self._random.random(len(groups)), scores.sizes
        low = np.flatnonzero((keys < self._highest_key) & (sizes > 0))
        low = low[np.argsort(keys[low])]
        for n in low[np.cumsum(sizes[low]) - sizes[low] < self._budget].tolist():
            tokens = scores.tokens[scores.offsets[n] : scores.offsets[n + 1]][: self._budget]
            self._sample.append(_Drawn(keys[n], int(groups[n]), tokens.copy()))
        self._sample.sort(key=lambda drawn: drawn.key)
        room = self._budget
        for place, drawn in enumerate(self._sample):
            if len(drawn.tokens) >= room:
                self._sample[place:] = [drawn._replace(tokens=drawn.tokens[:room])]
                self._highest_key = drawn.key
                break
            room -= len(drawn.tokens)

    def finish(self, index: Index, groups: int) -> list[records.Novelty | None]:
        """The curve of the whole sample, and then of each group's part of it."""
        if not (sample := self._sample):
            return [None] * (groups + 1)
        lengths = index.match_lengths_batch(Encoded(Batch([drawn.tokens for drawn in sample])))
        parts: list[list[Ints]] = [[] for _ in range(groups)]
        for drawn, own in zip(sample, lengths, strict=True):
            parts[drawn.group].append(own)
        return [_curve(part) if part else None for part in (lengths, *parts)]


def _curve(match_lengths: list[Ints]) -> records.Novelty:
    sizes, lengths = np.array(list(map(len, match_lengths))), np.concatenate(match_lengths)
    ns = [n for n in _SIZES if n <= sizes.max()]
    return {
        "sample_generations": len(sizes),
        "sample_tokens": len(lengths),
        "n": ns,
        "novel_share": [
            float(1 - np.sum(lengths >= n) / np.maximum(sizes - n + 1, 0).sum()) for n in ns
        ],
    }
