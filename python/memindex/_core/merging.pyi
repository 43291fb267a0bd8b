"""Merging shards into one."""

from collections.abc import Callable, Sequence
from os import PathLike
from typing import Any

MAX_MERGED_UNITS: int

def merge_shards(
    folder: str | PathLike[str],
    shards: Sequence[str],
    name: str,
    *,
    threads: int = 1,
    without: Sequence[Sequence[int]] | None = None,
    progress: Callable[[float], object] | None = None,
) -> dict[str, Any] | None:
    """Write consecutive shards, given as their entries in JSON, as one. Returns its entry.

    `without` has, for each shard, the numbers within it of documents to leave out. If none is left,
    nothing is written. `progress` is told the share that is done, on this thread, and may raise.
    """

def merge_memory(units: int, documents: int, label_bytes: int, threads: int) -> int:
    """The peak, in bytes, for shards that have these sizes in all."""
