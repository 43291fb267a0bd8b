"""From a memory budget and some cores to the size of runs and the number sorted at once."""

from bisect import bisect_right
from dataclasses import dataclass, replace

from memindex import _core
from memindex.base import machine
from memindex.base.arguments import parse_size, whole_number
from memindex.base.machine import available_cpus
from memindex.base.wording import format_size
from memindex.errors import Error
from memindex.indexing.documents.cutting import FEWEST_UNITS

_MIB = 2**20
_INTERPRETER = 48 * _MIB
_TOKEN_READER = 40 * _MIB
_TEXT_READER = 80 * _MIB
_TOKENIZER_THREAD = 16 * _MIB
_MIN_TOKENS_PER_SORT = 2**22
"""With fewer, a sort's reader would take more memory than the sort."""
_MERGING_COST = 2
"""Sorting runs and merging them is about this many times the work of sorting a shard whole."""


@dataclass(frozen=True)
class Budget:
    """What one process may use."""

    memory: int
    threads: int
    shard_tokens: int | None
    held_before: int
    """Memory that the calling program held beforehand, which is not the build's."""
    earlier_peak: int
    """The most that the calling program had held."""

    @classmethod
    def of(
        cls, memory: int | str | None, threads: int | None, shard_tokens: int | None
    ) -> "Budget":
        held_before = max(0, machine.anonymous_memory() - _INTERPRETER)
        limit = machine.memory_limit() - held_before
        if memory is None:
            # The rest is for the page cache, through which shards are written.
            allowed = min(limit, machine.available_memory(held_before)) * 3 // 4
        else:
            allowed = min(parse_size(memory), limit * 19 // 20)
        return cls(
            allowed,
            available_cpus() if threads is None else whole_number("threads", threads, 1),
            None if shard_tokens is None else whole_number("shard_tokens", shard_tokens, 1),
            held_before,
            machine.peak_memory(),
        )

    def held(self) -> int:
        """What the build holds before it reads: the interpreter, its plans and the tokenizer."""
        machine.release_freed_memory()
        return max(0, machine.anonymous_memory() - self.held_before) + 8 * _MIB

    def spare(self) -> int:
        """The bytes that the budget has left."""
        return max(0, self.memory - self.held())

    def require(self, size: int, purpose: str) -> None:
        """Refuse work that would need that many more bytes than the budget has left."""
        if (needed := self.held() + size) > self.memory:
            raise Error(
                f"{format_size(self.memory)} of memory is too little: {purpose} needs "
                f"--memory {needed // _MIB + 16}M"
            )

    def threads_with(self, each: int) -> int:
        """How many threads can have that many bytes each; at least one."""
        return max(1, min(self.threads, self.spare() // each))

    def peak(self) -> int:
        """The most that the build has held. Call it before mapping files, which would count too."""
        return peak - self.held_before if (peak := machine.peak_memory()) > self.earlier_peak else 0

    def size(
        self,
        tokens: int,
        *,
        documents: int = 2**62,
        text: bool = False,
        reader: int = 0,
        loading: int = 0,
    ) -> "Sizing":
        """How to sort that many tokens.

        `reader` is the most memory that one input needs besides its batches. `loading` is the peak
        while the tokenizer was loaded, which is more than the tokenizer keeps.
        """
        held = self.held()
        reader += _TEXT_READER if text else _TOKEN_READER

        def with_sorts(sorts: int) -> Sizing:
            # Tokenizing threads get at most an eighth of the memory.
            threads = max(sorts, min(self.threads, self.memory // 8 // _TOKENIZER_THREAD))
            fixed = held + sorts * reader + text * threads * _TOKENIZER_THREAD
            units = units_within((self.memory - fixed) // sorts)
            return Sizing(sorts, units, threads, fixed, self.shard_tokens)

        alone = with_sorts(1)
        if alone.units < FEWEST_UNITS or loading > self.memory:
            least = max(loading, alone.fixed + _core.shard_memory(FEWEST_UNITS))
            raise Error(
                f"{format_size(self.memory)} of memory is too little: these inputs need "
                f"--memory {least // _MIB + 8}M, and more gives a faster index"
            )
        options = [
            s for s in map(with_sorts, range(self.threads, 0, -1)) if s.units >= FEWEST_UNITS
        ]
        useful = (s for s in options if min(tokens // s.sorts, s.capacity) >= _MIN_TOKENS_PER_SORT)
        most = next(useful, alone)
        shard = max(1, min(tokens, self.shard_tokens or tokens))
        whole = [s for s in options if s.capacity >= shard and (s.sorts - 1) * shard < tokens]
        if whole and min(most.sorts, documents) <= _MERGING_COST * whole[0].sorts:
            return replace(whole[0], run_tokens=self.shard_tokens)
        if shard >= tokens:
            return most
        # A whole number of runs then fills a shard.
        runs = -(-shard // min(most.capacity, -(-tokens // most.sorts)))
        return replace(most, run_tokens=shard // runs)


@dataclass(frozen=True)
class Sizing:
    sorts: int
    """Runs that are in memory at once."""
    units: int
    """The room in each."""
    threads: int
    fixed: int
    """Bytes that are needed besides the runs."""
    shard_tokens: int | None
    run_tokens: int | None = None
    """If set, runs are filled to this size. Otherwise they are made equal."""

    @property
    def capacity(self) -> int:
        """Tokens that a run of ordinary documents holds."""
        return self.units * 15 // 16

    @property
    def largest_run(self) -> int:
        return min(self.capacity, self.run_tokens or self.shard_tokens or self.capacity)

    def peak(self, run_tokens: int) -> int:
        return self.fixed + self.sorts * _core.shard_memory(min(self.units, run_tokens * 16 // 15))


def count_runs(tokens: int, sizing: Sizing, processes: int) -> tuple[int, int]:
    """How many runs to aim for, and how many of them are sorted at a time."""
    runs, at_once = max(1, -(-tokens // sizing.largest_run)), sizing.sorts * processes
    if sizing.run_tokens:
        return runs, min(runs, at_once)
    return -(-runs // at_once) * at_once, at_once


def units_within(memory: int) -> int:
    """The largest run that can be sorted in that many bytes."""
    return bisect_right(range(1, min(memory, 2**39)), memory, key=_core.shard_memory)
