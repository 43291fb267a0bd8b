"""Dolma and OLMo: ids with no header in a `.npy`, and a `.csv.gz` with a line for each document.

Dolma's lines are `start,end,id,src,loc`, and OLMo-core's only `start,end`.
"""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import TextIO

import numpy as np
import orjson

from memindex.corpus.examining.folder import Claim, Folder
from memindex.corpus.examining.sampling import surveyed
from memindex.corpus.ids import numpy_header
from memindex.corpus.ids.stream import Indexed, Rows, TokenStream
from memindex.corpus.ids.widths import dtype_by_size, headerless_dtype
from memindex.corpus.outcomes import NoDocumentsError, Skip
from memindex.corpus.source import Source
from memindex.errors import InputError
from memindex.files import File
from memindex.files.account import OnBad
from memindex.files.compression import open_decompressed
from memindex.files.plain_text import open_text, refuse_lfs_pointer

_ROWS_AT_ONCE = 1 << 10
_LONGEST_LINE = 1 << 14
_TAIL = 1 << 16
_END = re.compile(rb"\n[0-9]+,([0-9]{1,19})(,|(?=\r?\n|\Z))")
_WRONG_ROWS = "its rows are not start,end or start,end,id,src,loc"


def claim(folder: Folder) -> Iterator[Claim]:
    for match in folder.unclaimed(r"(.*)\.npy"):
        if folder.has(table := match[1] + ".csv.gz"):
            yield folder.claim(
                [match.string, table], partial(_examine, folder, match.string, table)
            )
    for match in folder.unclaimed(r"(part-\d+-\d{5}|token_ids_part_\d+)\.csv\.gz"):
        names = [match[1] + ".npy", match.string]
        yield folder.claim(names, partial(_refuse_table_alone, folder, names[0]))


@dataclass(frozen=True)
class _Dolma(Indexed):
    offset: int = 0
    """Of the ids, if they were saved again as true NumPy."""
    labelled: bool = True
    has_tail: bool = False
    """OLMo-core lists only documents that end with a separator. The rest is one more."""

    def stream(self, source: Source) -> TokenStream:
        file = source.files[0]
        return TokenStream([(file, self.offset, file.size)], source.dtype or "")

    def rows(self, source: Source, on_bad: OnBad) -> Iterator[Rows]:
        table, row, end = source.files[1], source.start, None if source.start else 0
        with open_text(table) as text:
            lines = islice(filter(None, csv.reader(_lines(text, table))), source.start, source.stop)
            while chunk := list(islice(lines, _ROWS_AT_ONCE)):
                rows = self._parsed(chunk, row, end, table)
                yield rows
                row, end = row + len(chunk), int(rows.offsets[-1])
        if self.has_tail and source.stop is None:
            yield Rows(np.array([end or _totals(table)[1], len(self.stream(source))]), row)

    def _parsed(self, lines: list[list[str]], row: int, end: int | None, table: File) -> Rows:
        ids: list[str | None] | None = None
        metadata: list[bytes | None] | None = None
        try:
            starts = np.array([int(line[0]) for line in lines], np.int64)
            ends = np.array([int(line[1]) for line in lines], np.int64)
            if self.labelled:
                ids = [line[2] for line in lines]
                metadata = [orjson.dumps({"src": line[3], "loc": int(line[4])}) for line in lines]
        except (ValueError, IndexError, OverflowError, orjson.JSONEncodeError) as error:
            raise InputError(f"{table.name}, from row {row}: {_WRONG_ROWS}") from error
        offsets = np.append(starts[0] if end is None else end, ends)
        if (gaps := starts != offsets[:-1]).any():
            row += int(gaps.argmax())
            raise InputError(f"{table.name}, row {row}: it does not follow the row before")
        return Rows(offsets, row, ids, metadata)


def _examine(folder: Folder, name: str, table_name: str) -> Source:
    file, table = folder.file(name), folder.file(table_name)
    refuse_lfs_pointer(folder.head(name), file.name)
    documents, tokens, labelled = _totals(table)
    with TokenStream.of([file], "u1") as stream:
        # The writer fills its file with zeros first, and shrinks it when it closes.
        unwritten = not stream.read(max(0, file.size - 4096), file.size).any()
    if unwritten and not tokens:
        raise NoDocumentsError
    if unwritten and file.size > 4096:
        raise InputError(f"{file.name} ends in zeros: its writer was interrupted")
    if folder.head(name).startswith(numpy_header.MAGIC):
        head = file.head(numpy_header.LONGEST_HEADER)
        header = numpy_header.NumpyHeader.parse(file.name, head, file.size)
        if len(header.shape) != 1 or header.dtype.kind not in "iu":
            raise InputError(f"{file.name} is not the 1-D array of ids that {table_name} describes")
        offset, dtype = header.offset, header.dtype.str
    elif labelled or (tokens and file.size / tokens in (2, 4, 8)):
        offset, dtype = 0, dtype_by_size(file, tokens, table)
    else:
        offset, dtype = 0, headerless_dtype(file, folder.options.dtype)
    tail = (file.size - offset) // np.dtype(dtype).itemsize - tokens
    if tail < 0 or (tail and labelled):
        raise InputError(f"{file.name} does not hold the {tokens:,} tokens that {table_name} lists")
    mask = name.replace("token_ids", "labels_mask")  # a byte for each token
    if tail and mask != name and folder.has(mask) and folder.file(mask).size != tokens + tail:
        raise InputError(f"{file.name} and {mask} differ in length: one of them is truncated")
    source = Source(
        name=file.name,
        format="Dolma" if labelled else "OLMo-core",
        files=(file, table),
        layout=_Dolma(offset, labelled, has_tail=tail > 0),
        dtype=dtype,
        tokens=tokens + tail,
        documents=documents,
        boundaries="from the .csv.gz",
    )
    return surveyed(source, folder, recorded=True)


def _refuse_table_alone(folder: Folder, name: str) -> Source:
    if folder.has(name):
        raise NoDocumentsError(Skip.SETTINGS, f"it describes {name}, which is not an input")
    raise InputError(f"{folder.name_of(name)} is missing, though its .csv.gz is there")


def _totals(table: File) -> tuple[int, int, bool]:
    """The number of lines, the last `end`, and whether lines have more than two cells."""
    lines, tail = 0, b"\n"
    with open_decompressed(table) as stream:
        while chunk := stream.read(_TAIL):
            lines += chunk.count(b"\n")
            tail = tail[-_TAIL:] + chunk
    ends = _END.findall(tail)
    if tail.strip() and not ends:
        raise InputError(f"{table.name}: {_WRONG_ROWS}")
    return (max(1, lines), int(ends[-1][0]), bool(ends[-1][1])) if ends else (1, 0, False)


def _lines(text: TextIO, table: File) -> Iterator[str]:
    for line in iter(partial(text.readline, _LONGEST_LINE), ""):
        if len(line) == _LONGEST_LINE:
            raise InputError(f"{table.name} has a line of over {_LONGEST_LINE:,} characters")
        yield line
