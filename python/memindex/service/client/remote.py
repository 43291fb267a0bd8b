"""The backend for an index on a server."""

import json
import logging
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from memindex._core import Batch, Cancellation
from memindex.base.arrays import Ints, Tokens
from memindex.errors import ArgumentError, Error
from memindex.index.results import DocumentLabel, DocumentRecord, Info, Occurrence
from memindex.service import index_pb2 as pb
from memindex.service import wire
from memindex.service.client.connection import Connection
from memindex.service.client.options import Options
from memindex.service.errors import AnswerTooLargeError, IndexChangedError
from memindex.service.limits import Limits

log = logging.getLogger("memindex.service")

T = TypeVar("T")

_PART_TOKENS = 1 << 20
"""Enough to dwarf the cost of a call, and few enough to stay in the cache between copies."""
_PART_QUERIES = 1 << 14
_PART_QUERIES_WITH_ROWS = 1 << 11
"""Of queries whose answers outweigh them: the client reads one part while the next is searched."""
_PAGE_TOKENS = 1 << 22


class Served(NamedTuple):
    """What the server had when it was asked. Every request insists on the same."""

    info: Info
    limits: Limits
    expect: pb.Expectation


def connect(address: str, *, tokenizer: Any = None, **keywords: Any) -> "RemoteBackend":
    """Connect to `grpc://host:port` or `grpcs://host:port`. The keywords are `Options`.

    `tokenizer` is the one that made the ids to be sent. If the index has another, this fails.
    """
    connection = Connection(address.strip(), Options.of(keywords))
    try:
        served = _ask(connection, connection.options.wait)
        backend = RemoteBackend(connection, served)
        if tokenizer is not None:
            _check_tokenizer(tokenizer, backend)
    except BaseException:
        connection.close()
        raise
    return backend


def _ask(connection: Connection, patience: float | None = None) -> Served:
    response = connection.call("GetInfo", pb.GetInfoRequest(), patience=patience)
    info, limits = wire.read_info(response)
    if info.subset != connection.options.subset:
        if info.subset is None:
            raise ArgumentError(f"{connection.url} serves the whole index, not a subset")
        raise ArgumentError(
            f"{connection.url} searches only group {info.subset[0]}/{info.subset[1]} of the "
            'shards, so its "not found" does not cover the corpus: connect to a server that has '
            f"them all, or pass subset={info.subset}"
        )
    subset = wire.optional(response, "subset")
    return Served(info, limits, pb.Expectation(fingerprint=info.fingerprint, subset=subset))


def _check_tokenizer(spec: Any, backend: "RemoteBackend") -> None:
    from memindex.text import Tokenizer, load_tokenizer

    own, info = load_tokenizer(spec), backend.info
    if own.fingerprint == info.tokenizer_fingerprint:
        return
    if (stored := backend.stored_tokenizer()) is None:
        raise ArgumentError(
            f"the index has no tokenizer, so nothing shows that its ids are those of {own.name}: "
            "attach one with `memindex attach --tokenizer NAME`"
        )
    if info.fold or own.fold or not own.shares_vocabulary(Tokenizer.from_bytes(stored)):
        raise ArgumentError(
            f"the index uses the tokenizer {info.tokenizer}{' on folded text' * info.fold}, so ids "
            f"of {own.name} would not be found: send text instead"
        )


class RemoteBackend:
    """Splits batches into calls. One answer never mixes two states of the index."""

    def __init__(self, connection: Connection, served: Served) -> None:
        self.connection = connection
        self.served = served

    @property
    def info(self) -> Info:
        return self.served.info

    def close(self) -> None:
        self.connection.close()

    def follow(self, change: IndexChangedError) -> None:
        """Move on to the server's present index if that is allowed, or else raise `change`."""
        if not self.connection.options.follow:
            raise change
        served = _ask(self.connection)
        if served.info.tokenizer_fingerprint != self.info.tokenizer_fingerprint:
            raise IndexChangedError(
                f"{self.connection.url}: the index now has another tokenizer, "
                f"{served.info.tokenizer}: open it again"
            )
        if served.info.fingerprint != self.info.fingerprint:
            log.warning("%s now serves %s", self.connection.url, served.info.fingerprint)
        self.served = served

    def stored_tokenizer(self) -> bytes | None:
        if self.info.tokenizer is None:
            return None
        stored: bytes = self._call("GetTokenizer").tokenizer
        return stored

    def longest_match(
        self, batch: Batch, min_length: int, cancel: Cancellation | None = None
    ) -> tuple[Ints, Ints]:
        parts = self._query("LongestMatch", batch, cancel, min_length=min_length)
        return _column(parts, "start"), _column(parts, "length")

    def match_lengths(self, batch: Batch, cancel: Cancellation | None = None) -> Ints:
        parts = self._query("MatchLengths", batch, cancel)
        return np.concatenate([wire.read_integers(r.packed) for _, r in parts], dtype=np.int64)

    def scan(
        self, batch: Batch, min_length: int, cancel: Cancellation | None = None
    ) -> tuple[Ints, Ints, Ints]:
        parts = self._query("Scan", batch, cancel, min_length=min_length)
        query = np.concatenate([wire.column(r.query) + queries.start for queries, r in parts])
        return query, _column(parts, "start"), _column(parts, "length")

    def count(self, batch: Batch, cancel: Cancellation | None = None) -> Ints:
        return _column(self._query("Count", batch, cancel), "counts")

    def count_documents(
        self, batch: Batch, limit: int | None, cancel: Cancellation | None = None
    ) -> Ints:
        return _column(self._query("CountDocuments", batch, cancel, limit=limit), "counts")

    def locate(
        self, batch: Batch, limit: int | None, cancel: Cancellation | None = None
    ) -> list[list[Occurrence]]:
        limit = wire.NO_LIMIT if limit is None else limit
        parts = self._query("Locate", batch, cancel, limit=limit, columns=True)
        return [found for part in _columns(parts) for found in wire.read_occurrence_columns(part)]

    def next_tokens(
        self, batch: Batch, cancel: Cancellation | None = None
    ) -> tuple[Tokens, Ints, Ints]:
        parts = _columns(self._query("NextTokens", batch, cancel, columns=True))
        lengths, ids, counts = (
            [wire.read_integers(getattr(part, name)) for part in parts]
            for name in ("lengths", "tokens", "counts")
        )
        return (
            np.concatenate(ids, dtype=np.uint32, casting="unsafe"),
            np.concatenate(counts, dtype=np.int64, casting="unsafe"),
            np.concatenate(((0,), *lengths), dtype=np.int64).cumsum(),
        )

    def document(self, number: int) -> DocumentRecord:
        found = self._call("GetDocument", document=number, view=pb.VIEW_LABEL)
        id_, metadata = wire.optional(found, "id"), json.loads(found.metadata)
        return DocumentRecord(found.length, found.source, found.row, id_, metadata)

    def document_labels(self, numbers: Sequence[int]) -> list[DocumentLabel]:
        def read(served: Served) -> list[DocumentLabel]:
            found: list[Any] = []
            most = min(wire.MOST_LABELS, served.limits.message_bytes // 16)
            while page := list(numbers[len(found) : len(found) + 1 + most]):
                request = pb.GetDocumentRequest(
                    expect=served.expect, document=page[0], view=pb.VIEW_LABEL
                )
                wire.write_integers(request.more_documents, np.array(page[1:], np.int64), width=8)
                response = self.connection.call("GetDocument", request)
                found += response, *response.more
            return [(f.length, f.source, f.row, wire.optional(f, "id")) for f in found]

        return self._on_one_index(read)

    def document_tokens(self, number: int, start: int, stop: int) -> Tokens:
        def read(served: Served) -> Tokens:
            request = pb.GetDocumentRequest(
                expect=served.expect, document=number, start=start, view=pb.VIEW_PACKED
            )
            pages, page = [], min(_PAGE_TOKENS, served.limits.query_tokens)
            while True:
                request.stop = min(request.start + page, stop)
                response = self.connection.call("GetDocument", request)
                pages.append(wire.read_integers(response.packed))
                if request.stop >= min(stop, response.length):
                    return np.concatenate(pages, dtype=np.uint32)
                request.start = request.stop

        return self._on_one_index(read)

    def _on_one_index(self, work: Callable[[Served], T]) -> T:
        while True:
            try:
                return work(self.served)
            except IndexChangedError as change:
                self.follow(change)

    def _call(self, method: str, **fields: Any) -> Any:
        kind = getattr(pb, f"{method}Request")
        return self._on_one_index(
            lambda served: self.connection.call(method, kind(expect=served.expect, **fields))
        )

    def _query(
        self, method: str, batch: Batch, cancel: Cancellation | None, **settings: int | None
    ) -> list[tuple[range, Any]]:
        """Consecutive ranges of the queries, each with its response."""
        kind = getattr(pb, f"{method}Request")
        tokens, offsets = batch.tokens, batch.offsets
        usual = _PART_QUERIES_WITH_ROWS if "columns" in settings else _PART_QUERIES

        def ask(served: Served) -> list[tuple[range, Any]]:
            served.limits.check_lengths(batch, served.info.max_query_tokens)

            def request(queries: range) -> Any:
                message = kind(expect=served.expect, **settings)
                wire.write_queries(
                    message.packed, tokens, offsets[queries.start : queries.stop + 1]
                )
                return message

            answered: list[tuple[range, Any]] = []
            first, most = 0, min(usual, served.limits.queries)
            while True:
                parts = list(_split(offsets, first, most, served.limits))
                responses = (
                    self.connection.pipeline(method, map(request, parts), cancel)
                    if len(parts) > 1
                    else (self.connection.call(method, request(part), cancel) for part in parts)
                )
                try:
                    for part in parts:
                        answered.append((part, next(responses)))
                    return answered
                except AnswerTooLargeError as error:
                    if len(part) == 1:
                        raise AnswerTooLargeError(f"query {part.start}: {error}") from None
                    first, most = part.start, len(part) // 2

        return self._on_one_index(ask)


def _split(offsets: Ints, first: int, most_queries: int, limits: Limits) -> Iterator[range]:
    """Ranges of whole queries from `first` on, at least one, each fit for a message."""
    most_tokens = min(_PART_TOKENS, limits.message_bytes // 8)
    queries = len(offsets) - 1
    if offsets[-1] <= most_tokens and queries <= most_queries:
        yield range(first, queries)
        return
    while first < queries:
        fitting = int(np.searchsorted(offsets, offsets[first] + most_tokens, "right")) - 1
        stop = min(max(fitting, first + 1), first + most_queries)
        yield range(first, stop)
        first = stop


def _columns(parts: list[tuple[range, Any]]) -> list[Any]:
    """Without this check, an answer in another form would read as "not found"."""
    if any(response.results for _, response in parts):
        raise Error("the server's memindex is older than this one: upgrade it")
    return [response.columns for _, response in parts]


def _column(parts: list[tuple[range, Any]], name: str) -> Ints:
    return np.concatenate([wire.column(getattr(response, name)) for _, response in parts])
