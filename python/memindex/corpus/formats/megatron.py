"""Megatron, GPT-NeoX and fairseq: ids in a `.bin`, or in Pythia's parts of one, and an `.idx`.

The index has a header, then each sequence's length in tokens, then each one's start in bytes,
then (but for fairseq) the first sequence of each document, then perhaps each sequence's mode.
"""

import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby, pairwise

import numpy as np

from memindex.base.arrays import Ints
from memindex.base.losses import Reason
from memindex.corpus.examining.folder import Claim, Folder
from memindex.corpus.examining.sampling import surveyed
from memindex.corpus.ids.stream import Indexed, Rows, TokenStream, read_array, row_ranges
from memindex.corpus.outcomes import NoDocumentsError, Skip
from memindex.corpus.source import Source
from memindex.errors import InputError
from memindex.files import File
from memindex.files.account import OnBad
from memindex.files.plain_text import refuse_lfs_pointer

_MAGIC = b"MMIDIDX\0\0"
_HEADER = struct.Struct("<9sQBQQ")
_DTYPES = {1: "u1", 2: "i1", 3: "<i2", 4: "<i4", 5: "<i8", 8: "<u2", 9: "<u4", 10: "<u8"}
_PART = r"(.*)-(\d{5})-of-(\d{5})\.bin"
_LABELS = re.compile(r"(.*)_(?:label|reward)_document")
_SEQUENCES_AT_ONCE = 1 << 16


def claim(folder: Folder) -> Iterator[Claim]:
    parts: dict[str, list[re.Match[str]]] = {}
    for match in folder.unclaimed(_PART):
        if not folder.has(match.string[:-4] + ".idx"):
            parts.setdefault(match[1], []).append(match)
    for stem, matches in parts.items():
        if folder.has(stem + ".idx"):
            names = [*(match.string for match in matches), stem + ".idx", stem + ".bin"]
            yield folder.claim(names, partial(_examine, folder, stem, matches[0][3]))
    for match in folder.unclaimed(r"(.*)\.(bin|idx)"):
        stem = match[1]
        if folder.has(stem + ".idx") and (
            folder.has(stem + ".bin") or folder.head(stem + ".idx").startswith(_MAGIC)
        ):
            yield folder.claim([stem + ".bin", stem + ".idx"], partial(_examine, folder, stem))
            folder.skip(r"dict(\.[\w-]+)?\.txt", "a dictionary of fairseq")


@dataclass(frozen=True)
class _Megatron(Indexed):
    """The fields that end in `_at` are byte offsets of arrays in the index."""

    sequences: int
    lengths_at: int
    entries: int = 0
    """In the document table. With none, each sequence is a row."""
    modes_at: int | None = None

    @property
    def table_at(self) -> int:
        return self.lengths_at + 12 * self.sequences

    def stream(self, source: Source) -> TokenStream:
        return TokenStream.of(source.files[:-1], source.dtype or "")

    def rows(self, source: Source, on_bad: OnBad) -> Iterator[Rows]:
        index = source.files[-1]
        for first, last in row_ranges(source, self.entries - 1 if self.entries else self.sequences):
            bounds = np.arange(first, last + 1)
            if self.entries:
                bounds = read_array(index, "<i8", self.table_at + 8 * first, last - first + 1)
            if (np.diff(bounds) < 0).any() or bounds[0] < 0 or bounds[-1] > self.sequences:
                raise InputError(f"{index.name}, from row {first}: its document table is damaged")
            low, high = int(bounds[0]), int(bounds[-1])
            modes = (
                read_array(index, "i1", self.modes_at + low, high - low) if self.modes_at else None
            )
            if modes is None or not modes.any():
                yield Rows(self._starts(source, bounds), first)
            else:
                starts = self._starts(source, np.arange(low, high + 1))
                yield from _text_runs(bounds - low, modes, starts, first, on_bad)

    def _starts(self, source: Source, sequences: Ints) -> Ints:
        """The token at which each of these ascending sequences starts. All between are checked."""
        index, stream = source.files[-1], self.stream(source)
        width, pointers_at = stream.dtype.itemsize, self.lengths_at + 4 * self.sequences
        starts = np.empty_like(sequences)
        for first in range(int(sequences[0]), int(sequences[-1]) + 1, _SEQUENCES_AT_ONCE):
            last = min(first + _SEQUENCES_AT_ONCE, int(sequences[-1]))
            lengths = read_array(index, "<i4", self.lengths_at + 4 * first, last - first)
            stored = min(last + 1, self.sequences) - first
            pointers = read_array(index, "<i8", pointers_at + 8 * first, stored)
            pointers = np.append(pointers, stream.size) if last == self.sequences else pointers
            wrong = np.diff(pointers) != lengths * width
            if wrong.any() or (first == 0 and pointers[0]):
                raise InputError(
                    f"{index.name} is damaged: sequence {first + wrong.argmax()} does not end "
                    "where the next starts"
                )
            inside = (sequences >= first) & (sequences <= last)
            starts[inside] = pointers[sequences[inside] - first] // width
        return starts


def _text_runs(
    bounds: Ints, modes: Ints, starts: Ints, first_row: int, on_bad: OnBad
) -> Iterator[Rows]:
    """Mode 0 is text. An image is left out, and divides the text around it."""
    for row, (low, high) in enumerate(pairwise(bounds.tolist()), first_row):
        if low == high:
            yield Rows(starts[[low, high]], row)
        for mode, run in groupby(modes[low:high].tolist()):
            end = low + len(list(run))
            if mode:
                on_bad(row, Reason.NOT_TEXT, "it has a sequence that is not text, such as an image")
            else:
                yield Rows(starts[[low, end]], row)
            low = end


def _examine(folder: Folder, stem: str, last_part: str | None = None) -> Source:
    index = folder.file(stem + ".idx")
    dtype, layout = _read_header(index)
    if labels := _LABELS.fullmatch(stem):  # GPT-NeoX's copy of the ids, with parts masked
        for text in filter(folder.has, (f"{labels[1]}{key}_document.idx" for key in ("", "_text"))):
            if _read_header(folder.file(text))[1].sequences == layout.sequences:
                raise NoDocumentsError(Skip.COMPANION, f"the labels of {text}")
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
        raise NoDocumentsError
    source = Source(
        name=name,
        format="Megatron",
        files=(*data, index),
        layout=replace(layout, entries=0),
        tokens=size // width,
        documents=layout.sequences,
        rows=layout.sequences,
        dtype=dtype,
        boundaries="a document a sequence of the .idx",
    )
    by_sequence = surveyed(source, folder, recorded=True)
    # Merged GPT-NeoX files have a document table that stops early, and so says nothing.
    rows = layout.entries - 1
    ends = [read_array(index, "<i8", layout.table_at + 8 * i, 1)[0] for i in (0, rows) if rows >= 0]
    if ends != [0, layout.sequences] or by_sequence.packed:
        return by_sequence
    source = replace(source, layout=layout, documents=rows, rows=rows, boundaries="from the .idx")
    return surveyed(source, folder, recorded=True)


def _read_header(index: File) -> tuple[str, _Megatron]:
    """The type of id, and the layout."""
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
    if index.size in (size, size + sequences):
        modes_at = size if index.size > size else None
        return _DTYPES[code], _Megatron(sequences, _HEADER.size, entries, modes_at)
    if index.size == _HEADER.size - 8 + 12 * sequences:  # fairseq
        return _DTYPES[code], _Megatron(sequences, _HEADER.size - 8)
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
    dtype, layout = _read_header(index)
    if not layout.sequences:
        return 0
    length = int(read_array(index, "<i4", layout.lengths_at + 4 * (layout.sequences - 1), 1)[0])
    start = int(read_array(index, "<i8", layout.table_at - 8, 1)[0])
    return start + length * np.dtype(dtype).itemsize
