"""What the guard asks an index. Each question is about a whole batch."""

import numpy as np

from memindex._core import Batch
from memindex.base.arrays import Ints, Tokens
from memindex.errors import ArgumentError
from memindex.index.api import DEFAULT_MIN_LENGTH, Index
from memindex.index.operations.base import cancel
from memindex.index.operations.matches import SCAN
from memindex.index.operations.next_tokens import NEXT_TOKENS
from memindex.index.queries import Encoded
from memindex.text import Tokenizer

Ragged = tuple[Tokens, Ints]
"""Runs of ids end to end, and their offsets."""

_SPARE_PLACES = 2
"""The places of a seed that are read, beyond those needed."""

_SHORTEST_NEAR_COPY = 12
"""Ordinary phrases are shorter near copies by chance. Under a lower limit, a near copy is as long
as `check` has it by default."""


class Corpus:
    """An index in which a copy is `max_copy + 1` tokens that are found `min_count` times."""

    def __init__(self, index: Index, tokenizer: Tokenizer, max_copy: int, min_count: int) -> None:
        from memindex.audit.evidence.near import seed_length

        longest = index.info.max_query_tokens
        if longest is not None and max_copy >= longest:
            raise ArgumentError(f"max_copy must be under {longest}, this index's longest query")
        if index.info.tokenizer is None:
            index.require_ids_of(tokenizer)
        self.tokenizer = index.checked_tokenizer() if index.tokenizer else tokenizer
        self.shares_ids = index.tokenizer is None or bool(index.shares_ids(tokenizer))
        self.near_window = (
            max_copy + 1 if max_copy + 1 >= _SHORTEST_NEAR_COPY else DEFAULT_MIN_LENGTH
        )
        self._index, self._places = index, min_count + _SPARE_PLACES
        self._seed_length = seed_length(index, self.near_window)

    def count(self, runs: Batch) -> Ints:
        return self._index.count_batch(Encoded(runs))

    def next_tokens(self, runs: Batch) -> Ragged:
        ids, _, offsets = self._index.backend.searches[NEXT_TOKENS](runs, cancel())
        return ids, offsets

    def matches(self, runs: Batch) -> Ints:
        """A flat table of each match's run, start and length."""
        found = self._index.backend.searches[SCAN](runs, self._seed_length, cancel())
        return np.column_stack(found[:3]).ravel()

    def surroundings(self, seeds: Batch) -> tuple[Ints, Ragged]:
        """A flat table of each place's seed, document, first token read and offset; the tokens."""
        seed, document, offset = self._index.places(Encoded(seeds), self._places)
        if not len(seed):
            return seed, (np.empty(0, np.uint32), np.zeros(1, np.int64))
        # A near copy is longer than its matching tokens, and may have a long edit on either side.
        reach = self.near_window * 3 // 2 + 40
        first = np.maximum(offset - reach, 0)
        around = self._index.backend.read(document, first, offset + reach + 60)
        table = np.column_stack((seed, document, first, offset))
        return table.ravel(), (around.tokens, around.offsets)
