"""Cutting a stream of documents into shards that fit in memory."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from memindex import _core
from memindex.corpus.batch import DocumentBatch
from memindex.indexing.documents.runs import Cursor, Piece, Pieces, Run, tokens_of

OVERLAP = 2**20
"""Tokens that each piece of a split document shares with the next."""
FEWEST_UNITS = 6 * OVERLAP
"""Every shard must have this much room."""

# Room is counted in units, at about 6 bytes each. Labels are charged double, for their growth.
_LABEL_BYTES_A_UNIT = 3
UNITS_A_DOCUMENT = 12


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

    def __init__(self, runs: Iterator[Run], units: int, skip_tokens: int = 0) -> None:
        self._runs = runs
        self._units = units
        self._run = next(runs, None)
        if skip_tokens and self._run:
            for _ in self._open_long(self._run).take(skip_tokens):
                pass
            self._advance_long(skip_tokens)

    def fill(self, target: int, expected: int) -> Filled:
        """The next shard, of at most `target` tokens unless its one document is longer."""
        continues_at = self._run.start.offset if self._run else 0
        shard = Filled(_core.ShardWriter(min(self._units, expected * 9 // 8), continues_at))
        wants_more = True
        while wants_more and (run := self._run):
            if run.erased:
                shard.erased += len(run)
                self._run = next(self._runs, None)
            elif run.rest is None:
                wants_more = self._add_short(shard.writer, run, target)
            else:
                wants_more = self._add_long(shard, run, target)
        shard.end = self._run.start if self._run else None
        return shard

    def _room(self, writer: _core.ShardWriter) -> int:
        return self._units - writer.units - writer.label_bytes // _LABEL_BYTES_A_UNIT

    def _add_short(self, writer: _core.ShardWriter, run: Run, target: int) -> bool:
        offsets = run.batch.offsets
        count = int(np.searchsorted(offsets[1:], offsets[0] + target - writer.tokens, "right"))
        while count and _most_units(run[:count].batch) > self._room(writer):
            count //= 2
        if not count and writer.documents:
            return False
        count = max(count, 1)
        _add(writer, run[:count].batch)
        self._run = run[count:] if count < len(run) else next(self._runs, None)
        return True

    def _add_long(self, shard: Filled, run: Run, target: int) -> bool:
        writer, pieces = shard.writer, self._open_long(run)
        if writer.documents:
            # A writer cannot give tokens back, so see first whether the document ends in time.
            held, tokens, room = [], writer.tokens, self._room(writer) - 4 * OVERLAP
            for piece in pieces:
                held.append(piece)
                tokens += len(piece)
                room -= max(_units(piece), piece.nbytes // 4)
                if tokens > target or room < 0:
                    pieces.put_back(held)
                    return False
            pieces.put_back(held)
            del held
        _add(writer, _with_tokens(run.batch, run.batch.tokens[:0]))
        added = 0
        # The last pieces, and then the overlap, may be all wide ids.
        while not added or self._room(writer) >= 4 * OVERLAP:
            if (following := next(pieces, None)) is None:
                break
            added += _extend(writer, run.batch, [following])
        overlap = list(pieces.take(OVERLAP))
        _extend(writer, run.batch, overlap)
        if pieces.more():
            shard.overlap = OVERLAP
            pieces.put_back(overlap)
            self._advance_long(added)
            return False
        self._run = next(self._runs, None)
        return not run.start.offset

    def _open_long(self, run: Run) -> Pieces:
        """All the unread tokens of a long document. Its run keeps the label alone."""
        pieces = run.rest or Pieces([], iter(()))
        head = tokens_of(run.batch)
        pieces.put_back([head])
        self._run = replace(run, batch=_with_tokens(run.batch, head[:0].copy()), rest=pieces)
        return pieces

    def _advance_long(self, tokens: int) -> None:
        assert self._run
        start = self._run.start
        self._run = replace(self._run, start=start._replace(offset=start.offset + tokens))


def _add(writer: _core.ShardWriter, batch: DocumentBatch, continues: bool = False) -> None:
    writer.add(
        batch.tokens, batch.offsets, batch.source, batch.rows, batch.ids, batch.metadata, continues
    )


def _extend(writer: _core.ShardWriter, label: DocumentBatch, pieces: Iterable[Piece]) -> int:
    before = writer.tokens
    for piece in pieces:
        _add(writer, _with_tokens(label, piece), continues=True)
    return writer.tokens - before


def _with_tokens(label: DocumentBatch, tokens: Piece) -> DocumentBatch:
    return replace(label, tokens=tokens, offsets=np.array([0, len(tokens)]))


def _units(tokens: Piece) -> int:
    return len(tokens) + int(np.count_nonzero(tokens >= np.int64(_core.FIRST_WIDE_ID)))


def _most_units(batch: DocumentBatch) -> int:
    """A cheap upper bound on the room that a batch takes."""
    labels = sum(map(len, filter(None, batch.ids or ()))) * 4
    labels += sum(map(len, filter(None, batch.metadata or ())))
    documents = UNITS_A_DOCUMENT * len(batch.rows)
    return 2 * len(tokens_of(batch)) + documents + labels // _LABEL_BYTES_A_UNIT
