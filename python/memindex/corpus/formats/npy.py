"""True NumPy files: one long array of ids, or a matrix with a document or a window in each row."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from memindex.corpus.batch import DocumentBatch, offsets_of
from memindex.corpus.examining.folder import Folder
from memindex.corpus.examining.sampling import separated_source, surveyed
from memindex.corpus.ids.numpy_header import NumpyHeader
from memindex.corpus.ids.stream import Indexed, Rows, TokenStream, row_ranges
from memindex.corpus.outcomes import NoDocumentsError, RefusedError, Skip
from memindex.corpus.source import Cut, Source
from memindex.errors import InputError
from memindex.files.account import OnBad
from memindex.files.kinds import Preview

_COLUMN_MAJOR_TOKENS = 1 << 23  # each batch reads from every column, so take many rows at once
_NOT_IDS = re.compile(
    r"(?i)(?<![a-z])(offsets?|len(gth)?s?|sizes|idx|index|indices|masks?|labels?|positions?"
    r"|bound(arie)?s|starts|ends)(?![a-z])"
)


@dataclass(frozen=True)
class _Matrix(Indexed):
    shape: tuple[int, ...]
    offset: int
    column_major: bool = False

    def stream(self, source: Source) -> TokenStream:
        file = source.files[0]
        return TokenStream([(file, self.offset, file.size)], source.dtype or "")

    def rows(self, source: Source, on_bad: OnBad) -> Iterator[Rows]:
        for first, last in row_ranges(source, self.shape[0]):
            yield Rows(np.arange(first, last + 1) * self.shape[1], first)

    def read(self, source: Source, size: int, on_bad: OnBad) -> Iterator[DocumentBatch]:
        return (
            self._read_columns(source) if self.column_major else super().read(source, size, on_bad)
        )

    def cuts(self, source: Source, parts: int) -> Iterator[Cut]:
        rows = self.shape[0]
        return (Cut(row, row, row / rows) for row in (rows * n // parts for n in range(1, parts)))

    def _read_columns(self, source: Source) -> Iterator[DocumentBatch]:
        rows, columns = self.shape
        with self.stream(source) as stream:
            for first, last in row_ranges(source, rows, max(1, _COLUMN_MAJOR_TOKENS // columns)):
                count, starts = last - first, range(first, rows * columns, rows)
                tokens = np.stack([stream.read(at, at + count) for at in starts], axis=1).ravel()
                offsets = offsets_of([columns] * count)
                yield DocumentBatch(tokens, offsets, source.name, np.arange(first, last))


def examine(folder: Folder, name: str, preview: Preview) -> Source:
    file = folder.file(name)
    if preview.codec:
        raise InputError(f"{file.name}: token files are not read compressed; decompress it first")
    header = NumpyHeader.parse(file.name, preview.head, file.size)
    if file.size == header.offset:
        raise NoDocumentsError
    _check_holds_ids(folder, name, header, preview.head)
    shape, column_major, dtype, offset = header
    if len(shape) == 1:
        return separated_source("NumPy", [(file, offset, file.size)], dtype.str, folder)
    source = Source(
        name=file.name,
        format="NumPy",
        files=(file,),
        layout=_Matrix(shape, offset, column_major and shape[0] > 1),
        dtype=dtype.str,
        tokens=math.prod(shape),
        documents=shape[0],
        rows=shape[0],
    )
    return surveyed(source, folder)


def _check_holds_ids(folder: Folder, name: str, header: NumpyHeader, head: bytes) -> None:
    """The header gives a type, but lengths, offsets and labels are integers too."""
    shape, _, dtype, offset = header
    what, public = f"a {len(shape)}-D array of {dtype}", folder.name_of(name)
    if dtype.kind not in "iubf":
        raise RefusedError.of(public, f"it is {what}", "save text as JSON Lines or Parquet")
    values = np.frombuffer(head, dtype, (len(head) - offset) // dtype.itemsize, offset)
    is_mask = values.min() >= 0 and values.max() <= 1
    with np.errstate(invalid="ignore"):
        if (is_mask and dtype.kind in "bf") or (dtype.kind == "f" and (values % 1 != 0).any()):
            raise NoDocumentsError(Skip.NOT_TEXT, f"{what}, which are not ids")
    if dtype.kind == "f" or len(shape) not in (1, 2):
        raise RefusedError.of(public, f"it is {what}", "save ids as integers, in 1 or 2 dimensions")
    ascends = len(values) > 2 and (values[1:] >= values[:-1]).all()
    if folder.whole and len(folder.wanted) > 1 and (is_mask or ascends or _NOT_IDS.search(name)):
        detail = "its name or its values suggest a mask, labels, lengths or offsets"
        raise RefusedError.of(public, detail, "if it holds ids, name the files and not the folder")
