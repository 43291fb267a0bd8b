"""One `Verify` stream: reads ahead by a bounded amount, and answers in order."""

import asyncio
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import grpc

from memindex.errors import ArgumentError, Error
from memindex.service import index_pb2 as pb
from memindex.service.errors import IndexChangedError, OverloadedError, UnavailableError, status_of
from memindex.service.server.admission import Admission
from memindex.service.server.decoding import parse
from memindex.service.server.metrics import Metrics
from memindex.service.server.scheduler import Answer, Scheduler
from memindex.service.server.verifying import VERIFY

_AHEAD_MESSAGES = 128
_AHEAD_BYTES = 4 << 20
_ENDS_THE_STREAM = (IndexChangedError, OverloadedError, UnavailableError)
"""These are no fault of one generation."""


@dataclass(slots=True)
class _Item:
    request: bytes
    outcome: asyncio.Future[Answer] | Answer
    size: int = 0


class Stream:
    def __init__(
        self, context: Any, scheduler: Scheduler, admission: Admission, metrics: Metrics
    ) -> None:
        self._context = context
        self._scheduler = scheduler
        self._admission = admission
        self._metrics = metrics
        self._items: deque[_Item] = deque()
        self._bytes = 0
        self._answered = asyncio.Event()
        self._written = asyncio.Event()
        self._reader = asyncio.create_task(self._read())
        self._reader.add_done_callback(lambda _: self._answered.set())

    def stop(self) -> None:
        """Answer what has been read, then tell the client to go elsewhere with the rest."""
        self._reader.cancel()

    async def serve(self) -> None:
        try:
            await self._write()
            if self._reader.cancelled():
                raise UnavailableError("the server is stopping")
            self._reader.result()
        finally:
            self._reader.cancel()
            self._admission.bytes -= self._bytes
            while self._items:
                if isinstance(pending := self._items.pop().outcome, asyncio.Future):
                    pending.cancel()

    async def _read(self) -> None:
        while (data := await self._context.read()) is not grpc.aio.EOF:
            self._admission.check_room(len(data))
            # A client that did not wait for its last answer is likely to send more.
            pending = self._scheduler.submit(VERIFY, data, more=bool(self._items))
            self._items.append(item := _Item(data, pending))
            self._count(item, len(data))
            pending.add_done_callback(partial(self._keep, item))
            # Not reading is the back-pressure: HTTP/2 then stops the client's writes.
            while self._items and (
                len(self._items) >= _AHEAD_MESSAGES
                or self._bytes >= _AHEAD_BYTES
                or self._admission.full
            ):
                self._written.clear()
                await self._written.wait()

    def _keep(self, item: _Item, pending: asyncio.Future[Answer]) -> None:
        if not self._items:  # the stream has ended
            return
        item.outcome = answer = pending.result()
        if isinstance(answer, bytes):
            try:
                self._admission.check_room(len(answer))
            except OverloadedError as error:
                item.outcome = error.with_traceback(None)
            else:
                self._count(item, len(answer))
        self._answered.set()

    def _count(self, item: _Item, size: int) -> None:
        item.size += size
        self._bytes += size
        self._admission.bytes += size

    async def _write(self) -> None:
        items, succeeded = self._items, self._metrics.generations.labels("OK")
        while items or not self._reader.done():
            if not items or isinstance(answer := items[0].outcome, asyncio.Future):
                self._answered.clear()
                await self._answered.wait()
                continue
            if isinstance(answer, Error):
                answer = self._failure(items[0].request, answer)
            else:
                succeeded.inc()
            await self._context.write(answer)
            item = items.popleft()
            self._count(item, -item.size)
            self._written.set()

    def _failure(self, request: bytes, error: Error) -> bytes:
        if isinstance(error, _ENDS_THE_STREAM):
            raise error
        status = status_of(error)
        self._metrics.generations.labels(status.name).inc()
        failure = pb.VerifyResponse.Error(code=status.value[0], message=str(error))
        response = pb.VerifyResponse(error=failure)
        with suppress(ArgumentError):
            response.id = parse(pb.VerifyRequest, request).id
        return response.SerializeToString()
