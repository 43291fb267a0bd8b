"""The Rust core. Calls that do real work release the GIL and raise `memindex.errors` types.

A `stem` is the path of a shard without its suffix; the shard is the files `stem + SHARD_SUFFIXES`.
"""

from collections.abc import Iterable, Sequence
from os import PathLike
from typing import Any, TypeAlias, TypedDict, final, type_check_only

import numpy as np
from numpy.typing import NDArray

from memindex.arrays import Ints, Tokens

_Path: TypeAlias = str | PathLike[str]
_Label: TypeAlias = tuple[str, int, str | None, bytes | None]  # source, row, id, metadata as JSON

__version__: str
FORMAT_VERSION: int
MAX_ID: int  # the largest id a corpus may hold
FIRST_WIDE_ID: int  # ids from here on take two units
SHARD_SUFFIXES: tuple[str, str, str]  # text and documents; suffix array; fences

# Querying

@final
class Batch:
    """Queries, checked and packed end to end. Ids past 2^32 - 1 become that, and never match."""

    def __new__(cls, queries: Iterable[Any]) -> Batch: ...
    @staticmethod
    def of_one(query: Any) -> Batch: ...
    @staticmethod
    def from_arrays(tokens: NDArray[np.integer[Any]], offsets: Ints) -> Batch:
        """Contiguous `uint32` tokens are not copied, so they must not change afterwards."""

    def __len__(self) -> int: ...
    @property
    def size(self) -> int:
        """Tokens in all queries."""
    @property
    def tokens(self) -> Tokens:
        """Not a copy, and not to be changed."""
    @property
    def offsets(self) -> Ints: ...

@final
class Cancellation:
    """Stops the calls it is passed to, on `cancel()` or after `timeout` seconds."""

    def __new__(cls, timeout: float | None = None) -> Cancellation: ...
    def cancel(self) -> None: ...
    @property
    def cancelled(self) -> bool: ...

@final
class Searcher:
    """Shards, each as (stem, number of its first document), searched as one corpus."""

    def __new__(
        cls,
        shards: Sequence[tuple[_Path, int]],
        routers: Sequence[_Path],
        threads: int,
        max_query_tokens: int | None = None,
    ) -> Searcher: ...
    def longest_match(
        self, batch: Batch, min_length: int, cancel: Cancellation | None = None
    ) -> tuple[Ints, Ints]: ...
    def match_lengths(self, batch: Batch, cancel: Cancellation | None = None) -> Ints: ...
    def scan(
        self, batch: Batch, min_length: int, cancel: Cancellation | None = None
    ) -> tuple[Ints, Ints, Ints]: ...
    def count(self, batch: Batch, cancel: Cancellation | None = None) -> Ints: ...
    def count_documents(
        self, batch: Batch, limit: int | None, cancel: Cancellation | None = None
    ) -> Ints: ...
    def locate(
        self, batch: Batch, limit: int | None, row_type: type, cancel: Cancellation | None = None
    ) -> list[list[Any]]: ...
    def next_tokens(
        self, batch: Batch, cancel: Cancellation | None = None
    ) -> tuple[Tokens, Ints, Ints]: ...
    def document(self, number: int) -> tuple[int, _Label]: ...
    def document_tokens(self, number: int, start: int, stop: int) -> Tokens: ...

def maximal_spans(query: Ints, start: Ints, length: Ints) -> tuple[Ints, Ints, Ints]:
    """Order pooled spans, and drop those that another of the same query contains."""

# Building

@type_check_only
class ShardSummary(TypedDict):
    tokens: int  # without the overlap
    documents: int  # a continued first document included
    continues_at: int
    overlap: int
    content_hash: str
    bytes: int

@final
class ShardWriter:
    """Collects documents in memory, then sorts and writes one shard.

    It holds 2 bytes a unit (a token, a second one for a wide id, and one a document) plus the
    labels; `finish` peaks at `shard_memory(units)`. `capacity` reserves address space, in units.
    `continues_at` is how many tokens of the first document lie in earlier shards.
    """

    def __new__(cls, capacity: int = 0, continues_at: int = 0) -> ShardWriter: ...
    def add(
        self,
        tokens: NDArray[np.integer[Any]],
        offsets: Ints,
        source: str,
        rows: Ints,
        ids: Sequence[str | None] | None = None,
        metadata: Sequence[bytes | None] | None = None,
        continues: bool = False,
    ) -> None:
        """Add `tokens[offsets[i]:offsets[i + 1]]` for each i; `offsets[0]` need not be 0.

        With `continues`, the first extends the last document added, if there is one, and its label
        is ignored. An id out of range is an `InputError` naming source and row, and adds nothing.
        """
    @property
    def units(self) -> int: ...
    @property
    def tokens(self) -> int: ...
    @property
    def documents(self) -> int: ...
    @property
    def label_bytes(self) -> int: ...
    def finish(self, stem: _Path, overlap: int = 0) -> ShardSummary:
        """Sort on this thread, then write the files, which must be new. The caller syncs them.

        The last `overlap` tokens added are a copy of the next shard's first: they complete
        matches that start here, and are not counted.
        """

@final
class Shard:
    """The stored documents of one shard. Needs only the text file."""

    def __new__(cls, stem: _Path) -> Shard: ...
    @property
    def summary(self) -> ShardSummary: ...
    def verify(self) -> None:
        """Read the text file against its checksums."""
    def offsets(self) -> Ints:
        """Where each document starts among the shard's tokens, and their end. No overlap."""
    def tokens(self, start: int, stop: int) -> Tokens: ...
    def labels(self, start: int, stop: int) -> list[_Label]: ...

def shard_memory(units: int) -> int:
    """Peak anonymous bytes to hold, sort and write that many units, labels aside."""

def router_windows(shards: int) -> list[int]:
    """The routers that an index of that many shards should have, each named by its window."""

def write_keys(stem: _Path, window: int) -> None:
    """Precompute a shard's share of a router as `{stem}.keys{window}`, to delete after commit."""

def write_router(
    path: _Path, window: int, stems: Sequence[_Path], previous: _Path | None, threads: int
) -> None:
    """Write and sync a router for these shards.

    Entries come from `previous` for the shards it covers, else from key files, else from the text
    (through key files, for the caller to delete). Nothing of a shard that has gone is kept.
    """

def verify_shard(stem: _Path) -> list[tuple[str, str]]:
    """Check checksums, document tables, suffix order and fences. Gives (suffix, problem) pairs."""

def router_is_current(path: _Path) -> bool:
    """Whether this is the kind of router that this release would write for its window."""

def verify_router(path: _Path, stems: Sequence[_Path]) -> list[str]:
    """Check checksums, and that every key of these shards is there. Gives the problems."""

def rederive_shard(stem: _Path) -> None:
    """Sort an intact text file again, and replace its suffix array and fences by renames."""

def combine_content_hashes(shards: Sequence[tuple[str, int]]) -> str:
    """One hash of (content_hash, documents) pairs, whatever the division of whole documents."""

# Reading corpora

@type_check_only
class _Corpus:
    def lift_ids(self, lines: bytes, keys: Sequence[str]) -> list[tuple[bytes, dict[str, Tokens]]]:
        """Each JSON line with `null` for those of the keys that list plain ids, and the lists."""

corpus: _Corpus

# Text. Each surrogate in a `str` is read as U+FFFD.

class text:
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
        ) -> text.Engine: ...
        @property
        def is_abridged(self) -> bool:
            """Whether it was quick to compile, and encodes only parts of `only_for`."""
        @staticmethod
        def of_bytes() -> text.Engine: ...
        @property
        def is_fast(self) -> bool: ...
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
        def decode(self, ids: Tokens) -> str: ...

    @final
    class Stream:
        """One text that arrives in pieces, cut anywhere."""

        def __new__(cls, engine: text.Engine, fold: bool, threads: int | None) -> text.Stream: ...
        def push(self, piece: str, last: bool) -> Tokens:
            """The ids that are settled now; all that remain, after the `last` piece."""

    @staticmethod
    def repair(text: str) -> str:
        """`text` with U+FFFD for each surrogate, which UTF-8 cannot hold. The length is kept."""
    @staticmethod
    def fold_characters(text: str) -> str:
        """`text` without case or compatibility forms. Each character is folded by itself."""
    @staticmethod
    def fold_text(text: str) -> str:
        """`text` as a folded index sees it."""

# Serving. A request is read as: its queries, with no tokens for those that are text; those texts,
# each with its number; whether they came packed; and a serialized message of its other fields.

_Request: TypeAlias = tuple[Batch, list[tuple[int, str]], bool, bytes]

class service:
    @staticmethod
    def read_queries(message: bytes, most: int) -> _Request:
        """A request with `queries` or `packed`. It is refused at the first query past `most`."""
    @staticmethod
    def read_generation(message: bytes) -> _Request:
        """A `VerifyRequest`."""

# Guarding

class guard:
    SPACE_FIRST: int  # flags of a token whose text starts, or ends, with whitespace
    SPACE_LAST: int

    @final
    class Vocabulary:
        """What each id spells. A special token is given as no bytes."""

        def __new__(cls, tokens: Sequence[bytes]) -> guard.Vocabulary: ...
        def has_word(self, word: str) -> bool: ...
        def spell(self, ids: Tokens) -> bytes: ...

    @final
    class TermMatcher:
        """`spellings` are those that may start at any letter, those that may start at a capital
        after a small letter, and those that only start words. One space stands for any run of gaps.
        No term starts at the last letter of a word that begins with one of the `shields`.
        """

        def __new__(
            cls,
            vocabulary: guard.Vocabulary,
            spellings: Sequence[Sequence[str]],
            shields: Sequence[str],
            allowed: Sequence[str],
        ) -> guard.TermMatcher: ...
        def banned(self, context: Tokens, prompt: int) -> Tokens:
            """In no order, and perhaps with repeats. A word starts after `prompt` tokens."""
        def filter(self, prompt: str) -> guard.TermFilter: ...

    @final
    class TermFilter:
        """Gives safe text, and None where words were cut out."""

        def feed(self, text: str) -> list[str | None]: ...
        def finish(self) -> list[str | None]: ...

    @staticmethod
    def fresh_windows(
        before: tuple[Tokens, Ints], after: tuple[Tokens, Ints], counts: Sequence[int], length: int
    ) -> tuple[Tokens, Ints, Ints]:
        """Tokens, lengths and owners of the new windows; text i grew into `counts[i]` texts."""
    @staticmethod
    def probe_windows(
        texts: tuple[Tokens, Ints], reaches: Sequence[int], spacing: bytes
    ) -> tuple[Tokens, Ints, Ints]:
        """Likewise, the settled part of the last `reach` tokens, for each text and reach."""

# The audit. `_Packed` is tokens and offsets; `_Spans` is generation, start and length, in order.

_Packed: TypeAlias = tuple[Tokens, Ints]
_Spans: TypeAlias = tuple[Ints, Ints, Ints]
_Flags: TypeAlias = NDArray[np.bool_]

class audit:
    MAX_GAP: int  # the most tokens that one edit of a near copy skips

    @staticmethod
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
    @staticmethod
    def covered(offsets: Ints, spans: _Spans, kept: _Flags, echo: _Flags) -> list[Ints]:
        """Each generation's tokens in any span, and those in a kept span that are not echo."""
    @staticmethod
    def inspect_texts(texts: Sequence[str]) -> tuple[NDArray[np.float64], NDArray[np.uint8]]:
        """The share of each that only counts, and a bit for each sensitive kind that it holds."""
    @staticmethod
    def find_sensitive(text: str) -> list[tuple[int, int, int]]:
        """Start, end and kind, in characters and ordered by start."""
    @staticmethod
    def extend(
        copy: Tokens, source: Tokens, in_copy: int, in_source: int
    ) -> list[tuple[int, int, int]]:
        """The chain of equal runs through two equal tokens: start in each, and length."""
    @final
    class NgramCounter:
        def __new__(cls, size: int, capacity: int) -> audit.NgramCounter: ...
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
