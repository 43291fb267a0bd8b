"""`verify`: checking every byte of an index, and rebuilding what can be derived again."""

from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

from memindex import _core
from memindex.base.progress import Progress, Stage
from memindex.base.wording import format_size
from memindex.errors import Error
from memindex.index.manifest import Manifest
from memindex.index.opening import Location, local_folder
from memindex.indexing.execution.parallel import in_parallel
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
    """This release would write other routers. Answers are the same, but some come slower."""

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

    With `repair`, damaged suffix arrays, fences and routers are made again from the stored text,
    and so are outdated routers.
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
            manifest, left = _repair(folder, manifest, problems, budget, progress)
            problems, repaired = left, [problem for problem in problems if problem not in left]
        outdated = not problems and not manifest.to_core().derived_is_current(folder)
        if outdated and repair:
            manifest, outdated = commit(folder, manifest, budget), False
            repaired += (Problem(entry.file, "it was outdated", True) for entry in manifest.derived)
        leftovers = len(manifest.to_core().leftovers(folder))
    return Verification(len(manifest.shards), problems, repaired, leftovers, outdated)


def _check(folder: Path, manifest: Manifest, budget: Budget, progress: Progress) -> list[Problem]:
    core = manifest.to_core()

    def check_shard(number: int) -> list[tuple[str, str, bool]]:
        found = core.verify_shard(folder, number)
        progress.advance(Stage.CHECKING, manifest.shards[number].tokens)
        return found

    progress.begin(Stage.CHECKING, core.tokens)
    by_shard = in_parallel(check_shard, range(len(manifest.shards)), budget.threads)
    found = [problem for problems in by_shard for problem in problems]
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
    damaged = tuple(problem.file for problem in problems if problem.repairable)
    left = [problem for problem in problems if not problem.repairable]
    shards = {
        number: shard
        for number, shard in enumerate(manifest.shards)
        if any(file.startswith(shard.name) for file in damaged)
    }
    if shards:
        needed = max(_core.Shard(folder / shard.name).sort_memory for shard in shards.values())
        if budget.held() + needed > budget.memory:
            raise Error(
                f"sorting again needs {format_size(budget.held() + needed)}: raise --memory"
            )
        core = manifest.to_core()

        def sort_again(number: int) -> list[Problem]:
            _core.rederive_shard(folder / shards[number].name)
            progress.advance(Stage.SORTING, shards[number].tokens)
            return [_with_remedy(*problem) for problem in core.verify_shard(folder, number)]

        progress.begin(Stage.SORTING, sum(shard.tokens for shard in shards.values()))
        for found in in_parallel(sort_again, list(shards), budget.threads_with(needed)):
            left += found
        progress.end(Stage.SORTING)
    sound = [entry for entry in manifest.derived if entry.file not in damaged]
    if sound != manifest.derived:
        manifest = commit(folder, replace(manifest, derived=sound), budget)
    return manifest, left
