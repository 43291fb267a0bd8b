"""How large a shard can be merged."""

from bisect import bisect_right
from dataclasses import dataclass, replace
from pathlib import Path

from memindex import _core
from memindex._core.merging import MAX_MERGED_UNITS, merge_memory
from memindex.base import machine
from memindex.index.manifest import ShardEntry
from memindex.indexing.resources.budget import Budget


@dataclass(frozen=True)
class ShardSize:
    tokens: int = 0
    units: int = 0
    documents: int = 0
    label_bytes: int = 0
    disk: int = 0
    """Free bytes that merging it needs."""

    @classmethod
    def of(cls, folder: Path, entry: ShardEntry | None) -> "ShardSize":
        if entry is None:
            return cls()
        shard = _core.Shard(folder / entry.name)
        # A larger shard has wider positions, and the router's scratch files are written beside it.
        disk = entry.bytes * 3 // 2
        return cls(entry.tokens, shard.units, entry.documents, shard.label_bytes, disk)

    @classmethod
    def guessed(cls, tokens: int, documents_per_token: float) -> "ShardSize":
        documents = int(tokens * documents_per_token)
        return cls(tokens, tokens + documents, documents, 16 * documents)

    def __add__(self, other: "ShardSize") -> "ShardSize":
        return ShardSize(*map(sum, zip(vars(self).values(), vars(other).values(), strict=True)))

    def memory(self, threads: int) -> int:
        """What merging it takes, with its mapped text."""
        return merge_memory(self.units, self.documents, self.label_bytes, threads)


@dataclass(frozen=True)
class MergeLimit:
    """What one merge may use."""

    memory: int
    threads: int
    shard_tokens: int | None
    held: int
    """Memory that the process holds besides."""
    disk: int = 2**63

    @classmethod
    def of(cls, budget: Budget) -> "MergeLimit":
        """Threads get at most an eighth of the memory, since larger shards matter more."""
        memory = budget.spare()
        threads = bisect_right(range(1, budget.threads + 1), memory // 8, key=ShardSize().memory)
        return cls(memory, max(1, threads), budget.shard_tokens, budget.memory - memory)

    def on_disk(self, folder: Path, processes: int = 1) -> "MergeLimit":
        """Runs are deleted only after their merge, so the free disk also limits a shard."""
        return replace(self, disk=machine.free_disk(folder) // processes)

    def holds(self, size: ShardSize, share: float = 1) -> bool:
        """Whether that share of the memory is enough to merge it."""
        enough = size.memory(self.threads) <= self.memory * share
        return enough and size.units <= MAX_MERGED_UNITS

    def fits(self, size: ShardSize) -> bool:
        """Whether to make such a shard. Some memory is left, so that `remove` can filter it."""
        return (
            self.holds(size, 31 / 32)
            and size.tokens <= (self.shard_tokens or size.tokens)
            and size.disk <= self.disk
        )

    def capacity(self, documents_per_token: float) -> int:
        """About how many tokens fit."""

        def is_too_large(tokens: int) -> bool:
            return not self.fits(ShardSize.guessed(tokens, documents_per_token))

        return bisect_right(range(1, 2**40), False, key=is_too_large)
