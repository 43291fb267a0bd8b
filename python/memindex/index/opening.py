"""From a path, an address or nothing to an open `Index`."""

import os
from pathlib import Path
from typing import Any, TypeAlias

from memindex.base.arguments import whole_number
from memindex.errors import ArgumentError, ArgumentTypeError
from memindex.index.api import Index
from memindex.index.local import LocalBackend
from memindex.index.manifest import MANIFEST
from memindex.index.queries import Query
from memindex.index.results import Match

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


def open_index(
    index: Location | None = None, *, threads: int | None = None, **remote: Any
) -> Index:
    """Open a folder, or connect to `grpc://host:port` or `grpcs://host:port`.

    Batches use `threads` cores, by default all. Other keywords configure a connection.
    """
    location = resolve(index)
    if threads is not None:
        threads = whole_number("threads", threads, 1)
    if is_address(location):
        from memindex.service.client import connect

        return Index(connect(location, **remote), threads)
    if remote:
        raise ArgumentTypeError(f"{', '.join(remote)}: only for a grpc:// or grpcs:// address")
    return Index(LocalBackend(local_folder(location), threads), threads)


open = open_index
"""Its public name, `memindex.open`."""


def longest_match(
    tokens: Query, min_length: int = 1, *, index: Index | Location | None = None
) -> Match:
    """The longest match in `index`: by default `$MEMINDEX_INDEX`, else `./corpus.memindex`."""
    return shared_index(index).longest_match(tokens, min_length)


def shared_index(index: Index | Location | None) -> Index:
    """An index that stays open between calls, and is opened again after a commit. Do not close."""
    if isinstance(index, Index):
        return index
    location = resolve(index)
    if is_address(location):
        return _open_version(location, os.getpid(), follow=True)
    try:
        status = os.stat(f"{os.path.expanduser(location)}/{MANIFEST}")
    except OSError:
        return open_index(location)
    return _open_version(location, (status.st_dev, status.st_ino, status.st_mtime_ns))


_open_versions: dict[str, tuple[object, Index]] = {}
_MOST_OPEN = 8


def _open_version(location: str, version: object, **remote: Any) -> Index:
    held = _open_versions.get(location)
    if held is None or held[0] != version:
        if len(_open_versions) >= _MOST_OPEN:
            _open_versions.clear()
        held = _open_versions[location] = version, open_index(location, **remote)
    return held[1]
