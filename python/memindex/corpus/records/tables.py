"""Parquet and Arrow files, a bounded slice of rows at a time."""

import mmap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, BinaryIO, Protocol

from memindex.corpus.files import File, is_url, reading
from memindex.errors import InputError

TABLE_SUFFIXES = (".parquet", ".pq", ".arrow", ".arrows", ".feather")
PARQUET = b"PAR1"
ARROW_FILE = b"ARROW1"
ARROW_STREAM = b"\xff\xff\xff\xff"

_SLICE_BYTES = 1 << 22
_SLICE_ROWS = 1 << 12


class Table(Protocol):
    """An open file. Its groups are Parquet's row groups, or Arrow's record batches."""

    schema: Any

    def group_rows(self) -> list[int]: ...

    def slices(self, columns: Sequence[str], start: int, stop: int | None) -> Iterator[Any]:
        """Checked record batches of these columns, for groups `start:stop`."""


def is_table(file: File) -> bool:
    with reading(file.name):
        return file.head(8).startswith((PARQUET, ARROW_FILE, ARROW_STREAM))


def table_records(
    file: File, columns: Sequence[str] | None = None
) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each row as Python values, with its number from 0."""
    with open_table(file) as table:
        slices = table.slices(table.schema.names if columns is None else columns, 0, None)
        yield from enumerate(record for rows in slices for record in rows.to_pylist())


@contextmanager
def open_table(file: File) -> Iterator[Table]:
    with reading(file.name), file.open() as stream:
        head = stream.read(8)
        stream.seek(0)
        try:
            yield _Parquet(file, stream) if head.startswith(PARQUET) else _Arrow(file, stream, head)
        except (UnicodeDecodeError, OverflowError) as error:  # from names and values that Arrow
            raise InputError(f"{file.name} is damaged: {error}") from error  # hands to Python


def _slice_rows(rows: int, size: int) -> int:
    return max(1, min(_SLICE_ROWS, rows * _SLICE_BYTES // max(1, size)))


class _Parquet:
    def __init__(self, file: File, stream: BinaryIO) -> None:
        import pyarrow.parquet

        # Unbuffered, a whole column of a row group is read at once, which may be gigabytes.
        self._file = pyarrow.parquet.ParquetFile(
            stream if is_url(file.path) else pyarrow.OSFile(file.path),
            buffer_size=1 << 20,
            pre_buffer=False,
            page_checksum_verification=True,
        )
        self._name = file.name
        self.schema = self._file.schema_arrow

    def group_rows(self) -> list[int]:
        metadata = self._file.metadata
        return [metadata.row_group(i).num_rows for i in range(metadata.num_row_groups)]

    def slices(self, columns: Sequence[str], start: int, stop: int | None) -> Iterator[Any]:
        for index in range(self._file.num_row_groups)[start:stop]:
            group = self._file.metadata.row_group(index)
            # A dictionary can make a column tiny on disk, so count its values too.
            values = sum(group.column(i).num_values for i in range(group.num_columns))
            size = _slice_rows(group.num_rows, max(group.total_byte_size, 4 * values))
            missing = group.num_rows
            for rows in self._file.iter_batches(size, [index], list(columns), use_threads=False):
                missing -= rows.num_rows
                yield rows
            if missing:
                raise InputError(f"{self._name} is damaged: row group {index} lacks rows")


class _Arrow:
    """A local file is mapped, since its writer chose the size of a record batch."""

    def __init__(self, file: File, stream: BinaryIO, head: bytes) -> None:
        self._file = file
        self._stream = stream
        self._has_footer = head.startswith(ARROW_FILE)
        self._map = None
        if not is_url(file.path):
            self._map = mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)
        self.schema = self._reader().schema

    def group_rows(self) -> list[int]:
        return [group.num_rows for group in self._groups()]

    def slices(self, columns: Sequence[str], start: int, stop: int | None) -> Iterator[Any]:
        for index, group in enumerate(self._groups()):
            if index == stop:
                return
            if index < start:
                continue
            group = group.select(list(columns))
            group.validate()
            size = _slice_rows(group.num_rows, group.get_total_buffer_size())
            for first in range(0, group.num_rows, size):
                rows = group.slice(first, size)
                rows.validate(full=True)
                yield rows
                if self._map:
                    self._map.madvise(mmap.MADV_DONTNEED)

    def _reader(self) -> Any:
        import pyarrow

        self._stream.seek(0)
        data = pyarrow.py_buffer(self._map) if self._map else self._stream
        return (pyarrow.ipc.open_file if self._has_footer else pyarrow.ipc.open_stream)(data)

    def _groups(self) -> Iterator[Any]:
        reader = self._reader()
        if self._has_footer:
            yield from map(reader.get_batch, range(reader.num_record_batches))
            return
        yield from reader
        # Arrow accepts a stream that stops between two batches, but no writer leaves one so.
        self._stream.seek(max(0, self._file.size - 8))
        if self._stream.read(8) != ARROW_STREAM + bytes(4):
            raise InputError(f"{self._file.name} has no end marker: it is truncated")
