"""Parquet and Arrow tables, Hugging Face datasets among them, with a column of text or of ids."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import accumulate, filterfalse
from typing import Any

import numpy as np

from memindex.arrays import Ints
from memindex.corpus.batch import DocumentBatch, Ids, TextBatch, offsets_of
from memindex.corpus.examining.folder import EMPTY, Claim, Folder, NotCorpusError
from memindex.corpus.examining.sampling import SAMPLE_RECORDS, surveyed, with_fields
from memindex.corpus.files.compression import split_suffix
from memindex.corpus.files.plain_text import refuse_lfs_pointer
from memindex.corpus.ids.boundaries import drop
from memindex.corpus.losses import OnBad
from memindex.corpus.records.fields import Fields, Record, record_batches
from memindex.corpus.records.tables import (
    ARROW_FILE,
    ARROW_STREAM,
    PARQUET,
    TABLE_SUFFIXES,
    Table,
    open_table,
)
from memindex.corpus.source import Cut, Source
from memindex.errors import InputError

_STATE = "state.json"
_DERIVED = re.compile(r"cache-[0-9a-f]+(_\d+_of_\d+)?\.arrow")


def claim(folder: Folder) -> Iterator[Claim]:
    names = [name for name in folder.ending_in(TABLE_SUFFIXES) if not split_suffix(name)[1]]
    saved = _saved_files(folder)
    own = saved + sorted(set(filterfalse(_DERIVED.fullmatch, names)) - set(saved))
    if own:  # what `map` derives from a dataset would index its rows twice
        folder.ignore(*names)
    for name in own or names:
        yield folder.claim([name], partial(examine, folder, name))


def examine(folder: Folder, name: str) -> list[Source]:
    file, head = folder.file(name), folder.head(name)
    if not file.size:
        raise NotCorpusError(EMPTY)
    refuse_lfs_pointer(head, file.name)
    if not head.startswith((PARQUET, ARROW_FILE, ARROW_STREAM)):
        raise InputError(f"{file.name} is neither Parquet nor Arrow")
    with open_table(file) as table:
        if not (rows := sum(table.group_rows())):
            raise NotCorpusError(EMPTY)
        kind = "Parquet" if head.startswith(PARQUET) else "Arrow"
        source = Source(file.name, kind, (file,), 0, rows)
        source = with_fields(source, [_example(table.schema)], folder)
        fields = Fields.of(source)
        first = next(filter(len, table.slices(_columns(fields, table), 0, None)))
        if source.is_text:
            samples = first.slice(0, 16 * SAMPLE_RECORDS).to_pylist()
            return [replace(source, tokens=fields.size_of(samples) * rows // len(samples))]
        ids = _column(first, fields.content).flatten()
        dtype = np.dtype(str(ids.type)).str
        source = replace(source, tokens=len(ids) * rows // len(first), dtype=dtype)
    return [surveyed(source, read, folder)]


def read(source: Source, size: int, on_bad: OnBad) -> Iterator[DocumentBatch | TextBatch]:
    if source.is_text:
        return record_batches(_records(source), source, size, on_bad)
    fields = Fields.of(source)
    return (
        batch for row, rows in _slices(source) for batch in _ids(source, fields, row, rows, on_bad)
    )


def cuts(source: Source, parts: int) -> Iterator[Cut]:
    with open_table(source.files[0]) as table:
        starts = [0, *accumulate(table.group_rows())]
    for part in range(1, parts):
        group = int(np.abs(np.array(starts) - starts[-1] * part / parts).argmin())
        yield Cut(group, starts[group], starts[group] / starts[-1])


def _saved_files(folder: Folder) -> list[str]:
    """The files of a dataset that `save_to_disk` wrote here."""
    if not any(folder.unclaimed(re.escape(_STATE))):
        return []
    try:
        names = [str(entry["filename"]) for entry in folder.json(_STATE)["_data_files"]]
    except (KeyError, TypeError):
        return []
    folder.ignore(_STATE)
    return names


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


def _columns(fields: Fields, table: Table) -> list[str]:
    paths = filter(None, [fields.content, fields.mask, fields.id, *fields.metadata])
    names = table.schema.names
    if len(set(names)) < len(names):
        raise InputError(f"columns share a name: {', '.join(names)}")
    return list(dict.fromkeys(path if path in names else path.partition(".")[0] for path in paths))


def _column(rows: Any, path: str) -> Any:
    if path in rows.schema.names:
        return rows.column(path)
    outer, *inner = path.split(".")
    column = rows.column(outer)
    for name in inner:
        column = column.flatten()[column.type.get_field_index(name)]
    return column


def _slices(source: Source) -> Iterator[tuple[int, Any]]:
    row = source.first_row
    try:
        with open_table(source.files[0]) as table:
            for rows in table.slices(_columns(Fields.of(source), table), source.start, source.stop):
                if len(rows):
                    yield row, rows
                row += len(rows)
    except InputError as error:
        raise InputError(f"{error} (from row {row})") from error


def _records(source: Source) -> Iterator[Record]:
    for row, rows in _slices(source):
        yield from enumerate(_as_records(rows, source.name, row), row)


def _as_records(rows: Any, name: str, row: int) -> list[dict[str, Any]]:
    try:
        return list(rows.to_pylist())
    except (ValueError, OverflowError) as error:
        raise InputError(f"{name}, from row {row}: a value is damaged ({error})") from error


def _ids(
    source: Source, fields: Fields, row: int, rows: Any, on_bad: OnBad
) -> Iterator[DocumentBatch]:
    tokens, offsets = _flat(_column(rows, fields.content))
    batch = DocumentBatch(tokens, offsets, source.name, np.arange(row, row + len(rows)))
    if fields.id or fields.metadata:
        labels = [name for name in rows.schema.names if name not in (fields.content, fields.mask)]
        records = _as_records(rows.select(labels), source.name, row)
        ids = list(map(fields.id_of, records)) if fields.id else None
        metadata = list(map(fields.metadata_of, records)) if fields.metadata else None
        batch = replace(batch, ids=ids, metadata=metadata)
    if fields.mask:
        mask, mask_offsets = _flat(_column(rows, fields.mask))
        if (differ := np.diff(mask_offsets) != np.diff(offsets)).any():
            raise InputError(
                f"{source.name}, row {row + differ.argmax()}: "
                f"its {fields.mask} and its {fields.content} differ in length"
            )
        batch = drop(batch, np.flatnonzero(mask == 0))
    yield batch


def _flat(lists: Any) -> tuple[Ids, Ints]:
    """A column of lists as values and offsets. A null list is empty, and a null value is -1."""
    values = lists.flatten()
    if lists.null_count or not hasattr(lists, "offsets"):
        offsets = offsets_of(lists.value_lengths().fill_null(0).to_numpy())
    else:
        offsets = lists.offsets.to_numpy().astype(np.int64)
    if values.null_count:
        values = values.cast("int64").fill_null(-1)
    return values.to_numpy(zero_copy_only=False), offsets - offsets[0]
