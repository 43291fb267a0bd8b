"""The record of finished shards, from which an interrupted command goes on.

Each run appends to a file of its own, a line a shard. A line says which stretch of which task the
shard holds, so any chain of lines from a task's start to its end is that task's result, whichever
processes wrote them. Nothing is synced: a lost line costs only its shard.
"""

import json
import threading
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from memindex import _core
from memindex.index.manifest import ShardEntry
from memindex.indexing.documents import Cursor
from memindex.indexing.folder import fresh_name, stem_of


@dataclass(frozen=True)
class Step:
    task: str
    start: Cursor
    end: Cursor | None
    """None in a task's last step."""
    shard: ShardEntry | None
    """None if the stretch gave no document."""
    erased: int
    lost: list[str]


class Journal:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._path = folder / fresh_name("journal")
        self._lock = threading.Lock()
        self._steps: dict[tuple[str, Cursor], Step] = {}
        self._files: dict[str, set[str]] = {}
        self.refresh()

    def refresh(self) -> None:
        """Take in what other processes have finished."""
        for path in sorted(self._folder.glob("journal-*")):
            for line in path.read_bytes().splitlines():
                with suppress(ValueError, TypeError, KeyError, FileNotFoundError):  # cut short
                    self._take_in(_parse(line), stem_of(path.name))

    def _take_in(self, step: Step, file: str) -> None:
        if (step.task, step.start) not in self._steps and self._is_whole(step.shard):
            self._steps[step.task, step.start] = step
            self._files.setdefault(step.task, set()).add(file)

    def _is_whole(self, shard: ShardEntry | None) -> bool:
        if shard is None:
            return True
        files = (self._folder / (shard.name + suffix) for suffix in _core.SHARD_SUFFIXES)
        return sum(file.stat().st_size for file in files) == shard.bytes

    def record(self, step: Step) -> None:
        with self._lock:
            with self._path.open("a") as file:
                file.write(json.dumps(asdict(step)) + "\n")
            self._steps.setdefault((step.task, step.start), step)
            self._files.setdefault(step.task, set()).add(self._path.name)

    def has(self, task: str, start: Cursor) -> bool:
        return (task, start) in self._steps

    def chain(self, task: str, start: Cursor | None) -> tuple[list[Step], Cursor | None]:
        """The finished steps from `start` on, and where the work goes on, if any is left."""
        steps = []
        while start is not None and (step := self._steps.get((task, start))):
            steps.append(step)
            start = step.end
        return steps, start

    def stems(self, tasks: set[str]) -> set[str]:
        """The files that hold the finished work of these tasks."""
        shards = {s.shard.name for s in self._steps.values() if s.shard and s.task in tasks}
        return shards.union(*(self._files.get(task, ()) for task in tasks))

    def has_other_tasks(self, tasks: set[str]) -> bool:
        return not tasks.issuperset(self._files)


def _parse(line: bytes) -> Step:
    fields = json.loads(line)
    fields["start"] = Cursor(*fields["start"])
    fields["end"] = fields["end"] and Cursor(*fields["end"])
    fields["shard"] = fields["shard"] and ShardEntry(**fields["shard"])
    return Step(**fields)
