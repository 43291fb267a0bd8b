"""What every reader yields and every shard writer takes."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from memindex.base.arrays import Ints

Ids = NDArray[np.integer[Any]]
"""Token ids in whatever width the file has."""

_Label = TypeVar("_Label")


@dataclass(frozen=True)
class DocumentBatch:
    """Consecutive documents of one source: number i is `tokens[offsets[i]:offsets[i + 1]]`.

    A batch has a bounded size, so a long document arrives in several.
    """

    tokens: Ids
    offsets: Ints
    source: str
    rows: Ints
    ids: list[str | None] | None = None
    metadata: list[bytes | None] | None = None
    """A JSON object for each document."""
    continues: bool = False
    """The first document is the rest, or more, of the previous batch's last, with its label."""
    unfinished: bool = False
    """The last document goes on as the first of the next batch, if the stream has another.

    That part has the same label, and may be empty.
    """

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, documents: slice) -> "DocumentBatch":
        """Some consecutive documents. Their tokens are not copied."""
        first, last, _ = documents.indices(len(self))
        start = self.offsets[first]
        return replace(
            self,
            tokens=self.tokens[start : self.offsets[last]],
            offsets=self.offsets[first : last + 1] - start,
            rows=self.rows[documents],
            ids=self.ids and self.ids[documents],
            metadata=self.metadata and self.metadata[documents],
            continues=self.continues and first == 0,
            unfinished=self.unfinished and last == len(self),
        )

    def document(self, number: int) -> Ids:
        return self.tokens[self.offsets[number] : self.offsets[number + 1]]

    def with_tokens(self, tokens: Ids, *, unfinished: bool) -> "DocumentBatch":
        """A batch of one document, with other tokens under the same label."""
        offsets = np.array([0, len(tokens)])
        return replace(self, tokens=tokens, offsets=offsets, unfinished=unfinished)

    def relabel(self, documents: Ints, tokens: Ids, offsets: Ints) -> "DocumentBatch":
        """A batch of other tokens, in which document i has the label of `documents[i]` here."""
        return replace(
            self,
            tokens=tokens,
            offsets=offsets,
            rows=self.rows[documents],
            ids=_take(self.ids, documents),
            metadata=_take(self.metadata, documents),
        )

    def cut(
        self, size: int, read: Callable[[int, int], Ids] | None = None
    ) -> Iterator["DocumentBatch"]:
        """The same documents in batches of at most `size` tokens. Only longer ones are divided.

        With `read`, `tokens` is not used: `offsets` are places in a file, and `read(start, stop)`
        gives the tokens there.
        """
        read = read or (lambda start, stop: self.tokens[start:stop])
        first = 0
        while first < len(self):
            start = int(self.offsets[first])
            fitting = int(np.searchsorted(self.offsets, start + size, side="right")) - 1
            last = max(fitting, first + 1)
            batch, stop = self[first:last], int(self.offsets[last])
            while stop - start > size:
                yield batch.with_tokens(read(start, start + size), unfinished=True)
                start += size
                batch = replace(batch, offsets=np.array([0, stop - start]), continues=True)
            yield replace(batch, tokens=read(start, stop))
            first = last


@dataclass(frozen=True)
class TextBatch:
    """Documents that are yet to be tokenized. A long one is alone, and comes in pieces."""

    texts: list[str]
    rows: list[int]
    ids: list[str | None] | None = None
    metadata: list[bytes | None] | None = None
    pieces: Iterable[str] | None = None

    def halves(self) -> Iterator["TextBatch"]:
        middle = len(self.rows) // 2
        for half in slice(middle), slice(middle, None):
            labels = self.ids and self.ids[half], self.metadata and self.metadata[half]
            yield TextBatch(self.texts[half], self.rows[half], *labels)


@dataclass(frozen=True)
class Piece:
    """Tokens `start:stop` hold some whole documents, or a part of one."""

    documents: Ints
    start: int
    stop: int
    offsets: Ints
    continues: bool = False
    unfinished: bool = False


def pieces(offsets: Ints, size: int) -> Iterator[Piece]:
    """Cover these documents with pieces of at most `size` tokens, cutting only longer ones."""
    first = 0
    while first < len(offsets) - 1:
        start = int(offsets[first])
        last = int(np.searchsorted(offsets, start + size, side="right")) - 1
        if last > first:
            inner = offsets[first : last + 1] - start
            yield Piece(np.arange(first, last), start, int(offsets[last]), inner)
        else:
            last = first + 1
            end = int(offsets[last])
            for at in range(start, end, size):
                stop = min(at + size, end)
                inner = np.array([0, stop - at])
                yield Piece(np.array([first]), at, stop, inner, at > start, stop < end)
        first = last


def offsets_of(lengths: Ids | list[int]) -> Ints:
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, dtype=np.int64, out=offsets[1:])
    return offsets


def _take(labels: list[_Label] | None, documents: Ints) -> list[_Label] | None:
    return None if labels is None else [labels[i] for i in documents.tolist()]
