"""Cutting a stream of documents into shards that fit in memory."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

import numpy as np

from memindex import _core
from memindex.corpus.batch import DocumentBatch
from memindex.indexing.documents.stream import PIECE_TOKENS, Cursor, Placed

OVERLAP = PIECE_TOKENS
"""Where a document is split, the shard before the split ends with a copy of the next piece."""
FEWEST_UNITS = 6 * OVERLAP
"""Every shard must have room for three pieces, in which each token may take two units."""

# Room is counted in units, which need about 6 bytes each. Labels are counted at twice their size,
# because their buffers grow by doubling.
LABEL_BYTES_PER_UNIT = 3
UNITS_PER_DOCUMENT = 12


@dataclass
class Filled:
    """A shard that is ready to sort."""

    writer: _core.ShardWriter
    end: Cursor | None = None
    """Where the next shard starts, if there is one."""
    overlap: int = 0
    erased: int = 0
    """Documents that tombstones kept out."""


class Cutter:
    """Shards hold whole documents. One that no shard can hold gets several to itself."""

    def __init__(self, stream: Iterator[Placed], units: int) -> None:
        self._stream, self._units = stream, units
        self._ahead: deque[Placed] = deque()

    def fill(self, target: int, expected: int) -> Filled:
        """The next shard, of at most `target` tokens unless its one document is longer."""
        continues_at = placed.start.offset if (placed := self._peek()) else 0
        shard = Filled(_core.ShardWriter(min(self._units, expected * 9 // 8), continues_at))
        wants_more = True
        while (placed := self._peek()) and wants_more:
            if placed.erased:
                shard.erased += 0 if placed.batch.unfinished else len(placed.batch)
                self._ahead.popleft()
            elif placed.batch.unfinished:
                wants_more = self._add_long(shard, target)
            else:
                wants_more = self._add_short(shard.writer, target)
        shard.end = placed.start if placed else None
        return shard

    def _peek(self, ahead: int = 0) -> Placed | None:
        if ahead == len(self._ahead):
            if (placed := next(self._stream, None)) is None:
                return None
            self._ahead.append(placed)
        return self._ahead[ahead]

    def _room(self, writer: _core.ShardWriter) -> int:
        return self._units - writer.units - writer.label_bytes // LABEL_BYTES_PER_UNIT

    def _add_short(self, writer: _core.ShardWriter, target: int) -> bool:
        batch = self._ahead[0].batch
        fitting = int(np.searchsorted(batch.offsets[1:], target - writer.tokens, "right"))
        while fitting and _most_units(batch[:fitting]) > self._room(writer):
            fitting //= 2
        if not fitting and writer.documents:
            return False
        fitting = max(fitting, 1)
        _add(writer, batch[:fitting])
        placed = self._ahead.popleft()
        if fitting < len(batch):
            self._ahead.appendleft(placed[fitting:])
        return True

    def _add_long(self, shard: Filled, target: int) -> bool:
        writer, was_split = shard.writer, self._ahead[0].start.offset > 0
        if writer.documents and not self._long_fits(writer, target):
            return False
        _add(writer, self._ahead.popleft().batch)
        while placed := self._peek():
            # Go on only while there is room for this piece and an overlap, at two units a token.
            is_overlap = placed.batch.unfinished and self._room(writer) < 4 * OVERLAP
            _add(writer, placed.batch, continues=True)
            if is_overlap:  # the piece stays in the stream, and starts the next shard
                shard.overlap = OVERLAP
                return False
            if not self._ahead.popleft().batch.unfinished:
                break
        return not was_split

    def _long_fits(self, writer: _core.ShardWriter, target: int) -> bool:
        """A writer cannot give tokens back, so read ahead to see where the document ends."""
        tokens, room = writer.tokens, self._room(writer) - 4 * OVERLAP
        for placed in map(self._peek, count()):
            assert placed
            ids = placed.batch.tokens
            tokens += len(ids)
            wide = int(np.count_nonzero(ids >= np.int64(_core.FIRST_WIDE_ID)))
            # A piece that waits here needs memory too: up to twice its own size.
            room -= max(len(ids) + wide, ids.nbytes // 3)
            if tokens > target or room < 0 or not placed.batch.unfinished:
                break
        return tokens <= target and room >= 0


def _add(writer: _core.ShardWriter, batch: DocumentBatch, continues: bool = False) -> None:
    writer.add(
        batch.tokens, batch.offsets, batch.source, batch.rows, batch.ids, batch.metadata, continues
    )


def _most_units(batch: DocumentBatch) -> int:
    """A cheap upper bound on the room that a batch takes."""
    labels = sum(map(len, filter(None, batch.ids or ()))) * 4
    labels += sum(map(len, filter(None, batch.metadata or ())))
    documents = UNITS_PER_DOCUMENT * len(batch)
    return 2 * len(batch.tokens) + documents + labels // LABEL_BYTES_PER_UNIT
