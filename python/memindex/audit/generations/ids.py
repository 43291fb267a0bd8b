"""Generations given as ids. Another tokenizer's would match nothing, and pass for a clean model."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from memindex._core import Batch
from memindex.audit.generations.shapes import AmbiguousError, UnreadableError
from memindex.base.arrays import Tokens
from memindex.errors import ArgumentError, Error
from memindex.index.api import Index

SAME_AS_INDEX = "index"


def _as_tokens(ids: Any) -> Tokens:
    try:
        return Batch([ids]).tokens
    except Error:
        raise UnreadableError("its ids are not all whole numbers from 0 up") from None


class IdChecker:
    """Accepts ids that the user or their record says are the index's, and that fit it."""

    def __init__(self, index: Index, declared: str | None) -> None:
        self._index = index
        self._declared = declared is not None
        if declared not in (None, SAME_AS_INDEX, index.info.tokenizer):
            self._compare(str(declared))

    def _compare(self, name: str) -> None:
        from memindex.text import load_tokenizer

        if (own := self._index.tokenizer) is None:
            raise ArgumentError(
                f"the index has no tokenizer to compare with {name}: if its ids are that "
                f"tokenizer's, say so with --tokenizer {SAME_AS_INDEX}"
            )
        if not load_tokenizer(name).shares_vocabulary(own):
            raise ArgumentError(
                f"the ids of {name} are not those of the index's tokenizer, {own.name}, and would "
                "match nothing: save the generations as text"
            )

    def content(self, ids: Any, record: Any) -> str | Tokens:
        self._check_origin(record if isinstance(record, Mapping) else {})
        tokens, tokenizer = _as_tokens(ids), self._index.tokenizer
        if tokenizer is None:
            return tokens
        if (largest := int(np.max(tokens, initial=0))) >= tokenizer.vocab_size:
            raise AmbiguousError(
                f"it has id {largest}, and the index's tokenizer, {tokenizer.name}, has only "
                f"{tokenizer.vocab_size:,}: save the generations as text"
            )
        return tokenizer.decode(tokens) if tokenizer.fold else tokens

    def prompt(self, ids: Any) -> str | Tokens:
        """As text for a folded index, which would not have spelled it in the same ids."""
        tokens, tokenizer = _as_tokens(ids), self._index.tokenizer
        return tokenizer.decode(tokens) if tokenizer and tokenizer.fold else tokens

    def _check_origin(self, record: Mapping[str, Any]) -> None:
        info = self._index.info
        fingerprint, name = record.get("tokenizer_fingerprint"), record.get("tokenizer")
        if self._declared or (
            fingerprint == info.tokenizer_fingerprint
            if fingerprint
            else name and name == info.tokenizer
        ):
            return
        origin = f"its ids are from {name}" if name else "it has ids of an unknown tokenizer"
        own = f"the index's, {info.tokenizer}," if info.tokenizer else "the index's"
        raise AmbiguousError(
            f"{origin}, and any but {own} would score 0%. Save the generations as text, or name "
            f"their tokenizer with --tokenizer NAME (`{SAME_AS_INDEX}` if it is the index's)"
        )
