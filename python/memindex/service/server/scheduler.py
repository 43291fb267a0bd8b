"""Takes requests from the event loop to worker threads, and joins the small ones on the way.

Small, large and open-ended requests have threads of their own, so that no kind waits for another.
"""

import asyncio
import logging
import traceback
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from memindex._core import Cancellation
from memindex.errors import ArgumentError, DamagedIndexError, Error
from memindex.index.backend import cancellation
from memindex.service.errors import Failure
from memindex.service.limits import Limits
from memindex.service.server.decoding import decode
from memindex.service.server.methods import Method, Work
from memindex.service.server.metrics import Metrics
from memindex.service.server.snapshots import Snapshot, Snapshots
from memindex.service.wire import DecodedRequest

log = logging.getLogger("memindex.service")

Reply = bytes | Failure
"""A serialized response, or why there is none."""

_SMALL_BYTES = 64 << 10
_BATCH_BYTES = 512 << 10
_LINGER_SECONDS = 0.005
"""The longest that a generation waits for those behind it on its stream."""
_SMALL_THREADS, _LARGE_THREADS, _OPEN_ENDED_THREADS = 16, 4, 4


class _SearchKey(NamedTuple):
    """Requests can share a search if these are equal."""

    method: Method
    snapshot: Snapshot
    settings: tuple[tuple[str, Any], ...] | None
    """None for a large request, which is decoded only when a thread is free to search it."""


@dataclass(slots=True)
class _Pending:
    """One request, from its arrival to its answer."""

    data: bytes
    answer: asyncio.Future[Reply]
    request: DecodedRequest | None = None
    is_repeated: bool = False


@dataclass
class _Group:
    kind: _SearchKey
    jobs: list[_Pending] = field(default_factory=list)
    size: int = 0
    waiting: int = 0
    cancel: Cancellation = field(default_factory=Cancellation)
    timer: asyncio.Handle | None = None

    def on_done(self, answer: asyncio.Future[Reply]) -> None:
        self.waiting -= 1
        if not self.waiting and answer.cancelled() and self.timer is None:
            self.cancel.cancel()
            self.jobs = []


class Scheduler:
    """To be used from one event loop."""

    def __init__(
        self, snapshots: Snapshots, limits: Limits, metrics: Metrics, threads: int
    ) -> None:
        self._snapshots = snapshots
        self._limits = limits
        self._metrics = metrics
        self._loop = asyncio.get_running_loop()
        self._small = ThreadPoolExecutor(max(_SMALL_THREADS, threads), "memindex-small")
        self._large = ThreadPoolExecutor(_LARGE_THREADS, "memindex-large")
        self._open_ended = ThreadPoolExecutor(_OPEN_ENDED_THREADS, "memindex-open-ended")
        self._forming: dict[_SearchKey, _Group] = {}
        self._reviews: set[asyncio.Task[None]] = set()

    def submit(self, method: Method, data: bytes, more: bool = False) -> asyncio.Future[Reply]:
        """Cancelling the future stops the search, once no other request shares it.

        With `more`, the caller expects further requests at once, and waiting for them pays.
        """
        job = _Pending(data, self._loop.create_future())
        self._enqueue(method, job, more)
        return job.answer

    def _enqueue(self, method: Method, job: _Pending, more: bool) -> None:
        snapshot = self._snapshots.current
        own_pool: ThreadPoolExecutor | None
        if len(job.data) > _SMALL_BYTES:
            kind, own_pool = _SearchKey(method, snapshot, None), self._large
        else:
            try:
                job.request, settings = self._read(method, snapshot, job.data)
            except Error as error:
                job.answer.set_result(Failure.of(error))
                return
            kind = _SearchKey(method, snapshot, tuple(settings.items()))
            own_pool = self._open_ended if method.open_ended(job.request, settings) else None

        group = None if own_pool else self._forming.get(kind)
        if group is None:
            group = _Group(kind)
            snapshot.users += 1
        job.answer.add_done_callback(group.on_done)
        group.jobs.append(job)
        group.size += len(job.data)
        group.waiting += 1

        if own_pool:
            own_pool.submit(self._work, group)
        elif group.timer is None:
            # Even with no delay, the requests that the loop already has in hand join first.
            self._forming[kind] = group
            delay = _LINGER_SECONDS if more else 0
            group.timer = self._loop.call_later(delay, self._start_small, group)
        elif group.size >= _BATCH_BYTES:
            group.timer.cancel()
            self._start_small(group)

    def close(self) -> None:
        for pool in (self._small, self._large, self._open_ended):
            pool.shutdown(cancel_futures=True)

    def _start_small(self, group: _Group) -> None:
        del self._forming[group.kind]
        group.timer = None
        if not group.waiting:
            group.jobs = []
        self._small.submit(self._work, group)

    def _work(self, group: _Group) -> None:
        jobs, snapshot = group.jobs, group.kind.snapshot
        if jobs and not snapshot.withdrawn:
            cancellation.set(group.cancel)
            self._metrics.batch_requests.observe(len(jobs))
            with self._metrics.searches.track_inprogress():
                answers = self._answer(group.kind, jobs)
        else:
            answers = []
        may_answer = self._snapshots.may_answer(snapshot)
        self._loop.call_soon_threadsafe(self._finish, group.kind, jobs, answers, may_answer)

    def _finish(
        self, kind: _SearchKey, jobs: list[_Pending], answers: list[Reply], may_answer: bool
    ) -> None:
        kind.snapshot.users -= 1
        for answer in answers:
            if isinstance(answer, Failure) and answer.kind is DamagedIndexError:
                self._snapshots.report_damage(kind.snapshot, answer)
        if may_answer and not kind.snapshot.withdrawn:
            _deliver(jobs, answers)
        else:
            self._reviews.add(review := asyncio.create_task(self._review(kind, jobs, answers)))
            review.add_done_callback(self._reviews.remove)

    async def _review(self, kind: _SearchKey, jobs: list[_Pending], answers: list[Reply]) -> None:
        """After a commit or damage: give the answers if they still stand, or search once more."""
        await self._snapshots.examine(kind.snapshot)
        if not (failure := kind.snapshot.withdrawn):
            _deliver(jobs, answers)
            return
        if not kind.snapshot.holds_erased_text:  # a search that met no damage was right
            for job, answer in zip(jobs, answers, strict=False):
                if isinstance(answer, bytes):
                    _deliver([job], [answer])
        for job in jobs:
            if job.is_repeated or self._snapshots.current.withdrawn:
                _deliver([job], [self._snapshots.current.withdrawn or failure])
            elif not job.answer.done():
                job.is_repeated = True
                self._enqueue(kind.method, job, more=False)

    def _answer(self, kind: _SearchKey, jobs: list[_Pending]) -> list[Reply]:
        method, snapshot, _ = kind
        try:
            if kind.settings is None:
                request, settings = self._read(method, snapshot, jobs[0].data)
                requests = [request]
            else:
                requests = [job.request for job in jobs if job.request]
                settings = dict(kind.settings)
            work = Work(requests, snapshot.index, self._limits)
            answers: list[Reply] = []
            for response in method.run(work, **settings):
                response.fingerprint = snapshot.info.fingerprint
                answers.append(response.SerializeToString())
            self._metrics.tokens.inc(work.tokens)
            return answers
        except Error as error:
            failure = Failure.of(error)
        except BaseException as error:  # a Rust panic is no Exception
            # The message might quote a query, so only the type and the place are logged.
            place = "".join(traceback.format_tb(error.__traceback__))
            log.error("%s failed with %s:\n%s", method.name, type(error).__name__, place)
            failure = Failure(Error, f"the server failed with {type(error).__name__}")
        if len(jobs) == 1 or not issubclass(failure.kind, ArgumentError | DamagedIndexError):
            return [failure] * len(jobs)
        # The fault may lie with one request, and the others are owed their answers.
        half = len(jobs) // 2
        return self._answer(kind, jobs[:half]) + self._answer(kind, jobs[half:])

    def _read(
        self, method: Method, snapshot: Snapshot, data: bytes
    ) -> tuple[DecodedRequest, dict[str, Any]]:
        request = decode(method.request_type, data, self._limits)
        snapshot.check(request.fields.expect)
        return request, method.settings_of(request)


def _deliver(jobs: list[_Pending], answers: list[Reply]) -> None:
    for job, answer in zip(jobs, answers, strict=True):
        if not job.answer.done():
            job.answer.set_result(answer)
