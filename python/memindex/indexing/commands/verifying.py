"""`verify`: checking every byte of an index, and rebuilding what can be derived again."""

from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

from memindex.base.progress import Progress, Stage
from memindex.index.manifest import Manifest, ShardEntry
from memindex.index.opening import Location, local_folder
from memindex.indexing.documents.stored import groups_of
from memindex.indexing.execution.parallel import by_size, in_parallel
from memindex.indexing.execution.rewriting import rewrite
from memindex.indexing.resources.budget import Budget
from memindex.indexing.storage import folder as files
from memindex.indexing.storage.commit import commit, tidy


@dataclass(frozen=True)
class Problem:
    file: str
    problem: str
    repairable: bool = False
    """The file is derived from others."""


@dataclass(frozen=True)
class Verification:
    """True if the index is sound."""

    shards: int
    problems: list[Problem]
    repaired: list[Problem]
    leftovers: int
    """Files of unfinished commands, which are no part of the index."""
    outdated: bool
    """It lacks page checksums, or this release would write other routers."""

    def __bool__(self) -> bool:
        return not self.problems


def verify(
    index: Location | None = None,
    *,
    repair: bool = False,
    memory: int | str | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Verification:
    """Check checksums, suffix order, fences, routers and document tables.

    With `repair`, every damaged file that can be is made again from the stored text, and an index
    that another release wrote is brought up to date.
    """
    folder, progress = local_folder(index), progress or Progress()
    budget = Budget.of(memory, threads, None)
    with files.locked_index(folder) if repair else nullcontext():
        manifest = Manifest.read(folder)
        problems = _check(folder, manifest, budget, progress)
        # Without the lock, a commit may have deleted files meanwhile.
        while problems and (latest := Manifest.read(folder)) != manifest:
            manifest, problems = latest, _check(folder, latest, budget, progress)
        repaired = []
        if repair:
            tidy(folder, manifest)
            before = manifest
            manifest, left = _repair(folder, manifest, problems, budget, progress)
            repaired = [problem for problem in problems if problem not in left]
            repaired += _updates(before, manifest, {problem.file for problem in problems})
            problems = left
        core = manifest.to_core()
        outdated = not problems and not (
            manifest.info().checked and core.derived_is_current(folder)
        )
        leftovers = len(core.leftovers(folder))
    return Verification(len(manifest.shards), problems, repaired, leftovers, outdated)


def _check(folder: Path, manifest: Manifest, budget: Budget, progress: Progress) -> list[Problem]:
    core = manifest.to_core()

    by_shard: dict[int, list[tuple[str, str, bool]]] = {}
    tokens = manifest.info().tokens
    # The text of a shard is read at random, so it should stay in memory while it is checked.
    small = min(tokens, budget.spare() // 3) // budget.threads

    def check_shard(number: int, threads: int) -> None:
        by_shard[number] = core.verify_shard(folder, number, threads)
        progress.advance(Stage.CHECKING, manifest.shards[number].tokens)

    progress.begin(Stage.CHECKING, tokens)
    numbers = range(len(manifest.shards))
    by_size(check_shard, numbers, lambda n: manifest.shards[n].tokens <= small, budget.threads)
    found = [problem for number in numbers for problem in by_shard[number]]
    if all(repairable for _, _, repairable in found):  # derived files are checked against the text
        found += core.verify_derived(folder, budget.threads)
    progress.end(Stage.CHECKING)
    return [_with_remedy(*problem) for problem in found + core.verify_small_files(folder)]


def _with_remedy(file: str, problem: str, repairable: bool) -> Problem:
    if not repairable:
        problem += f". {files.remedy(file)}"
    return Problem(file, problem, repairable)


def _repair(
    folder: Path, manifest: Manifest, problems: list[Problem], budget: Budget, progress: Progress
) -> tuple[Manifest, list[Problem]]:
    """The index afterwards, and the problems that it still has."""
    damaged = [problem.file for problem in problems]
    left = [problem for problem in problems if not problem.repairable]
    repairs = dict(manifest.to_core().shards_to_repair(folder, damaged))
    spare = budget.spare()
    too_large = {manifest.shards[number].name for number in repairs if repairs[number] > spare}
    if in_place := {number: memory for number, memory in repairs.items() if memory <= spare}:
        manifest = _repair_shards(folder, manifest, in_place, damaged, budget, progress)
        core = manifest.to_core()
        for number in in_place:
            if any(file.startswith(manifest.shards[number].name) for file in damaged):
                found = core.verify_shard(folder, number, budget.threads)
                left += [_with_remedy(*problem) for problem in found]
    shards = manifest.shards
    if too_large:
        for file in {f"{name}.checksums" for name in too_large}.intersection(damaged):
            (folder / file).unlink(missing_ok=True)  # or else the text could not be read
        groups = [g for g in groups_of(folder, manifest) if too_large & {s.name for s in g.shards}]
        shards = rewrite(folder, manifest, groups, budget, progress)
    sound = [entry for entry in manifest.derived if entry.file not in damaged]
    repaired = replace(manifest, shards=shards, derived=sound)
    if repaired != manifest or not (left or manifest.to_core().derived_is_current(folder)):
        manifest = commit(folder, repaired, budget)
    return manifest, left


def _repair_shards(
    folder: Path,
    manifest: Manifest,
    memory: dict[int, int],
    damaged: list[str],
    budget: Budget,
    progress: Progress,
) -> Manifest:
    """`memory` has the number of each shard to repair, and the bytes that this takes."""
    needed, core, shards = max(memory.values()), manifest.to_core(), list(manifest.shards)

    def repair(number: int) -> None:
        shards[number] = ShardEntry(**core.repair_shard(folder, number, damaged))
        progress.advance(Stage.SORTING, shards[number].tokens)

    progress.begin(Stage.SORTING, sum(shards[number].tokens for number in memory))
    in_parallel(repair, list(memory), budget.threads_with(needed))
    progress.end(Stage.SORTING)
    manifest = replace(manifest, shards=shards)
    manifest.commit(folder)
    return manifest


def _updates(before: Manifest, after: Manifest, damaged: set[str]) -> list[Problem]:
    """What a repair changed because it was out of date."""
    unchecked = {shard.name for shard in after.shards if not shard.checked}
    names = [old.name for old in before.shards if not old.checked and old.name not in unchecked]
    updates = [Problem(name, "it had no page checksums", True) for name in names]
    same_shards = [s.name for s in before.shards] == [s.name for s in after.shards]
    renewed = same_shards and after.derived != before.derived
    if renewed and damaged.isdisjoint(entry.file for entry in before.derived):
        updates += (Problem(entry.file, "it was outdated", True) for entry in after.derived)
    return updates
