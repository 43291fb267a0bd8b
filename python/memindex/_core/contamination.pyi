"""Finding the items of benchmarks in documents."""

from collections.abc import Sequence
from typing import final

from memindex.base.arrays import Ints, Tokens

@final
class Items:
    """An item is its benchmark, question, passage, choices, and the forms of its answer.

    `tokens` has the bytes of each id in the documents, or is None if the ids are bytes.
    """

    def __new__(
        cls,
        items: Sequence[tuple[int, str, str, Sequence[str], Sequence[str]]],
        tokens: list[bytes] | None,
        threads: int,
    ) -> Items: ...
    @property
    def too_short(self) -> list[bool]: ...
    def ngram_counts(self, seen: Sequence[list[int]]) -> list[tuple[int, int, int, int]]:
        """For each item, and the rules of 13 and 8 words: the n-grams seen, and all of them."""
    def scanner(self) -> Scanner: ...

@final
class Scanner:
    def scan(
        self, tokens: Tokens, offsets: Ints, unfinished: bool, threads: int
    ) -> list[tuple[int, int, bool, float, str]]:
        """For each hit: the document, the item, whether it is answered, its overlap, its text."""
    def take_seen(self) -> list[list[int]]:
        """Since the last call: the n-grams of each rule, and the items whose question occurred."""
