"""True NumPy files: a stream of ids, or a matrix with a document or a window in each row."""

import io
import math
import warnings
from collections.abc import Iterator
from functools import partial
from tokenize import TokenError

import numpy as np

from memindex.corpus.batch import DocumentBatch, offsets_of
from memindex.corpus.examining.folder import EMPTY, Claim, Folder, NotCorpusError
from memindex.corpus.examining.sampling import surveyed
from memindex.corpus.formats import dolma, raw
from memindex.corpus.ids.stream import Table, TokenStream, row_ranges
from memindex.corpus.source import Cut, Source
from memindex.errors import InputError
from memindex.files import File
from memindex.files.losses import OnBad

MAGIC = b"\x93NUMPY"

_LONGEST_HEADER = 1 << 14
_COLUMN_MAJOR_TOKENS = 1 << 23  # each batch reads from every column, so take many rows at once


def claim(folder: Folder) -> Iterator[Claim]:
    for match in folder.unclaimed(r".*\.(npy|bin)"):
        if folder.head(match.string).startswith(MAGIC):
            names = [match.string, *dolma.sidecar_of(folder, match.string)]
            yield folder.claim(names, partial(_examine, folder, *names))


def read(source: Source, size: int, on_bad: OnBad) -> Iterator[DocumentBatch]:
    if source.layout.get("separated"):
        return raw.read(source, size, on_bad)
    file, (rows, columns) = source.files[0], source.layout["shape"]
    stream = TokenStream([(file, source.layout["offset"], file.size)], source.dtype or "")
    if source.layout["column_major"]:
        return _read_columns(source, stream)
    tables = (Table(np.arange(a, b + 1) * columns, a) for a, b in row_ranges(source, rows))
    return stream.documents(source.name, tables, size)


def cuts(source: Source, parts: int) -> Iterator[Cut]:
    if source.layout.get("separated"):
        return raw.cuts(source, parts)
    rows = source.layout["shape"][0]
    starts = (rows * part // parts for part in range(1, parts))
    return (Cut(row, row, row / rows) for row in starts)


def _examine(folder: Folder, name: str, sidecar: str | None = None) -> list[Source]:
    file = folder.file(name)
    shape, column_major, dtype, offset = _header(file)
    if dtype.hasobject:
        raise InputError(
            f"{file.name} holds pickled objects, which memindex never loads: "
            "save the ids as one integer array, with a separator after each document"
        )
    if dtype.kind not in "iu" or len(shape) not in (1, 2):
        raise NotCorpusError(f"a {len(shape)}-D array of {dtype}, not a 1-D or 2-D one of ids")
    size = offset + math.prod(shape) * dtype.itemsize
    if min(shape) < 0 or size != file.size:
        raise InputError(
            f"{file.name} has {file.size:,} bytes, but its header describes {size:,}: "
            "it is truncated, or more was appended"
        )
    if size == offset:
        raise NotCorpusError(EMPTY)
    if len(shape) == 1 and sidecar:
        return dolma.examine(folder, name, sidecar, (offset, dtype.str))
    if len(shape) == 1:
        return [raw.stream_source("NumPy", [(file, offset, size)], dtype.str, folder)]
    layout = {"shape": list(shape), "offset": offset, "column_major": column_major and shape[0] > 1}
    source = Source(
        file.name, "NumPy", (file,), math.prod(shape), shape[0], dtype=dtype.str, layout=layout
    )
    return [surveyed(source, read, folder)]


def _header(file: File) -> tuple[tuple[int, ...], bool, np.dtype[np.generic], int]:
    """Shape, order, type and the offset of the data. NumPy parses it, and evaluates no code."""
    head = io.BytesIO(file.head(_LONGEST_HEADER))
    try:
        major, _ = np.lib.format.read_magic(head)
        parse = np.lib.format.read_array_header_1_0
        if major > 1:  # version 3 differs from 2 only in the names of record fields
            parse = np.lib.format.read_array_header_2_0
        with warnings.catch_warnings(action="ignore"):
            return *parse(head), head.tell()
    except (ValueError, SyntaxError, TokenError, TypeError, RecursionError) as error:
        raise InputError(f"{file.name} has a damaged NumPy header") from error


def _read_columns(source: Source, stream: TokenStream) -> Iterator[DocumentBatch]:
    rows, columns = source.layout["shape"]
    step = max(1, _COLUMN_MAJOR_TOKENS // columns)
    stop = rows if source.stop is None else source.stop
    with stream:
        for first in range(source.start, stop, step):
            count = min(step, stop - first)
            starts = range(first, rows * columns, rows)
            tokens = np.stack([stream.read(at, at + count) for at in starts], axis=1).ravel()
            numbers = np.arange(first, first + count)
            yield DocumentBatch(tokens, offsets_of([columns] * count), source.name, numbers)
