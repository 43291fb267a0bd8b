"""The last step of examining a source: reading its first rows."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from memindex.base.losses import Reason
from memindex.corpus.batch import DocumentBatch, offsets_of
from memindex.corpus.examining.folder import Folder
from memindex.corpus.examining.survey import Survey
from memindex.corpus.ids.separated import Separated
from memindex.corpus.ids.stream import Extent, TokenStream
from memindex.corpus.outcomes import NoDocumentsError
from memindex.corpus.records.batching import documents
from memindex.corpus.records.choosing import check_unopened_fields, choose_fields
from memindex.corpus.records.fields import Record
from memindex.corpus.records.shards import SampleShard
from memindex.corpus.source import Evidence, Source
from memindex.errors import InputError
from memindex.files import File
from memindex.files.account import OnBad, bad_row
from memindex.files.records.fields import look_up
from memindex.files.records.long_text import LongText

SAMPLE_RECORDS = 64

_SAMPLE_TOKENS = 1 << 18
_SAMPLE_SIZE = 1 << 20
"""Characters and values, in all the records of a sample."""


def surveyed(source: Source, folder: Folder, *, recorded: bool = False) -> Source:
    """The source with what its first rows show. `recorded`: its writer calls them documents."""
    if source.is_text:
        return source
    batches: list[DocumentBatch] = []
    with suppress(InputError):  # damage is left for reading to report
        for batch in source.layout.read(source, _SAMPLE_TOKENS, lambda *_: None):
            assert isinstance(batch, DocumentBatch)
            batches.append(batch)
            held = sum(len(batch.tokens) for batch in batches)
            if batch.unfinished or 2 * held >= _SAMPLE_TOKENS or len(batches) == SAMPLE_RECORDS:
                break
    if not any(len(batch.tokens) for batch in batches):
        return replace(source, separator=folder.options.eos)
    lengths = np.concatenate([np.diff(batch.offsets) for batch in batches])
    tokens = np.concatenate([batch.tokens for batch in batches])
    rows, unfinished = np.arange(len(lengths)), batches[-1].unfinished
    sample = DocumentBatch(tokens, offsets_of(lengths), source.name, rows, unfinished=unfinished)
    return Survey(folder, tokens).of_rows(source, sample, recorded)


def separated_source(
    format_name: str,
    extents: list[Extent],
    dtype: str,
    folder: Folder,
    evidence: Evidence | None = None,
    separator: int | None = None,
) -> Source:
    """A source of one long array, whatever header its files have. `separator` is a known one."""
    with TokenStream(extents, dtype) as stream:
        if not len(stream):
            raise NoDocumentsError
        survey = Survey(folder, stream.sample())
    if separator is None:
        separator = survey.stream_separator()
    name = extents[0][0].name
    if separator is not None and separator > np.iinfo(dtype).max:
        raise InputError(f"--eos {separator} is too large for the ids of {name}")
    source = Source(
        name,
        format_name,
        tuple(file for file, _, _ in extents),
        Separated(tuple((start, stop) for _, start, stop in extents), separator),
        dtype=dtype,
        tokens=len(stream),
        evidence=evidence or Evidence(),
    )
    return survey.of_stream(source, separator)


def first_records(records: Callable[[OnBad], Iterator[Record]], name: str) -> list[Record]:
    """A few good records. If there is none, the first fault is raised."""
    samples: list[Record] = []
    faults: list[InputError] = []

    def on_bad(row: int, reason: Reason, detail: str) -> None:
        if reason is not Reason.NOT_TEXT:
            faults.append(bad_row(name, row, detail, reason))
        if len(faults) >= SAMPLE_RECORDS:
            raise faults[0]

    size = 0
    try:
        for record in records(on_bad):
            samples.append(record)
            size += _size_of(record[1])
            if len(samples) == SAMPLE_RECORDS or size > _SAMPLE_SIZE:
                break
    except InputError:
        if not samples:
            raise
    if not samples:
        raise faults[0] if faults else NoDocumentsError
    return samples


def with_fields(source: Source, samples: Sequence[Record], folder: Folder) -> Source:
    """The source with the fields that these records show."""
    values, options = [value for _, value in samples], folder.options
    fields = choose_fields(source.name, values, options.fields, options.field_flag)
    source = replace(source, fields=fields, is_text=fields.is_text)
    check_fields(source, samples, folder)
    return source


def check_fields(source: Source, samples: Sequence[Record], folder: Folder) -> None:
    """Stop now, and not in the middle of the build, if the first rows have text elsewhere."""

    def on_bad(row: int, reason: Reason, detail: str) -> None:
        if reason is Reason.MISSING_FIELD:
            raise bad_row(source.name, row, detail, reason)

    if source.fields and not folder.options.skip_bad:
        deque(documents(samples, source.fields, on_bad), maxlen=0)


def sized_by_bytes(source: Source, samples: Sequence[Record], share: float) -> Source:
    """For samples that take this share of the file's bytes. Their own mean length says little."""
    fields, values = source.fields, [value for _, value in samples]
    assert fields
    source = replace(source, tokens=int(fields.size_of(values) / max(share, 1e-12)))
    ids = None if source.is_text else look_up(values[0], fields.content[0])
    return replace(source, dtype=ids.dtype.str) if isinstance(ids, np.ndarray) else source


def shard_source(folder: Folder, file: File, format_name: str, layout: SampleShard) -> Source:
    if not (rows := layout.samples):
        raise NoDocumentsError
    source = Source(file.name, format_name, (file,), layout, documents=rows, rows=rows)
    samples = first_records(partial(layout.records, source), file.name)
    with layout.open(source) as (_, offsets):
        sampled, whole = (offsets[[samples[-1][0] + 1, -1]] - offsets[0]).tolist()
    source = replace(with_fields(source, samples, folder), memory=3 * offsets.nbytes)
    assert source.fields
    check_unopened_fields(file.name, source.fields, {c.name: c.encoding for c in layout.unopened()})
    return sized_by_bytes(source, samples, sampled / max(1, whole))


def _size_of(value: Any) -> int:
    if isinstance(value, dict | list):
        inner = value.values() if isinstance(value, dict) else value
        return len(value) + sum(_size_of(v) for v in inner if type(v) is not int)
    if isinstance(value, LongText):
        return _SAMPLE_SIZE
    return len(value) if isinstance(value, str | bytes | np.ndarray) else 0
