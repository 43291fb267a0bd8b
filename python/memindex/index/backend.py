"""What an `Index` needs from wherever the shards are: this process, a server or many servers."""

from collections.abc import Sequence
from typing import Protocol

from memindex._core import Batch, Cancellation
from memindex.base.arrays import Ints, Tokens
from memindex.index.results import DocumentLabel, DocumentRecord, Info, Occurrence


class Backend(Protocol):
    """Token queries on whole batches, answered in columns. Thread-safe and picklable.

    A `limit` of None means no limit. The empty query occurs nowhere.
    """

    @property
    def info(self) -> Info: ...

    def stored_tokenizer(self) -> bytes | None:
        """What `Tokenizer.from_bytes` reads, or None for an index of bare ids."""

    def longest_match(
        self, batch: Batch, min_length: int, cancel: Cancellation | None = None
    ) -> tuple[Ints, Ints]:
        """Start and length for each query; both 0 where there is no match."""

    def match_lengths(self, batch: Batch, cancel: Cancellation | None = None) -> Ints:
        """One length for each token of the batch."""

    def scan(
        self, batch: Batch, min_length: int, cancel: Cancellation | None = None
    ) -> tuple[Ints, Ints, Ints]:
        """Query, start and length of each span, ordered by query and then start."""

    def count(self, batch: Batch, cancel: Cancellation | None = None) -> Ints: ...

    def count_documents(
        self, batch: Batch, limit: int | None, cancel: Cancellation | None = None
    ) -> Ints:
        """Distinct documents for each query, or `limit` if there are at least that many."""

    def locate(
        self, batch: Batch, limit: int | None, cancel: Cancellation | None = None
    ) -> list[list[Occurrence]]:
        """Up to `limit` occurrences of each query, ordered by document and then offset."""

    def next_tokens(
        self, batch: Batch, cancel: Cancellation | None = None
    ) -> tuple[Tokens, Ints, Ints]:
        """Ids, counts, and the offsets that divide both among the queries.

        Every token of the corpus follows the empty query.
        """

    def document(self, number: int) -> DocumentRecord: ...

    def document_labels(self, numbers: Sequence[int]) -> list[DocumentLabel]: ...

    def document_tokens(self, number: int, start: int, stop: int) -> Tokens:
        """A slice of a document, cut short at its end."""

    def close(self) -> None: ...
