"""`compact`: rebuilding neighbouring small shards as large ones."""

from contextlib import nullcontext
from dataclasses import dataclass, replace

from memindex.base.progress import Progress
from memindex.index.manifest import Manifest
from memindex.index.opening import Location, local_folder
from memindex.indexing.documents.stored import ShardGroup, groups_of
from memindex.indexing.execution.rewriting import rewrite
from memindex.indexing.resources.budget import Budget
from memindex.indexing.storage import folder as files
from memindex.indexing.storage.commit import commit, tidy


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
        merges = _merges(groups_of(folder, manifest), budget)
        merged = [shard for merge in merges for group in merge for shard in group.shards]
        before = len(manifest.shards)
        after = before - len(merged) + len(merges)
        if not dry_run:
            tidy(folder, manifest)
            if merges:
                shards = rewrite(folder, manifest, merges, budget, progress or Progress())
                after = len(commit(folder, replace(manifest, shards=shards), budget).shards)
    return Compaction(before, after, sum(shard.tokens for shard in merged))


def _merges(groups: list[ShardGroup], budget: Budget) -> list[list[ShardGroup]]:
    """Runs of two or more shards that fit in one."""
    most_units = replace(budget, threads=1).size(0).capacity
    merges: list[list[ShardGroup]] = [[]]
    tokens = units = 0
    for group in groups:
        tokens, units = tokens + group.tokens, units + (own := group.units)
        if units > most_units or tokens > (budget.shard_tokens or tokens):
            merges.append([])
            tokens, units = group.tokens, own
        if own <= most_units:  # or else it is a long document that must stay split
            merges[-1].append(group)
    return [merge for merge in merges if sum(len(group.shards) for group in merge) > 1]
