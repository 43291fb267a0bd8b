"""One `Verify` stream: reads ahead by a bounded amount, and answers in order."""

import asyncio
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import grpc

from memindex.errors import ArgumentError, CancelledError
from memindex.service import index_pb2 as pb
from memindex.service.errors import Failure, IndexChangedError, OverloadedError, UnavailableError
from memindex.service.server.admission import ANSWER_COPIES, Admission
from memindex.service.server.decoding import parse
from memindex.service.server.metrics import Metrics
from memindex.service.server.scheduler import Reply, Scheduler
from memindex.service.server.verifying import VERIFY

_AHEAD_MESSAGES = 128
_AHEAD_BYTES = 4 << 20
_ENDS_THE_STREAM = (IndexChangedError, OverloadedError, UnavailableError)
"""These are no fault of one generation."""


@dataclass(slots=True)
class _Received:
    request: bytes
    outcome: asyncio.Future[Reply] | Reply


class Stream:
    def __init__(
        self, context: Any, scheduler: Scheduler, admission: Admission, metrics: Metrics
    ) -> None:
        self._context = context
        self._scheduler = scheduler
        self._admission = admission
        self._metrics = metrics
        self._unanswered: deque[_Received] = deque()
        self._answered = asyncio.Event()
        self._written = asyncio.Event()
        self._reader = asyncio.create_task(self._read())
        self._reader.add_done_callback(lambda _: self._answered.set())

    def stop(self) -> None:
        """Answer what has been read, then tell the client to go elsewhere with the rest."""
        self._reader.cancel()

    async def serve(self) -> Failure | None:
        """Run to the end of the stream, and give the reason if that came early."""
        try:
            if failure := await self._write():
                return failure
            if self._reader.cancelled():
                return Failure(UnavailableError, "the server is stopping")
            return self._reader.result()
        finally:
            self._reader.cancel()
            while self._unanswered:
                if isinstance(pending := self._unanswered.pop().outcome, asyncio.Future):
                    pending.cancel()

    async def _read(self) -> Failure | None:
        context, admission, unanswered = self._context, self._admission, self._unanswered
        while (data := await context.read()) is not grpc.aio.EOF:
            if failure := admission.hold(context, len(data)):
                return failure
            # A client that did not wait for its last answer is likely to send more.
            pending = self._scheduler.submit(VERIFY, data, more=bool(unanswered))
            unanswered.append(_Received(data, pending))
            pending.add_done_callback(partial(self._keep, unanswered[-1]))
            # Not reading is the back-pressure: HTTP/2 then stops the client's writes.
            while unanswered and (
                len(unanswered) >= _AHEAD_MESSAGES
                or admission.held_by(context) >= _AHEAD_BYTES
                or admission.is_full
            ):
                self._written.clear()
                await self._written.wait()
        return None

    def _keep(self, generation: _Received, pending: asyncio.Future[Reply]) -> None:
        if not self._unanswered:  # the stream has ended
            return
        answer = pending.result()
        if isinstance(answer, bytes):
            answer = self._admission.hold(self._context, len(answer) * ANSWER_COPIES) or answer
        generation.outcome = answer
        self._answered.set()

    async def _write(self) -> Failure | None:
        unanswered, succeeded = self._unanswered, self._metrics.generations.labels("OK")
        while unanswered or not self._reader.done():
            if not unanswered or isinstance(answer := unanswered[0].outcome, asyncio.Future):
                self._answered.clear()
                await self._answered.wait()
                continue
            size = len(unanswered[0].request)
            if isinstance(answer, bytes):
                succeeded.inc()
                size += len(answer) * ANSWER_COPIES
            elif issubclass(answer.kind, _ENDS_THE_STREAM):
                return answer
            else:
                answer = self._error_response(unanswered[0].request, answer)
            try:
                await self._context.write(answer)
            except grpc.aio.InternalError:
                return Failure(CancelledError, "the client has gone")
            unanswered.popleft()
            self._admission.release(self._context, size)
            self._written.set()
        return None

    def _error_response(self, request: bytes, failure: Failure) -> bytes:
        self._metrics.generations.labels(failure.status.name).inc()
        error = pb.VerifyResponse.Error(code=failure.status.value[0], message=failure.message)
        response = pb.VerifyResponse(error=error)
        with suppress(ArgumentError):
            response.id = parse(pb.VerifyRequest, request).id
        return response.SerializeToString()
