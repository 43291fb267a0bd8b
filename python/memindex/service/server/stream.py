"""One `Verify` stream: reads ahead by a bounded amount, and answers in order."""

import asyncio
from collections import deque
from contextlib import suppress
from typing import Any, NamedTuple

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


class _Item(NamedTuple):
    data: bytes
    answer: asyncio.Future[Answer]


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
        self._arrived = asyncio.Event()
        self._left = asyncio.Event()
        self._reader = asyncio.create_task(self._read())
        self._reader.add_done_callback(lambda _: self._arrived.set())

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
            for item in self._items:
                item.answer.cancel()

    async def _read(self) -> None:
        while (data := await self._context.read()) is not grpc.aio.EOF:
            self._admission.check_room(len(data))
            # A client that did not wait for its last answer is likely to send more.
            answer = self._scheduler.submit(VERIFY, data, more=bool(self._items))
            self._items.append(_Item(data, answer))
            self._bytes += len(data)
            self._admission.bytes += len(data)
            self._arrived.set()
            # Not reading is the back-pressure: HTTP/2 then stops the client's writes.
            while self._items and (
                len(self._items) >= _AHEAD_MESSAGES
                or self._bytes >= _AHEAD_BYTES
                or self._admission.full
            ):
                self._left.clear()
                await self._left.wait()

    async def _write(self) -> None:
        answered = self._metrics.generations.labels("OK")
        while self._items or not self._reader.done():
            if not self._items:
                self._arrived.clear()
                await self._arrived.wait()
                continue
            item = self._items[0]
            if isinstance(answer := await item.answer, Error):
                answer = self._failure(item.data, answer)
            else:
                answered.inc()
            await self._context.write(answer)
            self._items.popleft()
            self._bytes -= len(item.data)
            self._admission.bytes -= len(item.data)
            self._left.set()

    def _failure(self, data: bytes, error: Error) -> bytes:
        if isinstance(error, _ENDS_THE_STREAM):
            raise error
        status = status_of(error)
        self._metrics.generations.labels(status.name).inc()
        failure = pb.VerifyResponse.Error(code=status.value[0], message=str(error))
        response = pb.VerifyResponse(error=failure)
        with suppress(ArgumentError):
            response.id = parse(pb.VerifyRequest, data).id
        return response.SerializeToString()
