"""Where an index is, and opening one that is a folder. `memindex.opening` adds addresses."""

import os
from pathlib import Path
from typing import TypeAlias

from memindex._core import MANIFEST
from memindex.base.arguments import whole_number
from memindex.errors import ArgumentError, ArgumentTypeError
from memindex.index.api import Index
from memindex.index.local import LocalBackend

Location: TypeAlias = str | os.PathLike[str]


def resolve(location: Location | None) -> str:
    """The location given, else `$MEMINDEX_INDEX`, else `./corpus.memindex`."""
    if location is None:
        return os.environ.get("MEMINDEX_INDEX") or "corpus.memindex"
    if not isinstance(location, str | os.PathLike):
        raise ArgumentTypeError(f"an index is a path or a grpc:// address, not {location!r}")
    return os.fspath(location)


def is_address(location: str) -> bool:
    return location.lower().startswith(("grpc://", "grpcs://"))


def local_folder(location: Location | None) -> Path:
    """The folder of an index, for work that cannot be done through a server."""
    location = resolve(location)
    if "://" in location:
        raise ArgumentError(f"{location} is an address, and this needs the folder of an index")
    return Path(location).expanduser()


def open_folder(location: Location | None, threads: int | None = None) -> Index:
    threads = checked_threads(threads)
    return Index(LocalBackend(local_folder(location), threads), threads)


def checked_threads(threads: int | None) -> int | None:
    return None if threads is None else whole_number("threads", threads, 1)


def commit_stamp(folder: Location) -> tuple[int, ...] | None:
    """A value that changes with each commit, and costs one `stat`. None if there is no index."""
    try:
        status = os.stat(f"{folder}/{MANIFEST}")
    except OSError:
        return None
    return status.st_dev, status.st_ino, status.st_mtime_ns, status.st_size
