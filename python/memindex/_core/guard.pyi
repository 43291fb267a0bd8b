"""Matching terms and copies while a model decodes."""

from collections.abc import Sequence
from typing import final

from memindex.base.arrays import Ints, Tokens

SPACE_FIRST: int  # flags of a token whose text starts, or ends, with whitespace
SPACE_LAST: int

@final
class ModelVocabulary:
    """What each id spells. A special token is given as no bytes."""

    def __new__(cls, tokens: Sequence[bytes]) -> ModelVocabulary: ...
    def has_word(self, word: str) -> bool: ...
    def spell(self, ids: Tokens) -> bytes: ...

@final
class TermMatcher:
    """`spellings` are those that may start at any letter, those that may start at a capital
    after a small letter, and those that only start words. One space stands for any run of gaps.
    No term starts at the last letter of one of the `exempt_prefixes`, where a word begins so.
    """

    def __new__(
        cls,
        vocabulary: ModelVocabulary,
        spellings: Sequence[Sequence[str]],
        exempt_prefixes: Sequence[str],
        allowed: Sequence[str],
    ) -> TermMatcher: ...
    def banned(self, context: Tokens, prompt: int) -> Tokens:
        """In no order, and perhaps with repeats. A word starts after `prompt` tokens."""
    def filter(self, prompt: str) -> TermFilter: ...

@final
class TermFilter:
    """Gives safe text, and None where words were cut out."""

    def feed(self, text: str) -> list[str | None]: ...
    def finish(self) -> list[str | None]: ...

def new_windows(
    before: tuple[Tokens, Ints], after: tuple[Tokens, Ints], counts: Sequence[int], length: int
) -> tuple[Tokens, Ints, Ints]:
    """Tokens, lengths and owners of the new windows; text i grew into `counts[i]` texts."""

def settled_ends(
    texts: tuple[Tokens, Ints], distances: Sequence[int], spacing: bytes
) -> tuple[Tokens, Ints, Ints]:
    """Likewise, the settled part of the last `distance` tokens, for each text and distance."""
