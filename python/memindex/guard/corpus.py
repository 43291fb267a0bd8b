"""What the guard asks an index. Each question is about a whole batch."""

import numpy as np

from memindex._core import Batch
from memindex.base.arrays import Ints, Tokens
from memindex.errors import ArgumentError
from memindex.index.api import Index
from memindex.index.operations.base import cancel
from memindex.index.operations.next_tokens import NEXT_TOKENS
from memindex.index.queries import Encoded
from memindex.text import Tokenizer

Ragged = tuple[Tokens, Ints]
"""Runs of ids end to end, and their offsets."""

_SEEDS, _SPARE_PLACES = 2, 3
"""The matches of one text that are looked up, and the places of each beyond those needed."""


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
        self._index, self._window = index, max_copy + 1
        self._places = min_count + _SPARE_PLACES
        self._seed_length = seed_length(index, self._window)

    def count(self, runs: Batch) -> Ints:
        return self._index.count_batch(Encoded(runs))

    def next_tokens(self, runs: Batch) -> Ragged:
        ids, _, offsets = self._index.backend.searches[NEXT_TOKENS](runs, cancel())
        return ids, offsets

    def seeds(self, runs: Batch) -> tuple[Ints, Ragged]:
        """A flat table with the fields of Rust's `Seed`, and the tokens around each seed."""
        run, start, length = self._index.scan(Encoded(runs), self._seed_length).columns()[:3]
        if not len(run):
            return run, (np.empty(0, np.uint32), np.zeros(1, np.int64))
        kept = np.lexsort((-length, run))[np.arange(len(run)) - run.searchsorted(run) < _SEEDS]
        run, start, length = run[kept], start[kept], length[kept]
        offsets = np.append(0, length.cumsum())
        shifts = np.repeat(runs.offsets[run] + start - offsets[:-1], length)
        seeds = Batch.from_arrays(runs.tokens[np.arange(offsets[-1]) + shifts], offsets)
        seed, document, offset = self._index.places(Encoded(seeds), self._places)
        # Several windows are read, since in some vocabularies most tokens of code are indents.
        first = np.maximum(offset - 3 * self._window, 0)
        around = self._index.read(document, first, offset + 6 * self._window)
        table = np.column_stack((run[seed], start[seed], document, offset, offset - first))
        return table.ravel(), (around.tokens, around.offsets)
