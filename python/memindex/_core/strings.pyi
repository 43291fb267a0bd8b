"""Strings as queries of `count`, `count_documents` and `locate`, and patterns for names."""

from collections.abc import Sequence
from typing import final

@final
class Vocabulary:
    """What each id spells, indexed for the search. Make it once for an index."""

    def __new__(cls, token_bytes: Sequence[bytes], drops_first_space: bool = False) -> Vocabulary:
        """`drops_first_space`: decoding leaves out a space at the start of a document."""

@final
class Strings:
    """Texts to find in the decoded documents. None may hold a surrogate."""

    def __new__(
        cls,
        vocabulary: Vocabulary,
        texts: Sequence[str],
        words: bool = False,
        ignore_case: bool = False,
    ) -> Strings: ...
    def __len__(self) -> int: ...
    @property
    def texts(self) -> list[str]: ...
    @property
    def words(self) -> bool: ...
    @property
    def ignore_case(self) -> bool: ...

@final
class ShellPattern:
    """For a whole name, with `*`, `?`, `[abc]` and `[!abc]`. A slash is nothing special."""

    def __new__(cls, pattern: str) -> ShellPattern: ...
    def matches(self, name: str) -> bool: ...
