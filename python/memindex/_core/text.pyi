"""Tokenizing and folding. Each surrogate in a `str` is read as U+FFFD."""

from collections.abc import Sequence
from typing import final

import numpy as np
from numpy.typing import NDArray

from memindex.base.arrays import Ints, Tokens

FOLD_VERSION: int

@final
class Engine:
    """A compiled `tokenizer.json` with ids below `size`, and the `Reference` behind it."""

    def __new__(
        cls,
        definition: bytes,
        size: int,
        fast: bool,
        reference: object,
        only_for: str | None = None,
    ) -> Engine: ...
    @property
    def is_abridged(self) -> bool:
        """Whether it was quick to compile, and encodes only parts of `only_for`."""
    @staticmethod
    def of_bytes() -> Engine: ...
    @property
    def is_fast(self) -> bool: ...
    @property
    def decodes_to_token_bytes(self) -> bool:
        """Whether decoding only joins the tokens' bytes, which an engine of any kind does fast."""
    @property
    def drops_first_space(self) -> bool: ...
    @property
    def unknown_id(self) -> int | None: ...
    def stores_unchanged(self, text: str) -> bool:
        """True only if `text` is sure to read the same in the middle of a decoded document."""
    def token_bytes(self) -> list[bytes]: ...
    def encode_batch(
        self, texts: list[str], fold: bool, threads: int | None
    ) -> tuple[Tokens, Ints]: ...
    def char_ranges(
        self,
        texts: Sequence[tuple[str, int, int, int]],
        ids: Tokens | None,
        starts: NDArray[np.uintp],
        stops: NDArray[np.uintp],
        fold: bool,
    ) -> tuple[Ints, Ints]:
        """Each text comes with its number of ranges, and its start and stop in `ids`."""
    def spell(self, ids: Tokens) -> str:
        """The tokens' bytes, end to end, with none of the tidying that `decode` may do."""
    def decode(self, ids: Tokens) -> str: ...

@final
class StreamEncoder:
    """One text that arrives in pieces, cut anywhere."""

    def __new__(cls, engine: Engine, fold: bool, threads: int | None) -> StreamEncoder: ...
    def push(self, piece: str, last: bool) -> Tokens:
        """The ids that are settled now; all that remain, after the `last` piece."""

def repair(text: str) -> str:
    """`text` with U+FFFD for each surrogate, which UTF-8 cannot hold. The length is kept."""

def fold_characters(text: str) -> str:
    """`text` without case or compatibility forms. Each character is folded by itself."""

def fold_text(text: str) -> str:
    """`text` as a folded index sees it."""
