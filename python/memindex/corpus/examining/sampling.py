"""The last step of examining a source: reading its first rows."""

from collections.abc import Callable, Iterator, Sequence, Sized
from contextlib import suppress
from dataclasses import replace
from typing import Any

from memindex.corpus.batch import DocumentBatch, TextBatch
from memindex.corpus.examining.folder import EMPTY, Folder, NotCorpusError
from memindex.corpus.examining.survey import SAMPLE_TOKENS, survey_rows
from memindex.corpus.records.fields import Fields, Record
from memindex.corpus.source import Source
from memindex.errors import InputError
from memindex.files.losses import OnBad, bad_row
from memindex.files.records.long_text import LongText

Read = Callable[[Source, int, OnBad], Iterator[DocumentBatch | TextBatch]]

SAMPLE_RECORDS = 64


def surveyed(source: Source, read: Read, folder: Folder, *, recorded: bool = False) -> Source:
    """The source with what its first rows show. Damage is left for reading to report."""
    if source.is_text:
        return source
    with suppress(InputError):
        for batch in read(source, SAMPLE_TOKENS, lambda *_: None):
            assert isinstance(batch, DocumentBatch)
            return survey_rows(source, batch, folder, recorded)
    return replace(source, separator=folder.options.eos, splits=not recorded)


def first_records(records: Callable[[OnBad], Iterator[Record]], name: str) -> list[Any]:
    """A few good records. If there is none, the first fault is raised."""
    samples: list[Any] = []
    faults: list[InputError] = []

    def on_bad(row: int, *why: str) -> None:
        faults.append(bad_row(name, row, why[-1]))
        if len(faults) >= SAMPLE_RECORDS:
            raise faults[0]

    try:
        for _, record in records(on_bad):
            samples.append(record)
            if len(samples) == SAMPLE_RECORDS or _is_large(record):
                break
    except InputError:
        if not samples:
            raise
    if not samples:
        raise faults[0] if faults else NotCorpusError(EMPTY)
    return samples


def with_fields(source: Source, samples: Sequence[Any], folder: Folder) -> Source:
    """The source with its fields chosen, and its tokens estimated from its number of rows."""
    fields = Fields.choose(source.name, samples, folder.options.field)
    tokens = source.tokens or fields.size_of(samples) * source.documents // len(samples)
    if not folder.options.field and (rivals := fields.rivals(samples)):
        note = f"field {fields.content!r} is indexed and {rivals[0]!r} is not; --field chooses"
        source = replace(source, notes=(note,))
    return replace(fields.applied_to(source), tokens=tokens)


def _is_large(record: Any) -> bool:
    values = record.values() if isinstance(record, dict) else [record]
    return any(
        isinstance(v, LongText) or (isinstance(v, Sized) and len(v) > 1 << 18) for v in values
    )
