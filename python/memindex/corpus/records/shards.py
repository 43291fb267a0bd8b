"""The shard that MDS and LitData share: a count, that many offsets and one more, then samples.

A sample is the size of each column that varies, then the values of all columns.
"""

import re
import struct
from abc import abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, BinaryIO, ClassVar, NamedTuple

import numpy as np

from memindex.base.arrays import Ints
from memindex.base.losses import Reason
from memindex.base.wording import format_size
from memindex.corpus.ids.stream import Rows, cuts_between
from memindex.corpus.records.batching import RecordLayout
from memindex.corpus.records.fields import Record
from memindex.corpus.source import Cut, Source
from memindex.errors import InputError
from memindex.files import read_exactly
from memindex.files.account import OnBad
from memindex.files.limits import CORPUS_ROWS

Decoder = Callable[[bytes], Any]
"""Gives `None` for a value that can be neither text nor ids."""

TOO_LARGE = f"it is over the limit of {format_size(CORPUS_ROWS.bytes)} for a row"

_MOST_SAMPLES = 1 << 24


class Column(NamedTuple):
    name: str
    encoding: str
    size: int | None
    """`None` if each sample gives it, and -1 if the column is the whole sample."""


@dataclass(frozen=True)
class SampleShard(RecordLayout):
    samples: int
    columns: tuple[Column, ...]
    compression: str | None

    MEDIA: ClassVar[str]
    """A pattern for the encodings of images and recordings."""
    NUMBERS: ClassVar[str]
    """A pattern for the encodings that have no decoder, and hold only numbers."""

    def not_text(self) -> list[str]:
        return [name for name, encoding, _ in self.columns if re.fullmatch(self.MEDIA, encoding)]

    def unopened(self) -> list[Column]:
        """Those that may hold text, in an encoding that is never opened, such as a pickle."""
        known = re.compile(f"{self.MEDIA}|{self.NUMBERS}").fullmatch
        return [c for c in self.columns if not (self.decoder(c.encoding) or known(c.encoding))]

    @abstractmethod
    def open(self, source: Source) -> AbstractContextManager[tuple[BinaryIO, Ints]]:
        """A stream at the part's first sample, and the offsets of all samples and of the end."""

    @abstractmethod
    def decoder(self, encoding: str) -> Decoder | None: ...

    def unpacked(self, sample: bytes) -> bytes:
        return sample

    def records(self, source: Source, on_bad: OnBad) -> Iterator[Record]:
        columns = [(name, size, self.decoder(encoding)) for name, encoding, size in self.columns]
        sizes = struct.Struct(f"<{sum(column.size is None for column in self.columns)}I")
        with self.open(source) as (stream, offsets):
            lengths = np.diff(offsets)[source.start : source.stop]
            for row, length in enumerate(map(int, lengths), source.start):
                if length > CORPUS_ROWS.bytes:
                    on_bad(row, Reason.TOO_LARGE, TOO_LARGE)
                    skip_bytes(stream, length, source.name)
                    continue
                data = read_exactly(stream, length, source.name)
                try:
                    sample = _sample(self.unpacked(data), columns, sizes)
                except (ValueError, LookupError, TypeError, RecursionError, struct.error):
                    on_bad(row, Reason.MALFORMED, "the sample is damaged")
                else:
                    yield row, sample
            if source.stop is None and stream.read(1):  # which also checks a checksum
                raise InputError(f"{source.name} is longer than its offsets say")

    def cuts(self, source: Source, parts: int) -> Iterator[Cut]:
        if not self.compression:
            with self.open(source) as (_, offsets):
                offsets -= offsets[0]
            yield from cuts_between(iter([Rows(offsets, 0)]), max(1, int(offsets[-1])), parts)

    def read_offsets(self, stream: BinaryIO, name: str, count: int) -> Ints:
        """The table of a shard that says that it has `count` samples."""
        if count != self.samples:
            raise InputError(
                f"{name} does not hold the {self.samples:,} samples that its index says"
            )
        if count > _MOST_SAMPLES:
            raise InputError(f"{name} is over the limit of {_MOST_SAMPLES:,} samples for a shard")
        offsets = np.frombuffer(read_exactly(stream, 4 * (count + 1), name), "<u4").astype(np.int64)
        if (np.diff(offsets) < 0).any():
            raise InputError(f"{name} is damaged: its offsets are out of order")
        return offsets

    def enter(self, stream: BinaryIO, source: Source) -> Ints:
        """Read the count and the offsets, and go to the part's first sample."""
        count = int.from_bytes(read_exactly(stream, 4, source.name), "little")
        offsets = self.read_offsets(stream, source.name, count)
        if (gap := int(offsets[0]) - 4 * (count + 2)) < 0:
            raise InputError(f"{source.name} is damaged: its offsets are out of order")
        skip_bytes(stream, gap + int(offsets[source.start] - offsets[0]), source.name)
        return offsets


def skip_bytes(stream: BinaryIO, size: int, name: str) -> None:
    """An `InputError` if the stream has fewer."""
    if size > 1 << 16 and stream.seekable():
        stream.seek(size - 1, 1)
        size = 1
    for start in range(0, size, 1 << 20):
        read_exactly(stream, min(1 << 20, size - start), name)


def _sample(
    data: bytes, columns: list[tuple[str, int | None, Decoder | None]], sizes: struct.Struct
) -> dict[str, Any]:
    varying = iter(sizes.unpack_from(data))
    sample, at = {}, sizes.size
    for name, fixed, decode in columns:
        size = next(varying) if fixed is None else len(data) if fixed < 0 else fixed
        if decode and (value := decode(data[at : at + size])) is not None:
            sample[name] = value
        at += size
    if at != len(data):
        raise ValueError("its columns do not add up to its size")
    return sample
