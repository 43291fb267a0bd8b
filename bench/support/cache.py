"""The folder that keeps corpora, token files, indexes and results between runs."""

import fcntl
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

ROOT = Path(__file__).resolve().parents[2]
CACHE = Path(os.environ.get("MEMINDEX_BENCH_CACHE") or ROOT / ".cache" / "bench").resolve()


def cached(folder: Path, make: Callable[[Path], object]) -> Path:
    """`folder`, which `make` fills first if it is missing. An interrupted `make` leaves nothing."""
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with open(f"{folder}.lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not folder.exists():
                partial = Path(f"{folder}.partial")
                shutil.rmtree(partial, ignore_errors=True)
                partial.mkdir()
                make(partial)
                partial.rename(folder)
    return folder


@contextmanager
def scratch() -> Iterator[Path]:
    """A temporary folder on the cache's disk, since /tmp may be memory."""
    CACHE.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=CACHE, prefix="scratch-") as folder:
        yield Path(folder)


def folder_bytes(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
