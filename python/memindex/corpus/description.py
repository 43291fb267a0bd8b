"""How a source will be read, in words, for `--dry-run`."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from memindex.corpus.ids.widths import width_name
from memindex.corpus.reading import read
from memindex.corpus.source import Source, TextBatch
from memindex.errors import InputError
from memindex.files import reading

if TYPE_CHECKING:
    from memindex.text import Tokenizer

_SAMPLE_TOKENS = 32
_SAMPLE_CHARACTERS = 160


@dataclass(frozen=True)
class Description:
    name: str
    format: str
    width: str
    boundaries: str
    tokens: int
    documents: int
    packed: bool
    tokenizer: str
    """What the source shows of its tokenizer, if anything."""
    sample: str
    """The start of the first document: text where possible, and otherwise ids."""


def describe(source: Source, tokenizer: "Tokenizer | None" = None) -> Description:
    field = " and ".join(source.fields.content) if source.fields else ""
    evidence = source.evidence
    return Description(
        name=source.name,
        format=f"{source.format}, field {field}" if field else source.format,
        width="text" if source.is_text else width_name(source.dtype) if source.dtype else "ids",
        boundaries=_boundaries(source),
        tokens=source.tokens,
        documents=source.documents,
        packed=source.packed,
        tokenizer=f"{evidence.name} ({evidence.reason})" if evidence.name else "",
        sample=_text_sample(source) if source.is_text else _token_sample(source, tokenizer),
    )


def _boundaries(source: Source) -> str:
    parts = ["packed training windows, not documents" if source.packed else source.boundaries]
    if source.joined:
        parts = ["the rows are joined into one document"]
    if source.separator is not None:
        parts.append(f"cut at id {source.separator}")
    parts += (f"trimmed of id {token}" for token in source.trimmed)
    if source.fields and source.fields.mask:
        parts.append(f"padding dropped by {source.fields.mask}")
    return ", ".join(parts)


def _text_sample(source: Source) -> str:
    try:
        with reading(source.name):
            for batch in source.layout.read(source, _SAMPLE_CHARACTERS, lambda *_: None):
                assert isinstance(batch, TextBatch)
                if text := next(filter(None, batch.pieces or batch.texts), ""):
                    return text[:_SAMPLE_CHARACTERS]
    except InputError as error:
        return f"({error})"
    return ""


def _token_sample(source: Source, tokenizer: "Tokenizer | None") -> str:
    for batch in read(source, skip_bad=True, batch_tokens=1 << 12):
        if len(batch.tokens):
            ids = batch.tokens[: batch.offsets[batch.offsets > 0][0]][:_SAMPLE_TOKENS]
            if tokenizer:
                return tokenizer.decode(ids.astype(np.uint32))
            return " ".join(map(str, ids.tolist()))
    return ""
