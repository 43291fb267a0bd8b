"""JSON Lines in any common compression, and JSON arrays, with a field of text or of ids."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from memindex.corpus.batch import DocumentBatch, TextBatch
from memindex.corpus.examining.folder import Claim, Folder
from memindex.corpus.examining.preview import Preview
from memindex.corpus.examining.sampling import first_records, surveyed, with_fields
from memindex.corpus.formats import text
from memindex.corpus.records.batching import record_batches
from memindex.corpus.records.fields import TOKEN_FIELDS, NoContentError, Record
from memindex.corpus.source import BYTES_PER_TOKEN, Cut, Source
from memindex.errors import InputError
from memindex.files.compression import open_decompressed
from memindex.files.losses import OnBad, stop_at_bad_row
from memindex.files.records.json import (
    JSON_SUFFIXES,
    is_json_lines,
    line_records,
    value_records,
)

_BYTES_PER_ID = 5


def claim(folder: Folder) -> Iterator[Claim]:
    for name in folder.ending_in(JSON_SUFFIXES):
        # An uncompressed .json is as often a configuration, or one file of a source tree.
        examine_as = _examine_json if name.lower().endswith(".json") else examine
        yield folder.claim([name], partial(examine_as, folder, name))


def examine(folder: Folder, name: str) -> list[Source]:
    file = folder.file(name)
    preview = Preview.of(file)
    lines = is_json_lines(preview.head)
    source = Source(
        name=file.name,
        format="JSON",
        files=(file,),
        tokens=preview.size // BYTES_PER_TOKEN,
        documents=max(1, preview.head.count(b"\n") * preview.size // len(preview.head)),
        boundaries="a document a line" if lines else "a document an element",
        memory=preview.memory,
        layout={"lines": lines, "seekable": lines and not preview.codec},
    )
    samples = first_records(partial(_records, source), file.name)
    try:
        source = with_fields(source, samples, folder)
    except NoContentError as error:
        if isinstance(samples[0], dict) and "attributes" in samples[0] and "id" in samples[0]:
            return []  # Dolma's sidecars, under the same file names as its documents
        next(_records(source, stop_at_bad_row(file.name)))  # a broken start is the likelier cause
        error.has_rows = len(samples) > 1
        raise
    if not source.is_text:
        source = replace(source, tokens=preview.size // _BYTES_PER_ID)
    return [surveyed(source, read, folder)]


def read(source: Source, size: int, on_bad: OnBad) -> Iterator[DocumentBatch | TextBatch]:
    return record_batches(_records(source, on_bad), source, size, on_bad)


def cuts(source: Source, parts: int) -> Iterator[Cut]:
    """Rows are counted in line ends, so this reads everything up to the last cut."""
    if not source.layout["seekable"]:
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


def _examine_json(folder: Folder, name: str) -> list[Source]:
    try:
        sources = examine(folder, name)
        if all(source.layout["field"] for source in sources):
            return sources
        raise NoContentError(f"{folder.name_of(name)} is a list, with no field of text or ids")
    except InputError as error:
        has_rows = not isinstance(error, NoContentError) or error.has_rows
        return text.examine_as_fallback(folder, name, error, has_rows)


def _records(source: Source, on_bad: OnBad) -> Iterator[Record]:
    with open_decompressed(source.files[0]) as stream:
        if not source.layout["lines"]:
            yield from value_records(stream, source.name)
            return
        if source.start:
            stream.seek(source.start)
        size = None if source.stop is None else source.stop - source.start
        yield from line_records(
            stream,
            source.name,
            on_bad,
            first_row=source.first_row,
            size=size,
            id_fields=() if source.is_text else _id_fields(source),
            spool=True,
        )


def _id_fields(source: Source) -> list[str]:
    if "field" not in source.layout:  # it is yet to be chosen
        return list(TOKEN_FIELDS)
    return [key for key in (source.layout["field"], source.layout["mask"]) if key]
