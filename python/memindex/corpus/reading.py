"""Reading a source, or a part of it, as bounded batches of token ids."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import pairwise
from typing import TYPE_CHECKING, cast

import numpy as np

from memindex.base.losses import Loss, Reason
from memindex.corpus.batch import DocumentBatch
from memindex.corpus.ids.cleaning import cleaned
from memindex.corpus.source import Batches, Cut, Source, TextBatch
from memindex.errors import ArgumentError, InputError
from memindex.files import reading
from memindex.files.account import OnBad, bad_row, loss_of

if TYPE_CHECKING:
    from memindex.text import Tokenizer


def read(
    source: Source,
    tokenizer: "Tokenizer | None" = None,
    *,
    threads: int | None = None,
    skip_bad: bool = False,
    on_loss: Callable[[Loss], None] = lambda _: None,
    from_row: int = 0,
    batch_tokens: int = 1 << 20,
) -> Iterator[DocumentBatch]:
    """The documents in rows `from_row` and later, without separators or padding.

    What cannot be read is an `InputError`, or with `skip_bad` goes to `on_loss`. So does, in
    either case, a row or field that holds an image or other data that is not text.
    """
    if source.is_text and tokenizer is None:
        raise ArgumentError(f"{source.name} holds text, which needs a tokenizer")
    rows = _RowCount(source, skip_bad, on_loss, from_row)
    extent = "none of it"
    _check_unchanged(source)
    for name in source.layout.not_text():
        on_loss(Loss(source.name, Reason.NOT_TEXT, detail=f"its field {name!r} is not text"))
    try:
        with reading(source.name):
            batches = rows.counted(source.layout.read(source, batch_tokens, rows.leave_out))
            if tokenizer and source.is_text:
                texts = cast(Iterator[TextBatch], batches)
                texts = _as_lines(texts) if source.joined else texts
                documents = _tokenized(texts, source, tokenizer, threads, from_row, rows.leave_out)
            else:
                documents = cleaned(cast(Iterator[DocumentBatch], batches), source, rows.leave_out)
            for batch in documents:
                last_row = int(batch.rows[-1])
                extent = f"nothing after {'a point in ' if batch.unfinished else ''}row {last_row}"
                if batch.rows[0] < from_row:
                    batch = batch[int(np.searchsorted(batch.rows, from_row)) :]
                yield from batch.cut(batch_tokens)
    except InputError as error:
        if not skip_bad:
            raise
        loss = loss_of(source.name, error)
        on_loss(replace(loss, detail=f"{loss.detail}; {extent} was indexed"))
    _check_unchanged(source)


def split(source: Source, tokens: int) -> list[Source]:
    """Near-equal parts of about `tokens` or fewer, cut between documents, with true rows.

    A source that cannot be entered in the middle, or is a part already, comes back whole.
    """
    parts = min(math.ceil(source.tokens / max(1, tokens)), 1 << 20)
    if parts < 2 or source.start or source.stop is not None or source.joined:
        return [source]
    cuts = [Cut(0, 0, 0.0)]
    try:
        with reading(source.name):
            for cut in source.layout.cuts(source, parts):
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
            rows=source.rows and (end.row if end else source.rows) - cut.row,
            share=(share := (end.share if end else 1) - cut.share),
            tokens=math.ceil(source.tokens * share),
            documents=math.ceil(source.documents * share),
        )
        for cut, end in pairwise([*cuts, None])
        if cut
    ]


class _RowCount:
    """Counts the rows that were read or left out, and checks that no other is missing."""

    def __init__(
        self, source: Source, skip_bad: bool, on_loss: Callable[[Loss], None], from_row: int
    ) -> None:
        self._source = source
        self._skip_bad = skip_bad
        self._on_loss = on_loss
        self._from_row = from_row
        self._count = 0

    def leave_out(self, row: int, reason: Reason, detail: str) -> None:
        error = bad_row(self._source.name, row, detail, reason)
        if not self._skip_bad and reason is not Reason.NOT_TEXT:
            raise error
        self._count += 1
        if row >= self._from_row:
            self._on_loss(error.loss)

    def counted(self, batches: Batches) -> Batches:
        expected, last = self._source.rows, -1
        for batch in batches:
            if expected:
                self._count += int(np.count_nonzero(np.diff(batch.rows, prepend=last)))
                last = int(batch.rows[-1])
            yield batch
        if expected and self._count < expected:
            raise InputError(
                f"{self._source.name} gave {self._count:,} rows where it describes {expected:,}: "
                "it is damaged"
            )


def _check_unchanged(source: Source) -> None:
    for file in source.files:
        file.check_unchanged()


def _as_lines(batches: Iterator[TextBatch]) -> Iterator[TextBatch]:
    """One document, in which each row is a line."""

    def lines() -> Iterator[str]:
        for batch in batches:
            yield "".join(text if text.endswith("\n") else text + "\n" for text in batch.texts)
            piece = "\n"
            for piece in batch.pieces or ():
                yield piece
            if not piece.endswith("\n"):
                yield "\n"

    yield TextBatch([], [0], pieces=lines())


def _tokenized(
    batches: Iterator[TextBatch],
    source: Source,
    tokenizer: "Tokenizer",
    threads: int | None,
    from_row: int,
    on_bad: OnBad,
) -> Iterator[DocumentBatch]:
    for batch in batches:
        if batch.rows[-1] < from_row:
            continue
        labels = source.name, np.array(batch.rows), batch.ids, batch.metadata
        unfinished = False
        try:
            if batch.pieces is None:
                tokens, offsets = tokenizer.encode_batch(batch.texts, threads)
                yield DocumentBatch(tokens, offsets, *labels)
                continue
            for tokens in filter(len, tokenizer.encode_pieces(batch.pieces, threads)):
                unfinished = True
                yield DocumentBatch(tokens, np.array([0, len(tokens)]), *labels, unfinished=True)
        except ArgumentError as error:  # the tokenizer refuses a text
            if len(batch.rows) > 1:
                yield from _tokenized(batch.halves(), source, tokenizer, threads, from_row, on_bad)
                continue
            try:
                on_bad(batch.rows[0], Reason.MALFORMED, "the tokenizer cannot encode it")
            except InputError as stop:  # the tokenizer's reason quotes the text, so is not stored
                raise InputError(f"{stop}: {error}") from error
            if not unfinished:
                continue
        yield DocumentBatch(np.empty(0, np.uint32), np.array([0, 0]), *labels)
