"""What a build will cost, worked out before it starts."""

from dataclasses import dataclass
from pathlib import Path

from memindex import _core
from memindex.base import machine
from memindex.base.wording import format_size
from memindex.errors import Error
from memindex.indexing.resources.budget import Sizing, count_runs
from memindex.indexing.resources.merge_limit import MergeLimit, ShardSize

# Rough rates for one core and one disk, from `python -m bench.scale`.
_SORTED_PER_SECOND = 20e6
_MERGED_PER_SECOND = 11e6
_TOKENIZED_PER_SECOND = 15e6
_WRITTEN_PER_SECOND = 400e6


@dataclass(frozen=True)
class Estimate:
    tokens: int
    documents: int
    shards: int
    runs: int
    """How many are sorted. If there are more than shards, they are merged."""
    sorts: int
    """Runs that are sorted at once."""
    disk_bytes: int
    """What the index will grow by."""
    scratch_bytes: int
    """Needed besides, until the commit."""
    merging_bytes: int
    """Needed on the disk during each merge. With less, shards are smaller."""
    memory_bytes: int
    """In each process."""
    seconds: float

    def least_disk(self, counted: bool) -> int:
        """Less than this surely does not suffice, even if the tokens were only guessed."""
        return int((self.disk_bytes + self.scratch_bytes) * (0.9 if counted else 0.6))


def estimate(
    tokens: int, text_tokens: int, documents: int, sizing: Sizing, limit: MergeLimit, processes: int
) -> Estimate:
    runs, sorts = count_runs(tokens, sizing, processes)
    run = min(sizing.largest_run, -(-tokens // runs))
    in_shard = min(runs, max(1, limit.capacity(documents / max(1, tokens)) // max(1, run)))
    shards = -(-runs // in_shard)
    disk, scratch = _core.estimate_size(tokens, documents, shards)
    memory, merging, written = sizing.peak(run), 0, disk
    cores = sizing.threads * processes
    working = tokens / _SORTED_PER_SECOND / sorts + text_tokens / _TOKENIZED_PER_SECOND / cores
    if shards < runs:
        shard = ShardSize.guessed(tokens * in_shard // runs, documents / tokens)
        memory = max(memory, limit.held + shard.memory(limit.threads))
        merging, written = disk * in_shard // runs, 2 * disk
        working += tokens / _MERGED_PER_SECOND / min(cores, limit.threads * shards)
    seconds = max(working, written / _WRITTEN_PER_SECOND / processes)
    return Estimate(tokens, documents, shards, runs, sorts, disk, scratch, merging, memory, seconds)


def shortage_of_disk(
    folder: Path, needed: int, remedy: str = "choose another --index"
) -> Error | None:
    free = machine.free_disk(folder)
    if needed <= free:
        return None
    return Error(
        f"this needs about {format_size(needed)} of disk space, and {folder} has "
        f"{format_size(free)}: free some, or {remedy}"
    )
