"""The audit. `_Packed` is tokens and offsets; `_Spans` is generation, start and length, sorted."""

from collections.abc import Sequence
from typing import TypeAlias, final

import numpy as np
from numpy.typing import NDArray

from memindex._core import Batch
from memindex.base.arrays import Ints, Tokens

_Packed: TypeAlias = tuple[Tokens, Ints]
_Spans: TypeAlias = tuple[Ints, Ints, Ints]
_Flags: TypeAlias = NDArray[np.bool_]
_Rows: TypeAlias = NDArray[np.uint64]

@final
class TokenBytes:
    """What each id spells, with and without layout. An empty one serves bare ids."""

    def __new__(cls, token_bytes: Sequence[bytes]) -> TokenBytes: ...

@final
class CopyFilter:
    """Finds the stretches of documents in which an audit could find a copy of some generations."""

    def __new__(
        cls,
        vocabulary: TokenBytes,
        forms: Sequence[_Packed],
        openings: Sequence[_Packed],
        lengths: tuple[int, int],
        near: bool,
        threads: int,
    ) -> CopyFilter:
        """`lengths` are the least of a span, and that below which a form is also sought whole."""

@final
class Collector:
    """Keeps the stretches of consecutive documents, with some text around their first places."""

    def __new__(cls, filter: CopyFilter, most: tuple[int, int], places_read: int) -> Collector:
        """`most` is as for `Record`. The near search gets text at `places_read` places of each."""

    @property
    def size(self) -> int:
        """The bytes that `take` would give."""

    def add(self, documents: _Packed, first: int, unfinished: bool, threads: int) -> list[int]:
        """As `onepass.Collector.add`. Returns the documents of which a place has been kept.

        For a long document, that may have been in an earlier piece.
        """

    def take(self) -> tuple[list[_Rows], Tokens]:
        """The two tables of a `Record`, one of pieces of text, and the tokens of those pieces.

        A piece is a document, a start and a stop. They are in order, and do not overlap.
        """

@final
class Record:
    """Two tables, each with its rows end to end.

    A stretch is two numbers of a hash, a length and a count of occurrences. A place is the row of a
    stretch, a document and an offset. The places of each stretch are in corpus order.
    """

    def __new__(cls, most: tuple[int, int]) -> Record:
        """It keeps so many places of a stretch, and then one in each of so many documents."""

    def extend(self, stretches: _Rows, places: _Rows, first: int) -> None:
        """Add the tables of a later step, which numbers its documents from `first`."""

    def take(self) -> tuple[_Rows, _Rows]: ...

def common_ends(these: _Packed, those: _Packed) -> Ints:
    """For each pair of sequences, how many of their last tokens are equal."""

def read_pieces(
    tokens: Tokens, pieces: tuple[Ints, Ints, Ints], starts: Ints, stops: Ints, filler: int
) -> Batch:
    """Slices of a sequence of which only some pieces are known, with `filler` for the rest.

    `pieces` are their starts and stops in that sequence, in order, and their starts in `tokens`.
    """

def mark_echo(
    vocabulary: TokenBytes,
    generations: _Packed,
    numbers: Ints,
    prompts: tuple[Tokens, Ints, Ints],
    min_length: int,
    continue_prompts: bool,
    echo: _Flags,
) -> _Flags:
    """Sets `echo` for the tokens of these generations, and says which of them have any.

    Each has a start and a stop in the prompts' tokens. Neighbours with one start share the work.
    """

def label_spans(generations: _Packed, spans: _Spans, min_length: int, echo: _Flags) -> list[Ints]:
    """Of each span: the row that it repeats or its own, its hash, label and echoed tokens."""

def without_echo(offsets: Ints, spans: _Spans, echo: _Flags) -> list[Ints]:
    """The tokens of the spans that are not echo, as disjoint ranges in the same three columns."""

def gather(tokens: Tokens, starts: Ints, stops: Ints) -> Batch:
    """These ranges of the tokens, each as a query."""

def inspect_texts(texts: Sequence[str]) -> tuple[NDArray[np.float64], NDArray[np.uint8]]:
    """The share of each that only counts, and a bit for each sensitive kind that it holds."""

def find_sensitive(text: str) -> list[tuple[int, int, int]]:
    """Start, end and kind, in characters and ordered by start."""

@final
class Aligner:
    """Generations as stripped bytes: what their tokens spell, less whitespace and `>`."""

    def __new__(cls, vocabulary: TokenBytes, generations: _Packed) -> Aligner: ...
    @property
    def size(self) -> int:
        """All their stripped bytes."""
    def bytes_before(self, generation: Ints, token: Ints) -> Ints:
        """The stripped bytes of each generation before one of its tokens."""
    def best_seeds(self, matches: _Spans, spacing: int) -> list[Ints]:
        """The row and stripped size of the match with most text in each `spacing` tokens."""
    def unwrapped(self, matches: _Spans, seed_length: int) -> tuple[list[str], list[Ints]]:
        """Stretches with short lines and no good match, each as one line of text.

        With them come the generation of each, and the stripped byte at which it starts.
        """
    def align(
        self,
        anchors: tuple[Ints, Ints, Ints],
        sources: _Packed,
        rules: tuple[int, float, bool],
        taken: _Flags | None,
    ) -> list[Ints]:
        """Follows each anchor: a generation, a stripped byte of it, and a token of its source.

        `rules` are min_length, min_similarity, and whether to follow only small edits. The columns
        are start and stop in the generation and in the source, matched tokens, stripped bytes,
        edited bytes, and whether that makes a copy. Each copy marks its bytes in `taken`, and a
        later anchor there gives a row of zeros.
        """

@final
class NgramCounter:
    def __new__(cls, vocabulary: TokenBytes, size: int, capacity: int) -> NgramCounter: ...
    def add(
        self,
        generations: _Packed,
        spans: _Spans,
        kept: _Flags,
        echo: _Flags,
        groups: Ints,
        tokens_before: int,
    ) -> None: ...
    def finish(self, checkpoints: Sequence[Sequence[int]]) -> tuple[list[Ints], int]:
        """The frequencies and the n-grams new at checkpoints, flat and with raw before filtered.

        Both are for all generations and then for each group, as `checkpoints` is.
        Then the bytes of the text that the filtered n-grams make up.
        """
