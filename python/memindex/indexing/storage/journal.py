"""The record of finished shards, from which an interrupted command goes on.

Each run appends to a file of its own, a line a shard. A line says which stretch of which task the
shard holds, so any chain of lines from a task's start to its end is that task's result, whichever
processes wrote them. Nothing is synced: a lost line costs only its shard.
"""

import json
import threading
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass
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


class Gap(NamedTuple):
    """A stretch of a task that no step covers."""

    start: Cursor
    end: Cursor | None
    steps_before: int


class Journal:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._path = folder / _core.fresh_name("journal")
        self._lock = threading.Lock()
        self._tasks: dict[str, dict[Cursor, Step]] = {}
        self._seen: set[bytes] = set()
        self._files: dict[str, set[str]] = {}
        self.refresh()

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
            self._tasks.setdefault(step.task, {}).setdefault(step.start, step)

    def _is_whole(self, step: Step) -> bool:
        return step.shard is None or step.shard.is_stored(self._folder)

    def record(self, step: Step) -> None:
        fields = asdict(step)
        with self._lock:
            with self._path.open("a") as file:
                file.write(json.dumps([digest(fields), fields]) + "\n")
            self.take_in([step])

    def _walk(self, task: str) -> Iterator[Step | Gap]:
        steps = self._tasks.get(task, {})
        at: Cursor | None = Cursor()
        passed = 0
        while at is not None:
            # Reading can stop between documents, but not inside one.
            later = (start for start in steps if start > at and not start.offset)
            yield (stretch := steps.get(at) or Gap(at, min(later, default=None), passed))
            at, passed = stretch.end, passed + 1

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

    def stems(self, tasks: list[str]) -> set[str]:
        """The files that hold the finished work of these tasks."""
        shards = {shard.name for shard in self.shards(tasks)}
        return shards.union([self._path.name], *(self._files.get(task, ()) for task in tasks))

    def shards(self, tasks: Iterable[str] | None = None) -> list[ShardEntry]:
        """The finished shards of these tasks, or of all."""
        keys = self._tasks if tasks is None else tasks
        return [step.shard for key in keys for step in self.steps(key) if step.shard]


def _parse(line: bytes) -> Step:
    checksum, fields = json.loads(line)
    if checksum != digest(fields):
        raise ValueError("the line is damaged")
    fields["start"] = Cursor(*fields["start"])
    fields["end"] = fields["end"] and Cursor(*fields["end"])
    fields["shard"] = fields["shard"] and ShardEntry(**fields["shard"])
    fields["lost"] = [Loss(**loss) for loss in fields["lost"]]
    return Step(**fields)
