"""From a folder, an address or nothing to an open `Index`."""

import os
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from memindex.errors import ArgumentTypeError
from memindex.index.api import Index
from memindex.index.opening import (
    Location,
    commit_stamp,
    is_address,
    open_folder,
    resolve,
)
from memindex.index.queries import Query
from memindex.index.results import Match

_MOST_SHARED = 8
_shared: dict[str, tuple[object, Index]] = {}
"""By location, an open index and the stamp that it was opened with."""


def open_index(
    index: Location | None = None, *, threads: int | None = None, **remote: Any
) -> Index:
    """Open a folder, or connect to `grpc://host:port` or `grpcs://host:port`.

    Batches use `threads` cores, by default all. Other keywords configure a connection.
    """
    location = resolve(index)
    if is_address(location):
        from memindex.service.client import open_remote

        return open_remote(location, threads, **remote)
    if remote:
        raise ArgumentTypeError(f"{', '.join(remote)}: only for a grpc:// or grpcs:// address")
    return open_folder(location, threads)


open = open_index
"""Its public name, `memindex.open`."""


def using_index(
    index: Index | Location | None, threads: int | None = None
) -> AbstractContextManager[Index]:
    """For a `with` block, which closes the index only if it was opened here."""
    return nullcontext(index) if isinstance(index, Index) else open_index(index, threads=threads)


def longest_match(
    tokens: Query, min_length: int = 1, *, index: Index | Location | None = None
) -> Match:
    """The longest match in `index`: by default `$MEMINDEX_INDEX`, else `./corpus.memindex`."""
    return shared_index(index).longest_match(tokens, min_length)


def shared_index(index: Index | Location | None, *, reopen: bool = False) -> Index:
    """An index that stays open between calls, and is opened again after a commit. Do not close.

    After a `DamagedIndexError`, pass `reopen`: the files may be whole again.
    """
    if isinstance(index, Index):
        return index
    location = resolve(index)
    is_remote = is_address(location)
    # A connection follows commits by itself, but cannot be used after a fork.
    stamp = os.getpid() if is_remote else commit_stamp(os.path.expanduser(location))
    held = _shared.get(location)
    if held is None or held[0] != stamp or reopen:
        _shared.pop(location, None)
        if len(_shared) >= _MOST_SHARED:
            _shared.clear()
        opened = open_index(location, follow=True) if is_remote else open_index(location)
        held = _shared[location] = stamp, opened
    return held[1]
