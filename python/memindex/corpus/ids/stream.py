"""Bare token ids in one or more files, read as one array."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from io import BufferedIOBase
from typing import cast

import numpy as np

from memindex.base.arrays import Ints
from memindex.corpus.batch import DocumentBatch, Ids, pieces
from memindex.corpus.source import Cut, Source
from memindex.errors import InputError
from memindex.files import File, reading

Extent = tuple[File, int, int]
"""A file, and the range of its bytes."""

_SAMPLE_WINDOWS = 4
_SAMPLE_TOKENS = 1 << 16


@dataclass(frozen=True)
class Table:
    """Consecutive documents as an index file describes them: where they lie in the stream."""

    offsets: Ints
    first_row: int
    ids: list[str | None] | None = None
    metadata: list[bytes | None] | None = None


class TokenStream:
    """Reads are plain copies, never maps: memory stays flat, and a shrinking file is an error."""

    def __init__(self, extents: Sequence[Extent], dtype: str) -> None:
        self.dtype = np.dtype(dtype)
        self.size = sum(stop - start for _, start, stop in extents)
        self._extents = extents

    @classmethod
    def of(cls, files: Sequence[File], dtype: str) -> "TokenStream":
        return cls([(file, 0, file.size) for file in files], dtype)

    def __len__(self) -> int:
        return self.size // self.dtype.itemsize

    def __enter__(self) -> "TokenStream":
        self._open: tuple[File, BufferedIOBase] | None = None
        return self

    def __exit__(self, *_: object) -> None:
        if self._open:
            self._open[1].close()

    def read(self, start: int, stop: int) -> Ids:
        """Tokens `start:stop`, in this machine's byte order."""
        if not 0 <= start <= stop <= len(self):
            raise InputError(f"{self._extents[0][0].name} is shorter than its index says")
        tokens = np.empty(stop - start, self.dtype)
        rest = tokens.view(np.uint8).data
        skip = start * self.dtype.itemsize  # bytes, since a token may straddle two files
        for file, first, last in self._extents:
            if rest and skip < last - first:
                size = min(len(rest), last - first - skip)
                self._read_into(file, first + skip, rest[:size])
                rest = rest[size:]
            skip = max(0, skip - (last - first))
        return tokens.astype(self.dtype.newbyteorder("="), copy=False)

    def sample(self) -> Ids:
        """A few windows from start to end, joined."""
        if len(self) <= _SAMPLE_WINDOWS * _SAMPLE_TOKENS:
            return self.read(0, len(self))
        starts = np.linspace(0, len(self) - _SAMPLE_TOKENS, _SAMPLE_WINDOWS).astype(int).tolist()
        return np.concatenate([self.read(start, start + _SAMPLE_TOKENS) for start in starts])

    def find(self, token: int, start: int, stop: int) -> Iterator[Ints]:
        """The positions of `token`, a cache-sized stretch at a time."""
        for at in range(start, stop, 1 << 18):
            yield np.flatnonzero(self.read(at, min(at + (1 << 18), stop)) == token) + at

    def documents(self, name: str, tables: Iterator[Table], size: int) -> Iterator[DocumentBatch]:
        """The documents that an index file describes, in batches of at most `size` tokens."""
        with self:
            for table in tables:
                if (backwards := np.diff(table.offsets) < 0).any() or table.offsets[0] < 0:
                    row = table.first_row + int(backwards.argmax())
                    raise InputError(f"{name}, row {row}: its index gives it a negative length")
                for piece in pieces(table.offsets, size):
                    labels = slice(piece.documents[0], piece.documents[-1] + 1)
                    yield DocumentBatch(
                        self.read(piece.start, piece.stop),
                        piece.offsets,
                        name,
                        piece.documents + table.first_row,
                        table.ids and table.ids[labels],
                        table.metadata and table.metadata[labels],
                        piece.continues,
                        piece.unfinished,
                    )

    def _read_into(self, file: File, position: int, buffer: memoryview) -> None:
        with reading(file.name):
            if not self._open or self._open[0] is not file:
                self.__exit__()
                self._open = (file, cast(BufferedIOBase, file.open()))
            stream = self._open[1]
            stream.seek(position)
            if stream.readinto(buffer) < len(buffer):
                raise InputError(f"{file.name} ends early: it is truncated or damaged")


def read_array(file: File, dtype: str, offset: int, count: int) -> Ints:
    """`count` integers at a byte offset of an index file."""
    stop = offset + count * np.dtype(dtype).itemsize
    if offset < 0 or count < 0 or stop > file.size:
        raise InputError(f"{file.name} ends early: it is truncated or damaged")
    with TokenStream([(file, offset, stop)], dtype) as stream:
        return stream.read(0, count).astype(np.int64)


def row_ranges(source: Source, rows: int) -> Iterator[tuple[int, int]]:
    """The rows of this part, as many at a time as a table should hold."""
    stop = rows if source.stop is None else source.stop
    for first in range(source.start, stop, 1 << 16):
        yield first, min(first + (1 << 16), stop)


def cuts_between(tables: Iterator[Table], tokens: int, parts: int) -> Iterator[Cut]:
    """The first document at or after each of `parts - 1` evenly spaced tokens."""
    targets = np.arange(1, parts) * (tokens / parts)
    for table in tables:
        found = np.searchsorted(table.offsets[:-1], targets)
        inside = found < len(table.offsets) - 1
        for index in found[inside].tolist():
            row = table.first_row + index
            yield Cut(row, row, int(table.offsets[index]) / tokens)
        if not len(targets := targets[~inside]):
            return
