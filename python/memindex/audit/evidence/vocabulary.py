"""The index's vocabulary, in the form that the per-token loops take."""

from functools import lru_cache
from typing import TYPE_CHECKING

from memindex._core.audit import TokenBytes

if TYPE_CHECKING:
    from memindex.text import Tokenizer


@lru_cache(4)
def vocabulary_of(tokenizer: "Tokenizer | None") -> TokenBytes:
    return TokenBytes(tokenizer.token_bytes() if tokenizer else [])
