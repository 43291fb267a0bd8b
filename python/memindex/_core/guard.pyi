"""Matching terms and copies while a model decodes."""

from collections.abc import Callable, Sequence
from typing import final

from numpy.typing import ArrayLike

from memindex._core.text import Engine
from memindex.base.arrays import Ints, Tokens

@final
class ModelVocabulary:
    """What each id spells. A special token is given as no bytes."""

    def __new__(cls, tokens: Sequence[bytes]) -> ModelVocabulary: ...
    def spell(self, ids: Sequence[int]) -> str: ...
    def has_word(self, word: str) -> bool: ...

@final
class TermMatcher:
    """`spellings` are the `by_place`, `names` and `numbers` of Rust's `Spellings`, which also
    explains `exempt_prefixes` and `allowed`. `near` has terms and the edits allowed.
    """

    def __new__(
        cls,
        vocabulary: ModelVocabulary,
        spellings: tuple[Sequence[Sequence[str]], Sequence[str], Sequence[str]],
        near: Sequence[tuple[str, int]],
        exempt_prefixes: Sequence[str],
        allowed: Sequence[str],
    ) -> TermMatcher: ...
    def whole_tokens(self) -> list[int]:
        """Those that hold a term by themselves."""
    def filter(self, prompt: str) -> TermFilter: ...

@final
class TermFilter:
    """Gives safe text, and None where words were cut out."""

    def feed(self, text: str) -> list[str | None]: ...
    def finish(self) -> list[str | None]: ...

@final
class CopyMatcher:
    """`corpus` is a `memindex.guard.corpus.Corpus`, and `engine` its tokenizer's. `rules` are
    the fields of Rust's `Rules`, in order.
    """

    def __new__(
        cls,
        vocabulary: ModelVocabulary,
        corpus: object,
        engine: Engine,
        fold: bool,
        rules: tuple[int, int, int, int, bool],
    ) -> CopyMatcher: ...
    def filter(self, prompt: str) -> CopyFilter: ...

@final
class CopyFilter:
    def write(self, word: str) -> bool:
        """Takes the model's next word. True if it makes a copy, as written or if it were shown."""
    def would_copy(self, text: str) -> bool:
        """Whether showing `text` would make a copy."""
    def show(self, text: str) -> None: ...

@final
class Sequences:
    """The states of the sequences that are being decoded."""

    def __new__(
        cls, vocabulary: ModelVocabulary, terms: TermMatcher | None, copies: CopyMatcher | None
    ) -> Sequences: ...
    @property
    def reach(self) -> int:
        """How many of each sequence's last ids `step` takes as `ends`."""
    def step(
        self,
        ends: tuple[Tokens, Ints],
        lengths: Ints,
        prompt_lengths: ArrayLike | None,
        longer: Callable[[int, list[int]], tuple[Tokens, Ints]],
        scores: object,
    ) -> None:
        """Bans tokens in `scores`, a `memindex.guard.tensors.Scores`."""
