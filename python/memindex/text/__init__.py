"""Text to token ids and back, the same way for the corpus and for queries."""

from memindex._core.text import fold_characters, fold_text, repair
from memindex.text.loading import DEFAULT_TOKENIZER, load_tokenizer
from memindex.text.tokenizer import Tokenizer

__all__ = [
    "DEFAULT_TOKENIZER",
    "Tokenizer",
    "fold_characters",
    "fold_text",
    "load_tokenizer",
    "repair",
]
