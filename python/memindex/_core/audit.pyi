"""The audit. `_Packed` is tokens and offsets; `_Spans` is generation, start and length, sorted."""

from collections.abc import Sequence
from typing import TypeAlias, final

import numpy as np
from numpy.typing import NDArray

from memindex.base.arrays import Ints, Tokens

_Packed: TypeAlias = tuple[Tokens, Ints]
_Spans: TypeAlias = tuple[Ints, Ints, Ints]
_Flags: TypeAlias = NDArray[np.bool_]

MAX_GAP: int  # the most tokens that one edit of a near copy skips

def label_spans(
    generations: _Packed,
    spans: _Spans,
    prompts: tuple[Tokens, Ints, Ints],
    min_length: int,
    echo: _Flags,
) -> list[Ints]:
    """Of each span: the row that it repeats or its own, its hash, label and echoed tokens.

    Each generation with a span has a start and a stop in the prompts' tokens. Neighbours with
    one start share the work on it. Echoed tokens are marked in `echo`.
    """

def covered(offsets: Ints, spans: _Spans, kept: _Flags, echo: _Flags) -> list[Ints]:
    """Each generation's tokens in any span, and those in a kept span that are not echo."""

def inspect_texts(texts: Sequence[str]) -> tuple[NDArray[np.float64], NDArray[np.uint8]]:
    """The share of each that only counts, and a bit for each sensitive kind that it holds."""

def find_sensitive(text: str) -> list[tuple[int, int, int]]:
    """Start, end and kind, in characters and ordered by start."""

def extend(
    copy: Tokens, source: Tokens, in_copy: int, in_source: int
) -> list[tuple[int, int, int]]:
    """The chain of equal runs through two equal tokens: start in each, and length."""

@final
class NgramCounter:
    def __new__(cls, size: int, capacity: int) -> NgramCounter: ...
    def add(
        self,
        generations: _Packed,
        spans: _Spans,
        kept: _Flags,
        echo: _Flags,
        groups: Ints,
        tokens_before: int,
    ) -> None: ...
    def finish(self, groups: int, checkpoints: Sequence[int]) -> list[Ints]:
        """Flat, with raw before filtered: the frequencies, and n-grams new at checkpoints."""
