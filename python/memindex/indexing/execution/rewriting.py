"""Replacing stored shards with new ones, for `remove` and `verify --repair`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from memindex.base.progress import Progress
from memindex.index.manifest import Manifest, ShardEntry
from memindex.indexing.documents.stored import ShardGroup
from memindex.indexing.execution.merging import Merge, choose_merges, run_merges
from memindex.indexing.execution.plan import Part, Task
from memindex.indexing.execution.tasks import Job, run_tasks
from memindex.indexing.resources.budget import Budget, count_runs
from memindex.indexing.resources.estimate import shortage_of_disk
from memindex.indexing.resources.merge_limit import MergeLimit, ShardSize
from memindex.indexing.storage.folder import sweep
from memindex.indexing.storage.journal import Journal, Step


def rewrite(
    folder: Path,
    manifest: Manifest,
    groups: Sequence[ShardGroup],
    budget: Budget,
    progress: Progress,
) -> list[ShardEntry]:
    """The shards of the index, with new ones for these groups.

    Dropped documents are filtered out by a merge. A group that drops none, or is too large for
    that, is sorted from its text and merged, as in a build. It may then become several shards.
    """
    tasks = {group: Task("", [Part(group, {}, group.tokens)]) for group in groups}
    job, journal, limit = Job.of(folder, manifest), Journal(folder), MergeLimit.of(budget)
    pending = [group for group, task in tasks.items() if journal.gaps(task.key)]
    if shortage := shortage_of_disk(folder, sum(group.bytes_kept() for group in pending)):
        raise shortage
    filters, unsorted = [], []
    for group in pending:
        key, shard = tasks[group].key, group.shards[0]
        if len(group.dropped) == group.documents:  # so it is for any split document
            journal.record(Step.whole(key, None))
        elif len(group.dropped) and limit.holds(size := ShardSize.of(folder, shard)):
            filters.append(Merge([Step.whole(key, shard)], size, [group.dropped]))
        else:
            unsorted.append(tasks[group])
    run_merges(job, filters, limit, journal, progress)
    if unsorted:
        sizing = budget.size(max(task.tokens for task in unsorted))
        divided = [replace(t, runs=count_runs(t.tokens, sizing, 1)[0]) for t in unsorted]
        run_tasks(job, divided, sizing, journal, progress)
    limit = MergeLimit.of(budget).on_disk(folder)
    merges = [m for t in tasks.values() for m in choose_merges(folder, journal.steps(t.key), limit)]
    run_merges(job, merges, limit, journal, progress)
    # Other unfinished work may hold a copy of erased text, so it must not outlive the commit.
    sweep(folder, manifest, journal.stems([task.key for task in tasks.values()]))
    new: dict[str, list[ShardEntry]] = {}
    for group, task in tasks.items():
        new |= {shard.name: [] for shard in group.shards}
        new[group.shards[0].name] = [s.shard for s in journal.complete_steps([task.key]) if s.shard]
    return [shard for old in manifest.shards for shard in new.get(old.name, [old])]
