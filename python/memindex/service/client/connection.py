"""Calls to one server: several in flight, repeated through outages, and cancellable."""

import os
import random
import threading
import time
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import grpc

from memindex._core import Cancellation
from memindex.base.access_tokens import PublishedToken
from memindex.errors import CancelledError, Error
from memindex.index.backend import cancellation
from memindex.service import index_pb2 as pb
from memindex.service.client.options import ClientOptions, Metadata, open_channel, published_token
from memindex.service.errors import (
    TOO_LARGE,
    AnswerTooLargeError,
    OverloadedError,
    UnavailableError,
    error_of,
)
from memindex.service.wire import SERVICE

TRANSIENT = (UnavailableError, OverloadedError)

_IN_FLIGHT = 4
_POLL_SECONDS = 0.05

_grpc_process: int | None = None
"""The process in which gRPC's threads were started. A forked child has their locks but not them."""


class Backoff:
    """The pauses of one outage. They double, with jitter so that workers do not return at once."""

    def __init__(self, patience: float) -> None:
        self._patience = patience
        self.reset()

    def reset(self) -> None:
        self._give_up: float | None = None
        self._pause = 0.02

    def wait(self, error: Error) -> None:
        """Pause, or raise `error` if the outage has lasted too long."""
        now = time.monotonic()
        if self._give_up is None:
            self._give_up = now + self._patience
        if now >= self._give_up:
            raise error
        time.sleep(min(self._pause * random.uniform(0.5, 1), self._give_up - now))
        self._pause = min(2 * self._pause, 1)


class _Link(NamedTuple):
    """A channel, and what its calls need."""

    channel: grpc.Channel
    methods: dict[str, Any]
    metadata: Metadata
    own: PublishedToken | None


class Connection:
    """Connects on first use, so that one can be unpickled anywhere."""

    def __init__(self, url: str, options: ClientOptions) -> None:
        self.url = url
        self.options = options
        self._lock = threading.Lock()
        self._link: _Link | None = None
        self._closed = self._has_answered = self._look_for_token = False

    def __reduce__(self) -> tuple[Any, ...]:
        return Connection, (self.url, self.options)

    def close(self) -> None:
        self._closed = True
        if self._link is not None and _grpc_process == os.getpid():
            self._link.channel.close()

    def call(
        self, method: str, request: Any, patience: float | None = None, started: Any = None
    ) -> Any:
        """The response. `started` is an attempt that is already under way."""
        cancel = cancellation.get()
        backoff = None
        while True:
            try:
                if started is None and cancel is None:
                    response = self._invoke(method, request, blocking=True)
                else:
                    response = _result(started or self._invoke(method, request), cancel)
                self._has_answered = True
                return response
            except (grpc.RpcError, UnavailableError) as failure:
                error = self.translate(failure)
            if not isinstance(error, TRANSIENT):
                raise error
            backoff = backoff or Backoff(self.options.retry_for if patience is None else patience)
            backoff.wait(error)
            started = None

    def pipeline(self, method: str, requests: Iterable[Any]) -> Iterator[Any]:
        """A response for each request, in order. Later ones are sent while the server searches."""
        in_flight: deque[tuple[Any, Any]] = deque()

        def oldest_response() -> Any:
            request, started = in_flight.popleft()
            return self.call(method, request, started=started)

        try:
            for request in requests:
                started = None
                with suppress(UnavailableError):  # `call` will wait for the server
                    started = self._invoke(method, request)
                in_flight.append((request, started))
                if len(in_flight) == _IN_FLIGHT:
                    yield oldest_response()
            while in_flight:
                yield oldest_response()
        finally:
            for _, started in in_flight:
                if started:
                    started.cancel()

    def stream(self, requests: Iterator[bytes]) -> Any:
        """A `Verify` call, which yields its responses."""
        return self._invoke("Verify", requests, blocking=True)

    def translate(self, failure: Any) -> Error:
        if self._closed:
            return _closed()
        if isinstance(failure, Error):
            return failure
        code, details = failure.code(), failure.details()
        if code is grpc.StatusCode.UNAUTHENTICATED and published_token(self.url, self.options):
            self._look_for_token = True
            return UnavailableError(f"{self.url}: the server has only just started")
        if TOO_LARGE in (failure.trailing_metadata() or ()):
            return AnswerTooLargeError(details)
        if code is grpc.StatusCode.DEADLINE_EXCEEDED:
            details = f"no answer within the timeout of {self.options.timeout} s"
        elif code is grpc.StatusCode.FAILED_PRECONDITION and not self.options.subset:
            details += ": open it again, or pass follow=True to move on to each new commit"
        elif code is grpc.StatusCode.UNAVAILABLE and not self._has_answered:
            details = (
                "no answer. Check that `memindex serve` runs there, and that the address "
                f"starts with grpcs:// exactly if it uses TLS ({details})"
            )
        return error_of(code.value[0], f"{self.url}: {details}")

    def _invoke(self, name: str, request: Any, blocking: bool = False) -> Any:
        link = self._connect()
        method = link.methods[name]
        timeout = None if name == "Verify" else self.options.timeout
        try:
            return (method if blocking else method.future)(request, timeout, link.metadata)
        except ValueError:
            if self._closed:
                raise _closed() from None
            if link is not self._link:  # another thread has just closed its channel
                return self._invoke(name, request, blocking)
            raise

    def _connect(self) -> _Link:
        """The link to use now. A server that made its own token needs a new one at each start."""
        global _grpc_process
        if self._closed:
            raise _closed()
        if _grpc_process not in (None, os.getpid()):
            raise Error(
                "gRPC cannot be used in a process that was forked after it was started: start "
                'workers with multiprocessing.get_context("spawn"), to which an open index can be '
                "passed, or connect only after forking"
            )
        if (link := self._link) and (link.own.is_live() if link.own else not self._look_for_token):
            return link
        with self._lock:
            if self._link and self._link is not link:
                return self._link
            own, self._look_for_token = published_token(self.url, self.options), False
            if link and not own:
                if link.own:  # whoever listens there now gets neither the token nor the queries
                    raise UnavailableError(f"{self.url}: the server has stopped")
                return link
            channel, metadata = open_channel(self.url, self.options, own)
            _grpc_process = os.getpid()
            self._link = opened = _Link(channel, _methods(channel), metadata, own)
            if link:
                link.channel.close()
            return opened


def _methods(channel: grpc.Channel) -> dict[str, Any]:
    methods: dict[str, Any] = {}
    for method in pb.DESCRIPTOR.services_by_name["IndexService"].methods:
        path = f"/{SERVICE}/{method.name}"
        read = getattr(pb, method.output_type.name).FromString
        if method.client_streaming:
            methods[method.name] = channel.stream_stream(path, None, read)
        else:
            write = getattr(pb, method.input_type.name).SerializeToString
            methods[method.name] = channel.unary_unary(path, write, read)
    return methods


def _result(started: Any, cancel: Cancellation | None) -> Any:
    try:
        while not (cancel and cancel.cancelled):
            try:
                return started.result(_POLL_SECONDS if cancel else None)
            except grpc.FutureTimeoutError:
                continue
        raise CancelledError("the call was cancelled")
    finally:
        started.cancel()  # on Ctrl-C too, so that the server stops


def _closed() -> Error:
    return Error("this index is closed")
