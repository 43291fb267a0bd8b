"""The `Index` that users, commands, the audit and the guard all call."""

from itertools import pairwise
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from memindex._core import Batch
from memindex.base.arguments import whole_number
from memindex.base.arrays import Ints, Tokens
from memindex.errors import ArgumentError
from memindex.index.backend import Backend
from memindex.index.document import Document
from memindex.index.queries import Packed, Queries, Query, char_ranges, groups, pack
from memindex.index.results import Info, Match, Occurrence, Spans

if TYPE_CHECKING:
    from memindex.text import Tokenizer

DEFAULT_MIN_LENGTH = 50


class Index:
    """A searchable corpus, local or remote. Get one from `memindex.open` or `memindex.build`.

    A query is token ids or a `str`. A match is a run of its tokens that occurs inside one document.
    An `Index` is safe across threads, pickles, and works after `fork`.
    """

    def __init__(self, backend: Backend, threads: int | None = None) -> None:
        self.backend = backend
        self._threads = threads
        self._tokenizer: Tokenizer | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        return Index, (self.backend, self._threads)

    def __repr__(self) -> str:
        info = self.info
        return f"<Index: {info.tokens:,} tokens, {info.documents:,} documents, {info.tokenizer}>"

    def close(self) -> None:
        self.backend.close()

    @property
    def info(self) -> Info:
        return self.backend.info

    @property
    def tokenizer(self) -> "Tokenizer | None":
        """The stored tokenizer, loaded on first use; None for an index of bare ids."""
        if self._tokenizer is None and (stored := self.backend.stored_tokenizer()):
            from memindex.text import Tokenizer

            self._tokenizer = Tokenizer.from_bytes(stored)
        return self._tokenizer

    def require_tokenizer(self) -> "Tokenizer":
        if (tokenizer := self.tokenizer) is None:
            raise ArgumentError(
                "this index has no tokenizer, so it takes token ids and not text: build it with "
                "--tokenizer, or attach one with `memindex attach --tokenizer NAME`"
            )
        return tokenizer

    def longest_match(self, tokens: Query, min_length: int = 1) -> Match:
        """The longest match, the earliest of equals. A higher `min_length` is much cheaper."""
        if isinstance(tokens, str):
            return self.longest_match_batch((tokens,), min_length)[0]
        min_length = whole_number("min_length", min_length, 1)
        start, length = self.backend.longest_match(Batch.of_one(tokens), min_length)
        return Match(start.item(), length.item())

    def longest_match_batch(self, queries: Queries, min_length: int = 1) -> list[Match]:
        min_length = whole_number("min_length", min_length, 1)
        packed = self._pack(queries)
        start, length = self.backend.longest_match(packed.batch, min_length)
        columns: list[list[Any]] = [start.tolist(), length.tolist()]
        if packed.queries:
            query = np.arange(len(start))
            for column in char_ranges(self.require_tokenizer(), packed, query, start, length):
                columns.append([None if place < 0 else place for place in column.tolist()])
        return list(map(Match, *columns))

    def match_lengths(self, tokens: Query) -> Ints:
        """For each token, the length of the longest match that starts there."""
        return self.backend.match_lengths(self._pack_one(tokens))

    def match_lengths_batch(self, queries: Queries) -> list[Ints]:
        batch = self._pack(queries).batch
        lengths = self.backend.match_lengths(batch)
        return [lengths[start:stop] for start, stop in pairwise(batch.offsets.tolist())]

    def scan(self, queries: Queries, min_length: int = DEFAULT_MIN_LENGTH) -> Spans:
        """Every match of `min_length` or more that no longer match in its query contains."""
        min_length = whole_number("min_length", min_length, 1)
        parts, done = [], 0
        for group in groups(queries):
            packed = self._pack(group)
            query, start, length = self.backend.scan(packed.batch, min_length)
            parts.append([query + done if done else query, start, length])
            if packed.queries:
                parts[-1] += char_ranges(self.require_tokenizer(), packed, query, start, length)
            done += len(packed.batch)
        if len(parts) == 1:
            return Spans(*parts[0])
        width = max(map(len, parts))
        padded = [part + [np.full_like(part[0], -1)] * (width - len(part)) for part in parts]
        return Spans(*map(np.concatenate, zip(*padded, strict=True)))

    def count(self, tokens: Query) -> int:
        """Occurrences of the whole query, overlapping ones included."""
        return self.backend.count(self._pack_one(tokens)).item()

    def count_batch(self, queries: Queries) -> Ints:
        return self.backend.count(self._pack(queries).batch)

    def count_documents(self, tokens: Query, limit: int | None = None) -> int:
        """Distinct documents that hold the query. This visits each occurrence, up to `limit`."""
        return self.count_documents_batch(self._pack_one(tokens), limit).item()

    def count_documents_batch(self, queries: Queries, limit: int | None = None) -> Ints:
        return self.backend.count_documents(self._pack(queries).batch, _limit(limit))

    def locate(self, tokens: Query, limit: int | None = 10) -> list[Occurrence]:
        """Where the query occurs, in corpus order: `limit` of the places, or all if it is None."""
        return self.backend.locate(self._pack_one(tokens), _limit(limit))[0]

    def locate_batch(self, queries: Queries, limit: int | None = 10) -> list[list[Occurrence]]:
        return self.backend.locate(self._pack(queries).batch, _limit(limit))

    def next_tokens(self, tokens: Query) -> tuple[Tokens, Ints]:
        """The ids that follow the query in the corpus, ascending, and how often each does."""
        return self.backend.next_tokens(self._pack_one(tokens))[:2]

    def next_tokens_batch(self, queries: Queries) -> list[tuple[Tokens, Ints]]:
        ids, counts, offsets = self.backend.next_tokens(self._pack(queries).batch)
        return [(ids[start:stop], counts[start:stop]) for start, stop in pairwise(offsets.tolist())]

    def document(self, number: int) -> Document:
        number = whole_number("a document number", number, 0)
        if number >= (documents := self.info.documents):
            raise ArgumentError(f"no document {number}: the index has {documents}, counted from 0")
        return Document(self.backend, lambda: self.tokenizer, number)

    def _pack(self, queries: Queries) -> Packed:
        return pack(queries, self.require_tokenizer, self._threads)

    def _pack_one(self, query: Query) -> Batch:
        return self._pack((query,)).batch if isinstance(query, str) else Batch.of_one(query)


def _limit(limit: int | None) -> int | None:
    return None if limit is None else whole_number("limit", limit, 0)
