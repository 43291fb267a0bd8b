"""Reading a source, or a part of it, as bounded batches of token ids."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from memindex import _core
from memindex.base.arrays import Ints
from memindex.corpus.batch import DocumentBatch, TextBatch
from memindex.corpus.formats import FORMATS
from memindex.corpus.ids.boundaries import Divider, trim
from memindex.corpus.source import Cut, Source
from memindex.errors import ArgumentError, InputError
from memindex.files import reading
from memindex.files.losses import LostRows, OnBad, stop_at_bad_row

if TYPE_CHECKING:
    from memindex.text import Tokenizer


def read(
    source: Source,
    tokenizer: "Tokenizer | None" = None,
    *,
    threads: int | None = None,
    lost: list[str] | None = None,
    from_row: int = 0,
    batch_tokens: int = 1 << 20,
) -> Iterator[DocumentBatch]:
    """The documents in rows `from_row` and later, without separators or padding.

    What cannot be read is an `InputError`; or, given `lost`, is described there and passed over.
    """
    if source.is_text and tokenizer is None:
        raise ArgumentError(f"{source.name} holds text, which needs a tokenizer")
    lost_rows = LostRows(source.name)
    on_bad = stop_at_bad_row(source.name) if lost is None else lost_rows
    extent = "none of it"
    _check_unchanged(source)
    try:
        with reading(source.name):
            batches = FORMATS[source.format].read(source, batch_tokens, on_bad)
            if tokenizer and source.is_text:
                batches = _tokenized(batches, source.name, tokenizer, threads, from_row, on_bad)
            for batch in _cleaned(batches, source, batch_tokens, on_bad):
                last_row = int(batch.rows[-1])
                extent = f"nothing after {'a point in ' if batch.unfinished else ''}row {last_row}"
                if last_row >= from_row:
                    yield _rows_from(batch, from_row)
    except InputError as error:
        if lost is None:
            raise
        lost.append(f"{error}; {extent} was indexed")
    _check_unchanged(source)
    if lost is not None:
        lost += lost_rows.summary()


def split(source: Source, tokens: int) -> list[Source]:
    """Near-equal parts of about `tokens` or fewer, cut between documents, with true rows.

    A source that cannot be entered in the middle, or is a part already, comes back whole.
    """
    parts = min(math.ceil(source.tokens / max(1, tokens)), 1 << 20)
    if parts < 2 or source.start or source.stop is not None:
        return [source]
    cuts = [Cut(0, 0, 0.0)]
    try:
        with reading(source.name):
            for cut in FORMATS[source.format].cuts(source, parts):
                if cut.position > cuts[-1].position and cuts[-1].share < cut.share < 1:
                    cuts.append(cut)
    except InputError:
        return [source]  # reading it reports the damage, or records it
    return [
        replace(
            source,
            start=cut.position,
            stop=end.position if end else None,
            first_row=cut.row,
            share=(share := (end.share if end else 1) - cut.share),
            tokens=math.ceil(source.tokens * share),
            documents=math.ceil(source.documents * share),
        )
        for cut, end in pairwise([*cuts, None])
        if cut
    ]


def _check_unchanged(source: Source) -> None:
    for file in source.files:
        file.check_unchanged()


def _tokenized(
    batches: Iterator[DocumentBatch | TextBatch],
    name: str,
    tokenizer: "Tokenizer",
    threads: int | None,
    from_row: int,
    on_bad: OnBad,
) -> Iterator[DocumentBatch]:
    for batch in batches:
        assert isinstance(batch, TextBatch)
        if batch.rows[-1] < from_row:
            continue
        try:
            yield from _encoded(batch, name, tokenizer, threads)
        except ArgumentError as error:  # the tokenizer refuses a text
            if len(batch.rows) == 1:
                on_bad(batch.rows[0], str(error))
            else:
                yield from _tokenized(batch.halves(), name, tokenizer, threads, from_row, on_bad)


def _encoded(
    batch: TextBatch, name: str, tokenizer: "Tokenizer", threads: int | None
) -> Iterator[DocumentBatch]:
    labels = name, np.array(batch.rows), batch.ids, batch.metadata
    if batch.pieces is None:
        tokens, offsets = tokenizer.encode_batch(batch.texts, threads)
        yield DocumentBatch(tokens, offsets, *labels)
        return
    continues = False
    for tokens in filter(len, tokenizer.encode_pieces(batch.pieces, threads)):
        yield DocumentBatch(tokens, np.array([0, len(tokens)]), *labels, continues, True)
        continues = True
    if not continues:
        yield DocumentBatch(np.empty(0, np.uint32), np.array([0, 0]), *labels)


def _cleaned(
    batches: Iterator[DocumentBatch | TextBatch], source: Source, size: int, on_bad: OnBad
) -> Iterator[DocumentBatch]:
    # A format that has nothing but separators to go by has used them already.
    separator = None if source.layout.get("separated") else source.separator
    divider = Divider()
    for batch in batches:
        assert isinstance(batch, DocumentBatch)
        if source.padding is not None:
            batch = trim(batch, source.padding)
        if separator is not None and not source.splits:
            batch = trim(batch, separator)
        marks = np.empty(0, np.int64)
        if separator is not None and source.splits:
            marks = np.flatnonzero(batch.tokens == separator)
        if not source.is_text and _has_bad_ids(batch):
            marks = np.union1d(marks, _report_bad_ids(batch, separator, on_bad))
        elif batch.tokens.dtype == np.int32:  # a shard writer takes unsigned ids without a copy
            batch = replace(batch, tokens=batch.tokens.view(np.uint32))
        for divided in divider.divide(batch, marks):
            yield from divided.cut(size)


def _has_bad_ids(batch: DocumentBatch) -> bool:
    tokens = batch.tokens
    if not len(tokens) or (tokens.dtype.kind == "u" and tokens.itemsize <= 2):
        return False
    # Seen as unsigned, a negative id is a huge one, so one pass finds both.
    limit = min(_core.MAX_ID, np.iinfo(tokens.dtype).max)
    return int(tokens.view(f"u{tokens.itemsize}").max()) > limit


def _report_bad_ids(batch: DocumentBatch, separator: int | None, on_bad: OnBad) -> Ints:
    tokens = batch.tokens
    bad = np.flatnonzero(((tokens < 0) | (tokens > _core.MAX_ID)) & (tokens != separator))
    documents = np.searchsorted(batch.offsets, bad, side="right") - 1
    for document, first in zip(*np.unique(documents, return_index=True), strict=True):
        reason = f"{tokens[bad[first]]} is not a token id from 0 to {_core.MAX_ID:,}"
        on_bad(int(batch.rows[document]), reason)
    return bad


def _rows_from(batch: DocumentBatch, row: int) -> DocumentBatch:
    if not (first := int(np.searchsorted(batch.rows, row))):
        return batch
    start = batch.offsets[first]
    documents = np.arange(first, len(batch.rows))
    later = batch.relabel(documents, batch.tokens[start:], batch.offsets[first:] - start)
    return replace(later, continues=False)
