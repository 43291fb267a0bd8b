"""Bare token ids in one or more files, read as one array."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from io import BufferedIOBase
from typing import cast

import numpy as np

from memindex.base.arrays import Ints
from memindex.corpus.batch import DocumentBatch, Ids
from memindex.corpus.source import Cut, Layout, Source
from memindex.errors import InputError
from memindex.files import File, reading
from memindex.files.account import OnBad

Extent = tuple[File, int, int]
"""A file, and the range of its bytes."""

_SAMPLE_WINDOWS = 4
_SAMPLE_TOKENS = 1 << 16


@dataclass(frozen=True)
class Rows:
    """Consecutive rows as an index file describes them: where they lie in the stream."""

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

    def _read_into(self, file: File, position: int, buffer: memoryview) -> None:
        with reading(file.name):
            if not self._open or self._open[0] is not file:
                self.__exit__()
                self._open = (file, cast(BufferedIOBase, file.open()))
            stream = self._open[1]
            stream.seek(position)
            if stream.readinto(buffer) < len(buffer):
                raise InputError(f"{file.name} ends early: it is truncated or damaged")


@dataclass(frozen=True)
class Indexed(Layout):
    """Ids in one array, and an index file that says where each row lies."""

    @abstractmethod
    def rows(self, source: Source, on_bad: OnBad) -> Iterator[Rows]:
        """Those of this part."""

    def stream(self, source: Source) -> TokenStream:
        return TokenStream.of(source.files[:1], source.dtype or "")

    def read(self, source: Source, size: int, on_bad: OnBad) -> Iterator[DocumentBatch]:
        with self.stream(source) as stream:
            for rows in self.rows(source, on_bad):
                if (backwards := np.diff(rows.offsets) < 0).any() or rows.offsets[0] < 0:
                    row = rows.first_row + int(backwards.argmax())
                    raise InputError(f"{source.name}, row {row}: its length is negative")
                numbers = np.arange(len(rows.offsets) - 1) + rows.first_row
                labels = source.name, numbers, rows.ids, rows.metadata
                yield from DocumentBatch(numbers[:0], rows.offsets, *labels).cut(size, stream.read)

    def cuts(self, source: Source, parts: int) -> Iterator[Cut]:
        return cuts_between(self.rows(source, lambda *_: None), len(self.stream(source)), parts)


def read_array(file: File, dtype: str, offset: int, count: int) -> Ints:
    """`count` integers at a byte offset of an index file."""
    stop = offset + count * np.dtype(dtype).itemsize
    if offset < 0 or count < 0 or stop > file.size:
        raise InputError(f"{file.name} ends early: it is truncated or damaged")
    with TokenStream([(file, offset, stop)], dtype) as stream:
        return stream.read(0, count).astype(np.int64)


def row_ranges(source: Source, rows: int, step: int = 1 << 16) -> Iterator[tuple[int, int]]:
    """The rows of this part, a bounded number at a time."""
    stop = rows if source.stop is None else source.stop
    for first in range(source.start, stop, step):
        yield first, min(first + step, stop)


def cuts_between(found: Iterator[Rows], tokens: int, parts: int) -> Iterator[Cut]:
    """The first document at or after each of `parts - 1` evenly spaced tokens."""
    targets = np.arange(1, parts) * (tokens / parts)
    for rows in found:
        at = np.searchsorted(rows.offsets[:-1], targets)
        inside = at < len(rows.offsets) - 1
        for index in at[inside].tolist():
            row = rows.first_row + index
            yield Cut(row, row, int(rows.offsets[index]) / tokens)
        if not len(targets := targets[~inside]):
            return
