"""Parquet and Arrow tables, Hugging Face datasets among them, with a column of text or of ids."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from memindex.base.arrays import Ints
from memindex.corpus.batch import DocumentBatch, Ids, offsets_of
from memindex.corpus.examining.folder import Claim, Folder
from memindex.corpus.examining.sampling import (
    SAMPLE_RECORDS,
    check_fields,
    surveyed,
    with_fields,
)
from memindex.corpus.ids.boundaries import drop
from memindex.corpus.outcomes import NoDocumentsError
from memindex.corpus.records.batching import RecordLayout, batched, documents
from memindex.corpus.records.choosing import NoFieldError
from memindex.corpus.records.fields import Fields, Record
from memindex.corpus.source import Batches, Cut, Source
from memindex.errors import InputError
from memindex.files import File, reading
from memindex.files.account import LeftOutError, OnBad
from memindex.files.kinds import Kind, Preview
from memindex.files.records.fields import plain_key
from memindex.files.records.tables import Table, as_records, open_table

_STATE = "state.json"
_DERIVED = r"cache-[0-9a-f]+(_\d+_of_\d+)?\.arrow"
_ARROW_POOL = 48 << 20  # what Arrow's allocator keeps for a thread that reads


def claim(folder: Folder) -> Iterator[Claim]:
    """The files of a dataset that `save_to_disk` wrote, so that a missing one is noticed."""
    try:
        state = folder.json(_STATE) if _STATE in folder.wanted else None
        saved = [str(entry["filename"]) for entry in state["_data_files"]] if state else []
    except (KeyError, TypeError):
        saved = []
    for name in saved:
        yield folder.claim([name, _STATE], partial(examine, folder, name))
    if saved or any(folder.unclaimed(rf"(?!{_DERIVED}).*\.(arrow|parquet)")):
        folder.skip(_DERIVED, "a cache of `datasets`, made from the dataset beside it")


def examine(folder: Folder, name: str, preview: Preview | None = None) -> Source:
    file = folder.file(name)
    preview = preview or Preview.of(file)
    if preview.kind is Kind.EMPTY:
        raise NoDocumentsError
    if preview.codec:
        raise InputError(f"{file.name} is {preview.kind}, compressed as a whole: decompress it")
    return table_source(folder, file, str(preview.kind), ArrowTable())


def table_source(folder: Folder, file: File, format_name: str, layout: "ArrowTable") -> Source:
    with layout.open(file) as table:
        if not (rows := sum(rows for rows, _ in table.group_sizes())):
            raise NoDocumentsError
        source = Source(file.name, format_name, (file,), layout, documents=rows, rows=rows)
        with suppress(NoFieldError):
            if not any("." in name for name in folder.options.fields):
                source = with_fields(source, [(0, _example(table.schema))], folder)
        if not source.fields:  # it takes values to suggest a field, or to find a list's element
            first = next(filter(len, table.slices(_columns(source, table), 0, None)))
            samples = as_records(first.slice(0, SAMPLE_RECORDS), file.name)
            source = with_fields(source, list(enumerate(samples)), folder)
        fields = source.fields
        assert fields
        first = next(filter(len, table.slices(_columns(source, table), 0, None)))
        source = replace(source, memory=_ARROW_POOL + table.memory)
        if source.is_text:
            samples = as_records(first.slice(0, 16 * SAMPLE_RECORDS), file.name)
            check_fields(source, list(enumerate(samples)), folder)
            return replace(source, tokens=fields.size_of(samples) * rows // len(samples))
        ids = _values(_column(first, fields.content[0]))
        dtype = np.dtype(str(ids.type)).str
        source = replace(source, tokens=len(ids) * rows // len(first), dtype=dtype)
    return surveyed(source, folder)


@dataclass(frozen=True)
class ArrowTable(RecordLayout):
    """A part is a range of row groups. `start` and `stop` are the table's bytes in its file."""

    start: int = 0
    stop: int | None = None

    def open(self, file: File) -> AbstractContextManager[Table]:
        return open_table(file, self.start, self.stop)

    def records(self, source: Source, on_bad: OnBad) -> Iterator[Record]:
        for row, rows in self._slices(source):
            yield from enumerate(as_records(rows, source.name), row)

    def read(self, source: Source, size: int, on_bad: OnBad) -> Batches:
        assert source.fields
        for row, rows in self._slices(source):
            if not source.is_text and (batch := _ids(source, source.fields, row, rows)):
                yield batch
            else:
                records = enumerate(as_records(rows, source.name), row)
                yield from batched(documents(records, source.fields, on_bad), source, size)

    def cuts(self, source: Source, parts: int) -> Iterator[Cut]:
        with self.open(source.files[0]) as table:
            rows, sizes = np.cumsum([(0, 0), *table.group_sizes()], axis=0).T
        shares = sizes / max(1, sizes[-1])
        for part in range(1, parts):
            group = int(np.abs(shares - part / parts).argmin())
            yield Cut(group, int(rows[group]), float(shares[group]))

    def _slices(self, source: Source) -> Iterator[tuple[int, Any]]:
        """Record batches, each with the number of its first row."""
        row = source.first_row
        try:
            with reading(source.name), self.open(source.files[0]) as table:
                columns = _columns(source, table)
                for rows in filter(len, table.slices(columns, source.start, source.stop)):
                    yield row, rows
                    row += len(rows)
        except LeftOutError:
            raise
        except InputError as error:
            raise InputError(f"{error} (from row {row})") from error


def _example(fields: Any) -> dict[str, Any]:
    """A record with a value of each column's type, from which to choose fields."""
    return {field.name: _example_of(field.type) for field in fields}


def _example_of(kind: Any) -> Any:
    from pyarrow import types

    if types.is_struct(kind):
        return _example(kind)
    if types.is_dictionary(kind):
        return _example_of(kind.value_type)
    if types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind):
        return [_example_of(kind.value_type)]
    if str(kind).removeprefix("large_").removesuffix("_view") in ("string", "binary"):
        return ""
    return 0 if types.is_integer(kind) else False


def _columns(source: Source, table: Table) -> list[str]:
    """Those of the fields. Unless the user named these, also all others that may hold text."""
    names, fields = table.schema.names, source.fields
    if len(set(names)) < len(names):
        raise InputError(f"{source.name} has columns that share a name: {', '.join(names)}")
    paths = [*fields.content, fields.mask, fields.id, *fields.metadata] if fields else []
    wanted = {plain_key(key) for path in paths if path for key in (path, path.partition(".")[0])}
    is_open = not fields or (fields.is_text and not fields.named)

    def may_be_read(kind: str) -> bool:
        return "binary" not in kind and ("string" in kind or not fields)

    return [
        column.name
        for column in table.schema
        if plain_key(column.name) in wanted or (is_open and may_be_read(str(column.type)))
    ]


def _column(rows: Any, path: str) -> Any:
    if path in rows.schema.names:
        return rows.column(path)
    outer, *inner = path.split(".")
    column = rows.column(outer)
    for name in inner:
        column = column.flatten()[column.type.get_field_index(name)]
    return column


def _ids(source: Source, fields: Fields, row: int, rows: Any) -> DocumentBatch | None:
    """These rows with no loop over them, unless one is null or has a mask that does not fit."""
    if (lists := _column(rows, fields.content[0])).null_count:
        return None
    tokens, offsets = _flat(lists)
    batch = DocumentBatch(tokens, offsets, source.name, np.arange(row, row + len(rows)))
    if fields.id or fields.metadata:
        labels = [name for name in rows.schema.names if name not in (*fields.content, fields.mask)]
        records = as_records(rows.select(labels), source.name)
        ids = list(map(fields.id_of, records)) if fields.id else None
        metadata = list(map(fields.metadata_of, records)) if fields.metadata else None
        batch = replace(batch, ids=ids, metadata=metadata)
    if not fields.mask:
        return batch
    mask, mask_offsets = _flat(_column(rows, fields.mask))
    return drop(batch, np.flatnonzero(mask == 0)) if np.array_equal(mask_offsets, offsets) else None


def _flat(lists: Any) -> tuple[Ids, Ints]:
    """A column of lists as values and offsets. A null list is empty, and a null value is -1."""
    values = _values(lists)
    if _has_plain_offsets(lists):
        offsets = lists.offsets.to_numpy().astype(np.int64)
    else:
        offsets = offsets_of(lists.value_lengths().fill_null(0).to_numpy())
    if values.null_count:
        values = values.cast("int64").fill_null(-1)
    return values.to_numpy(zero_copy_only=False), offsets - offsets[0]


def _values(lists: Any) -> Any:
    if _has_plain_offsets(lists):  # `flatten` would import pyarrow.compute, which is slow to load
        return lists.values[lists.offsets[0].as_py() : lists.offsets[-1].as_py()]
    return lists.flatten()


def _has_plain_offsets(lists: Any) -> bool:
    return hasattr(lists, "offsets") and not lists.null_count
