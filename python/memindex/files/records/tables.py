"""Parquet and Arrow files, a bounded slice of rows at a time."""

import mmap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, BinaryIO, Protocol

from memindex.errors import InputError
from memindex.files import File, is_url, reading
from memindex.files.kinds import TABLE_SUFFIXES as TABLE_SUFFIXES
from memindex.files.limits import CORPUS_ROWS, RowLimits

PARQUET = b"PAR1"
ARROW_FILE = b"ARROW1"
ARROW_STREAM = b"\xff\xff\xff\xff"

_SLICE_BYTES = 1 << 22
_SLICE_ROWS = 1 << 12
_SMALL_GROUP = 1 << 25


class Table(Protocol):
    """An open file. Its groups are Parquet's row groups, or Arrow's record batches."""

    schema: Any
    memory: int = 0
    """The bytes that reading it may hold at once."""

    def group_sizes(self) -> list[tuple[int, int]]:
        """The rows and the bytes of each."""

    def slices(self, columns: Sequence[str], start: int, stop: int | None) -> Iterator[Any]:
        """Checked record batches of these columns, for groups `start:stop`."""


def table_records(
    file: File, limits: RowLimits = CORPUS_ROWS
) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each row as Python values, with its number from 0."""
    with open_table(file) as table:
        slices = table.slices(table.schema.names, 0, None)
        yield from enumerate(record for rows in slices for record in as_records(rows, file.name))


def as_records(rows: Any, name: str) -> list[dict[str, Any]]:
    """A record batch of the file `name`, as Python values."""
    import pyarrow

    with suppress(ValueError, OverflowError):
        return list(rows.to_pylist())
    try:  # Python has no time with nanoseconds, or outside the years 1 to 9999
        schema = pyarrow.schema(map(_with_times_as_text, rows.schema))
        return list(rows.cast(schema).to_pylist())
    except (ValueError, OverflowError) as error:
        raise InputError(f"{name} has a damaged value ({error})") from error


@contextmanager
def open_table(file: File) -> Iterator[Table]:
    with reading(file.name), file.open() as stream:
        head = stream.read(8)
        stream.seek(0)
        try:
            yield _Parquet(file, stream) if head.startswith(PARQUET) else _Arrow(file, stream, head)
        # Arrow passes these on as Python's own, from names, values and sizes in the file.
        except (UnicodeDecodeError, OverflowError, MemoryError) as error:
            raise InputError(f"{file.name} is damaged: {error}") from error


def _with_times_as_text(field: Any) -> Any:
    import pyarrow

    kind = field.type
    if pyarrow.types.is_struct(kind):
        return field.with_type(pyarrow.struct(map(_with_times_as_text, kind)))
    if pyarrow.types.is_list(kind) or pyarrow.types.is_large_list(kind):
        return field.with_type(pyarrow.large_list(_with_times_as_text(kind.value_field)))
    return field.with_type(pyarrow.string()) if pyarrow.types.is_temporal(kind) else field


def _slice_rows(rows: int, size: int) -> int:
    return max(1, min(_SLICE_ROWS, rows * _SLICE_BYTES // max(1, size)))


class _Parquet:
    memory = 0

    def __init__(self, file: File, stream: BinaryIO) -> None:
        import pyarrow.parquet

        source = stream if is_url(file.path) else pyarrow.OSFile(file.path)
        opened = partial(
            pyarrow.parquet.ParquetFile, source, pre_buffer=False, page_checksum_verification=True
        )
        # A column is read whole where it is small, since streaming it fills a buffer of whatever
        # size a damaged page claims.
        self._streamed = opened(buffer_size=1 << 20)
        self._metadata = self._streamed.metadata
        self._whole = opened(metadata=self._metadata)
        self._name = file.name
        self.schema = self._streamed.schema_arrow

    def group_sizes(self) -> list[tuple[int, int]]:
        groups = map(self._metadata.row_group, range(self._metadata.num_row_groups))
        return [(group.num_rows, group.total_byte_size) for group in groups]

    def slices(self, columns: Sequence[str], start: int, stop: int | None) -> Iterator[Any]:
        for index in range(self._metadata.num_row_groups)[start:stop]:
            group = self._metadata.row_group(index)
            # A dictionary can make a column tiny on disk, so count its values too.
            size = _slice_rows(group.num_rows, max(group.total_byte_size, 4 * self._values(index)))
            file = self._whole if group.total_byte_size < _SMALL_GROUP else self._streamed
            missing = group.num_rows
            for rows in file.iter_batches(size, [index], list(columns), use_threads=False):
                missing -= rows.num_rows
                yield rows
            if missing:
                raise InputError(f"{self._name} is damaged: row group {index} lacks rows")

    def _values(self, index: int) -> int:
        # `column` aborts the process on a damaged footer. Reading no rows raises an error instead.
        next(self._streamed.reader.iter_batches(0, [index], use_threads=False), None)
        group = self._metadata.row_group(index)
        return sum(group.column(i).num_values for i in range(group.num_columns))


class _Arrow:
    """A local file is mapped, since its writer chose the size of a record batch."""

    memory = 0

    def __init__(self, file: File, stream: BinaryIO, head: bytes) -> None:
        self._file = file
        self._stream = stream
        self._has_footer = head.startswith(ARROW_FILE)
        self._map = None
        if not is_url(file.path):
            self._map = mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)
        self.schema = self._reader().schema

    def group_sizes(self) -> list[tuple[int, int]]:
        return [(group.num_rows, group.get_total_buffer_size()) for group in self._groups()]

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
