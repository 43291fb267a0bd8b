"""What this process may use: memory under every enclosing cgroup, cores and disk."""

import ctypes
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_LIMIT_FILES = ("memory.max", "memory.high", "memory.limit_in_bytes")


def available_cpus() -> int:
    """The cores that this process may run on."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def memory_limit(proc: Path = Path("/proc")) -> int:
    """The machine's RAM, or the lowest limit on this process's cgroup and those above it."""
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    for folder in _cgroup_folders(proc):
        for name in _LIMIT_FILES:
            with suppress(OSError, ValueError):  # absent, or "max"
                limits.append(int((folder / name).read_text()))
    return min(limits)


def available_memory() -> int:
    """What other programs have left, where the system tells."""
    return _kilobytes("/proc/meminfo", "MemAvailable") or memory_limit()


def anonymous_memory() -> int:
    """What this process holds besides mapped files, where the system tells."""
    return _kilobytes("/proc/self/status", "RssAnon")


def peak_memory() -> int:
    """About the most anonymous memory that this process has held, where the system tells."""
    status = "/proc/self/status"
    return _kilobytes(status, "VmHWM") - _kilobytes(status, "RssFile")


def _kilobytes(path: str, field: str) -> int:
    with suppress(OSError):
        if found := re.search(rf"^{field}:\s*(\d+) kB", Path(path).read_text(), re.MULTILINE):
            return int(found[1]) * 1024
    return 0


def release_freed_memory() -> None:
    """Make glibc give back what has been freed, which still counts against the budget."""
    with suppress(AttributeError, OSError):
        ctypes.CDLL(None).malloc_trim(0)


def _cgroup_folders(proc: Path) -> Iterator[Path]:
    try:
        groups = [line.split(":", 2) for line in (proc / "self/cgroup").read_text().splitlines()]
        mounts = [line.split() for line in (proc / "self/mountinfo").read_text().splitlines()]
    except OSError:
        return
    for _, _, _, root, mount_point, *_, kind, _, options in mounts:
        for _, controllers, group in groups:
            version_1 = kind == "cgroup" and "memory" in controllers and "memory" in options
            if version_1 or (kind == "cgroup2" and not controllers):
                # A container may be shown only the part of the tree below `root`.
                inside = (
                    Path(group).relative_to(root) if Path(group).is_relative_to(root) else Path()
                )
                yield from (mount_point / level for level in (inside, *inside.parents))


def free_disk(folder: Path) -> int:
    """Free bytes where `folder` is, or will be."""
    folder = folder.absolute()
    return shutil.disk_usage(next(p for p in (folder, *folder.parents) if p.exists())).free
