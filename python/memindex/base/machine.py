"""What this process may use: cores and memory, under cgroups and Slurm, and disk."""

import ctypes
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

_PROC = Path("/proc")


def available_cpus(proc: Path = _PROC) -> int:
    """The cores that this process may run on, within any CPU quota and its Slurm allocation."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    slurm = _slurm("CPUS_PER_TASK") or _slurm_share(_slurm("CPUS_ON_NODE"))
    return min(filter(None, [cores or 1, slurm, *_cpu_quotas(proc)]))


def memory_limit(proc: Path = _PROC) -> int:
    """The machine's RAM, or the lowest limit on this process's cgroup and those above it."""
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    for folder in _cgroup_folders(proc, "memory"):
        for name in ("memory.max", "memory.high", "memory.limit_in_bytes"):
            limits += _numbers(folder / name)
    return min(limits)


def available_memory(used: int = 0) -> int:
    """What other programs have left, within this process's Slurm allocation less `used`.

    By default Slurm does not enforce an allocation with a cgroup, so only its variables tell.
    """
    megabytes = (
        _slurm("MEM_PER_NODE")
        or _slurm("MEM_PER_CPU") * _slurm("CPUS_ON_NODE")
        or _slurm("MEM_PER_GPU") * _slurm("GPUS_ON_NODE")
    )
    free = _kilobytes("/proc/meminfo", "MemAvailable") or memory_limit()
    return min(free, _slurm_share(megabytes) * 2**20 - used) if megabytes else free


def anonymous_memory() -> int:
    """What this process holds besides mapped files, where the system tells."""
    return _kilobytes("/proc/self/status", "RssAnon")


def peak_memory() -> int:
    """About the most anonymous memory that this process has held, where the system tells."""
    status = "/proc/self/status"
    return _kilobytes(status, "VmHWM") - _kilobytes(status, "RssFile")


def _kilobytes(path: str, field: str) -> int:
    # psutil would not replace this: on Linux it has no peak, and importing it slows each command.
    with suppress(OSError):
        if found := re.search(rf"^{field}:\s*(\d+) kB", _text(Path(path)), re.MULTILINE):
            return int(found[1]) * 1024
    return 0


def release_freed_memory() -> None:
    """Make glibc give back what has been freed, which still counts against the budget."""
    with suppress(AttributeError, OSError):
        ctypes.CDLL(None).malloc_trim(0)


def _slurm(name: str) -> int:
    """One of Slurm's variables, or 0."""
    value = os.environ.get(f"SLURM_{name}", "")
    return int(value) if value.isdecimal() else 0


def _slurm_share(of_node: int) -> int:
    """This task's part, when `srun` has started several on a node."""
    # For example, "2(x3),1" means two tasks on each of three nodes, and one on a fourth.
    tasks = re.findall(r"(?:^|,)([1-9]\d*)", os.environ.get("SLURM_STEP_TASKS_PER_NODE", ""))
    return -(-of_node // max(map(int, tasks), default=1))


@cache
def _cpu_quotas(proc: Path) -> list[int]:
    """In cores, rounded up."""
    quotas = []
    for folder in _cgroup_folders(proc, "cpu"):
        version_1 = _numbers(folder / "cpu.cfs_quota_us") + _numbers(folder / "cpu.cfs_period_us")
        match _numbers(folder / "cpu.max") or version_1:
            case [microseconds, period]:
                quotas.append(-(-microseconds // period))
    return quotas


def _cgroup_folders(proc: Path, controller: str) -> Iterator[Path]:
    try:
        groups = [line.split(":", 2) for line in _text(proc / "self/cgroup").split("\n")[:-1]]
        mounts = [line.split(" ") for line in _text(proc / "self/mountinfo").split("\n")[:-1]]
    except OSError:
        return
    for _, _, _, root, mount_point, *_, kind, _, options in mounts:
        for _, controllers, group in groups:
            version_1 = kind == "cgroup" and controller in options.split(",")
            if (version_1 and controller in controllers.split(",")) or (
                kind == "cgroup2" and not controllers
            ):
                # A container may be shown only the part of the tree below `root`.
                inside = (
                    Path(group).relative_to(root) if Path(group).is_relative_to(root) else Path()
                )
                yield from (mount_point / level for level in (inside, *inside.parents))


def _numbers(path: Path) -> list[int]:
    """Those in a cgroup's file. "max" and -1, which mean no limit, are left out."""
    with suppress(OSError):
        return [int(word) for word in _text(path).split() if word.isdecimal()]
    return []


def _text(path: Path) -> str:
    """The names of mounts and processes can be any bytes."""
    return os.fsdecode(path.read_bytes())


def free_disk(folder: Path) -> int:
    """Free bytes where `folder` is, or will be."""
    folder = folder.absolute()
    return shutil.disk_usage(next(p for p in (folder, *folder.parents) if p.exists())).free
