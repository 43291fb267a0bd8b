"""The corpus that deduplicate-text-datasets indexes: `X`, and document offsets in `X.size`.

Each document is `FF FF`, a u32 serial number, then UTF-8 text or u16 ids.
"""

import codecs
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import chain, pairwise

from memindex.corpus.batch import DocumentBatch, TextBatch
from memindex.corpus.examining.folder import Claim, Folder
from memindex.corpus.examining.sampling import surveyed
from memindex.corpus.formats.infinigram import checked_marks
from memindex.corpus.ids.boundaries import drop_headers
from memindex.corpus.ids.stream import Table, TokenStream, cuts_between, read_array, row_ranges
from memindex.corpus.source import BYTES_PER_TOKEN, Cut, Source
from memindex.errors import InputError
from memindex.files.losses import OnBad
from memindex.files.plain_text import NOT_UTF8

_HEADER = 6
_CONTROL = re.compile(rb"[\x00-\x08\x0e-\x1a]")


def claim(folder: Folder) -> Iterator[Claim]:
    # A listed folder shows the sidecar; beside a named file it has to be sought.
    for match in folder.unclaimed(r"(.*)\.size" if folder.whole else r"(.*?)(?:\.size)?"):
        name = match[1]
        if folder.has(name) and folder.head(name)[:2] == b"\xff\xff" and folder.has(name + ".size"):
            yield folder.claim([name, name + ".size"], partial(_examine, folder, name))
            tables = folder.unclaimed(re.escape(name) + r"\.(table\.bin|part\..*)")
            folder.ignore(*(table.string for table in tables))


def read(source: Source, size: int, on_bad: OnBad) -> Iterator[DocumentBatch | TextBatch]:
    if source.is_text:
        return _texts(_marked(source, size * BYTES_PER_TOKEN), on_bad)
    return (drop_headers(batch, _HEADER // 2) for batch in _marked(source, size))


def cuts(source: Source, parts: int) -> Iterator[Cut]:
    return cuts_between(_tables(source), source.files[0].size // _width(source), parts)


def _examine(folder: Folder, name: str) -> list[Source]:
    file, sizes = folder.file(name), folder.file(name + ".size")
    ends = [read_array(sizes, "<u8", at, 1)[0] for at in (0, sizes.size - 8)]
    if sizes.size % 8 or ends != [0, file.size]:
        raise InputError(f"{sizes.name} does not describe {name}: one of them is truncated")
    source = Source(
        name=file.name,
        format="deduplicate-text-datasets",
        files=(file, sizes),
        tokens=file.size // BYTES_PER_TOKEN,
        documents=sizes.size // 8 - 1,
        is_text=True,
        boundaries="from the .size file",
    )
    # Small ids are the commonest, and their high bytes are control characters.
    sample = drop_headers(next(_marked(source, 1 << 16)), _HEADER).tokens.tobytes()
    if len(_CONTROL.findall(sample)) <= len(sample) // 100 and _is_utf8(sample):
        return [source]
    source = replace(source, is_text=False, dtype="<u2", tokens=file.size // 2)
    return [surveyed(source, read, folder, recorded=True)]


def _is_utf8(data: bytes) -> bool:
    """But for a few damaged characters."""
    return data.decode(errors="replace").count("\ufffd") <= 1 + len(data) // 100


def _width(source: Source) -> int:
    return 1 if source.is_text else 2


def _marked(source: Source, size: int) -> Iterator[DocumentBatch]:
    width = _width(source)
    stream = TokenStream.of(source.files[:1], f"<u{width}")
    for batch in stream.documents(source.name, _tables(source), max(size, _HEADER)):
        yield checked_marks(batch, _HEADER // width, 256**width - 1)


def _tables(source: Source) -> Iterator[Table]:
    sizes, width = source.files[1], _width(source)
    for first, last in row_ranges(source, sizes.size // 8 - 1):
        offsets = read_array(sizes, "<u8", 8 * first, last - first + 1)
        if (offsets % width).any():
            raise InputError(f"{source.name} holds neither UTF-8 text nor u16 ids")
        yield Table(offsets // width, first)


def _texts(batches: Iterator[DocumentBatch], on_bad: OnBad) -> Iterator[TextBatch]:
    for batch in batches:
        if batch.continues:  # of a long document that was passed over
            continue
        if batch.unfinished:
            yield TextBatch([], batch.rows.tolist(), pieces=_long_text(batch, batches))
            continue
        data, texts, rows = batch.tokens.tobytes(), [], []
        for row, (start, stop) in zip(batch.rows.tolist(), pairwise(batch.offsets), strict=True):
            try:
                texts.append(data[start + _HEADER : stop].decode())
                rows.append(row)
            except UnicodeDecodeError:
                on_bad(row, f"it {NOT_UTF8}")
        if rows:
            yield TextBatch(texts, rows)


def _long_text(first: DocumentBatch, rest: Iterator[DocumentBatch]) -> Iterator[str]:
    decoder = codecs.getincrementaldecoder("utf-8")()
    for batch in chain([drop_headers(first, _HEADER)], rest):
        try:
            yield decoder.decode(batch.tokens.tobytes(), final=not batch.unfinished)
        except UnicodeDecodeError as error:
            raise InputError(f"{batch.source}, row {batch.rows[0]} {NOT_UTF8}") from error
        if not batch.unfinished:
            return
