"""From readers' batches, which may end inside a document, to runs of whole documents."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from memindex.corpus.batch import DocumentBatch

Piece: TypeAlias = NDArray[np.integer[Any]]

HEAD_TOKENS = 2**20
"""A document of up to this many tokens is always held whole."""


class Cursor(NamedTuple):
    """A place in a task: so many documents into one of its parts, and tokens into the next."""

    part: int = 0
    document: int = 0
    offset: int = 0
    row: int = 0
    """That document's."""


@dataclass(frozen=True)
class Run:
    """Consecutive whole documents or, with `rest`, the head of one long document."""

    batch: DocumentBatch
    start: Cursor
    rest: "Pieces | None" = None
    """The tokens after the head. They can be read only until the next run is asked for."""
    erased: bool = False
    """A tombstone bars these documents from the index."""

    def __len__(self) -> int:
        return len(self.batch.rows)

    def __getitem__(self, part: slice) -> "Run":
        start, stop, _ = part.indices(len(self))
        cursor = Cursor(
            self.start.part, self.start.document + start, 0, int(self.batch.rows[start])
        )
        return replace(self, batch=select(self.batch, start, stop), start=cursor)


def select(batch: DocumentBatch, start: int, stop: int) -> DocumentBatch:
    """Some of a batch's documents, without copying their tokens."""
    return DocumentBatch(
        batch.tokens,
        batch.offsets[start : stop + 1],
        batch.source,
        batch.rows[start:stop],
        batch.ids and batch.ids[start:stop],
        batch.metadata and batch.metadata[start:stop],
        batch.continues and start == 0,
    )


def tokens_of(batch: DocumentBatch) -> Piece:
    return batch.tokens[batch.offsets[0] : batch.offsets[-1]]


def runs(batches: Iterable[DocumentBatch], start: Cursor) -> Iterator[Run]:
    """The documents of one part, the first of which is at `start`."""
    stream = (batch for batch in batches if len(batch.rows))
    following = next(stream, None)

    def continuation() -> Iterator[Piece]:
        nonlocal following
        while following and following.continues:
            batch, count = following, len(following.rows)
            following = select(batch, 1, count) if count > 1 else next(stream, None)
            yield tokens_of(select(batch, 0, 1))

    document = start.document
    while following:
        run = Run(following, Cursor(start.part, document, 0, int(following.rows[0])))
        document += len(run)
        following = next(stream, None)
        open_ended = following is not None and following.continues
        alone = np.flatnonzero(
            np.diff(run.batch.offsets[: -1 if open_ended else None]) > HEAD_TOKENS
        )
        done = 0
        for number in alone.tolist():
            if number > done:
                yield run[done:number]
            yield _assemble(run[number : number + 1], iter(()))
            done = number + 1
        if done < len(run) - open_ended:
            yield run[done : len(run) - open_ended]
        if open_ended:
            rest = continuation()
            yield _assemble(run[-1:], rest)
            for _ in rest:
                pass


def between(found: Iterator[Run], start: Cursor, end: Cursor | None) -> Iterator[Run]:
    """The documents from the one that `start` lies in, up to the one at `end`."""
    for run in found:
        if end and run.start[:2] >= end[:2]:
            return
        at = run.start
        first = max(0, start.document - at.document) if at.part == start.part else 0
        last = end.document - at.document if end and at.part == end.part else len(run)
        if first < min(last, len(run)):
            yield run[first:last] if first or last < len(run) else run
        if last < len(run):
            return


def _assemble(run: Run, rest: Iterator[Piece]) -> Run:
    """One document, whole if it is short, else as a head of exactly HEAD_TOKENS and the rest."""
    pieces = Pieces([tokens_of(run.batch)], rest)
    head = np.concatenate([run.batch.tokens[:0], *pieces.take(HEAD_TOKENS)])
    batch = replace(run.batch, tokens=head, offsets=np.array([0, len(head)]))
    return replace(run, batch=batch, rest=pieces if pieces.more() else None)


class Pieces(Iterator[Piece]):
    """The unread tokens of one document, a bounded number at a time."""

    def __init__(self, first: list[Piece], rest: Iterator[Piece]) -> None:
        self._stack = first[::-1]
        self._rest = rest

    def __next__(self) -> Piece:
        while True:
            piece = self._stack.pop() if self._stack else next(self._rest)
            if len(piece):
                return self._cut(piece, HEAD_TOKENS)

    def put_back(self, pieces: list[Piece]) -> None:
        self._stack += reversed(pieces)

    def more(self) -> bool:
        following = list(self.take(1))
        self.put_back(following)
        return bool(following)

    def take(self, count: int) -> Iterator[Piece]:
        while count and (piece := next(self, None)) is not None:
            piece = self._cut(piece, count)
            count -= len(piece)
            yield piece

    def _cut(self, piece: Piece, most: int) -> Piece:
        if len(piece) > most:
            self._stack.append(piece[most:])
        return piece[:most]
