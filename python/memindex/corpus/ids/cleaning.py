"""From the rows of a token file to documents: no separators, no padding, no impossible ids."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from memindex import _core
from memindex.base.arrays import Ints
from memindex.base.losses import Reason
from memindex.corpus.batch import DocumentBatch
from memindex.corpus.ids.boundaries import Divider, continuing, trim
from memindex.corpus.source import Source
from memindex.files.account import OnBad

Documents = Iterator[DocumentBatch]


def cleaned(batches: Documents, source: Source, on_bad: OnBad) -> Documents:
    batches = _trimmed(batches, source.trimmed)
    if source.joined:
        batches = _joined(batches)
    batches = _divided(batches, source.separator, on_bad)
    return batches if source.separator is None else _trimmed(batches, source.trimmed)


def _trimmed(batches: Documents, ids: tuple[int, ...]) -> Documents:
    for batch, continues in continuing(batches):
        for token in ids:
            batch = trim(batch, token, continues)
        yield batch


def _joined(batches: Documents) -> Documents:
    for batch in batches:
        whole = np.array([0, len(batch.tokens)])
        yield DocumentBatch(batch.tokens, whole, batch.source, np.array([0]), unfinished=True)


def _divided(batches: Documents, separator: int | None, on_bad: OnBad) -> Documents:
    """A value that is no id divides its row too, so that no match runs across it."""
    divider = Divider()
    for batch in batches:
        marks = np.empty(0, np.int64)
        if separator is not None:
            marks = np.flatnonzero(batch.tokens == separator)
        if _has_bad_ids(batch):
            marks = np.union1d(marks, _report_bad_ids(batch, separator, on_bad))
        elif batch.tokens.dtype == np.int32:  # a shard writer takes unsigned ids without a copy
            batch = replace(batch, tokens=batch.tokens.view(np.uint32))
        yield from divider.divide(batch, marks)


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
        detail = f"{tokens[bad[first]]} is not a token id from 0 to {_core.MAX_ID:,}"
        on_bad(int(batch.rows[document]), Reason.MALFORMED, detail)
    return bad
