"""Parquet and Arrow files, a bounded slice of rows at a time."""

import mmap
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from itertools import chain, islice
from typing import Any, BinaryIO, Protocol

from memindex.base.losses import Loss, Reason
from memindex.base.wording import format_size
from memindex.errors import InputError
from memindex.files import File, is_url, read_exactly, reading
from memindex.files.account import LeftOutError, OnBad
from memindex.files.limits import MAX_BATCH, RowLimits, over_limit
from memindex.files.records.table_sizes import dictionary_entries, largest_compressed_batch

PARQUET = b"PAR1"
ARROW_FILE = b"ARROW1"
ARROW_STREAM = b"\xff\xff\xff\xff"

_SLICE_BYTES = 1 << 22
_SLICE_ROWS = 1 << 12
_WORST_SLICE = 1 << 25
"""The bytes of a slice in which every row repeats the longest of the shared texts."""
_SMALL_GROUP = 1 << 25
_USUAL_PAGE = 1 << 20
_UNUSUAL_RATIO = 50
"""Real text compresses by a factor of 2 to 10."""


class Table(Protocol):
    """An open file. Its groups are Parquet's row groups, or Arrow's record batches."""

    schema: Any

    @property
    def memory(self) -> int:
        """The bytes that must be decompressed at once."""

    def group_sizes(self) -> list[tuple[int, int]]:
        """The rows and the bytes of each."""

    def slices(self, columns: Sequence[str], start: int, stop: int | None) -> Iterator[Any]:
        """Checked record batches of these columns, for groups `start:stop`."""


def table_records(
    file: File, on_bad: OnBad, limits: RowLimits
) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each row as Python values, with its number from 0."""
    with open_table(file) as table:
        names = table.schema.names
        if len(set(names)) < len(names):
            raise InputError(f"{file.name} has columns that share a name")
        first = 0
        for rows in map(_without_views, table.slices(names, 0, None)):
            is_small = rows.nbytes <= limits.bytes
            for part in [rows] if is_small else (rows.slice(n, 1) for n in range(len(rows))):
                if part.nbytes <= limits.bytes:
                    yield from enumerate(as_records(part, file.name), first)
                else:
                    on_bad(first, Reason.TOO_LARGE, over_limit("bytes", limits))
                first += len(part)


def as_records(rows: Any, name: str) -> list[dict[str, Any]]:
    """A record batch of the file `name`, as Python values."""
    import pyarrow

    with suppress(ValueError, OverflowError):
        return list(rows.to_pylist())
    try:  # Python has no time with nanoseconds, or outside the years 1 to 9999
        schema = _retyped(
            rows.schema, lambda kind: pyarrow.string() if pyarrow.types.is_temporal(kind) else kind
        )
        return list(rows.cast(schema).to_pylist())
    except (ValueError, OverflowError) as error:
        raise InputError(f"{name} has a damaged value") from error


@contextmanager
def open_table(file: File, start: int = 0, stop: int | None = None) -> Iterator[Table]:
    """An Arrow table may lie inside another file, from byte `start` to `stop`."""
    with reading(file.name), file.open() as stream:
        stream.seek(start)
        head = stream.read(8)
        try:
            if head.startswith(PARQUET):
                yield _Parquet(file, stream)
            elif head.startswith((ARROW_FILE, ARROW_STREAM)):
                span = range(file.size)[start:stop]
                yield _Arrow(file, stream, span, head.startswith(ARROW_FILE))
            else:
                raise InputError(f"{file.name} is damaged, or must be decompressed first")
        # Arrow passes these on as Python's own, from names, values and sizes in the file.
        except (UnicodeDecodeError, OverflowError, MemoryError) as error:
            raise InputError(f"{file.name} is damaged ({type(error).__name__})") from error


def _without_views(rows: Any) -> Any:
    """Views of strings share their bytes, so they do not tell how large a row is."""
    import pyarrow

    plain = {"string_view": pyarrow.large_string(), "binary_view": pyarrow.large_binary()}
    schema = _retyped(rows.schema, lambda kind: plain.get(str(kind), kind))
    # Without the copy, casting a slice of lists would cast the values of other rows too.
    return rows if schema == rows.schema else pyarrow.concat_batches([rows]).cast(schema)


def _retyped(schema: Any, change: Callable[[Any], Any]) -> Any:
    """The schema with `change` applied to each type, also inside structs and lists."""
    import pyarrow
    from pyarrow import types

    def changed(field: Any) -> Any:
        kind = field.type
        if types.is_struct(kind):
            return field.with_type(pyarrow.struct(map(changed, kind)))
        if types.is_list(kind) or types.is_large_list(kind):
            list_of = pyarrow.list_ if types.is_list(kind) else pyarrow.large_list
            return field.with_type(list_of(changed(kind.value_field)))
        return field.with_type(change(kind))

    return pyarrow.schema(map(changed, schema))


def _slice_rows(rows: int, size: int, worst_size: int) -> int:
    """How many rows to take at once, of `rows` that have about `size` bytes, or `worst_size`."""
    usual, safe = rows * _SLICE_BYTES // max(1, size), rows * _WORST_SLICE // max(1, worst_size)
    return max(1, min(_SLICE_ROWS, usual, safe))


def _shared_texts(array: Any) -> Iterator[tuple[int, int]]:
    """For each part of a column whose values may share their bytes: how many, and the longest."""
    import numpy as np
    from pyarrow import types

    if types.is_dictionary(array.type):
        entries = array.dictionary
        width = {"string": "<i4", "binary": "<i4", "large_string": "<i8", "large_binary": "<i8"}
        if len(entries) and (dtype := width.get(str(entries.type))):
            offsets = np.frombuffer(entries.buffers()[1], dtype, entries.offset + len(entries) + 1)
            yield len(array), int(np.diff(offsets).max())
    elif types.is_string_view(array.type) or types.is_binary_view(array.type):
        if len(array):  # each view is four 32-bit numbers, of which the first is its length
            views = np.frombuffer(array.buffers()[1], "<i4", 4 * (array.offset + len(array)))
            yield len(array), int(views[::4].max())
    elif types.is_struct(array.type):
        for number in range(array.type.num_fields):
            yield from _shared_texts(array.field(number))
    elif hasattr(array, "values"):
        yield from _shared_texts(array.values)


def _check_size(name: str, size: int) -> int:
    if size > MAX_BATCH:
        detail = (
            f"it needs {format_size(size)} decompressed at once, which is over the limit of "
            f"{format_size(MAX_BATCH)}: save it with smaller row groups or record batches"
        )
        raise LeftOutError(Loss(name, Reason.TOO_LARGE, detail=detail))
    return size


class _Parquet:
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
        self._opened = partial(opened, metadata=self._metadata)
        self._whole = self._opened()
        self._name, self._stream = file.name, stream
        self.schema = self._streamed.schema_arrow

    @property
    def memory(self) -> int:
        groups = range(self._metadata.num_row_groups)
        return max((self._held(index, self._chunks(index)) for index in groups), default=0)

    def group_sizes(self) -> list[tuple[int, int]]:
        groups = map(self._metadata.row_group, range(self._metadata.num_row_groups))
        return [(group.num_rows, group.total_byte_size) for group in groups]

    def slices(self, columns: Sequence[str], start: int, stop: int | None) -> Iterator[Any]:
        inside = tuple(f"{name}." for name in columns)
        for index in range(self._metadata.num_row_groups)[start:stop]:
            group = self._metadata.row_group(index)
            chunks = [c for c in self._chunks(index) if f"{c.path_in_schema}.".startswith(inside)]
            self._held(index, chunks)
            # A dictionary can make a column tiny on disk, so count its values too.
            size = max(group.total_byte_size, 4 * sum(chunk.num_values for chunk in chunks))
            worst = sum(self._repeated_bytes(index, chunk) for chunk in chunks)
            count = _slice_rows(group.num_rows, size, worst)
            file = self._whole if group.total_byte_size < _SMALL_GROUP else self._streamed
            missing = group.num_rows
            for rows in file.iter_batches(count, [index], list(columns), use_threads=False):
                missing -= rows.num_rows
                yield rows
            if missing:
                raise InputError(f"{self._name} is damaged: row group {index} lacks rows")

    def _chunks(self, index: int) -> list[Any]:
        """What the footer says of each column of a row group."""
        # `column` aborts the process on a damaged footer. Reading no rows raises an error instead.
        next(self._streamed.reader.iter_batches(0, [index], use_threads=False), None)
        group = self._metadata.row_group(index)
        return [group.column(number) for number in range(group.num_columns)]

    def _held(self, index: int, chunks: list[Any]) -> int:
        """The bytes of a page and a row, which are held whole. The footer gives only totals."""
        rows, held = max(1, self._metadata.row_group(index).num_rows), 0
        for chunk in chunks:
            size = chunk.total_uncompressed_size
            may_be_one_page = size > _UNUSUAL_RATIO * chunk.total_compressed_size
            held += (size if may_be_one_page else 0) + max(size, 8 * chunk.num_values) // rows
        return _check_size(self._name, held)

    def _repeated_bytes(self, index: int, chunk: Any) -> int:
        """At most how much text this column repeats without storing it again."""
        size, values = int(chunk.total_uncompressed_size), int(chunk.num_values)
        if chunk.physical_type not in ("BYTE_ARRAY", "FIXED_LEN_BYTE_ARRAY"):
            return 0
        if "DELTA_BYTE_ARRAY" in chunk.encodings:  # each text may repeat the one before
            return values * min(size, _USUAL_PAGE)
        if not any("DICTIONARY" in encoding for encoding in chunk.encodings):
            return 0
        # Finding the longest entry costs as much as reading a small row group, so count repeats.
        self._stream.seek(chunk.dictionary_page_offset or chunk.data_page_offset)
        if (most := size * (values - dictionary_entries(self._stream.read(32)))) <= _WORST_SLICE:
            return max(0, most)
        path = [chunk.path_in_schema]
        file = self._opened(read_dictionary=path, buffer_size=0 if size < _SMALL_GROUP else 1 << 20)
        first = next(file.iter_batches(1, [index], path, use_threads=False), None)
        found = [longest for _, longest in _shared_texts(first.column(0))] if first else []
        return values * max(found, default=min(size, _USUAL_PAGE))


class _Arrow:
    """A local file is mapped, since its writer chose the size of a record batch."""

    def __init__(self, file: File, stream: BinaryIO, span: range, has_footer: bool) -> None:
        self._file, self._stream, self._span, self._has_footer = file, stream, span, has_footer
        self._map = None
        if not is_url(file.path):
            self._map = mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)
        self.schema = self._reader().schema
        largest = largest_compressed_batch(stream, span, has_footer, file.name)
        self.memory = _check_size(file.name, largest)

    def group_sizes(self) -> list[tuple[int, int]]:
        return list(map(lambda group: (len(group), group.get_total_buffer_size()), self._groups()))  # noqa: C417

    def slices(self, columns: Sequence[str], start: int, stop: int | None) -> Iterator[Any]:
        # No variable may keep a decompressed batch alive while the next is read.
        groups = islice(self._groups(), start, stop)
        return chain.from_iterable(map(partial(self._slices_of, list(columns)), groups))

    def _slices_of(self, columns: list[str], group: Any) -> Iterator[Any]:
        group = group.select(columns)
        group.validate()
        worst = sum(n * longest for column in group.columns for n, longest in _shared_texts(column))
        count = _slice_rows(group.num_rows, group.get_total_buffer_size(), worst)
        for first in range(0, group.num_rows, count):
            rows = group.slice(first, count)
            rows.validate(full=True)
            yield rows
            if self._map:
                self._map.madvise(mmap.MADV_DONTNEED)

    def _reader(self) -> Any:
        import pyarrow

        span, data = self._span, self._stream
        self._stream.seek(span.start)
        if self._map:
            data = pyarrow.py_buffer(self._map)[span.start : span.stop]
        elif len(span) < self._file.size:
            data = pyarrow.py_buffer(read_exactly(self._stream, len(span), self._file.name))
        return (pyarrow.ipc.open_file if self._has_footer else pyarrow.ipc.open_stream)(data)

    def _groups(self) -> Iterator[Any]:
        reader = self._reader()
        if self._has_footer:
            yield from map(reader.get_batch, range(reader.num_record_batches))
            return
        yield from reader
        # Arrow accepts a stream that stops between two batches, but no writer leaves one so.
        self._stream.seek(max(0, self._span.stop - 8))
        if self._stream.read(8) != ARROW_STREAM + bytes(4):
            raise InputError(f"{self._file.name} has no end marker: it is truncated")
