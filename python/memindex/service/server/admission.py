"""Keeps the server's memory bounded, by counting the calls and bytes that it holds."""

import asyncio
from typing import Any

import grpc

from memindex.errors import ArgumentError
from memindex.service.errors import Failure, OverloadedError
from memindex.service.limits import Limits
from memindex.service.server.metrics import Metrics

ANSWER_COPIES = 2
"""gRPC keeps a copy of an answer until the client has read it."""
_MOST_ARRIVING = 128
"""A message's size is known only once it has arrived, so only this many may take their time."""
_SECONDS_TO_ARRIVE = 0.5
"""How long a message may take while that many others are still arriving."""


class Admission:
    """To be used from one event loop."""

    def __init__(self, limits: Limits, metrics: Metrics) -> None:
        self._limits = limits
        # The last sixteenth is kept for small requests, so that large ones cannot lock them out.
        self._common_room = limits.queued_bytes - (limits.queued_bytes >> 4)
        self._held: dict[object, int] = {}
        self._bytes = self._arriving = 0
        metrics.open_calls.set_function(lambda: len(self._held))
        metrics.queued_bytes.set_function(lambda: self._bytes)

    @property
    def is_full(self) -> bool:
        return self._bytes >= self._common_room

    @property
    def is_idle(self) -> bool:
        return not self._held

    def enter(self, call: Any) -> None:
        """Count a call until gRPC has finished with it, which is after its answer was sent."""
        if len(self._held) >= self._limits.calls:
            raise OverloadedError(f"the server has {self._limits.calls:,} calls open: retry later")
        self._held[call] = 0
        call.add_done_callback(self._leave)

    def _leave(self, call: object) -> None:
        self._bytes -= self._held.pop(call)

    def held_by(self, call: object) -> int:
        return self._held.get(call, 0)

    def hold(self, call: object, size: int) -> Failure | None:
        """Count a message until it is released or its call ends, or say that there is no room."""
        room = self._limits.queued_bytes
        if size > room >> 12:
            room = self._common_room
        if self._bytes and self._bytes + size > room:
            return Failure(OverloadedError, "the server's queue is full: retry later")
        if call in self._held:
            self._held[call] += size
            self._bytes += size
        return None

    def release(self, call: object, size: int) -> None:
        if call in self._held:
            self._held[call] -= size
            self._bytes -= size

    async def receive(self, call: Any) -> bytes:
        """Read and hold the one message of a call."""
        if self._arriving < _MOST_ARRIVING:
            self._arriving += 1
            try:
                data = await call.read()
            finally:
                self._arriving -= 1
        else:
            try:
                data = await asyncio.wait_for(call.read(), _SECONDS_TO_ARRIVE)
            except TimeoutError:
                raise OverloadedError("too many requests are still arriving: retry later") from None
        if data is grpc.aio.EOF:
            raise ArgumentError("the call has no request message")
        if failure := self.hold(call, len(data)):
            raise failure.kind(failure.message)
        return bytes(data)
