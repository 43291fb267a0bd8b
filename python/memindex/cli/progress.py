"""Progress on standard error: bars on a terminal, and a line now and then in a log."""

import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from memindex.base.progress import Progress, Stage
from memindex.base.wording import printable
from memindex.cli.common import tell

if TYPE_CHECKING:
    from rich.progress import TaskID

_SECONDS_BETWEEN_LINES = 30


@dataclass
class _Count:
    total: int | None
    done: int
    remark: str = ""

    def __str__(self) -> str:
        total = "" if self.total is None else f" of about {self.total:,}"
        return ", ".join(filter(None, [f"{self.done:,}{total} tokens", self.remark]))


class _Lines(Progress):
    def __init__(self) -> None:
        self._counts: dict[Stage, _Count] = {}
        self._last_line = time.monotonic()

    def note(self, message: str) -> None:
        tell(message)

    warn = note

    def begin(self, stage: Stage, tokens: int | None, done: int = 0) -> None:
        self._counts[stage] = _Count(tokens, done)

    def advance(self, stage: Stage, tokens: int) -> None:
        self._counts[stage].done += tokens
        if time.monotonic() - self._last_line > _SECONDS_BETWEEN_LINES:
            self._last_line = time.monotonic()
            tell("; ".join(f"{name}: {count}" for name, count in self._counts.items()))

    def remark(self, stage: Stage, text: str) -> None:
        self._counts[stage].remark = text

    def end(self, stage: Stage) -> None:
        del self._counts[stage]

    def close(self) -> None:
        pass


class _Bars(Progress):
    def __init__(self) -> None:
        from rich import console, progress

        self._bars = progress.Progress(
            progress.SpinnerColumn(),
            progress.TextColumn("{task.description}"),
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            progress.TextColumn("{task.completed:,.0f} tokens"),
            progress.TextColumn("{task.fields[remark]}", markup=False),
            progress.TimeElapsedColumn(),
            progress.TimeRemainingColumn(),
            console=console.Console(stderr=True),
            transient=True,
            redirect_stdout=False,
            speed_estimate_period=3600,  # shards finish minutes apart
        )
        self._stages: dict[Stage, TaskID] = {}

    def note(self, message: str) -> None:
        self._bars.console.out(printable(message), highlight=False)

    warn = note

    def begin(self, stage: Stage, tokens: int | None, done: int = 0) -> None:
        self._stages[stage] = self._bars.add_task(stage, total=tokens, completed=done, remark="")
        self._bars.start()

    def advance(self, stage: Stage, tokens: int) -> None:
        self._bars.advance(self._stages[stage], tokens)

    def remark(self, stage: Stage, text: str) -> None:
        self._bars.update(self._stages[stage], remark=printable(text))

    def end(self, stage: Stage) -> None:
        self._bars.remove_task(self._stages.pop(stage))
        if not self._stages:
            self.close()

    def close(self) -> None:
        self._bars.stop()


@contextmanager
def showing_progress() -> Iterator[Progress]:
    """The display, which is cleared at the end however the work ends."""
    progress = _Bars() if sys.stderr.isatty() else _Lines()
    with closing(progress):
        yield progress
