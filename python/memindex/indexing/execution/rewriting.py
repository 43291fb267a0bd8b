"""Replacing stored shards with new ones, for `remove` and `compact`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from memindex.base.progress import Progress
from memindex.index.manifest import Manifest, ShardEntry
from memindex.indexing.documents.stored import ShardGroup
from memindex.indexing.execution.plan import Part, Task
from memindex.indexing.execution.tasks import Job, run_tasks
from memindex.indexing.resources.budget import Budget
from memindex.indexing.resources.estimate import shortage_of_disk
from memindex.indexing.storage.folder import sweep
from memindex.indexing.storage.journal import Journal


def rewrite(
    folder: Path,
    manifest: Manifest,
    merges: Sequence[Sequence[ShardGroup]],
    budget: Budget,
    progress: Progress,
) -> list[ShardEntry]:
    """The shards of the index, with a new one for each list of consecutive groups.

    One that no longer fits in memory becomes several.
    """
    tasks = [Task("", [Part(group, {}, group.tokens) for group in merge]) for merge in merges]
    largest = max(sum(group.units for group in merge) for merge in merges)
    sizing = replace(budget, shard_tokens=largest).size(largest * len(merges))
    journal = Journal(folder)
    pending = (merge for merge, task in zip(merges, tasks, strict=True) if journal.gaps(task.key))
    needed = sum(group.bytes_kept() for merge in pending for group in merge)
    if shortage := shortage_of_disk(folder, needed):
        raise shortage
    job = Job(folder, len(manifest.shards))
    run_tasks(job, tasks, sizing, journal, progress)
    # Other unfinished work may hold a copy of erased text, so it must not outlive the commit.
    sweep(folder, manifest, journal.stems([task.key for task in tasks]))
    new: dict[str, list[ShardEntry]] = {}
    for merge, task in zip(merges, tasks, strict=True):
        new |= {shard.name: [] for group in merge for shard in group.shards}
        new[merge[0].shards[0].name] = [
            s.shard for s in journal.complete_steps([task.key]) if s.shard
        ]
    return [shard for old in manifest.shards for shard in new.get(old.name, [old])]
