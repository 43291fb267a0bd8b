"""Tar archives, compressed or not: WebDataset, or else text files and files of records."""

import codecs
import io
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain, islice
from typing import BinaryIO

from memindex.base.losses import Reason
from memindex.corpus.examining import known_names
from memindex.corpus.examining.folder import Folder
from memindex.corpus.examining.sampling import SAMPLE_RECORDS, first_records
from memindex.corpus.formats import webdataset
from memindex.corpus.outcomes import NoDocumentsError, RefusedError
from memindex.corpus.records.batching import Document, batched, documents
from memindex.corpus.records.choosing import choose_fields, may_hold_documents
from memindex.corpus.records.fields import Fields, Record
from memindex.corpus.records.tar_members import Member, members
from memindex.corpus.source import BYTES_PER_TOKEN, Batches, Layout, Source
from memindex.errors import InputError
from memindex.files import File
from memindex.files.account import OnBad
from memindex.files.compression import open_decompressed, plain_name, stream_of
from memindex.files.kinds import CSV_SUFFIXES, JSON_SUFFIXES, Kind, Preview, classify
from memindex.files.plain_text import NOT_UTF8
from memindex.files.records.csv import csv_records
from memindex.files.records.json import stream_records

_SAMPLE_MEMBERS = 256
_SAMPLE_BYTES = 1 << 24
_HELD = 1 << 22
"""Bytes of a member that are held in memory."""
_DEEPEST = 3


def examine(folder: Folder, name: str, preview: Preview) -> Source:
    file = folder.file(name)
    first: list[Member] = []
    with suppress(InputError), open_decompressed(file) as stream:  # reading reports any damage
        for member in islice(members(stream, file.name), _SAMPLE_MEMBERS):
            first.append(member)
            if member.start + member.size > _SAMPLE_BYTES:
                break
        if not first:
            raise NoDocumentsError
    tables = sum(plain_name(m.name).endswith(JSON_SUFFIXES + CSV_SUFFIXES) for m in first)
    layout = _Files(folder.options.fields, 2 * tables < len(first), folder.options.field_flag)
    spanned = max((member.start + member.size for member in first), default=0)
    source = Source(
        name=file.name,
        format="tar",
        files=(file,),
        layout=layout,
        is_text=True,
        tokens=preview.size // BYTES_PER_TOKEN,
        documents=1 + len(first) * preview.size // max(1, spanned),
        boundaries="a document a file, or a record in one",
        memory=preview.memory,
    )
    if of_samples := webdataset.source_of_samples(folder, source, preview, first):
        return of_samples
    reader = _Reader(layout, file.name, lambda *_: None)
    with suppress(InputError), open_decompressed(file) as stream:
        deque(islice(reader.documents(stream, most=len(first)), SAMPLE_RECORDS), maxlen=0)
    if reader.refusal and not folder.options.skip_bad:
        raise reader.refusal
    return replace(source, fields=reader.fields)


@dataclass(frozen=True)
class _Files(Layout):
    """A row is a text file, or a record in a file. Rows are counted through the whole archive."""

    wanted_fields: tuple[str, ...] = ()
    is_source_tree: bool = False
    """Most members are text, so JSON or CSV with no usual field is read as text too."""
    field_flag: str = field(default="--field", compare=False)

    def read(self, source: Source, size: int, on_bad: OnBad) -> Batches:
        with open_decompressed(source.files[0]) as stream:
            yield from batched(_Reader(self, source.name, on_bad).documents(stream), source, size)


class _Reader:
    def __init__(self, layout: _Files, name: str, on_bad: OnBad) -> None:
        self._layout = layout
        self._name = name
        self._on_bad = on_bad
        self._row = 0
        self.fields: Fields | None = None
        """Those of a file of records, for choice the ones that the user named."""
        self.refusal: RefusedError | None = None

    def documents(
        self, archive: BinaryIO, path: str = "", depth: int = 0, most: int | None = None
    ) -> Iterator[Document]:
        for member in islice(members(archive, self._name), most):
            name = member.name.rpartition("/")[2]
            if not known_names.COMPANION.fullmatch(name) and "/.git/" not in f"/{member.name}":
                yield from self._of_member(member.open(), path + member.name, depth)

    def _of_member(self, stream: BinaryIO, path: str, depth: int) -> Iterator[Document]:
        head = stream.read(_HELD)
        kind, is_whole = classify(path, head[: 1 << 16]), len(head) < _HELD
        if kind in (Kind.JSON, Kind.JSON_LINES, Kind.CSV):
            try:
                fields = self._choose_fields(path, kind, head, is_whole)
            except InputError as error:
                if not (self._layout.is_source_tree and is_whole) or ".jsonl" in path.lower():
                    self._refuse(path, error)
                    return
                fields = None
            if fields:
                yield from self._of_records(path, kind, _resumed(head, stream), fields)
                return
            kind = Kind.TEXT
        if kind is Kind.TAR and depth < _DEEPEST:
            yield from self.documents(_resumed(head, stream), path + "/", depth + 1)
        elif kind is Kind.TEXT:
            yield from self._of_text(path, head, stream)
        elif kind is Kind.MEDIA or known_names.NOT_TEXT.fullmatch(path):
            self._leave_out(Reason.NOT_TEXT, f"{path} is {Kind.MEDIA}")
        elif kind is not Kind.EMPTY:
            self._leave_out(Reason.UNKNOWN_FORMAT, f"{path} is {kind}; unpack the archive")

    def _of_text(self, path: str, head: bytes, rest: BinaryIO) -> Iterator[Document]:
        def pieces() -> Iterator[str]:
            text = io.TextIOWrapper(_resumed(head, rest), encoding="utf-8-sig")
            try:
                yield from iter(partial(text.read, 1 << 20), "")
            except UnicodeDecodeError as error:
                raise InputError(f"{self._name}: {path} {NOT_UTF8}") from error

        try:
            text = pieces() if len(head) == _HELD else _decoded(head)
        except UnicodeDecodeError:
            self._leave_out(Reason.MALFORMED, f"{path} {NOT_UTF8}")
            return
        yield self._row, text, path, None
        self._row += 1

    def _choose_fields(self, path: str, kind: Kind, head: bytes, is_whole: bool) -> Fields | None:
        """`None` for a file of settings."""
        if kind is Kind.CSV and not is_whole:
            raise RefusedError.of(path, "it is a large CSV file; unpack the archive")
        samples = first_records(partial(_records, path, kind, io.BytesIO(head)), path)
        values = [value for _, value in samples]
        try:
            fields = choose_fields(
                path, values, self._layout.wanted_fields, self._layout.field_flag
            )
        except RefusedError:
            if len(values) > 1 or self._layout.is_source_tree or may_hold_documents(values):
                raise
            return None
        if not fields.is_text:
            raise RefusedError.of(path, "it holds ids; unpack the archive")
        if fields.named or not self.fields:
            self.fields = fields
        return fields

    def _of_records(
        self, path: str, kind: Kind, stream: BinaryIO, fields: Fields
    ) -> Iterator[Document]:
        def on_bad(row: int, reason: Reason, detail: str) -> None:
            self._leave_out(reason, f"in row {row} of {path}, {detail}")

        for row, content, name, metadata in documents(
            _records(path, kind, stream, on_bad), fields, on_bad
        ):
            yield self._row, content, name or f"{path}:{row}", metadata
            self._row += 1

    def _refuse(self, path: str, error: InputError) -> None:
        refusal = RefusedError.because_of(path, error)
        self.refusal = self.refusal or RefusedError.because_of(self._name, refusal)
        self._leave_out(refusal.loss.reason, str(refusal.loss))

    def _leave_out(self, reason: Reason, detail: str) -> None:
        self._on_bad(self._row, reason, detail)
        self._row += 1


def _records(path: str, kind: Kind, stream: BinaryIO, on_bad: OnBad) -> Iterator[Record]:
    if kind is Kind.CSV:
        return csv_records(_HeldFile(path, 0, "", stream.read()), on_bad)
    return stream_records(stream, path, on_bad, lines=kind is Kind.JSON_LINES, spool=True)


def _decoded(data: bytes) -> str:
    """As `open_text` reads a file."""
    text = data.removeprefix(codecs.BOM_UTF8).decode()
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


@dataclass(frozen=True, slots=True)
class _HeldFile(File):
    data: bytes

    def open(self) -> BinaryIO:
        return io.BytesIO(self.data)


def _resumed(head: bytes, rest: BinaryIO) -> BinaryIO:
    """The whole of a stream whose start has been read."""
    return stream_of(chain([head], iter(partial(rest.read, 1 << 18), b"")))
