"""The Rust core. Calls that do real work release the GIL and raise `memindex.errors` types.

A `stem` is the start of the paths of a shard's files: its folder, and then its name.
"""

from collections.abc import Iterable, Sequence
from os import PathLike
from typing import Any, TypeAlias, final

import numpy as np
from numpy.typing import NDArray

from memindex._core import audit as audit
from memindex._core import contamination as contamination
from memindex._core import files as files
from memindex._core import guard as guard
from memindex._core import merging as merging
from memindex._core import service as service
from memindex._core import strings as strings
from memindex._core import text as text
from memindex.base.arrays import Ints, Tokens

_Path: TypeAlias = str | PathLike[str]
_Label: TypeAlias = tuple[str, int, str | None, bytes | None]  # source, row, id, metadata as JSON
_Problem: TypeAlias = tuple[str, str, bool]  # file, problem, whether it can be derived again
_Sought: TypeAlias = Batch | strings.Strings

__version__: str
FORMAT_VERSION: int
MAX_ID: int  # the largest id a corpus may hold
FIRST_WIDE_ID: int  # ids from here on take two units
OVERLAP: int  # tokens of a split document that a shard repeats from the next
MANIFEST: str  # the name of the file that each commit replaces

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
    """An open index. Later commits to its folder do not change its answers."""

    @staticmethod
    def open(
        folder: _Path,
        threads: int,
        subset: tuple[int, int] | None = None,
        manifest: Manifest | None = None,
    ) -> Searcher:
        """The latest commit, or the files that `manifest` names. `subset` is group I of N."""
    @property
    def manifest(self) -> Manifest: ...
    @property
    def tokenizer(self) -> bytes | None: ...
    @property
    def shards(self) -> list[int]:
        """The numbers of those that are open."""
    def longest_match(
        self, batch: Batch, min_length: int, cancel: Cancellation | None = None
    ) -> tuple[Ints, Ints]: ...
    def match_lengths(self, batch: Batch, cancel: Cancellation | None = None) -> Ints: ...
    def scan(
        self, batch: Batch, min_length: int, cancel: Cancellation | None = None
    ) -> tuple[Ints, Ints, Ints]: ...
    def count(self, batch: _Sought, cancel: Cancellation | None = None) -> Ints: ...
    def count_documents(
        self, batch: _Sought, limit: int, cancel: Cancellation | None = None
    ) -> Ints: ...
    def locate(
        self, batch: _Sought, limit: int, row_type: type, cancel: Cancellation | None = None
    ) -> list[list[Any]]: ...
    def places(
        self, batch: _Sought, limit: int, cancel: Cancellation | None = None
    ) -> tuple[Ints, Ints, Ints]:
        """Query, document and offset of each occurrence that `locate` gives."""
    def next_tokens(
        self, batch: Batch, cancel: Cancellation | None = None
    ) -> tuple[Tokens, Ints, Ints]: ...
    def infinigram(
        self, batch: Batch, cancel: Cancellation | None = None
    ) -> tuple[Ints, Ints, Ints]:
        """For each token: its context's length, how often that is followed, and how often by it."""
    def context_lengths(self, batch: Batch, cancel: Cancellation | None = None) -> Ints: ...
    def search(
        self, search: Any, limit: int, cancel: Cancellation | None = None
    ) -> tuple[int, list[int], list[tuple[int, int, int]], dict[str, int], bool]:
        """From a `Search` to the fields of a `Matching`, both of `index.operations.search`."""
    def document(self, number: int) -> tuple[int, _Label]: ...
    def document_tokens(self, number: int, start: int, stop: int) -> Tokens: ...
    def read(
        self, documents: Ints, starts: Ints, stops: Ints, cancel: Cancellation | None = None
    ) -> Batch:
        """Ranges of documents, each cut short at its document's end."""

def maximal_spans(query: Ints, start: Ints, length: Ints) -> tuple[Ints, Ints, Ints]:
    """Order pooled spans, and drop those that another of the same query contains."""

# Building

@final
class ShardWriter:
    """Collects documents in memory, then sorts and writes one shard.

    It holds 2 bytes per unit (one for a token, two for a wide id, and one per document) plus the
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
    def finish(self, stem: _Path, overlap: int = 0) -> UnsyncedShard:
        """Sort on this thread, then write the files, which must be new. A failure leaves none.

        The last `overlap` tokens added are a copy of the next shard's first: they complete
        matches that start here, and are not counted.
        """

@final
class UnsyncedShard:
    def sync(self) -> dict[str, Any]:
        """Wait for the disk, on any thread. Returns the fields of the shard's `ShardEntry`."""

@final
class Shard:
    """The stored documents of one shard. Reading a damaged page raises."""

    def __new__(cls, stem: _Path) -> Shard: ...
    @property
    def units(self) -> int: ...
    @property
    def label_bytes(self) -> int:
        """The stored size of all but the units."""
    def verify(self) -> None:
        """Read the text file against its checksums."""
    def offsets(self, start: int = 0, stop: int | None = None) -> Ints:
        """Where these documents start among the shard's tokens, and their end. No overlap."""
    def tokens(self, start: int, stop: int) -> Tokens: ...
    def labels(self, start: int, stop: int, max_bytes: int | None = None) -> list[_Label]:
        """It stops early, after the label that takes their size past `max_bytes`."""

def shard_memory(units: int) -> int:
    """Peak anonymous bytes to hold, sort and write that many units, labels aside."""

def estimate_size(tokens: int, documents: int, shards: int) -> tuple[int, int]:
    """Bytes of such an index: on disk, and on disk besides until the commit."""

def prepare_shard(stem: _Path, shards: int, threads: int, memory: int) -> None:
    """Do a shard's part of the commit early, for an index of that many shards. Needs its text."""

def shard_is_stored(folder: _Path, json: str) -> bool:
    """Whether the files of a `ShardEntry` are all there, at full length."""

# The folder

@final
class Manifest:
    """The crate's side of `memindex.index.manifest.Manifest`. The Rust methods have the details."""

    def __new__(cls, json: str) -> Manifest: ...
    @staticmethod
    def read(folder: _Path) -> Manifest: ...
    def fields(self) -> dict[str, Any]: ...
    @property
    def format(self) -> int: ...
    def totals(self) -> dict[str, Any]:
        """The fields of `Info` that are worked out from the shards."""
    def first_documents(self) -> list[int]: ...
    def groups(self, count: int) -> list[tuple[int, int]]: ...
    def read_tokenizer(self, folder: _Path) -> bytes | None: ...
    def write(self, folder: _Path) -> None:
        """Replace the folder's manifest, and do nothing else."""
    def commit(self, folder: _Path, threads: int, memory: int) -> Manifest:
        """Write the derived files, then the manifest, and delete every other file of an index."""
    def leftovers(self, folder: _Path) -> list[str]: ...
    def sweep(self, folder: _Path, keep: Sequence[str]) -> None:
        """Delete the leftovers, but not complete files with the stem of a name in `keep`."""
    def verify_shard(self, folder: _Path, number: int, threads: int = 1) -> list[_Problem]: ...
    def verify_derived(self, folder: _Path, threads: int) -> list[_Problem]: ...
    def verify_small_files(self, folder: _Path) -> list[_Problem]: ...
    def shards_to_repair(self, folder: _Path, damaged: Sequence[str]) -> list[tuple[int, int]]:
        """Those with sound text and another file damaged or lacking, with the memory needed."""
    def repair_shard(self, folder: _Path, number: int, damaged: Sequence[str]) -> dict[str, Any]:
        """Make its files again from its text. Returns the fields of its new `ShardEntry`."""
    def derived_is_current(self, folder: _Path) -> bool: ...

def begin_writing(folder: _Path) -> None:
    """Complete an interrupted commit's deletions, or mark a new folder's first build."""

def fresh_name(kind: str) -> str:
    """A stem that was never used. The kinds are listed in rust/core/src/index/folder.rs."""

def is_index_file(name: str) -> bool:
    """Whether a writer of an index could have made a file of this name, the manifest aside."""

def write_atomically(path: _Path, data: bytes) -> None:
    """After a crash `path` is whole: either as it was, or with `data`."""

def store(folder: _Path, kind: str, data: bytes) -> str:
    """Write and sync a small file. Returns its name, which holds its checksum."""

def load(folder: _Path, name: str) -> bytes: ...
