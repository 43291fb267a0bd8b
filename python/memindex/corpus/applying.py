"""The options that concern all sources together. One that no source uses is an error."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np

from memindex.corpus.formats import text
from memindex.corpus.ids.separated import Separated
from memindex.corpus.ids.widths import width_name
from memindex.corpus.options import DTYPES, ReadOptions
from memindex.corpus.records.batching import RecordLayout
from memindex.corpus.records.choosing import field_options
from memindex.corpus.source import Source
from memindex.errors import InputError
from memindex.files import reading
from memindex.files.records.fields import MISSING, listed, look_up

if TYPE_CHECKING:
    from memindex.text import Tokenizer

_SEARCHED_RECORDS = 200_000


def apply_options(
    sources: list[Source], options: ReadOptions, tokenizer: "Tokenizer | None"
) -> list[Source]:
    if options.dtype:
        _check_dtype(sources, options.dtype)
    if options.fields:
        sources = _with_fields_checked(sources, options.fields, options.field_flag)
    if options.eos is not None:
        sources = _with_text_divided(sources, options.eos, tokenizer)
    if options.join_rows:
        if not any(map(_has_rows, sources)):
            raise InputError("--join-rows has no use here, since no input has rows")
        sources = [replace(s, joined=True, documents=1) if _has_rows(s) else s for s in sources]
    return sources


def _has_rows(source: Source) -> bool:
    return not isinstance(source.layout, text.PlainText | Separated)


def _check_dtype(sources: list[Source], option: str) -> None:
    typed = [(source.name, source.dtype) for source in sources if source.dtype]
    if not typed:
        raise InputError("--dtype has no use here, since no input is an array of ids")
    if all(np.dtype(dtype).itemsize != np.dtype(DTYPES[option]).itemsize for _, dtype in typed):
        name, dtype = typed[0]
        raise InputError(
            f"--dtype says {option}, but {name} says that its ids are {width_name(dtype)}"
        )


def _with_fields_checked(sources: list[Source], wanted: tuple[str, ...], flag: str) -> list[Source]:
    """`--field` settles the files that have it, so a misspelt one would pass unnoticed."""
    chosen = [(source, source.fields) for source in sources if source.fields]
    if not chosen:
        raise InputError(f"{flag} has no use here, since no input has fields")
    unseen = [name for name in wanted if not any(name in fields.named for _, fields in chosen)]
    searched = 0
    if unseen:  # so far, only the first records have been seen
        using = [source for source, fields in chosen if fields.named]
        for record in islice(_records(using), _SEARCHED_RECORDS):
            searched += 1
            if not (unseen := [name for name in unseen if look_up(record, name) is MISSING]):
                break
    if not unseen:
        return sources
    if searched < _SEARCHED_RECORDS:
        source, fields = chosen[0]
        raise InputError(
            f"no input has the field {unseen[0]!r} that {flag} names; "
            f"{source.name} has {listed(fields.named or fields.content)}"
        )
    note = f"{field_options(flag, unseen)} is not in the first {searched:,} records"
    return [
        replace(s, notes=(*s.notes, note)) if s.fields and s.fields.named else s for s in sources
    ]


def _records(sources: list[Source]) -> Iterator[Any]:
    for source in sources:
        if isinstance(source.layout, RecordLayout):
            with suppress(InputError), reading(source.name):
                yield from (record for _, record in source.layout.records(source, lambda *_: None))


def _with_text_divided(
    sources: list[Source], eos: int, tokenizer: "Tokenizer | None"
) -> list[Source]:
    """In plain text, the separator is the text of its token."""
    has_ids = not all(source.is_text for source in sources)
    if not any(isinstance(source.layout, text.PlainText) for source in sources):
        if not has_ids:
            raise InputError("--eos has no use here, since each row of text is one document")
        return sources
    from memindex.text import DEFAULT_TOKENIZER, load_tokenizer

    tokenizer = tokenizer or load_tokenizer(DEFAULT_TOKENIZER)
    separator = tokenizer.decode([eos]) if eos < tokenizer.vocab_size else ""
    if separator in ("", "\ufffd"):
        if not has_ids:
            raise InputError(f"--eos {eos} stands for no text in the tokenizer {tokenizer.name}")
        return sources
    return [
        text.divided(s, separator) if isinstance(s.layout, text.PlainText) else s for s in sources
    ]
