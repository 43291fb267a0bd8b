"""The client of the `Verify` stream. It answers each generation once, through any reconnection."""

import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import grpc

from memindex._core import Batch
from memindex.base.arguments import whole_number
from memindex.errors import ArgumentError, ArgumentTypeError, CancelledError, Error
from memindex.index.api import DEFAULT_MIN_LENGTH, Index
from memindex.index.queries import Query
from memindex.index.results import Occurrence
from memindex.service import index_pb2 as pb
from memindex.service import wire
from memindex.service.client.connection import TRANSIENT, Backoff
from memindex.service.client.remote import RemoteBackend
from memindex.service.errors import IndexChangedError, UnavailableError, error_of

Generations = Iterable[tuple[Any, Query]] | Mapping[Any, Query]

_UNANSWERED = 1024
"""Generations that are kept to be sent again. No more are taken until some are answered."""
_ENVELOPE_BYTES = 256
_SETTLED_SECONDS = 15  # longer than a failing attempt to connect can last


class VerifiedSpan(NamedTuple):
    """A span of a generation, how often it occurs in the corpus, and where."""

    start: int
    length: int
    char_start: int | None
    char_end: int | None
    count: int  # type: ignore[assignment]
    sources: list[Occurrence]


class Verdict:
    """What was found in one generation. If `error` is set, reading a result raises it."""

    def __init__(self, id: Any, outcome: pb.VerifyResponse | Error) -> None:
        self.id = id
        self._outcome = outcome

    def __repr__(self) -> str:
        if self.error:
            return f"<Verdict {self.id!r}: {self.error}>"
        return f"<Verdict {self.id!r}: {self.memorized_tokens} of {self.tokens} tokens memorized>"

    @property
    def error(self) -> Error | None:
        return self._outcome if isinstance(self._outcome, Error) else None

    @property
    def tokens(self) -> int:
        return self._response().tokens

    @property
    def memorized_tokens(self) -> int:
        return self._response().memorized_tokens

    @property
    def fingerprint(self) -> str:
        """Of the index that answered."""
        return self._response().fingerprint

    @property
    def spans(self) -> list[VerifiedSpan]:
        return [
            VerifiedSpan(
                span.start,
                span.length,
                wire.optional(span, "char_start"),
                wire.optional(span, "char_end"),
                span.count,
                wire.read_occurrences(span.sources),
            )
            for span in self._response().spans
        ]

    def _response(self) -> pb.VerifyResponse:
        # No spans would read as "not found".
        if isinstance(self._outcome, Error):
            raise self._outcome
        return self._outcome


def verify(
    index: Index,
    generations: Generations,
    min_length: int = DEFAULT_MIN_LENGTH,
    sources: int = wire.DEFAULT_SOURCES,
) -> Iterator[Verdict]:
    """A verdict for each (id, text or tokens), in order, with up to `sources` places a span.

    Another thread takes from `generations`, so making them and checking them overlap.
    """
    return VerifyStream(index, generations, min_length, sources).verdicts()


class _Sent(NamedTuple):
    id: Any
    message: bytes
    error: Error | None
    """If set, the message is empty, and only keeps the generation's place in the order."""


class VerifyStream:
    def __init__(self, index: Index, generations: Generations, min_length: int, sources: int):
        if not isinstance(index.backend, RemoteBackend):
            raise ArgumentError("verify streams to a server: on a local index, use index.scan")
        self._backend = index.backend
        self._min_length = whole_number("min_length", min_length, 1)
        self._sources = whole_number("sources", sources, 0)
        self._source = iter(
            generations.items() if isinstance(generations, Mapping) else generations
        )
        self._source_lock = threading.Lock()
        self._source_error: BaseException | None = None
        self._exhausted = False
        self._lock = threading.Lock()
        self._changed = threading.Condition(self._lock)
        self._unanswered: deque[_Sent] = deque()
        self._answered = 0
        self._attempt = 0
        self._call: Any = None
        self._cancelled = False

    def cancel(self) -> None:
        """From any thread: makes `verdicts` raise."""
        self._cancelled = True
        self._end_attempt()

    def verdicts(self) -> Generator[Verdict, None, None]:
        connection = self._backend.connection
        backoff = Backoff(connection.options.retry_for)
        while True:
            started = time.monotonic()
            try:
                self._call = connection.stream(self._requests(self._attempt))
                if self._cancelled:
                    self._call.cancel()
                for response in self._call:
                    backoff.reset()
                    yield self._settle(response)
                if self._exhausted and not self._unanswered:
                    break
                error: Error = UnavailableError(f"{connection.url}: the stream ended early")
            except (grpc.RpcError, UnavailableError) as failure:
                error = connection.translate(failure)
            finally:
                self._end_attempt()
            if self._cancelled:
                raise CancelledError("the stream was cancelled")
            if isinstance(error, IndexChangedError):
                self._backend.follow(error)
            elif isinstance(error, TRANSIENT):
                if not self._unanswered and time.monotonic() - started > _SETTLED_SECONDS:
                    backoff.reset()  # the stream was up but idle, so this outage is a new one
                backoff.wait(error)
            else:
                raise error
        if self._source_error:
            raise self._source_error

    def _end_attempt(self) -> None:
        with self._lock:
            self._attempt += 1
            self._changed.notify_all()
        if self._call is not None:
            self._call.cancel()

    def _settle(self, response: pb.VerifyResponse) -> Verdict:
        with self._lock:
            sent = self._unanswered.popleft()
            self._answered += 1
            if len(self._unanswered) == _UNANSWERED - 1:
                self._changed.notify_all()
        if response.HasField("error"):
            return Verdict(sent.id, error_of(response.error.code, response.error.message))
        return Verdict(sent.id, sent.error or response)

    def _requests(self, attempt: int) -> Iterator[bytes]:
        """What one attempt sends, on a thread of gRPC's: first whatever is still unanswered."""
        # Messages merge when they are joined, so the shared fields are serialized once.
        shared = pb.VerifyRequest(
            expect=self._backend.served.expect, min_length=self._min_length, sources=self._sources
        ).SerializeToString()
        number = self._answered

        def caught_up() -> bool:
            return number == self._answered + len(self._unanswered)

        while True:
            with self._lock:
                while self._attempt == attempt and caught_up() and self._is_full():
                    self._changed.wait()
                if self._attempt != attempt or (caught_up() and self._exhausted):
                    return
                sent = None if caught_up() else self._unanswered[number - self._answered]
            if sent is None:
                self._take(lambda: self._attempt == attempt and caught_up())
            else:
                number += 1
                yield shared + sent.message

    def _is_full(self) -> bool:
        return len(self._unanswered) >= _UNANSWERED

    def _take(self, still_needed: Callable[[], bool]) -> None:
        # The thread of an attempt that has failed may still be waiting in the caller's iterator.
        # What it gets joins the unanswered, and the present attempt sends it.
        with self._source_lock:
            with self._lock:
                if self._exhausted or not still_needed():
                    return
            try:
                sent = self._encode(next(self._source))
            except BaseException as error:
                self._source_error = None if isinstance(error, StopIteration) else error
                self._exhausted = True
            else:
                with self._lock:
                    self._unanswered.append(sent)

    def _encode(self, item: Any) -> _Sent:
        if not isinstance(item, tuple) or len(item) != 2:
            raise ArgumentTypeError("verify takes (id, generation) pairs, as enumerate(...) gives")
        id_, generation = item
        request = pb.VerifyRequest()
        try:
            if isinstance(generation, str):
                from memindex.text import repair

                request.text = repair(generation)
            else:
                wire.write_integers(request.packed, Batch((generation,)).tokens)
            message = request.SerializeToString()
            if len(message) + _ENVELOPE_BYTES > (most := self._backend.served.limits.message_bytes):
                raise ArgumentError(f"the generation is past the limit of {most:,} bytes")
        except Error as error:
            return _Sent(id_, b"", error)
        return _Sent(id_, message, None)
