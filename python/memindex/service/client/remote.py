"""The backend for an index on a server."""

import json
import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from memindex._core import Batch, Cancellation
from memindex._core.strings import Strings
from memindex.base.arrays import Ints, Tokens
from memindex.errors import ArgumentError
from memindex.index.api import Index
from memindex.index.backend import Searches, cancelled_by
from memindex.index.opening import checked_threads
from memindex.index.operations.matches import SCAN
from memindex.index.operations.search import SEARCH, Matching, Search
from memindex.index.results import DocumentRecord, Info, Label
from memindex.service import index_pb2 as pb
from memindex.service import wire
from memindex.service.client.connection import Connection
from memindex.service.client.options import ClientOptions
from memindex.service.client.windows import scan_in_windows
from memindex.service.errors import AnswerTooLargeError, IndexChangedError
from memindex.service.forms import FORMS, AnswerForm, Parts
from memindex.service.limits import Limits, check_lengths
from memindex.service.search import ask_in_pages

log = logging.getLogger("memindex.service")

T = TypeVar("T")

_PART_TOKENS = 1 << 20
"""So many that the cost of a call is small, and few enough to stay in the processor's cache."""
_PAGE_TOKENS = 1 << 22


class Served(NamedTuple):
    """What the server had when it was asked. Every request insists on the same."""

    info: Info
    limits: Limits
    expect: pb.Expectation


def open_remote(
    address: str, threads: int | None = None, *, tokenizer: Any = None, **keywords: Any
) -> Index:
    """`tokenizer` is the one that made the ids to be sent. If the index has another, this fails."""
    threads = checked_threads(threads)
    index = Index(connect(address, **keywords), threads)
    with ExitStack() as on_error:
        on_error.enter_context(index)
        if tokenizer is not None:
            index.require_ids_of(tokenizer)
        on_error.pop_all()
    return index


def connect(address: str, **keywords: Any) -> "RemoteBackend":
    """Connect to `grpc://host:port` or `grpcs://host:port`. The keywords are `ClientOptions`."""
    connection = Connection(address.strip(), ClientOptions.of(keywords))
    try:
        return RemoteBackend(connection, _ask(connection, connection.options.wait))
    except BaseException:
        connection.close()
        raise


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


class RemoteBackend:
    """Splits batches into calls. One answer never mixes two states of the index."""

    def __init__(self, connection: Connection, served: Served) -> None:
        self.connection = connection
        self.served = served
        self.searches = Searches({form.operation: partial(self._search, form) for form in FORMS})
        self.searches[SEARCH] = self._search_documents

    def __reduce__(self) -> tuple[Any, ...]:
        return RemoteBackend, (self.connection, self.served)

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

    def _search(self, form: AnswerForm, queries: Any, *arguments: Any) -> Any:
        *settings, cancel = arguments

        def search(served: Served) -> Any:
            def send(batch: Batch | Strings, *values: Any) -> Any:
                fields = dict(zip(form.operation.settings, values, strict=True))
                return form.read(self._send(form, batch, {**fields, **form.request_fields}, served))

            if form.operation is not SCAN:
                return send(queries, *settings)
            # An audit scans whatever a model wrote. A query has no more spans than tokens.
            limits = served.limits
            check_lengths(queries, served.info.max_query_tokens)
            return scan_in_windows(
                send, queries, settings[0], min(limits.query_tokens, limits.rows)
            )

        with cancelled_by(cancel):
            return self._on_one_index(search)

    def _search_documents(
        self, search: Search, limit: int, cancel: Cancellation | None
    ) -> Matching:
        call = partial(self.connection.call, "Search")
        with cancelled_by(cancel):
            return self._on_one_index(
                lambda served: ask_in_pages(call, search, limit, served.expect, served.limits)
            )

    def document(self, number: int) -> DocumentRecord:
        found = self._call("GetDocument", document=number, view=pb.VIEW_LABEL)
        id_, metadata = wire.optional(found, "id"), json.loads(found.metadata)
        return DocumentRecord(found.length, found.source, found.row, id_, metadata)

    def document_labels(self, numbers: Sequence[int]) -> list[Label]:
        def read(served: Served) -> list[Label]:
            found: list[Any] = []
            most = min(wire.MOST_LABELS, served.limits.message_bytes // 16)
            while page := list(numbers[len(found) : len(found) + 1 + most]):
                request = pb.GetDocumentRequest(
                    expect=served.expect, document=page[0], view=pb.VIEW_LABEL
                )
                wire.write_integers(request.more_documents, np.array(page[1:], np.int64), width=8)
                response = self.connection.call("GetDocument", request)
                found += response, *response.more
            return [Label(f.length, f.source, f.row, wire.optional(f, "id")) for f in found]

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

    def read(self, documents: Ints, starts: Ints, stops: Ints) -> Batch:
        def read(served: Served) -> Batch:
            limits, pieces = served.limits, list[tuple[wire.Integers, wire.Integers]]()
            sizes = np.minimum(stops - starts, limits.query_tokens + 1)
            offsets = np.concatenate(([0], sizes.cumsum()))
            most = min(limits.queries, limits.message_bytes // 32)
            for part in _split(offsets, 0, most, min(_PAGE_TOKENS, limits.query_tokens)):
                rows = slice(part.start, part.stop)
                if len(part) == 1:  # it may need many pages
                    one = (column[rows].item() for column in (documents, starts, stops))
                    pieces.append((ids := self.document_tokens(*one), np.array([len(ids)])))
                    continue
                request = pb.ReadRequest(expect=served.expect)
                wire.write_integers(request.documents, documents[rows], width=8)
                wire.write_integers(request.starts, starts[rows], width=8)
                wire.write_integers(request.stops, stops[rows], width=8)
                slices = self.connection.call("Read", request).slices
                pieces.append(
                    (wire.read_integers(slices.tokens), wire.read_integers(slices.lengths))
                )
            tokens, lengths = zip(*pieces, strict=True)
            offsets = np.concatenate(([0], *lengths), dtype=np.int64).cumsum()
            return Batch.from_arrays(np.concatenate(tokens, dtype=np.uint32), offsets)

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

    def _send(
        self, form: AnswerForm, sought: Batch | Strings, fields: dict[str, Any], served: Served
    ) -> Parts:
        """Send the queries in as many requests as the server's limits need."""
        method = form.operation.name
        if isinstance(sought, Batch):
            check_lengths(sought, served.limits.query_tokens, served.info.max_query_tokens)
            tokens, offsets = sought.tokens, sought.offsets
        else:
            fields, texts = fields | {"strings": wire.string_options(sought)}, sought.texts
            # A character takes no more bytes than a token, and each query takes a few besides.
            offsets = np.cumsum([0, *(len(text) + 2 for text in texts)])

        def request(queries: range) -> Any:
            message = form.request_type(expect=served.expect, **fields)
            if isinstance(sought, Batch):
                wire.write_queries(
                    message.packed, tokens, offsets[queries.start : queries.stop + 1]
                )
            else:
                for text in texts[queries.start : queries.stop]:
                    message.queries.add(text=text)
            if len(queries) == 1 and message.ByteSize() > served.limits.message_bytes:
                limit = f"{served.limits.message_bytes:,} bytes"
                raise ArgumentError(f"query {queries.start} is past the server's limit of {limit}")
            return message

        answered: Parts = []
        first, most = 0, min(form.queries_per_request, served.limits.queries)
        while True:
            parts = list(
                _split(offsets, first, most, min(_PART_TOKENS, served.limits.message_bytes // 8))
            )
            responses = (
                self.connection.pipeline(method, map(request, parts))
                if len(parts) > 1
                else (self.connection.call(method, request(part)) for part in parts)
            )
            try:
                for part in parts:
                    answered.append((part, next(responses)))
                return answered
            except AnswerTooLargeError as error:
                if len(part) == 1:
                    raise AnswerTooLargeError(f"query {part.start}: {error}") from None
                first, most = part.start, len(part) // 2


def _split(offsets: Ints, first: int, most_queries: int, most_tokens: int) -> Iterator[range]:
    """Ranges of whole queries from `first` on, at least one, each fit for a message."""
    queries = len(offsets) - 1
    if offsets[-1] <= most_tokens and queries <= most_queries:
        yield range(first, queries)
        return
    while first < queries:
        fitting = int(np.searchsorted(offsets, offsets[first] + most_tokens, "right")) - 1
        stop = min(max(fitting, first + 1), first + most_queries)
        yield range(first, stop)
        first = stop
