"""Reading the one message of a call, whose size is known only once it has all arrived."""

import asyncio
import time
import types
from collections.abc import Generator
from contextlib import suppress
from typing import Any

import grpc

from memindex.errors import ArgumentError
from memindex.service.errors import OverloadedError

_MOST_UPLOADS = 128
"""Only so many may take their time, since each may be as large as a message can be."""
_QUICK_SECONDS = 0.5
"""What the others get."""
_SLOW_SECONDS = 0.2
"""A message that took this long to arrive may be large."""


class Uploads:
    """To be used from one event loop."""

    def __init__(self) -> None:
        self._arriving = 0
        self._turn = asyncio.Lock()
        self._copying_seconds = 0.0

    async def receive(self, context: Any) -> bytes:
        if self._arriving < _MOST_UPLOADS:
            self._arriving += 1
            try:
                data = await self._read(context)
            finally:
                self._arriving -= 1
        else:
            try:
                data = await asyncio.wait_for(context.read(), _QUICK_SECONDS)
            except TimeoutError:
                raise OverloadedError("too many requests are still arriving: retry later") from None
        if data is grpc.aio.EOF:
            raise ArgumentError("the call has no request message")
        return bytes(data)

    async def _read(self, context: Any) -> Any:
        """As `await context.read()`, except that slow messages take turns to finish.

        gRPC copies a message when its reader resumes, which holds up the loop. Large ones that were
        sent together arrive together, and every other call would wait for all their copies.
        """
        reader, began = context.read().__await__(), self._clock()
        try:
            arrival = next(reader)
        except StopIteration as finished:
            return finished.value
        with suppress(Exception):  # the reader meets it again, and knows what it means
            await _pass_on(arrival)
        if self._clock() - began < _SLOW_SECONDS:
            return await _resume(reader)
        # A reader that never resumed would never free its message.
        return await asyncio.shield(self._resume_in_turn(reader))

    async def _resume_in_turn(self, reader: Generator[Any, None, Any]) -> Any:
        async with self._turn:
            began = time.monotonic()
            data = await _resume(reader)
            self._copying_seconds += (took := time.monotonic() - began)
            await asyncio.sleep(0)  # the loop's clock catches up
            await asyncio.sleep(took)  # and other calls get as long as the copy took
        return data

    def _clock(self) -> float:
        """It stands still during those copies, so that they make no small message seem slow."""
        return time.monotonic() - self._copying_seconds


@types.coroutine
def _pass_on(future: Any) -> Generator[Any, None, None]:
    yield future


@types.coroutine
def _resume(reader: Generator[Any, None, Any]) -> Generator[Any, None, Any]:
    return (yield from reader)
