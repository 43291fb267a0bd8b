"""The asyncio client: the blocking one on threads, so that tokenizing too stays off the loop."""

import asyncio
import threading
from collections.abc import AsyncIterable, AsyncIterator, Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context
from functools import wraps
from typing import Any, NamedTuple, Self, TypeVar

from memindex._core import Cancellation
from memindex.base.arrays import Tokens
from memindex.index.api import DEFAULT_MIN_LENGTH, Index
from memindex.index.backend import cancellation
from memindex.index.opening import Location, is_address, open_folder, resolve
from memindex.index.operations import QueryMethods
from memindex.index.operations.base import Asynchronous
from memindex.index.queries import Query
from memindex.index.results import Info
from memindex.service.client.remote import open_remote
from memindex.service.client.stream import Generations, Verdict, VerifyStream
from memindex.service.wire import DEFAULT_SOURCES

T = TypeVar("T")

_CONCURRENT_CALLS = 64
_VERDICTS_AHEAD = 256


class DocumentSlice(NamedTuple):
    """A slice of a document, already read. `length` is the whole document's."""

    number: int
    length: int
    source: str
    row: int
    id: str | None
    metadata: dict[str, Any]
    tokens: Tokens
    text: str | None


async def _run(pool: ThreadPoolExecutor | None, work: Callable[[], T]) -> T:
    cancel, context = Cancellation(), copy_context()
    context.run(cancellation.set, cancel)
    try:
        return await asyncio.get_running_loop().run_in_executor(pool, context.run, work)
    finally:
        cancel.cancel()


async def open_async(index: Location | None = None, **options: Any) -> "AsyncIndex":
    """As `memindex.open`, for asyncio."""
    location = resolve(index)
    open_ = open_remote if is_address(location) else open_folder
    return AsyncIndex(await _run(None, lambda: open_(location, **options)))


class AsyncIndex(Asynchronous, QueryMethods):
    """The queries of `Index` as coroutines. Cancelling one stops its work on the server."""

    def __init__(self, blocking: Index) -> None:
        self.blocking = blocking
        self._pool = ThreadPoolExecutor(_CONCURRENT_CALLS, "memindex-client")

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        return AsyncIndex, (self.blocking,)

    async def close(self) -> None:
        await asyncio.to_thread(self.blocking.close)

    @property
    def info(self) -> Info:
        return self.blocking.info

    async def document(self, number: int, start: int = 0, stop: int | None = None) -> DocumentSlice:
        """Tokens `start` to `stop` of a document, with its label."""

        def read() -> DocumentSlice:
            whole = self.blocking.document(number)
            tokens, tokenizer = whole[start:stop].tokens, self.blocking.tokenizer
            label = whole.source, whole.row, whole.id, whole.metadata
            text = tokenizer.decode(tokens) if tokenizer else None
            return DocumentSlice(whole.number, len(whole), *label, tokens, text)

        return await _run(self._pool, read)

    async def verify(
        self,
        generations: Generations | AsyncIterable[tuple[Any, Query]],
        min_length: int = DEFAULT_MIN_LENGTH,
        sources: int = DEFAULT_SOURCES,
    ) -> AsyncIterator[Verdict]:
        """As `memindex.service.verify`. The generations may come from an async iterable."""
        loop = asyncio.get_running_loop()
        puller = None
        if isinstance(generations, AsyncIterable):
            generations = puller = _Puller(generations, loop)
        verification = VerifyStream(self.blocking, generations, min_length, sources)
        arrived: asyncio.Queue[Verdict | BaseException | None] = asyncio.Queue()
        room = threading.Semaphore(_VERDICTS_AHEAD)

        def relay() -> None:
            end = None
            try:
                for verdict in verification.verdicts():
                    loop.call_soon_threadsafe(arrived.put_nowait, verdict)
                    room.acquire()
            except BaseException as error:
                end = error
            with suppress(RuntimeError):  # the loop has closed
                loop.call_soon_threadsafe(arrived.put_nowait, end)

        threading.Thread(target=relay, name="memindex-verify", daemon=True).start()
        try:
            while isinstance(outcome := await arrived.get(), Verdict):
                room.release()
                yield outcome
            if outcome is not None:
                raise outcome
        finally:
            verification.cancel()
            room.release(_VERDICTS_AHEAD)
            if puller:
                puller.cancel()


def _awaitable(name: str) -> Any:
    @wraps(method := getattr(Index, name))
    async def call(self: AsyncIndex, /, *arguments: Any, **keywords: Any) -> Any:
        return await _run(self._pool, lambda: method(self.blocking, *arguments, **keywords))

    return call


for _name in dir(QueryMethods):
    if not _name.startswith("_"):
        setattr(AsyncIndex, _name, _awaitable(_name))


class _Puller(Iterator[T]):
    """An async iterable, as an iterator for another thread."""

    def __init__(self, source: AsyncIterable[T], loop: asyncio.AbstractEventLoop) -> None:
        self._source = aiter(source)
        self._loop = loop
        self._pending: Future[T] | None = None

    def __next__(self) -> T:
        self._pending = asyncio.run_coroutine_threadsafe(self._next(), self._loop)
        try:
            return self._pending.result()
        except StopAsyncIteration:
            raise StopIteration from None

    async def _next(self) -> T:
        return await anext(self._source)

    def cancel(self) -> None:
        if self._pending:
            self._pending.cancel()
