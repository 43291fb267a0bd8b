"""Parquet and Arrow tables, Hugging Face datasets among them, with a column of text or of ids."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import filterfalse
from typing import Any

import numpy as np

from memindex.base.arrays import Ints
from memindex.corpus.batch import DocumentBatch, Ids, TextBatch, offsets_of
from memindex.corpus.examining.folder import EMPTY, Claim, Folder, NotCorpusError
from memindex.corpus.examining.sampling import SAMPLE_RECORDS, surveyed, with_fields
from memindex.corpus.ids.boundaries import drop
from memindex.corpus.records.batching import record_batches
from memindex.corpus.records.fields import Fields
from memindex.corpus.source import Cut, Source
from memindex.errors import InputError
from memindex.files import reading
from memindex.files.compression import codec_of
from memindex.files.losses import OnBad
from memindex.files.plain_text import refuse_lfs_pointer
from memindex.files.records.tables import (
    ARROW_FILE,
    ARROW_STREAM,
    PARQUET,
    TABLE_SUFFIXES,
    Table,
    as_records,
    open_table,
)

_STATE = "state.json"
_DERIVED = re.compile(r"cache-[0-9a-f]+(_\d+_of_\d+)?\.arrow")


def claim(folder: Folder) -> Iterator[Claim]:
    names = folder.ending_in(TABLE_SUFFIXES)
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
        advice = ": decompress it first" if codec_of(head, name) else ""
        raise InputError(f"{file.name} is neither Parquet nor Arrow{advice}")
    with open_table(file) as table:
        if not (rows := sum(rows for rows, _ in table.group_sizes())):
            raise NotCorpusError(EMPTY)
        kind = "Parquet" if head.startswith(PARQUET) else "Arrow"
        source = Source(file.name, kind, (file,), 0, rows)
        source = with_fields(source, [_example(table.schema)], folder)
        fields = Fields.of(source)
        first = next(filter(len, table.slices(_columns(source, table), 0, None)))
        if source.is_text:
            samples = as_records(first.slice(0, 16 * SAMPLE_RECORDS), file.name)
            return [replace(source, tokens=fields.size_of(samples) * rows // len(samples))]
        ids = _values(_column(first, fields.content))
        dtype = np.dtype(str(ids.type)).str
        source = replace(source, tokens=len(ids) * rows // len(first), dtype=dtype)
    return [surveyed(source, read, folder)]


def read(source: Source, size: int, on_bad: OnBad) -> Iterator[DocumentBatch | TextBatch]:
    fields, row = Fields.of(source), source.first_row
    with open_table(source.files[0]) as table:
        slices = table.slices(_columns(source, table), source.start, source.stop)
        for rows in filter(len, _naming_the_row(slices, source)):
            if not source.is_text and (batch := _ids(source, fields, row, rows)):
                yield batch
            else:
                records = enumerate(as_records(rows, source.name), row)
                yield from record_batches(records, source, size, on_bad)
            row += len(rows)


def cuts(source: Source, parts: int) -> Iterator[Cut]:
    with open_table(source.files[0]) as table:
        rows, sizes = np.cumsum([(0, 0), *table.group_sizes()], axis=0).T
    shares = sizes / max(1, sizes[-1])
    for part in range(1, parts):
        group = int(np.abs(shares - part / parts).argmin())
        yield Cut(group, int(rows[group]), float(shares[group]))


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


def _columns(source: Source, table: Table) -> list[str]:
    fields = Fields.of(source)
    paths = filter(None, [fields.content, fields.mask, fields.id, *fields.metadata])
    names = table.schema.names
    if len(set(names)) < len(names):
        raise InputError(f"{source.name} has columns that share a name: {', '.join(names)}")
    return list(dict.fromkeys(path if path in names else path.partition(".")[0] for path in paths))


def _column(rows: Any, path: str) -> Any:
    if path in rows.schema.names:
        return rows.column(path)
    outer, *inner = path.split(".")
    column = rows.column(outer)
    for name in inner:
        column = column.flatten()[column.type.get_field_index(name)]
    return column


def _naming_the_row(slices: Iterator[Any], source: Source) -> Iterator[Any]:
    row = source.first_row
    try:
        with reading(source.name):
            for rows in slices:
                yield rows
                row += len(rows)
    except InputError as error:
        raise InputError(f"{error} (from row {row})") from error


def _ids(source: Source, fields: Fields, row: int, rows: Any) -> DocumentBatch | None:
    """These rows with no loop over them, unless one is null or has a mask that does not fit."""
    if (lists := _column(rows, fields.content)).null_count:
        return None
    tokens, offsets = _flat(lists)
    batch = DocumentBatch(tokens, offsets, source.name, np.arange(row, row + len(rows)))
    if fields.id or fields.metadata:
        labels = [name for name in rows.schema.names if name not in (fields.content, fields.mask)]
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
