"""Merging the shards of consecutive steps into large ones, for builds, `compact` and `remove`."""

import json
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import TypeVar

from memindex import _core
from memindex._core.merging import merge_shards
from memindex.base import machine
from memindex.base.arrays import Ints
from memindex.base.progress import Progress, Stage
from memindex.index.manifest import ShardEntry
from memindex.indexing.execution.gaps import Stopped
from memindex.indexing.execution.parallel import by_size
from memindex.indexing.execution.tasks import Job
from memindex.indexing.resources.merge_limit import MergeLimit, ShardSize
from memindex.indexing.storage import folder as files
from memindex.indexing.storage.journal import Journal, Step

_Item = TypeVar("_Item")
_SMALL_UNITS = 2**22
"""A smaller merge cannot keep all cores busy."""
_TAIL_SHARDS = 8
_TAIL_GROWTH = 4


@dataclass(frozen=True)
class Merge:
    """The shards of consecutive steps, which are to become one."""

    steps: Sequence[Step]
    size: ShardSize
    without: Sequence[Ints] = ()
    """For each shard, the documents to leave out."""

    @property
    def shards(self) -> list[ShardEntry]:
        return [step.shard for step in self.steps if step.shard]

    def run(self, job: Job, threads: int, memory: int, advance: Callable[[int], None]) -> Step:
        """Write the shard, and give the step that stands for all these. `advance` gets tokens."""
        name, done = _core.fresh_name("shard"), 0

        def report(share: float) -> None:
            nonlocal done
            before, done = done, int(share * self.size.tokens)
            advance(done - before)

        machine.release_freed_memory()
        entry = merge_shards(
            job.folder,
            [json.dumps(vars(shard)) for shard in self.shards],
            name,
            threads=threads,
            without=[numbers.tolist() for numbers in self.without],
            progress=report,
        )
        report(1)
        if entry:
            _core.prepare_shard(job.folder / name, job.shards, threads, memory)
        return replace(Step.joined(self.steps), shard=ShardEntry(**entry) if entry else None)

    def finish(self, job: Job, step: Step, journal: Journal) -> None:
        """Record the result, and free the disk of the runs."""
        journal.record(step, durably=True)
        files.delete_shards(job.folder, {shard.name for shard in self.shards} - job.committed)


def choose_merges(folder: Path, steps: Iterable[Step], limit: MergeLimit) -> list[Merge]:
    """Afterwards no two neighbours fit in one shard, so there are under twice the fewest.

    A split document is joined if it fits. If not, its pieces are merged only with each other.
    """
    groups: list[list[Merge]] = []
    for step in steps:
        if not groups or (step.shard and not step.shard.continues_at):
            groups.append([])
        groups[-1].append(Merge([step], ShardSize.of(folder, step.shard)))
    merges: list[Merge] = []
    for pack in _packed(groups, lambda group: _joined(group).size, limit):
        pieces = list(chain.from_iterable(pack))
        parts = _packed(pieces, lambda piece: piece.size, replace(limit, shard_tokens=None))
        merges += map(_joined, parts)
    return [merge for merge in merges if len(merge.shards) > 1]


def small_tail(shards: Sequence[ShardEntry], most_tokens: int) -> Sequence[ShardEntry]:
    """The last shards, if many small ones have gathered there that are worth merging.

    Together they are several times as large as any of them, so a token is merged only a few times.
    """
    tail: Sequence[ShardEntry] = ()
    total = largest = 0
    for count, shard in enumerate(reversed(shards), 1):
        total, largest = total + shard.tokens, max(largest, shard.tokens)
        if total > most_tokens or shard.continues_at:
            break
        if count >= _TAIL_SHARDS and total >= _TAIL_GROWTH * largest:
            tail = shards[-count:]
    return tail


def _packed(
    items: Sequence[_Item], size_of: Callable[[_Item], ShardSize], limit: MergeLimit
) -> Iterator[list[_Item]]:
    """Consecutive items, as many as fit at a time. One that does not fit comes alone."""
    pack: list[_Item] = []
    total = ShardSize()
    for item in items:
        size = size_of(item)
        if pack and not limit.fits(total + size):
            yield pack
            pack, total = [], ShardSize()
        pack.append(item)
        total += size
    if pack:
        yield pack


def _joined(merges: list[Merge]) -> Merge:
    steps = [step for merge in merges for step in merge.steps]
    return Merge(steps, sum((merge.size for merge in merges), ShardSize()))


def run_merges(
    job: Job, merges: Sequence[Merge], limit: MergeLimit, journal: Journal, progress: Progress
) -> None:
    """Do the merges in this process."""
    abandoned = threading.Event()

    def advance(tokens: int) -> None:
        if abandoned.is_set():  # after Ctrl-C, this process no longer holds the lock
            raise Stopped
        progress.advance(Stage.MERGING, tokens)

    def run(merge: Merge, threads: int) -> None:
        step = merge.run(job, threads, limit.memory * threads // limit.threads, advance)
        advance(0)
        merge.finish(job, step, journal)

    def is_small(merge: Merge) -> bool:
        fits = merge.size.memory(1) * limit.threads <= limit.memory
        return fits and merge.size.units < _SMALL_UNITS

    if not merges:
        return
    progress.begin(Stage.MERGING, sum(merge.size.tokens for merge in merges))
    try:
        by_size(run, merges, is_small, limit.threads)
    finally:
        abandoned.set()
    progress.end(Stage.MERGING)
