"""The stream of documents that a task reads, with the place at which each batch starts."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from memindex import _core
from memindex.corpus.batch import DocumentBatch

PIECE_TOKENS = _core.OVERLAP
"""A document of more tokens is *long*. Tombstones hash a first piece, so this cannot change."""


class Cursor(NamedTuple):
    """A place in a task, from which reading can start again."""

    part: int = 0
    document: int = 0
    """How many of the part's documents come before it."""
    offset: int = 0
    """How many tokens of a long document come before it."""
    row: int = 0
    """The row of the document if it is the first in that row, and otherwise 0."""


@dataclass(frozen=True)
class Placed:
    """A batch, and where it starts."""

    start: Cursor
    batch: DocumentBatch
    erased: bool = False
    """Tombstones keep these documents out of the index."""

    def __getitem__(self, documents: slice) -> "Placed":
        start, rows = self.start, self.batch.rows
        if first := documents.start:
            row = int(rows[first]) if rows[first] != rows[first - 1] else 0
            start = Cursor(start.part, start.document + first, 0, row)
        return Placed(start, self.batch[documents], self.erased)

    def count_before(self, cursor: Cursor) -> int:
        """How many of the batch's documents start before the cursor."""
        if cursor[:3] <= self.start[:3]:
            return 0
        if cursor.part > self.start.part:
            return len(self.batch)
        return min(len(self.batch), max(1, cursor.document - self.start.document))


def place(batches: Iterable[DocumentBatch], start: Cursor) -> Iterator[Placed]:
    """The documents of one part, of which the first is at `start`.

    A short document comes whole. A long one comes alone, in pieces of exactly `PIECE_TOKENS` and
    a last one that is not empty. So places do not depend on how the reader made its batches.
    """
    at, previous_row = start, -1
    for batch in _regrouped(batches):
        if not at.offset and batch.rows[0] != previous_row:
            at = at._replace(row=int(batch.rows[0]))
        yield Placed(at, batch)
        previous_row = int(batch.rows[-1])
        if batch.unfinished:
            at = at._replace(offset=at.offset + PIECE_TOKENS)
        else:
            at = Cursor(at.part, at.document + len(batch))


def between(stream: Iterable[Placed], start: Cursor, end: Cursor | None) -> Iterator[Placed]:
    """What lies from `start` up to `end`. `None` is the end of the stream."""
    for placed in stream:
        first = placed.count_before(start)
        last = placed.count_before(end) if end else len(placed.batch)
        if first < last:
            yield placed[first:last]
        if last < len(placed.batch):
            return


def _regrouped(batches: Iterable[DocumentBatch]) -> Iterator[DocumentBatch]:
    held: DocumentBatch | None = None  # the latest tokens of an unfinished document
    for batch in filter(len, batches):
        parts = [batch]
        if held:
            assert held.rows[0] == batch.rows[0], "a reader did not finish a document"
            tokens = np.concatenate([held.tokens, batch.document(0)])
            parts, held = (
                [held.with_tokens(tokens, unfinished=batch[:1].unfinished), batch[1:]],
                None,
            )
        for part in filter(len, parts):
            if part.unfinished:
                yield from part[:-1].cut(PIECE_TOKENS)
                *pieces, held = part[-1:].cut(PIECE_TOKENS)
                yield from pieces
            else:
                yield from part.cut(PIECE_TOKENS)
    if held:
        yield replace(held, unfinished=False)
