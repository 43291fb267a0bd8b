"""The record of finished shards, from which an interrupted command goes on.

Each run appends to a file of its own, a line a shard. A line says which stretch of which task the
shard holds, so any chain of lines from a task's start to its end is that task's result, whichever
processes wrote them. Nothing is synced: a lost line costs only its shard.

A merge is a longer step, which may run on through later tasks. Where several steps start at one
place, the longest is taken. A merge's line is synced, because its runs are then deleted.
"""

import json
import os
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from memindex import _core
from memindex.base.losses import Loss
from memindex.errors import Error
from memindex.index.manifest import ShardEntry
from memindex.indexing.documents.inputs import digest
from memindex.indexing.documents.stream import Cursor


@dataclass(frozen=True)
class Step:
    task: str
    start: Cursor
    end: Cursor | None
    """None in a task's last step."""
    shard: ShardEntry | None
    """None if the stretch gave no document."""
    erased: int
    """Documents that tombstones kept out."""
    documents_read: int
    """In the parts that end in this stretch, as their readers counted them."""
    lost: list[Loss]
    """In those parts."""
    later: list[str] = field(default_factory=list)
    """The tasks after `task` that it runs on into. Then `end` lies in the last."""

    @classmethod
    def whole(cls, task: str, shard: ShardEntry | None) -> "Step":
        """All of a task that reads no input."""
        return cls(task, Cursor(), None, shard, 0, 0, [])

    @classmethod
    def joined(cls, steps: Sequence["Step"]) -> "Step":
        """Consecutive steps as one, which does not name its shard yet."""
        later = list(steps[0].later)
        for before, step in pairwise(steps):
            later += step.later if before.end else [step.task, *step.later]
        return cls(
            steps[0].task,
            steps[0].start,
            steps[-1].end,
            None,
            sum(step.erased for step in steps),
            sum(step.documents_read for step in steps),
            [loss for step in steps for loss in step.lost],
            later,
        )

    def reach(self) -> tuple[int, bool, Cursor]:
        """Orders steps that start at one place by their length."""
        return len(self.later), self.end is None, self.end or Cursor()


class Gap(NamedTuple):
    """A stretch of a task that no step covers."""

    start: Cursor
    end: Cursor | None
    steps_before: int


class Journal:
    def __init__(self, folder: Path, plan: Sequence[str] = ()) -> None:
        """`plan` has the keys of consecutive tasks. A step may run on only through those."""
        self._folder, self._plan = folder, list(plan)
        self._path = folder / _core.fresh_name("journal")
        self._lock = threading.Lock()
        self._tasks: dict[str, dict[Cursor, list[Step]]] = {}
        self._planned: dict[str, list[Step | Gap]] | None = None
        self._seen: set[bytes] = set()
        self._files: dict[str, set[str]] = {}
        self.refresh()

    @classmethod
    def of_shards(cls, folder: Path, shards: Sequence[ShardEntry]) -> tuple["Journal", list[str]]:
        """For merging committed shards, and its plan. Each is a finished task of its own name."""
        plan = [shard.name for shard in shards]
        journal = cls(folder, plan)
        journal.take_in(Step.whole(shard.name, shard) for shard in shards)
        return journal, plan

    def refresh(self) -> None:
        """Take in what other processes have finished."""
        for path in sorted(self._folder.glob("journal-*")):
            for line in path.read_bytes().splitlines():
                # A line may be damaged or cut short, and its shard may have gone.
                with suppress(ValueError, TypeError, FileNotFoundError):
                    if line not in self._seen and self._is_whole(step := _parse(line)):
                        self.take_in([step])
                        self._seen.add(line)
                        self._files.setdefault(step.task, set()).add(path.name)

    def take_in(self, steps: Iterable[Step]) -> None:
        for step in steps:
            if step not in (
                known := self._tasks.setdefault(step.task, {}).setdefault(step.start, [])
            ):
                known.append(step)
                self._planned = None

    def _is_whole(self, step: Step) -> bool:
        return step.shard is None or step.shard.is_stored(self._folder)

    def record(self, step: Step, *, durably: bool = False) -> None:
        fields = asdict(step)
        with self._lock:
            with self._path.open("a") as file:
                file.write(json.dumps([digest(fields), fields]) + "\n")
                if durably:
                    file.flush()
                    os.fsync(file.fileno())
            self.take_in([step])

    def _walk(self, task: str) -> list[Step | Gap]:
        """The stretches that start in a task."""
        if self._planned is None:
            self._planned = dict(self._walk_through(self._plan))
        return (self._planned if task in self._planned else dict(self._walk_through([task])))[task]

    def _walk_through(self, plan: list[str]) -> Iterator[tuple[str, list[Step | Gap]]]:
        entered: list[Cursor | None] = []  # where a step leaves the next tasks, last first
        for after, task in enumerate(plan, 1):
            steps = {
                start: max(usable, key=Step.reach)
                for start, known in self._tasks.get(task, {}).items()
                if (usable := [s for s in known if s.later == plan[after : after + len(s.later)]])
            }
            stretches: list[Step | Gap] = []
            at = entered.pop() if entered else Cursor()
            while at is not None:
                if step := steps.get(at):
                    stretches.append(step)
                    entered = [step.end, *[None] * len(step.later)]
                    at = entered.pop()
                else:
                    # Reading can stop between documents, but not inside one.
                    end = min((s for s in steps if s > at and not s.offset), default=None)
                    stretches.append(Gap(at, end, len(stretches)))
                    at = end
            yield task, stretches

    def steps(self, task: str) -> list[Step]:
        return [stretch for stretch in self._walk(task) if isinstance(stretch, Step)]

    def complete_steps(self, tasks: Iterable[str]) -> list[Step]:
        """What to commit. A gap would be documents silently left out."""
        keys = list(tasks)
        if any(map(self.gaps, keys)):
            raise Error("some shards were not finished: run the same command again")
        return [step for key in keys for step in self.steps(key)]

    def gaps(self, task: str) -> list[Gap]:
        return [stretch for stretch in self._walk(task) if isinstance(stretch, Gap)]

    def tokens(self, tasks: Iterable[str]) -> int:
        """In the finished steps of these tasks."""
        return sum(shard.tokens for shard in self.shards(tasks))

    def unplanned(self, besides: Iterable[str]) -> int:
        """How many finished shards are of tasks that the plan lacks."""
        plan = {*self._plan, *besides}
        return sum(bool(s.shard) and not plan >= {s.task, *s.later} for s in self.all_steps())

    def all_steps(self) -> Iterator[Step]:
        return (s for task in self._tasks.values() for known in task.values() for s in known)

    def stems(self, tasks: list[str]) -> set[str]:
        """The files that hold the finished work of these tasks."""
        shards = {shard.name for shard in self.shards(tasks)}
        return shards.union([self._path.name], *(self._files.get(task, ()) for task in tasks))

    def shards(self, tasks: Iterable[str] | None = None) -> list[ShardEntry]:
        """The finished shards of these tasks; or all, whether or not a plan can use them."""
        steps = self.all_steps() if tasks is None else (s for t in tasks for s in self.steps(t))
        return [step.shard for step in steps if step.shard]


def _parse(line: bytes) -> Step:
    checksum, fields = json.loads(line)
    if checksum != digest(fields):
        raise ValueError("the line is damaged")
    fields["start"] = Cursor(*fields["start"])
    fields["end"] = fields["end"] and Cursor(*fields["end"])
    fields["shard"] = fields["shard"] and ShardEntry(**fields["shard"])
    fields["lost"] = [Loss(**loss) for loss in fields["lost"]]
    return Step(**fields)
