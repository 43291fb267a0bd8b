"""Documents that a Python caller holds, as an input."""

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Sized
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from numbers import Integral
from typing import Any

import numpy as np

from memindex import _core
from memindex.base.arguments import whole_number
from memindex.base.arrays import Ints, Tokens
from memindex.corpus import DocumentBatch, Evidence
from memindex.corpus.batch import offsets_of
from memindex.corpus.ids.boundaries import Divider
from memindex.errors import ArgumentError, ArgumentTypeError
from memindex.indexing.documents.inputs import Bounds, Reading
from memindex.text import Tokenizer, repair

SOURCE = "<memory>"

_CHARACTERS_AT_ONCE = 2**22
_BYTES_PER_CHARACTER = 8
"""While a text is tokenized."""


@dataclass(frozen=True)
class MemoryInput:
    batch: DocumentBatch
    is_text = False  # it has been tokenized

    @classmethod
    def of(
        cls,
        documents: tuple[Tokens, Ints],
        ids: Sequence[str | int | None] | None,
        metadata: Sequence[Mapping[str, Any] | None] | None,
        source: str,
        eos: int | None,
    ) -> "MemoryInput":
        """`documents` are all tokens and their offsets. They are divided at the separator `eos`."""
        tokens, offsets = documents
        count = len(offsets) - 1
        if not count:
            raise ArgumentError("no documents were given")
        for keyword, labels in (("ids", ids), ("metadata", metadata)):
            if isinstance(labels, str | Mapping) or not isinstance(labels, Sized | None):
                raise ArgumentTypeError(f"{keyword} must be a list, with an entry a document")
            if labels is not None and len(labels) != count:
                raise ArgumentError(f"{keyword} has {len(labels):,} entries, not {count:,}")
        names = None if ids is None else [None if i is None else repair(str(i)) for i in ids]
        stored = None if metadata is None else list(map(_as_json, metadata))
        batch = DocumentBatch(tokens, offsets, repair(str(source)), np.arange(count), names, stored)
        if eos is not None:
            marks = np.flatnonzero(tokens == whole_number("eos", eos, 0))
            if (divided := next(Divider().divide(batch, marks), None)) is None:
                raise ArgumentError(f"the documents hold nothing but the separator {eos}")
            batch = divided
        return cls(batch)

    @property
    def name(self) -> str:
        return self.batch.source

    @property
    def tokens(self) -> int:
        return max(1, len(self.batch.tokens))

    @property
    def evidence(self) -> Evidence:
        return Evidence(largest_id=int(self.batch.tokens.max(initial=0)))

    @cached_property
    def stamp(self) -> str:
        batch = self.batch
        hashed = hashlib.sha256(repr((batch.source, batch.ids, batch.metadata)).encode())
        hashed.update(batch.offsets.data)
        hashed.update(batch.tokens.data)
        return hashed.hexdigest()[:32]

    def cuts(self, tokens: int) -> list[tuple[Bounds, int]]:
        offsets = self.batch.offsets
        inner = np.searchsorted(offsets, np.arange(tokens, offsets[-1], tokens)).tolist()
        return [
            ({"start": start, "stop": stop}, int(offsets[stop] - offsets[start]))
            for start, stop in pairwise(sorted({0, *inner, len(offsets) - 1}))
        ]

    def read(self, bounds: Bounds, reading: Reading) -> Iterator[DocumentBatch]:
        yield self.batch[bounds.get("start") : bounds.get("stop")]


def tokenized(
    texts: Iterable[Any], tokenizer: Tokenizer, require: Callable[[int, str], None]
) -> tuple[Tokens, Ints]:
    """`require` refuses more memory than is left, since a generator's texts may never end."""
    tokens, lengths, size = [np.empty(0, np.uint32)], [np.empty(0, np.int64)], 0
    for some in _batched([texts] if isinstance(texts, str) else texts):
        # Joining the parts at the end copies them all.
        require(size + _BYTES_PER_CHARACTER * sum(map(len, some)), "holding the texts so far")
        ids, offsets = tokenizer.encode_batch(some)
        tokens.append(ids)
        lengths.append(np.diff(offsets))
        size += ids.nbytes + 2 * offsets.nbytes
    return np.concatenate(tokens), offsets_of(np.concatenate(lengths))


def _batched(texts: Iterable[Any]) -> Iterator[list[str]]:
    batch: list[str] = []
    size = 0
    for number, text in enumerate(texts):
        if not isinstance(text, str):
            raise ArgumentTypeError(f"text {number} is {type(text).__name__}, not str")
        batch.append(text)
        if (size := size + len(text) + 16) >= _CHARACTERS_AT_ONCE:
            yield batch
            batch, size = [], 0
    yield batch


def packed(documents: Any) -> tuple[Tokens, Ints]:
    if len(documents) and isinstance(documents[0], Integral):
        documents = [documents]
    try:
        batch = _core.Batch(documents)
    except (ArgumentError, ArgumentTypeError) as error:
        # The core's message is about queries, so find the document that it refused.
        for number, document in enumerate(documents):
            try:
                _core.Batch([document])
            except type(error):
                problem = f"document {number} is not a flat sequence of whole numbers from 0 up"
                raise type(error)(problem) from None
        raise
    return batch.tokens, batch.offsets


def _as_json(metadata: Mapping[str, Any] | None) -> bytes | None:
    try:
        return json.dumps(dict(metadata), separators=(",", ":")).encode() if metadata else None
    except (TypeError, ValueError) as error:
        raise ArgumentTypeError(f"metadata must be dictionaries of JSON values: {error}") from error
