"""The corpus inside an infini-gram index: `tokenized.N`, `offset.N` and perhaps `metadata.N`.

Each document is a separator of all ones, then its ids. Offsets are of separators, in bytes.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np

from memindex.corpus.batch import DocumentBatch, Ids
from memindex.corpus.examining.folder import Claim, Folder
from memindex.corpus.examining.sampling import surveyed
from memindex.corpus.ids.boundaries import without_headers
from memindex.corpus.ids.stream import Indexed, Rows, TokenStream, read_array, row_ranges
from memindex.corpus.ids.vocabularies import BYTES
from memindex.corpus.ids.widths import BY_BYTES, width_name
from memindex.corpus.outcomes import NoDocumentsError, RefusedError
from memindex.corpus.records.fields import Fields, as_metadata
from memindex.corpus.source import Cut, Evidence, Source
from memindex.errors import InputError
from memindex.files import File
from memindex.files.account import OnBad, stop_at_bad_row
from memindex.files.records.json import stream_records

if TYPE_CHECKING:
    from memindex.text import Tokenizer

_LABELS = Fields((), id="id")
_LABELS_AT_ONCE = 1 << 10
_SAMPLED_IDS = 1 << 14
_VERSIONS = "infini-gram stores documents forwards in version 4 and backwards in 5, with no mark"


def claim(folder: Folder) -> Iterator[Claim]:
    for match in folder.unclaimed(r"(?:tokenized|offset)\.(\d+)"):
        names = [f"{kind}.{match[1]}" for kind in ("tokenized", "offset", "metadata", "metaoff")]
        yield folder.claim(names, partial(_examine, folder, names, f"table.{match[1]}"))
        folder.skip(rf"(table|unigram)\.{match[1]}", "a table of infini-gram")


@dataclass(frozen=True)
class _Infinigram(Indexed):
    def rows(self, source: Source, on_bad: OnBad) -> Iterator[Rows]:
        file, offsets, *labels = source.files
        documents, width = offsets.size // 8, np.dtype(source.dtype).itemsize
        for first, last in row_ranges(source, documents, _LABELS_AT_ONCE if labels else 1 << 16):
            starts = read_array(offsets, "<u8", 8 * first, min(last + 1, documents) - first)
            if last == documents:
                starts = np.append(starts, file.size)
            if (starts % width).any():
                raise InputError(f"{offsets.name}, from row {first}: an offset is inside a token")
            rows = Rows(starts // width, first)
            yield _with_labels(rows, *labels) if labels else rows

    def read(self, source: Source, size: int, on_bad: OnBad) -> Iterator[DocumentBatch]:
        for batch in without_headers(super().read(source, size, on_bad), 1):
            if batch.tokens.max(initial=0) == np.iinfo(batch.tokens.dtype).max:
                offsets = source.files[1]
                raise InputError(f"{offsets.name} omits documents: it is truncated or damaged")
            yield batch

    def cuts(self, source: Source, parts: int) -> Iterator[Cut]:
        return super().cuts(replace(source, files=source.files[:2]), parts)


def _examine(folder: Folder, names: list[str], table: str) -> Source:
    labelled = folder.has(names[2]) and folder.has(names[3])
    files = tuple(map(folder.file, names if labelled else names[:2]))
    file, offsets = files[:2]
    if not file.size and not offsets.size:
        raise NoDocumentsError
    if offsets.size % 8 or not offsets.size or (labelled and files[3].size != offsets.size):
        raise InputError(f"{offsets.name} is truncated, or does not belong with its neighbours")
    width = _width(file, offsets)
    # Nothing else records where the last document ends.
    if folder.has(table) and folder.file(table).size % (file.size // width):
        raise InputError(f"{file.name} and {table} differ in length: one of them is truncated")
    source = Source(
        name=file.name,
        format="infini-gram",
        files=files,
        layout=_Infinigram(),
        rows=offsets.size // 8,
        tokens=file.size // width,
        documents=offsets.size // 8,
        dtype=BY_BYTES[width],
        boundaries=f"from {offsets.basename}",
        evidence=Evidence(BYTES.name, "its ids are one byte wide") if width == 1 else Evidence(),
    )
    is_reversed = _is_reversed(source, folder.tokenizer)
    if is_reversed:
        detail = "its documents are stored backwards, as infini-gram version 5 does"
        raise RefusedError.of(file.name, detail, "index the corpus that it was made from")
    if is_reversed is None:
        own = width_name(BY_BYTES[width])
        if folder.options.dtype != own:
            advice = (
                "name the --tokenizer that made the ids, which shows their order; or, if you know "
                f"that they are of version 4, pass --dtype {own}"
            )
            raise RefusedError.of(file.name, _VERSIONS, advice)
        source = replace(source, notes=(f"read forwards because of --dtype; {_VERSIONS}",))
    return surveyed(source, folder, recorded=True)


def _is_reversed(source: Source, tokenizer: "Tokenizer | None") -> bool | None:
    """None if the first documents do not show it."""
    try:
        batch = next(_Infinigram().read(source, _SAMPLED_IDS, lambda *_: None))
    except InputError:
        return False  # reading it reports the damage, or records it
    ids = batch.tokens[:_SAMPLED_IDS]
    if ids.itemsize == 1:
        margin = len(ids) // 200 + 4
        return _signs_of_text(ids[::-1].tobytes()) > _signs_of_text(ids.tobytes()) + margin
    if tokenizer is None or ids.max(initial=0) >= tokenizer.vocab_size:
        return None
    documents = np.split(ids, batch.offsets[1:-1][batch.offsets[1:-1] < len(ids)])
    forwards, backwards = (
        _changed([own[::way] for own in documents], tokenizer) for way in (1, -1)
    )
    fewer, more = sorted((forwards, backwards))
    return backwards < forwards if more > 2 * fewer + 4 else None


def _changed(documents: list[Ids], tokenizer: "Tokenizer") -> int:
    """How many ids change when decoded and encoded again. In the right order, hardly any do."""
    from rapidfuzz.distance import Indel

    pairs = ((ids, tokenizer.encode(tokenizer.decode(ids))) for ids in documents)
    return sum(Indel.distance(ids.tolist(), again.tolist()) for ids, again in pairs)


def _signs_of_text(data: bytes) -> int:
    return data.count(b", ") + data.count(b". ") - data.decode(errors="replace").count("\ufffd")


def _width(file: File, offsets: File) -> int:
    """The longest run of ones that starts every document."""
    starts = read_array(offsets, "<u8", 0, min(offsets.size // 8, 256))
    with TokenStream.of([file], "u1") as stream:
        for width in (4, 2, 1):
            inside = starts[0] == 0 and ((starts >= 0) & (starts <= file.size - width)).all()
            aligned = inside and file.size % width == 0 and not (starts % width).any()
            if aligned and all(
                (stream.read(at, at + width) == 0xFF).all() for at in starts.tolist()
            ):
                return width
    raise InputError(f"{offsets.name} does not point at the separators of {file.basename}")


def _with_labels(rows: Rows, lines: File, offsets: File) -> Rows:
    """Each line has `path`, `linenum` and, as `metadata`, the input's other fields."""
    count, first = len(rows.offsets) - 1, rows.first_row
    start = int(read_array(offsets, "<u8", 8 * first, 1)[0])
    ids: list[str | None] = []
    metadata: list[bytes | None] = []
    with lines.open() as stream:
        stream.seek(min(max(start, 0), lines.size))
        on_bad = stop_at_bad_row(lines.name)
        records = stream_records(stream, lines.name, on_bad, lines=True, first_row=first)
        for _, record in islice(records, count):
            own: dict[str, Any] = record if isinstance(record, dict) else {}
            inner = own.pop("metadata", None)
            inner = inner if isinstance(inner, dict) else {}
            ids.append(_LABELS.id_of(inner))
            metadata.append(as_metadata(inner | own))
    if len(ids) < count:
        raise InputError(f"{lines.name} ends early: it is truncated or damaged")
    return replace(rows, ids=ids, metadata=metadata)
