"""Ranges of the tokens of a batch of generations."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from memindex._core import Batch
from memindex._core import audit as loops
from memindex.base.arrays import Ints
from memindex.index.results import Spans, covered_tokens


class Ranges(NamedTuple):
    """Columns, ordered by generation and then start."""

    generation: Ints
    start: Ints
    length: Ints

    @classmethod
    def of_spans(cls, spans: Spans) -> "Ranges":
        return cls(spans.query, spans.start, spans.length)

    @classmethod
    def of_rows(cls, rows: Iterable[tuple[int, int, int]]) -> "Ranges":
        return cls(*np.array(list(rows), np.int64).reshape(-1, 3).T.copy())

    def rows(self, chosen: Ints | NDArray[np.bool_]) -> "Ranges":
        return Ranges(*(column[chosen] for column in self))

    def merged(self, other: "Ranges") -> "Ranges":
        """The rows of both, in order."""
        both = Ranges(*map(np.concatenate, zip(self, other, strict=True)))
        return both.rows(np.lexsort((both.start, both.generation)))

    def covered(self, generations: int) -> Ints:
        """How many tokens of each generation lie in any range."""
        return covered_tokens(*self, generations)

    def tokens(self, batch: Batch) -> Batch:
        """The tokens of each range, as a query."""
        starts = batch.offsets[self.generation] + self.start
        return loops.gather(batch.tokens, starts, starts + self.length)
