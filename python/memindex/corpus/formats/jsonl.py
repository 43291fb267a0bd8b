"""JSON Lines in any common compression, and JSON arrays, with a field of text or of ids."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from memindex.base.losses import Reason
from memindex.corpus.examining.folder import Folder
from memindex.corpus.examining.sampling import first_records, surveyed, with_fields
from memindex.corpus.outcomes import NoDocumentsError, Skip
from memindex.corpus.records.batching import RecordLayout
from memindex.corpus.records.choosing import NoFieldError, may_hold_documents
from memindex.corpus.records.fields import TOKEN_FIELDS, Record
from memindex.corpus.source import BYTES_PER_TOKEN, Cut, Source
from memindex.files.account import LeftOutError, OnBad, stop_at_bad_row
from memindex.files.compression import open_decompressed, plain_name
from memindex.files.kinds import JSON_SUFFIXES, Kind, Preview
from memindex.files.records.json import stream_records

_BYTES_PER_ID = 5
_TOKENS_PER_LABEL = 10
_LIST_OF_RECORDS = re.compile(rb'"(\w+)"\s*:\s*\[\s*\{')
# Each has the keys that its rows must have, and the others that they may.
_COMPANIONS = {
    "attributes of Dolma's documents": ({"id", "attributes"}, {"source", "version"}),
    "a list of WebDataset shards": ({"shard"}, {"num_sequences", "num_chunks"}),
}


@dataclass(frozen=True)
class Json(RecordLayout):
    lines: bool
    seekable: bool = False
    member: str | None = None
    """The file is one object, and the records are in its list of this name."""

    def records(self, source: Source, on_bad: OnBad) -> Iterator[Record]:
        id_fields: list[str] = list(TOKEN_FIELDS)
        if fields := source.fields:
            id_fields = [] if fields.is_text else [*fields.content, fields.mask or ""]
        with open_decompressed(source.files[0]) as stream:
            if source.start:
                stream.seek(source.start)
            parse = partial(stream_records, stream, source.name, id_fields=id_fields, spool=True)
            if self.member is None:
                size = None if source.stop is None else source.stop - source.start
                yield from parse(on_bad, lines=self.lines, first_row=source.first_row, size=size)
                return
            # The object's fields before the list come first, and those after it last.
            found = parse(
                lambda row, *why: on_bad(max(0, row - 1), *why), lines=False, member=self.member
            )
            for row, record in found:
                if not isinstance(record, dict) or record.get(self.member) != []:
                    yield max(0, row - 1), record
                elif may_hold_documents(record) and not (fields and fields.named):
                    on_bad(
                        max(0, row - 1),
                        Reason.MISSING_FIELD,
                        f"there is text outside {self.member!r}",
                    )

    def cuts(self, source: Source, parts: int) -> Iterator[Cut]:
        """Rows are counted in line ends, so this reads everything up to the last cut."""
        if not self.seekable:
            return
        file, row = source.files[0], 0
        with file.open() as stream:
            for target in (file.size * part // parts for part in range(1, parts)):
                while chunk := stream.read(max(0, min(1 << 20, target - stream.tell()))):
                    row += int(np.count_nonzero(np.frombuffer(chunk, np.uint8) == ord("\n")))
                while not chunk.endswith(b"\n"):
                    if not (chunk := stream.readline(1 << 20)):
                        return
                row += 1
                yield Cut(stream.tell(), row, stream.tell() / file.size)


def examine(folder: Folder, name: str, preview: Preview) -> Source:
    file, lines = folder.file(name), preview.kind is Kind.JSON_LINES
    layout = Json(lines, seekable=lines and not preview.codec)
    source = Source(
        name=file.name,
        format="JSON",
        files=(file,),
        layout=layout,
        tokens=preview.size // BYTES_PER_TOKEN,
        documents=max(1, preview.head.count(b"\n") * preview.size // len(preview.head)),
        boundaries="a document a line" if lines else "a document an element",
        memory=preview.memory,
    )
    # An uncompressed .json is as often a configuration, or one file of a source tree.
    is_data = bool(preview.codec) or plain_name(name).endswith(JSON_SUFFIXES[1:])
    inner = _LIST_OF_RECORDS.search(preview.head)
    try:
        samples = first_records(partial(layout.records, source), file.name)
    except LeftOutError as error:
        if not inner or error.loss.reason is not Reason.TOO_LARGE or error.loss.rows != (0,):
            raise
        return _examine_member(folder, source, inner[1].decode())
    values = [value for _, value in samples]
    try:
        source = with_fields(source, samples, folder)
        if (
            source.fields
            and not source.fields.content
            and not is_data
            and not may_hold_documents(values)
        ):
            raise NoFieldError.of(file.name, "it is a list of short values, with no fields")
    except NoFieldError:
        for detail, (needed, allowed) in _COMPANIONS.items():
            if all(type(v) is dict and needed <= v.keys() <= needed | allowed for v in values):
                raise NoDocumentsError(Skip.COMPANION, detail) from None
        # A broken start is the likelier cause.
        next(layout.records(source, stop_at_bad_row(file.name)))
        if len(values) > 1:
            raise
        if not is_data and not may_hold_documents(values):
            raise NoDocumentsError(Skip.SETTINGS, "it has no text or token field") from None
        if not inner or type(values[0]) is not dict or inner[1].decode() not in values[0]:
            raise
        return _examine_member(folder, source, inner[1].decode())
    return _sized(source, samples, folder)


def _examine_member(folder: Folder, source: Source, member: str) -> Source:
    layout = Json(lines=False, member=member)
    source = replace(source, layout=layout, boundaries=f"a document an element of {member!r}")
    samples = first_records(partial(layout.records, source), source.name)
    return _sized(with_fields(source, samples, folder), samples, folder)


def _sized(source: Source, samples: list[Record], folder: Folder) -> Source:
    if not source.is_text:
        source = replace(source, tokens=source.tokens * BYTES_PER_TOKEN // _BYTES_PER_ID)
    if source.fields and isinstance(source.layout, Json) and not source.layout.lines:
        size = source.fields.size_of(value for _, value in samples) + _TOKENS_PER_LABEL * len(
            samples
        )
        source = replace(source, documents=1 + source.tokens * len(samples) // size)
    return surveyed(source, folder)
