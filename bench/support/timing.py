"""Wall-clock timing of calls and of whole commands."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple, TypeVar

T = TypeVar("T")

MEMINDEX = (sys.executable, "-m", "memindex")


def timed(work: Callable[[], T]) -> tuple[float, T]:
    """The seconds that one call takes, and its result."""
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def seconds(work: Callable[[], object], repeats: int = 5, budget: float = 2.0) -> float:
    """The median of `repeats` calls, or of fewer once `budget` seconds have gone."""
    times: list[float] = []
    while len(times) < repeats and sum(times) < budget:
        times.append(timed(work)[0])
    return median(times)


def warm_seconds(work: Callable[[], T]) -> tuple[float, T]:
    """The time of a call whose pages an untimed call has mapped already, and its result."""
    result = work()
    return seconds(work, repeats=3, budget=1.0), result


def in_turns(*works: Callable[[], object], turns: int) -> list[float]:
    """The median seconds of each. They alternate, so that a busy machine slows them all."""
    times = [[timed(work)[0] for work in works] for _ in range(turns)]
    return [median(column) for column in zip(*times, strict=True)]


def each(call: Callable[[Any], T], items: Sequence[Any]) -> Callable[[], list[T]]:
    """The work of one call for each item."""
    return lambda: list(map(call, items))


def machine_is_busy() -> bool:
    """Whether other programs take over half a core while this one sleeps. False if unknown."""
    statistics = Path("/proc/stat")

    def busy_seconds() -> float:
        user, nice, system = map(int, statistics.read_text().split(maxsplit=4)[1:4])
        return (user + nice + system) / os.sysconf("SC_CLK_TCK")

    if not statistics.exists():
        return False
    before = busy_seconds()
    elapsed, _ = timed(lambda: time.sleep(0.3))
    return busy_seconds() - before > elapsed / 2


class Run(NamedTuple):
    seconds: float
    cpu_seconds: float
    stdout: str


def run(command: Sequence[object], **options: Any) -> Run:
    """Run a command to its end. A failure raises, with what it printed."""
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
        start = time.perf_counter()
        process = subprocess.Popen(list(map(str, command)), stdout=out, stderr=err, **options)
        _, status, usage = os.wait4(process.pid, 0)
        elapsed = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        out.seek(0)
        err.seek(0)
        if process.returncode:
            raise RuntimeError(f"{process.args!r} gave {process.returncode}:\n{err.read()[-4000:]}")
        return Run(elapsed, usage.ru_utime + usage.ru_stime, out.read())
