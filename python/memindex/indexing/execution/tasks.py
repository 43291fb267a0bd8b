"""Running tasks: the one path from documents to sorted runs, here, in shares and on Ray."""

import threading
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

from memindex import _core
from memindex.base import machine
from memindex.base.progress import Progress, Stage
from memindex.index.manifest import Manifest, ShardEntry
from memindex.indexing.documents.cutting import OVERLAP, Cutter, Filled
from memindex.indexing.documents.inputs import Reading
from memindex.indexing.execution.gaps import GapStream, Stopped
from memindex.indexing.execution.parallel import in_parallel
from memindex.indexing.execution.plan import Task
from memindex.indexing.resources.budget import Sizing
from memindex.indexing.storage.journal import Journal, Step
from memindex.indexing.storage.tombstones import Tombstones
from memindex.text import Tokenizer

_NO_LIMIT = 2**62


@dataclass(frozen=True)
class Job:
    """What the tasks of one change have in common."""

    folder: Path
    shards: int
    """How many the index is expected to have."""
    committed: frozenset[str]
    """The shards of the index as it stands, which only a commit may delete."""
    tokenizer: Tokenizer | None = None
    tombstones: Tombstones | None = None
    skip_bad: bool = False
    merges_runs: bool = True
    """Whether sorted runs are expected to be merged, and so never to reach the commit."""

    @classmethod
    def of(cls, folder: Path, manifest: Manifest) -> "Job":
        """For a change of the shards that an index has."""
        return cls(folder, len(manifest.shards), frozenset(s.name for s in manifest.shards))


@dataclass(frozen=True)
class Sorting:
    """The work of a build, as `Workers` take it."""

    job: Job
    sizing: Sizing
    plan: list[str]
    """The keys of all tasks, in order."""
    stage = Stage.SORTING

    @property
    def folder(self) -> Path:
        return self.job.folder

    def journal(self) -> Journal:
        return Journal(self.folder, self.plan)

    def run(self, tasks: Sequence[Task], journal: Journal, progress: Progress) -> None:
        run_tasks(self.job, tasks, self.sizing, journal, progress)


def run_tasks(
    job: Job, tasks: Sequence[Task], sizing: Sizing, journal: Journal, progress: Progress
) -> None:
    """Write whatever shards of these tasks the journal lacks."""
    total = sum(task.tokens for task in tasks)
    done = journal.tokens(task.key for task in tasks)
    for stage in (Stage.READING, Stage.SORTING):
        progress.begin(stage, total, done)
    # Once is enough, unless two earlier commands cut one long document in different places.
    while gaps := [(task, gap) for task in tasks for gap in journal.gaps(task.key)]:
        threads = max(1, sizing.threads // min(sizing.sorts, len(gaps)))
        reading = Reading(job.tokenizer, threads, job.skip_bad)
        readers = [_GapReader(job, GapStream(*gap, reading, progress), sizing) for gap in gaps]
        _SortingThreads(job, readers, journal, progress).run(sizing.sorts, threads)
    for stage in (Stage.READING, Stage.SORTING):
        progress.end(stage)


class _GapReader:
    """A gap of a task, read a shard at a time by whichever thread is free."""

    def __init__(self, job: Job, stream: GapStream, sizing: Sizing) -> None:
        self._job, self._stream, self._sizing = job, stream, sizing
        self._cutter: Cutter | None = None
        self._number = stream.gap.steps_before
        self.finished = False

    def fill(self, stop: threading.Event) -> tuple[Filled, Step]:
        """The next shard, and its step, which does not name the shard yet."""
        job, task = self._job, self._stream.task
        if self._cutter is None:
            found = self._stream.documents(stop)
            found = job.tombstones.mark(found, job.tokenizer) if job.tombstones else found
            self._cutter = Cutter(found, self._sizing.units)
        even = task.tokens // task.runs + 1
        target = self._sizing.run_tokens or min(
            even if self._number < task.runs - 1 else _NO_LIMIT,
            self._sizing.shard_tokens or _NO_LIMIT,
        )
        shard = self._cutter.fill(target, min(target, even))
        self._number += 1
        if not shard.end:
            self.finished, self._cutter = True, None
        return shard, replace(self._stream.step(shard.end), erased=shard.erased)


class _SortingThreads:
    """Each thread fills a shard, lets another thread use the reader, and sorts the shard.

    So a file that can only be read from the start still keeps every core sorting.
    """

    def __init__(
        self, job: Job, readers: list[_GapReader], journal: Journal, progress: Progress
    ) -> None:
        self._job, self._journal, self._progress = job, journal, progress
        self._waiting = deque(readers)
        self._unfinished = len(readers)
        self._changed = threading.Condition()
        self._stop = threading.Event()
        self._abandoned = False

    def run(self, sorts: int, threads_each: int) -> None:
        """After a failure, running sorts finish and are kept. Ctrl-C abandons them."""
        try:
            in_parallel(lambda _: self._work(threads_each), range(sorts), sorts)
        finally:
            self._abandoned = True
            self._halt()

    def _halt(self) -> None:
        with self._changed:
            self._stop.set()
            self._changed.notify_all()

    def _work(self, threads: int) -> None:
        # Another thread waits for the disk, while this one sorts the next shard.
        with ThreadPoolExecutor(1) as disk:
            saving: Future[None] | None = None
            try:
                while reader := self._take():
                    shard, step = self._fill(reader)
                    name, units = _core.fresh_name("shard"), shard.writer.units
                    written = self._sort(shard, name)
                    earlier, saving = saving, disk.submit(self._save, step, written)
                    if written and not self._job.merges_runs:
                        stem, memory = self._job.folder / name, _core.shard_memory(units)
                        _core.prepare_shard(stem, self._job.shards, threads, memory)
                    if earlier:
                        earlier.result()
            except Stopped:
                pass
            except BaseException:
                self._halt()
                raise
        if saving:
            saving.result()

    def _take(self) -> _GapReader | None:
        with self._changed:
            self._changed.wait_for(
                lambda: self._waiting or not self._unfinished or self._stop.is_set()
            )
            return self._waiting.popleft() if self._waiting and not self._stop.is_set() else None

    def _fill(self, reader: _GapReader) -> tuple[Filled, Step]:
        shard, step = reader.fill(self._stop)
        with self._changed:
            if reader.finished:
                self._unfinished -= 1
            else:
                self._waiting.appendleft(reader)  # at the front, so that few readers are open
            self._changed.notify_all()
        return shard, step

    def _sort(self, shard: Filled, name: str) -> _core.UnsyncedShard | None:
        if not shard.writer.documents:
            return None
        if shard.writer.units > OVERLAP:
            machine.release_freed_memory()
        return shard.writer.finish(self._job.folder / name, shard.overlap)

    def _save(self, step: Step, written: _core.UnsyncedShard | None) -> None:
        if written:
            step = replace(step, shard=ShardEntry(**written.sync()))
        if not self._abandoned:  # after Ctrl-C, this process no longer holds the lock
            self._journal.record(step)
            self._progress.advance(Stage.SORTING, step.shard.tokens if step.shard else 0)
