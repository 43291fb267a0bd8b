"""`compact`: merging neighbouring small shards into large ones."""

from contextlib import nullcontext
from dataclasses import dataclass, replace
from itertools import accumulate

from memindex.base import machine
from memindex.base.progress import Progress
from memindex.index.manifest import Manifest
from memindex.index.opening import Location, local_folder
from memindex.indexing.execution.merging import Merge, choose_merges, run_merges
from memindex.indexing.execution.tasks import Job
from memindex.indexing.resources.budget import Budget
from memindex.indexing.resources.estimate import shortage_of_disk
from memindex.indexing.resources.merge_limit import MergeLimit
from memindex.indexing.storage import folder as files
from memindex.indexing.storage.commit import commit, tidy
from memindex.indexing.storage.journal import Journal

_SMALLER = "pass a smaller --shard-tokens"


@dataclass(frozen=True)
class Compaction:
    """What `compact` did, or would do."""

    shards_before: int
    shards_after: int
    tokens_rewritten: int


def compact(
    index: Location | None = None,
    *,
    shard_tokens: int | None = None,
    memory: int | str | None = None,
    threads: int | None = None,
    dry_run: bool = False,
    progress: Progress | None = None,
) -> Compaction:
    """Merge shards into ones as large as the memory, or `shard_tokens`, allows.

    Documents keep their numbers.
    """
    folder, budget = local_folder(index), Budget.of(memory, threads, shard_tokens)
    with nullcontext() if dry_run else files.locked_index(folder):
        manifest = Manifest.read(folder)
        if not dry_run:
            tidy(folder, manifest)
        journal, old = Journal.of_shards(folder, manifest.shards)
        steps, limit = journal.complete_steps(old), MergeLimit.of(budget)
        merges = choose_merges(folder, steps, limit)
        merged = {shard.name for merge in merges for shard in merge.shards}
        untouched = set(old) - merged
        tokens = sum(s.tokens for s in journal.shards(old) if s.name not in untouched)
        done = Compaction(len(old), len(steps) - len(merged) + len(merges), tokens)
        while not dry_run and (merges or journal.shards(old) != manifest.shards):
            # Only a commit frees the old shards, so there is one whenever the disk is full.
            count = _within_disk(merges, machine.free_disk(folder))
            if not count and journal.shards(old) == manifest.shards:
                count = 1
                if shortage := shortage_of_disk(folder, merges[0].size.disk, _SMALLER):
                    raise shortage
            job = replace(Job.of(folder, manifest), shards=done.shards_after)
            run_merges(job, merges[:count], limit, journal, progress or Progress())
            manifest = commit(folder, replace(manifest, shards=journal.shards(old)), budget)
            merges = merges[count:]
    return done


def _within_disk(merges: list[Merge], free: int) -> int:
    """How many of the first merges it has room for."""
    return sum(needed <= free for needed in accumulate(merge.size.disk for merge in merges))
