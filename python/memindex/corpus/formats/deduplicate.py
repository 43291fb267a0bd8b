"""The corpus that deduplicate-text-datasets indexes: `X`, and document offsets in `X.size`.

Each document is `FF FF`, a u32 serial number, then UTF-8 text or u16 ids.
"""

import codecs
import re
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain

import numpy as np

from memindex.base.losses import Reason
from memindex.corpus.batch import DocumentBatch
from memindex.corpus.examining.folder import Claim, Folder
from memindex.corpus.examining.sampling import surveyed
from memindex.corpus.ids.boundaries import without_headers
from memindex.corpus.ids.stream import Indexed, Rows, read_array, row_ranges
from memindex.corpus.records.batching import Document, batched
from memindex.corpus.source import BYTES_PER_TOKEN, Batches, Cut, Layout, Source
from memindex.errors import InputError
from memindex.files.account import OnBad
from memindex.files.plain_text import NOT_UTF8

_HEADER = 6
_CONTROL = re.compile(rb"[\x00-\x08\x0e-\x1a]")


def claim(folder: Folder) -> Iterator[Claim]:
    # A listed folder shows the `.size` file; beside a named file it has to be sought.
    for match in folder.unclaimed(r"(.*)\.size" if folder.whole else r"(.*?)(?:\.size)?"):
        name = match[1]
        if folder.has(name) and folder.head(name)[:2] == b"\xff\xff" and folder.has(name + ".size"):
            yield folder.claim([name, name + ".size"], partial(_examine, folder, name))
            folder.skip(re.escape(name) + r"\.(table\.bin|part\..*)", "a suffix array")


@dataclass(frozen=True)
class _Values(Indexed):
    """The u16 ids of each document, or its bytes."""

    def rows(self, source: Source, on_bad: OnBad) -> Iterator[Rows]:
        sizes, width = source.files[1], np.dtype(source.dtype).itemsize
        for first, last in row_ranges(source, sizes.size // 8 - 1):
            offsets = read_array(sizes, "<u8", 8 * first, last - first + 1)
            if (offsets % width).any():
                raise InputError(f"{source.name} holds neither UTF-8 text nor u16 ids")
            yield Rows(offsets // width, first)

    def read(self, source: Source, size: int, on_bad: OnBad) -> Iterator[DocumentBatch]:
        header = _HEADER // np.dtype(source.dtype).itemsize
        return without_headers(super().read(source, max(size, header), on_bad), header)


@dataclass(frozen=True)
class _Texts(Layout):
    def read(self, source: Source, size: int, on_bad: OnBad) -> Batches:
        batches = _Values().read(replace(source, dtype="u1"), size * BYTES_PER_TOKEN, on_bad)
        return batched(_decoded(batches, on_bad), source, size)

    def cuts(self, source: Source, parts: int) -> Iterator[Cut]:
        return _Values().cuts(replace(source, dtype="u1"), parts)


def _examine(folder: Folder, name: str) -> Source:
    file, sizes = folder.file(name), folder.file(name + ".size")
    ends = [read_array(sizes, "<u8", at, 1)[0] for at in (0, sizes.size - 8)]
    if sizes.size % 8 or ends != [0, file.size]:
        raise InputError(f"{sizes.name} does not describe {name}: one of them is truncated")
    source = Source(
        name=file.name,
        format="deduplicate-text-datasets",
        files=(file, sizes),
        layout=_Values(),
        documents=sizes.size // 8 - 1,
        rows=sizes.size // 8 - 1,
        boundaries="from the .size file",
    )
    # Small ids are the commonest, and their high bytes are control characters.
    first = next(_Values().read(replace(source, dtype="u1"), 1 << 16, lambda *_: None))
    if len(_CONTROL.findall(first.tokens.tobytes())) <= len(first.tokens) // 100:
        return replace(source, layout=_Texts(), is_text=True, tokens=file.size // BYTES_PER_TOKEN)
    return surveyed(replace(source, dtype="<u2", tokens=file.size // 2), folder, recorded=True)


def _decoded(batches: Iterator[DocumentBatch], on_bad: OnBad) -> Iterator[Document]:
    for batch in batches:
        if batch.unfinished:  # a long document, which is alone in its batches
            yield int(batch.rows[0]), (pieces := _long_text(batch, batches)), None, None
            deque(pieces, maxlen=0)
            continue
        for number, row in enumerate(batch.rows.tolist()):
            try:
                yield row, batch.document(number).tobytes().decode(), None, None
            except UnicodeDecodeError:
                on_bad(row, Reason.MALFORMED, f"it {NOT_UTF8}")


def _long_text(first: DocumentBatch, rest: Iterator[DocumentBatch]) -> Iterator[str]:
    decoder = codecs.getincrementaldecoder("utf-8")()
    for batch in chain([first], rest):
        try:
            yield decoder.decode(batch.tokens.tobytes(), final=not batch.unfinished)
        except UnicodeDecodeError as error:
            raise InputError(f"{batch.source}, row {batch.rows[0]} {NOT_UTF8}") from error
        if not batch.unfinished:
            return
