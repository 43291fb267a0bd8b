"""`verify`: checking every byte of an index, and rebuilding what can be derived again."""

from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from memindex import _core
from memindex.base.progress import Progress, Stage
from memindex.base.wording import format_size
from memindex.errors import DamagedIndexError, Error
from memindex.index.manifest import Manifest, RouterEntry, ShardEntry
from memindex.index.opening import Location, local_folder
from memindex.indexing.execution.parallel import in_parallel
from memindex.indexing.resources.budget import Budget
from memindex.indexing.storage import folder as files
from memindex.indexing.storage.commit import commit, router_windows, tidy

_TEXT = _core.SHARD_SUFFIXES[0]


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
        outdated = not problems and _is_outdated(folder, manifest)
        if outdated and repair:
            manifest, outdated = commit(folder, manifest, budget), False
            repaired += (
                Problem(r.file, "the routers were outdated", True) for r in manifest.routers
            )
        leftovers = len(files.leftovers(folder, manifest))
    return Verification(len(manifest.shards), problems, repaired, leftovers, outdated)


def _check(folder: Path, manifest: Manifest, budget: Budget, progress: Progress) -> list[Problem]:
    def check(shard: ShardEntry) -> list[Problem]:
        problems = _check_shard(folder, shard)
        progress.advance(Stage.CHECKING, shard.tokens)
        return problems

    progress.begin(Stage.CHECKING, sum(shard.tokens for shard in manifest.shards))
    problems = [p for found in in_parallel(check, manifest.shards, budget.threads) for p in found]
    if all(problem.repairable for problem in problems):  # routers are checked against the text
        routers = partial(_check_router, folder, manifest)
        problems += (
            p for found in in_parallel(routers, manifest.routers, budget.threads) for p in found
        )
    progress.end(Stage.CHECKING)
    return problems + list(_check_small_files(folder, manifest))


def _check_shard(folder: Path, shard: ShardEntry) -> list[Problem]:
    stem = folder / shard.name
    found = _core.verify_shard(stem)
    # Another release may have derived its files again, in another size.
    if not found and shard != replace(
        ShardEntry(shard.name, **_core.Shard(stem).summary), bytes=shard.bytes
    ):
        found = [(_TEXT, "it is not the shard that the manifest describes")]
    return [_problem(folder / (shard.name + end), fault, end != _TEXT) for end, fault in found]


def _check_router(folder: Path, manifest: Manifest, router: RouterEntry) -> list[Problem]:
    stems = [folder / shard.name for shard in manifest.shards]
    path = folder / router.file
    return [_problem(path, fault, True) for fault in _core.verify_router(path, stems)]


def _is_outdated(folder: Path, manifest: Manifest) -> bool:
    current = {r.window for r in manifest.routers if _core.router_is_current(folder / r.file)}
    wanted = set(router_windows(manifest.shards))
    return current != wanted or len(manifest.routers) != len(wanted)


def _check_small_files(folder: Path, manifest: Manifest) -> Iterator[Problem]:
    names = [*manifest.upkeep.get("files", {}).values()]
    for name in names + ([manifest.tokenizer.file] if manifest.tokenizer else []):
        try:
            files.load(folder, name)
        except DamagedIndexError as error:
            yield _problem(folder / name, str(error), False)


def _problem(path: Path, message: str, repairable: bool) -> Problem:
    return Problem(path.name, message.removeprefix(str(path)).lstrip(": "), repairable)


def _repair(
    folder: Path, manifest: Manifest, problems: list[Problem], budget: Budget, progress: Progress
) -> tuple[Manifest, list[Problem]]:
    """The index afterwards, and the problems that it still has."""
    stems = {files.stem_of(problem.file) for problem in problems if problem.repairable}
    left = [problem for problem in problems if not problem.repairable]
    if shards := [shard for shard in manifest.shards if shard.name in stems]:
        # The text is mapped, and takes 2 bytes a unit.
        units = max((folder / (shard.name + _TEXT)).stat().st_size for shard in shards) // 2
        needed = _core.shard_memory(units) - 2 * units
        if budget.held() + needed > budget.memory:
            raise Error(
                f"sorting again needs {format_size(budget.held() + needed)}: raise --memory"
            )

        def sort_again(shard: ShardEntry) -> list[Problem]:
            _core.rederive_shard(folder / shard.name)
            progress.advance(Stage.SORTING, shard.tokens)
            return _check_shard(folder, shard)

        progress.begin(Stage.SORTING, sum(shard.tokens for shard in shards))
        left += (
            p
            for found in in_parallel(sort_again, shards, budget.threads_with(needed))
            for p in found
        )
        progress.end(Stage.SORTING)
    sound = [router for router in manifest.routers if router.file not in stems]
    if sound != manifest.routers:
        manifest = commit(folder, replace(manifest, routers=sound), budget)
    return manifest, left
