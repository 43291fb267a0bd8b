"""Progress on standard error: bars on a terminal, and a line now and then in a log."""

import os
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from memindex.base.progress import Progress, Stage
from memindex.base.wording import printable
from memindex.cli.common import tell
from memindex.index.opening import local_folder
from memindex.indexing.storage.folder import reassurance

if TYPE_CHECKING:
    from rich.progress import TaskID

_SECONDS_A_LINE = 30
_INTERRUPTED = 130


class _Lines(Progress):
    def __init__(self) -> None:
        self._counts: dict[Stage, list[int]] = {}
        self._last_line = time.monotonic()

    def note(self, message: str) -> None:
        tell(message)

    warn = note

    def begin(self, stage: Stage, tokens: int, done: int = 0) -> None:
        self._counts[stage] = [done, tokens]

    def advance(self, stage: Stage, tokens: int) -> None:
        self._counts[stage][0] += tokens
        if time.monotonic() - self._last_line > _SECONDS_A_LINE:
            self._last_line = time.monotonic()
            counts = self._counts.items()
            tell("; ".join(f"{s}: {done:,} of about {all_:,} tokens" for s, (done, all_) in counts))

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

    def begin(self, stage: Stage, tokens: int, done: int = 0) -> None:
        self._stages[stage] = self._bars.add_task(stage, total=tokens, completed=done)
        self._bars.start()

    def advance(self, stage: Stage, tokens: int) -> None:
        self._bars.advance(self._stages[stage], tokens)

    def end(self, stage: Stage) -> None:
        self._bars.remove_task(self._stages.pop(stage))
        if not self._stages:
            self.close()

    def close(self) -> None:
        self._bars.stop()


@contextmanager
def showing_progress(index: str | None) -> Iterator[Progress]:
    """Also turns Ctrl-C, and the SIGTERM with which a scheduler ends a job, into a message."""
    progress = _Bars() if sys.stderr.isatty() else _Lines()
    handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield progress
    except KeyboardInterrupt:
        progress.close()
        tell(f"memindex: interrupted. {reassurance(local_folder(index))}")
        os._exit(_INTERRUPTED)  # without waiting for sorts, which cannot be stopped
    finally:
        signal.signal(signal.SIGTERM, handler)
        progress.close()
