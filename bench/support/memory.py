"""Control and measurement of the page cache and of memory, on Linux.

Only the benchmark's own files are evicted, and only its own child processes are capped.
"""

import ctypes
import os
import resource
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from testkit.footprint import anonymous_bytes

T = TypeVar("T")

PAGE = 4096

_EVICTIONS = 5
"""Read-ahead that was under way lands after an eviction, so it may take more than one."""


def load(*folders: Path) -> None:
    """Bring the files into the page cache."""
    buffer = bytearray(1 << 24)
    for path in (path for folder in folders for path in folder.rglob("*") if path.is_file()):
        with path.open("rb", buffering=0) as file:
            while file.readinto(buffer):
                pass


def evict(folder: Path) -> None:
    """Drop the files from the page cache, or fail: pages that some process has mapped stay."""
    paths = list(filter(Path.is_file, folder.rglob("*")))
    for _ in range(_EVICTIONS):
        for path in paths:
            with path.open("rb") as file:
                os.fsync(file.fileno())
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        if not (kept := sum(map(_cached_pages, paths))):
            return
        time.sleep(0.2)
    raise RuntimeError(f"{kept} pages of {folder} stay cached: on tmpfs, or open elsewhere?")


def _cached_pages(path: Path) -> int:
    if not (size := path.stat().st_size):
        return 0
    mapped = np.memmap(path, np.uint8, "r")
    flags = np.zeros(-(-size // resource.getpagesize()), np.uint8)
    library = ctypes.CDLL(None, use_errno=True)
    if library.mincore(mapped.ctypes, ctypes.c_size_t(size), flags.ctypes):
        raise OSError(ctypes.get_errno(), f"mincore failed on {path}")
    return int(np.count_nonzero(flags & 1))


def pages_read() -> int:
    """What this process has fetched from storage so far, read-ahead included."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_inblock * 512 // PAGE


def in_child(function: Callable[..., T], *arguments: Any) -> T:
    """Call it in a process of its own, whose mappings end with it."""
    with ProcessPoolExecutor(1, get_context("fork")) as pool:
        return pool.submit(function, *arguments).result()


def heap_growth(work: Callable[[], object]) -> int:
    """The most that anonymous memory grew during the call, sampled each millisecond."""

    def sample() -> None:
        while not done.wait(0.001):
            samples.append(anonymous_bytes())

    samples, done = [anonymous_bytes()], threading.Event()
    sampler = threading.Thread(target=sample)
    sampler.start()
    try:
        result = work()
        samples.append(anonymous_bytes())
        del result
    finally:
        done.set()
        sampler.join()
    return max(samples) - samples[0]


@dataclass(frozen=True)
class Cgroup:
    folder: Path
    limit_file: str
    peak_file: str

    def join(self) -> None:
        (self.folder / "cgroup.procs").write_text(str(os.getpid()))

    def limit(self, size: int) -> None:
        (self.folder / self.limit_file).write_text(str(size))

    def peak(self) -> int:
        return int((self.folder / self.peak_file).read_text())


@contextmanager
def memory_cgroup() -> Iterator[Cgroup]:
    """A new cgroup inside this process's own, so that every limit on that one still holds.

    Raises `OSError` where the user may not make one with a memory controller.
    """
    lines = Path("/proc/self/cgroup").read_text().splitlines()
    own = dict(line.split(":", 2)[1:] for line in lines)
    name = f"memindex-bench-{os.getpid()}"
    if "memory" in own:
        folder = Path(f"/sys/fs/cgroup/memory{own['memory']}", name)
        group = Cgroup(folder, "memory.limit_in_bytes", "memory.max_usage_in_bytes")
    else:
        group = Cgroup(Path(f"/sys/fs/cgroup{own['']}", name), "memory.max", "memory.peak")
    group.folder.mkdir()
    try:
        group.peak()
        yield group
    finally:
        group.folder.rmdir()
