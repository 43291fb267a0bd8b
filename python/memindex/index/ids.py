"""Whose ids are these? Those of another tokenizer match nothing, and would pass for novel text."""

import re
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from memindex._core import Batch
from memindex.base.arrays import Tokens
from memindex.errors import ArgumentError
from memindex.index.backend import Backend

if TYPE_CHECKING:
    from memindex.text import Tokenizer

_SAMPLED_DOCUMENTS = 64
_SAMPLED_TOKENS = 512


def sample_of_ids(backend: Backend) -> list[Tokens]:
    """The starts of documents from all over the corpus."""
    documents = backend.info.documents
    count = min(documents, _SAMPLED_DOCUMENTS)
    tokens = _SAMPLED_TOKENS * _SAMPLED_DOCUMENTS // max(count, 1)
    return [backend.document_tokens(n * documents // count, 0, tokens) for n in range(count)]


class FoldedIds:
    """Refuses ids that spell capitals or line breaks, which folded text never has."""

    def __init__(self, tokenizer: "Tokenizer") -> None:
        texts = [token.decode(errors="ignore") for token in tokenizer.token_bytes()]
        breaks = re.compile("[\t\n\r]").search
        # The last entry stands for every id past the vocabulary.
        self._unfolded: NDArray[np.bool_] = np.array(
            [*(bool(breaks(text)) or text.lower() != text for text in texts), False]
        )
        self._unfolded[list(tokenizer.special_ids)] = False
        self._tokenizer = tokenizer

    def check(self, batch: Batch) -> None:
        unfolded = self._unfolded.take(batch.tokens, mode="clip")
        if unfolded.any():
            place = int(unfolded.argmax())
            number = np.searchsorted(batch.offsets, place, "right") - 1
            token = batch.tokens[place : place + 1]
            raise ArgumentError(
                f"query {number} has id {token[0]}, {self._tokenizer.decode(token)!r}, which no "
                "folded text has, and this index is folded: send text instead"
            )
