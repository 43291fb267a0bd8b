"""Dolma and OLMo: ids with no header in a `.npy`, and `start,end,id,src,loc` in a `.csv.gz`."""

import csv
import re
from collections.abc import Iterator
from functools import partial
from itertools import islice

import numpy as np
import orjson

from memindex.corpus.batch import DocumentBatch
from memindex.corpus.examining.folder import EMPTY, Claim, Folder, NotCorpusError
from memindex.corpus.examining.sampling import surveyed
from memindex.corpus.ids.stream import Table, TokenStream, cuts_between
from memindex.corpus.ids.widths import dtype_by_size
from memindex.corpus.source import Cut, Source
from memindex.errors import InputError
from memindex.files import File
from memindex.files.compression import open_decompressed
from memindex.files.losses import OnBad
from memindex.files.plain_text import open_text, refuse_lfs_pointer

_TABLE_ROWS = 1 << 12
_TAIL = 1 << 16
_END = re.compile(rb"\n[0-9]+,([0-9]{1,19}),")


def claim(folder: Folder) -> Iterator[Claim]:
    for match in folder.unclaimed(r".*\.npy"):
        if sidecar := sidecar_of(folder, match.string):
            names = [match.string, *sidecar]
            yield folder.claim(names, partial(examine, folder, match.string, sidecar[0]))
    for match in folder.unclaimed(r"(part-\d+-\d{5})\.csv\.gz"):
        yield folder.claim([match.string], partial(_refuse_orphan, folder, match[1]))


def sidecar_of(folder: Folder, name: str) -> list[str]:
    sidecar = name.rpartition(".")[0] + ".csv.gz"
    return [sidecar] if folder.has(sidecar) else []


def examine(
    folder: Folder, name: str, sidecar: str, header: tuple[int, str] | None = None
) -> list[Source]:
    """`header` is the offset and type of the ids, if they were saved again as true NumPy."""
    file, table = folder.file(name), folder.file(sidecar)
    refuse_lfs_pointer(folder.head(name), file.name)
    documents, tokens = _totals(table)
    with TokenStream.of([file], "u1") as stream:
        # The writer fills its file with zeros first, and shrinks it when it closes.
        unwritten = not stream.read(max(0, file.size - 4096), file.size).any()
    if unwritten and not tokens:
        raise NotCorpusError(EMPTY)
    if unwritten and file.size > 4096:
        raise InputError(f"{file.name} ends in zeros: its writer was interrupted")
    offset, dtype = header or (0, dtype_by_size(file, tokens, table))
    if offset + tokens * np.dtype(dtype).itemsize != file.size:
        raise InputError(
            f"{file.name} does not hold the {tokens:,} tokens that {sidecar} describes"
        )
    source = Source(
        name=file.name,
        format="Dolma",
        files=(file, table),
        tokens=tokens,
        documents=documents,
        dtype=dtype,
        boundaries="from the .csv.gz",
        layout={"offset": offset},
    )
    return [surveyed(source, read, folder, recorded=True)]


def read(source: Source, size: int, on_bad: OnBad) -> Iterator[DocumentBatch]:
    file, table = source.files
    stream = TokenStream([(file, source.layout["offset"], file.size)], source.dtype or "")
    return stream.documents(source.name, _tables(table, source.start, source.stop), size)


def cuts(source: Source, parts: int) -> Iterator[Cut]:
    return cuts_between(_tables(source.files[1], 0, None, labels=False), source.tokens, parts)


def _refuse_orphan(folder: Folder, stem: str) -> list[Source]:
    if folder.has(stem + ".npy"):
        raise NotCorpusError(f"a sidecar of {stem}.npy, which is not among the inputs")
    raise InputError(f"{folder.name_of(stem + '.npy')} is missing, though its .csv.gz is there")


def _totals(file: File) -> tuple[int, int]:
    """The number of lines and the last `end`, without parsing every row."""
    lines, tail = 0, b"\n"
    with open_decompressed(file) as stream:
        while chunk := stream.read(_TAIL):
            lines += chunk.count(b"\n")
            tail = tail[-_TAIL:] + chunk
    ends = _END.findall(tail)
    if tail.strip() and not ends:
        raise InputError(f"{file.name}: its rows are not start,end,id,src,loc")
    return max(1, lines), int(ends[-1]) if ends else 0


def _tables(file: File, start: int, stop: int | None, labels: bool = True) -> Iterator[Table]:
    with open_text(file) as text:
        lines = islice(filter(None, csv.reader(text)), start, stop)
        row, end = start, None if start else 0
        while chunk := list(islice(lines, _TABLE_ROWS)):
            try:
                starts = np.array([int(line[0]) for line in chunk], np.int64)
                ends = np.array([int(line[1]) for line in chunk], np.int64)
                ids: list[str | None] = [line[2] for line in chunk]
                metadata = [_metadata(line) for line in chunk] if labels else None
            except (ValueError, IndexError, OverflowError, orjson.JSONEncodeError) as error:
                raise InputError(
                    f"{file.name}, from row {row}: its rows are not start,end,id,src,loc"
                ) from error
            offsets = np.append(starts[0] if end is None else end, ends)
            if (gaps := starts != offsets[:-1]).any():
                raise InputError(
                    f"{file.name}, row {row + gaps.argmax()}: it does not follow the row before"
                )
            yield Table(offsets, row, ids, metadata)
            row, end = row + len(chunk), int(ends[-1])


def _metadata(line: list[str]) -> bytes | None:
    return orjson.dumps({"src": line[3], "loc": int(line[4])})
