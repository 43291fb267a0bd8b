"""What a build will cost, worked out before it starts."""

from dataclasses import dataclass
from pathlib import Path

from memindex import _core
from memindex.base import machine
from memindex.base.wording import format_size
from memindex.errors import Error
from memindex.indexing.resources.budget import Sizing, count_shards

# Rough rates for one core and one disk, from `python -m bench.scale`.
_SORTED_PER_SECOND = 20e6
_TOKENIZED_PER_SECOND = 15e6
_WRITTEN_PER_SECOND = 400e6


@dataclass(frozen=True)
class Estimate:
    tokens: int
    documents: int
    shards: int
    sorts: int
    """How many run at once."""
    disk_bytes: int
    """What the index will grow by."""
    scratch_bytes: int
    """Needed besides, until the commit."""
    memory_bytes: int
    """In each process."""
    seconds: float

    def least_disk(self, counted: bool) -> int:
        """Less than this surely does not suffice, even if the tokens were only guessed."""
        return int((self.disk_bytes + self.scratch_bytes) * (0.9 if counted else 0.6))


def estimate(
    tokens: int, text_tokens: int, documents: int, sizing: Sizing, processes: int
) -> Estimate:
    shards, sorts = count_shards(tokens, sizing, processes)
    disk, scratch = _core.estimate_size(tokens, documents, shards)
    memory = sizing.peak(-(-tokens // shards))
    cores = sizing.threads * processes
    working = tokens / _SORTED_PER_SECOND / sorts + text_tokens / _TOKENIZED_PER_SECOND / cores
    seconds = max(working, disk / _WRITTEN_PER_SECOND / processes)
    return Estimate(tokens, documents, shards, sorts, disk, scratch, memory, seconds)


def shortage_of_disk(folder: Path, needed: int) -> Error | None:
    free = machine.free_disk(folder)
    if needed <= free:
        return None
    return Error(
        f"this needs about {format_size(needed)} of disk space, and {folder} has "
        f"{format_size(free)}: free some, or choose another --index"
    )
