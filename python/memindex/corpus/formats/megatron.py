"""Megatron, GPT-NeoX and fairseq: ids in a `.bin`, or in Pythia's parts of one, and an `.idx`.

The index has a header, then each sequence's length in tokens, then each one's start in bytes,
then (but for fairseq) the first sequence of each document.
"""

import re
import struct
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from memindex.base.arrays import Ints
from memindex.corpus.batch import DocumentBatch
from memindex.corpus.examining.folder import EMPTY, Claim, Folder, NotCorpusError
from memindex.corpus.examining.sampling import surveyed
from memindex.corpus.ids.stream import Table, TokenStream, cuts_between, read_array, row_ranges
from memindex.corpus.source import Cut, Source
from memindex.errors import InputError
from memindex.files import File
from memindex.files.losses import OnBad
from memindex.files.plain_text import refuse_lfs_pointer

_MAGIC = b"MMIDIDX\0\0"
_HEADER = struct.Struct("<9sQBQQ")
_DTYPES = {1: "u1", 2: "i1", 3: "<i2", 4: "<i4", 5: "<i8", 8: "<u2", 9: "<u4", 10: "<u8"}
_PART = r"(.*)-(\d{5})-of-(\d{5})\.bin"
_SEQUENCES_AT_ONCE = 1 << 16


def claim(folder: Folder) -> Iterator[Claim]:
    parts: dict[str, list[re.Match[str]]] = {}
    for match in folder.unclaimed(_PART):
        if not folder.has(match.string[:-4] + ".idx"):
            parts.setdefault(match[1], []).append(match)
    for stem, matches in parts.items():
        if folder.has(stem + ".idx"):
            names = [stem + ".idx", stem + ".bin", *(match.string for match in matches)]
            yield folder.claim(names, partial(_examine, folder, stem, matches[0][3]))
    for match in folder.unclaimed(r"(.*)\.(bin|idx)"):
        stem = match[1]
        if folder.has(stem + ".idx") and (
            folder.has(stem + ".bin") or folder.head(stem + ".idx").startswith(_MAGIC)
        ):
            yield folder.claim([stem + ".bin", stem + ".idx"], partial(_examine, folder, stem))


def read(source: Source, size: int, on_bad: OnBad) -> Iterator[DocumentBatch]:
    stream = TokenStream.of(source.files[:-1], source.dtype or "")
    return stream.documents(source.name, _tables(source), size)


def cuts(source: Source, parts: int) -> Iterator[Cut]:
    return cuts_between(_tables(source), source.tokens, parts)


def _examine(folder: Folder, stem: str, last_part: str | None = None) -> list[Source]:
    index = folder.file(stem + ".idx")
    dtype, sequences, lengths_at, entries = _read_header(index)
    data = _data_files(folder, stem, last_part)
    name = folder.name_of(stem + ".bin")
    width, size = np.dtype(dtype).itemsize, sum(file.size for file in data)
    expected = _described_bytes(index)
    if size != expected or size % width:
        refuse_lfs_pointer(data[0].head(32), data[0].name)
        holders = f"the {len(data)} parts of {name} have" if len(data) > 1 else f"{name} has"
        raise InputError(
            f"{holders} {size:,} bytes, but {index.basename} describes {expected:,}: "
            "a file is truncated, or they do not belong together"
        )
    if not size:
        raise NotCorpusError(EMPTY)
    source = Source(
        name=name,
        format="Megatron",
        files=(*data, index),
        tokens=size // width,
        documents=sequences,
        dtype=dtype,
        boundaries="a document a sequence of the .idx",
        layout={"sequences": sequences, "lengths_at": lengths_at, "rows": sequences},
    )
    by_sequence = surveyed(source, read, folder, recorded=True)
    # Merged GPT-NeoX files have a document table that stops early, and so says nothing.
    table_at = lengths_at + 12 * sequences
    ends = [read_array(index, "<i8", table_at + 8 * i, 1)[0] for i in (0, entries - 1) if entries]
    if ends != [0, sequences] or by_sequence.packed:
        return [by_sequence]
    layout = source.layout | {"table_at": table_at, "rows": entries - 1}
    source = replace(source, documents=entries - 1, boundaries="from the .idx", layout=layout)
    return [surveyed(source, read, folder, recorded=True)]


def _read_header(index: File) -> tuple[str, int, int, int]:
    """The type of id, the number of sequences, where their lengths start, and the table's size."""
    head = index.head(_HEADER.size)
    refuse_lfs_pointer(head, index.name)
    if head.startswith(b"TNTIDX"):
        raise InputError(f"{index.name} has the old TNTIDX layout: write it again as `mmap`")
    magic, version, code, sequences, entries = _HEADER.unpack(head.ljust(_HEADER.size, b"\0"))
    if magic != _MAGIC or version != 1:
        raise InputError(f"{index.name} is not a Megatron index of version 1")
    if code not in _DTYPES:
        raise InputError(f"{index.name} has type code {code}, which is not a type of integer")
    size = _HEADER.size + 12 * sequences + 8 * entries
    if index.size in (size, size + sequences):  # multimodal data adds a byte a sequence
        return _DTYPES[code], sequences, _HEADER.size, entries
    if index.size == _HEADER.size - 8 + 12 * sequences:  # fairseq
        return _DTYPES[code], sequences, _HEADER.size - 8, 0
    raise InputError(
        f"{index.name} has {index.size:,} bytes, but its header describes {size:,}: "
        "it is truncated or damaged"
    )


def _data_files(folder: Folder, stem: str, last_part: str | None) -> list[File]:
    if folder.has(stem + ".bin"):
        return [folder.file(stem + ".bin")]
    if last_part is None:
        raise InputError(
            f"{folder.name_of(stem + '.bin')} is missing, though its .idx is there; "
            "if it is in parts, name them or their folder"
        )
    # Pythia's second number is that of the last part. Others who split a file give the count.
    names = [f"{stem}-{part:05}-of-{last_part}.bin" for part in range(int(last_part) + 1)]
    present = [name for name in names if folder.has(name)]
    files = [folder.file(name) for name in present]
    complete = sum(file.size for file in files) == _described_bytes(folder.file(stem + ".idx"))
    if present == names or (complete and present in (names[1:], names[:-1])):
        return files
    missing = sorted(set(names) - set(present))
    more = f", and {len(missing) - 1} more parts" if len(missing) > 1 else ""
    raise InputError(f"{folder.name_of(missing[0])} is missing{more}")


def _described_bytes(index: File) -> int:
    dtype, sequences, lengths_at, _ = _read_header(index)
    if not sequences:
        return 0
    length = int(read_array(index, "<i4", lengths_at + 4 * (sequences - 1), 1)[0])
    start = int(read_array(index, "<i8", lengths_at + 12 * sequences - 8, 1)[0])
    return start + length * np.dtype(dtype).itemsize


def _tables(source: Source) -> Iterator[Table]:
    index, layout = source.files[-1], source.layout
    for first, last in row_ranges(source, layout["rows"]):
        sequences = np.arange(first, last + 1)
        if "table_at" in layout:
            sequences = read_array(index, "<i8", layout["table_at"] + 8 * first, last - first + 1)
        if (
            (np.diff(sequences) < 0).any()
            or sequences[0] < 0
            or sequences[-1] > layout["sequences"]
        ):
            raise InputError(f"{index.name}, from row {first}: its document table is damaged")
        yield Table(_starts(source, sequences), first)


def _starts(source: Source, sequences: Ints) -> Ints:
    """The token at which each of these ascending sequences starts. All between are checked."""
    index = source.files[-1]
    count, lengths_at = source.layout["sequences"], source.layout["lengths_at"]
    width = np.dtype(source.dtype).itemsize
    size = sum(file.size for file in source.files[:-1])
    starts = np.empty_like(sequences)
    for first in range(int(sequences[0]), int(sequences[-1]) + 1, _SEQUENCES_AT_ONCE):
        last = min(first + _SEQUENCES_AT_ONCE, int(sequences[-1]))
        lengths = read_array(index, "<i4", lengths_at + 4 * first, last - first)
        stored = min(last + 1, count) - first
        pointers = read_array(index, "<i8", lengths_at + 4 * count + 8 * first, stored)
        pointers = np.append(pointers, size) if last == count else pointers
        wrong = np.diff(pointers) != lengths * width
        if wrong.any() or (first == 0 and pointers[0]):
            raise InputError(
                f"{index.name} is damaged: sequence {first + wrong.argmax()} does not end where "
                "the next starts"
            )
        inside = (sequences >= first) & (sequences <= last)
        starts[inside] = pointers[sequences[inside] - first] // width
    return starts
