"""The Rust core. Calls that do real work release the GIL and raise `memindex.errors` types.

A `stem` is the path of a shard without its suffix; the shard is the files `stem + SHARD_SUFFIXES`.
"""

from collections.abc import Iterable, Sequence
from os import PathLike
from typing import Any, TypeAlias, TypedDict, final, type_check_only

import numpy as np
from numpy.typing import NDArray

from memindex._core import audit as audit
from memindex._core import corpus as corpus
from memindex._core import files as files
from memindex._core import guard as guard
from memindex._core import service as service
from memindex._core import text as text
from memindex.base.arrays import Ints, Tokens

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
