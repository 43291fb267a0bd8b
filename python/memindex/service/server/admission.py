"""Keeps the server's memory bounded, by counting the calls and bytes that it holds."""

from typing import Any

from memindex.service.errors import OverloadedError
from memindex.service.limits import Limits
from memindex.service.server.metrics import Metrics
from memindex.service.server.uploads import Uploads


class Admission:
    """To be used from one event loop."""

    def __init__(self, limits: Limits, metrics: Metrics) -> None:
        self._limits = limits
        # The last sixteenth is kept for small requests, so that large ones starve none.
        self._common_room = limits.queued_bytes - (limits.queued_bytes >> 4)
        self._uploads = Uploads()
        self.calls = 0
        self.bytes = 0
        metrics.open_calls.set_function(lambda: self.calls)
        metrics.queued_bytes.set_function(lambda: self.bytes)

    @property
    def full(self) -> bool:
        return self.bytes >= self._common_room

    def check_calls(self) -> None:
        if self.calls > self._limits.calls:
            raise OverloadedError(f"the server has {self._limits.calls:,} calls open: retry later")

    def check_room(self, size: int) -> None:
        room = self._limits.queued_bytes
        if size > room >> 12:
            room = self._common_room
        if self.bytes and self.bytes + size > room:
            raise OverloadedError("the server's queue is full: retry later")

    async def receive(self, context: Any) -> bytes:
        """The one message of a call."""
        data = await self._uploads.receive(context)
        self.check_room(len(data))
        return data
