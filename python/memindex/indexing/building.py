"""`build` and `add`: from inputs to a committed index."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, Unpack, cast, overload

from memindex import _core, corpus
from memindex.errors import ArgumentError, ArgumentTypeError, DamagedIndexError, Error, InputError
from memindex.index.api import Index
from memindex.index.local import LocalBackend
from memindex.index.manifest import MANIFEST, Manifest
from memindex.index.opening import Location, local_folder, open_index
from memindex.index.results import Info
from memindex.indexing import folder as files
from memindex.indexing import ledger, plan
from memindex.indexing.budget import Budget, Sizing
from memindex.indexing.commit import commit, stored_tokenizer, tidy, with_file, with_tokenizer
from memindex.indexing.estimate import Estimate, estimate, shortage_of_disk
from memindex.indexing.in_memory import MemoryInput
from memindex.indexing.inputs import digest
from memindex.indexing.journal import Journal, Step
from memindex.indexing.machine import format_size
from memindex.indexing.progress import Progress
from memindex.indexing.request import AddOptions, Inputs, Material, Options, gather
from memindex.indexing.tasks import Job, run_tasks
from memindex.indexing.tombstones import Tombstones
from memindex.text import load_tokenizer

Share = tuple[int, int]
"""Share I, counted from 0, of N."""

_DOUBT_IN_SIZE = 0.7
"""Only a build that would not fit even at this fraction of a guessed size is refused."""


@dataclass(frozen=True)
class Outcome:
    """What `build` or `add` did, or would do."""

    status: Literal["committed", "unchanged", "share done", "dry run"]
    skipped: tuple[corpus.Skipped, ...]
    info: Info | None = None
    estimate: Estimate | None = None
    sources: tuple[corpus.Description, ...] = ()
    """In a dry run, how each would be read."""
    tokens: int = 0
    """In the new shards."""
    documents: int = 0
    erased: int = 0
    """Documents that tombstones kept out."""


@overload
def build(
    inputs: Inputs | None = ..., index: Location | None = ..., **options: Unpack[Options]
) -> Index: ...
@overload
def build(
    inputs: Inputs | None = ...,
    index: Location | None = ...,
    *,
    dry_run: bool = ...,
    task: Share | str | None = ...,
    **options: Unpack[Options],
) -> Index | Outcome: ...
def build(
    inputs: Inputs | None = None,
    index: Location | None = None,
    *,
    dry_run: bool = False,
    task: Share | str | None = None,
    **options: Unpack[Options],
) -> Index | Outcome:
    """Index files, folders, patterns and URLs, or documents of token ids, or `texts`.

    Keywords are the options of `memindex build`. Returns the open index; or, with `dry_run` or
    `task`, which commit nothing, an `Outcome`.
    """
    _refuse_unknown(options, Options)
    outcome = run_build(inputs, index, options, dry_run, _share(task))
    return outcome if dry_run or task else open_index(index, threads=options.get("threads"))


@overload
def add(
    inputs: Inputs | None = ..., index: Location | None = ..., **options: Unpack[AddOptions]
) -> Index: ...
@overload
def add(
    inputs: Inputs | None = ...,
    index: Location | None = ...,
    *,
    dry_run: bool = ...,
    task: Share | str | None = ...,
    **options: Unpack[AddOptions],
) -> Index | Outcome: ...
def add(
    inputs: Inputs | None = None,
    index: Location | None = None,
    *,
    dry_run: bool = False,
    task: Share | str | None = None,
    **options: Unpack[AddOptions],
) -> Index | Outcome:
    """As `build`, but into an existing index, and only for the inputs that it lacks."""
    _refuse_unknown(options, AddOptions)
    outcome = run_add(inputs, index, cast(Options, options), dry_run, _share(task))
    return outcome if dry_run or task else open_index(index, threads=options.get("threads"))


def run_build(
    inputs: Inputs | None, index: Location | None, options: Options, dry_run: bool, share: Share | None
) -> Outcome:
    change = _Change(local_folder(index), options, dry_run, share)
    folder, named = change.folder, options.get("tokenizer")
    files.check_usable(folder)
    tokenizer = None if named is None else load_tokenizer(named, fold=options.get("fold", False))
    material = gather(inputs, folder, options, tokenizer, None)
    with change.lock():
        try:
            current = Manifest.read(folder) if (folder / MANIFEST).exists() else None
        except DamagedIndexError as error:
            if not options.get("overwrite"):
                raise DamagedIndexError(f"{error}. --overwrite builds the index anew") from error
            current = None
        if current and not options.get("overwrite"):
            if not (difference := _difference(folder, current, material, change.budget)):
                return change.unchanged(current, material)
            refusal = f"{folder} holds an index already, and {difference}; --overwrite replaces it"
            if not dry_run:
                raise Error(refusal)
            change.progress.warn(refusal)
        base = Manifest([], [], upkeep={"shard_tokens": change.budget.shard_tokens})
        return change.extend(current, base, [], material)


def run_add(
    inputs: Inputs | None, index: Location | None, options: Options, dry_run: bool, share: Share | None
) -> Outcome:
    change = _Change(local_folder(index), options, dry_run, share)
    folder = change.folder
    Manifest.read(folder)  # before locking, which would make the folder
    with change.lock():
        current = Manifest.read(folder)
        tokenizer = stored_tokenizer(folder, current)
        if (named := options.get("tokenizer")) is not None:
            other = load_tokenizer(named, fold=bool(tokenizer and tokenizer.fold))
            if tokenizer and other.fingerprint != tokenizer.fingerprint:
                raise ArgumentError(f"{folder} uses the tokenizer {tokenizer.name}, not {other.name}")
            tokenizer = tokenizer or other
        material = gather(inputs, folder, options, tokenizer, current)
        entries = ledger.read(folder, current)
        held = {entry.place: entry.version for entry in entries if not entry.erased}
        new = []
        for given in material.inputs:
            entry = ledger.Entry.of(given)
            if entry.place not in held:
                new.append(given)
            elif held[entry.place] != entry.version:
                raise InputError(
                    f"{given.name} has changed since it was indexed: take the old version out "
                    "with `memindex remove --no-tombstones --source`, then add it again"
                )
        if old := len(material.inputs) - len(new):
            change.progress.note(f"{old:,} of {len(material.inputs):,} inputs are indexed already.")
        if not new:
            return change.unchanged(current, material)
        return change.extend(current, current, entries, replace(material, inputs=new))


class _Change:
    """One run of `build` or `add`."""

    def __init__(self, folder: Path, options: Options, dry_run: bool, share: Share | None) -> None:
        if share and options.get("ray"):
            raise ArgumentError("--task and --ray are two ways to spread a build: choose one")
        self.folder, self._options, self._dry_run, self._share = folder, options, dry_run, share
        self.progress = options.get("progress") or Progress()
        self.budget = Budget.of(
            options.get("memory"), options.get("threads"), options.get("shard_tokens")
        )

    def lock(self) -> AbstractContextManager[None]:
        return nullcontext() if self._dry_run else files.locked(self.folder, shared=bool(self._share))

    def unchanged(self, current: Manifest, material: Material) -> Outcome:
        info = LocalBackend(self.folder, 1).info  # which finds a missing or truncated file
        if not self._dry_run and not self._share:
            tidy(self.folder, current)
        return Outcome("unchanged", material.found.skipped, info)

    def extend(
        self, current: Manifest | None, base: Manifest, entries: list[ledger.Entry], material: Material
    ) -> Outcome:
        """Put `base`, with shards for the material, in the place of `current`."""
        tombstones = Tombstones.read(self.folder, current)
        entries = _merged(entries, material)
        with self._workers(material) as workers:
            expected = _estimate(material, workers)
            outcome = Outcome("dry run", material.found.skipped, estimate=expected)
            if self._dry_run:
                return self._preview(outcome, material)
            windows = _core.router_windows(len(base.shards) + expected.shards)
            skip_bad = bool(self._options.get("skip_bad"))
            job = Job(self.folder.absolute(), windows, material.tokenizer, tombstones, skip_bad)
            steps = self._run(job, current, material, workers, expected)
        shards = [step.shard for step in steps if step.shard]
        outcome = replace(
            outcome,
            status="share done",
            tokens=sum(shard.tokens for shard in shards),
            documents=sum(shard.new_documents for shard in shards),
            erased=sum(step.erased for step in steps),
        )
        if self._share:
            return outcome
        lost = [*material.found.lost, *(loss for step in steps for loss in step.lost)]
        if not base.shards and not outcome.tokens and not outcome.erased:
            raise InputError("; ".join(["the inputs hold no tokens", *lost[:5]]))
        sources = [*ledger.witnesses(base), *material.found.sources]
        has_text = material.has_text or base.upkeep.get("has_text", False)
        manifest = replace(
            base,
            shards=base.shards + shards,
            packed=base.packed or material.found.packed,
            lost=list(dict.fromkeys(base.lost + lost)),
            upkeep=base.upkeep | {"evidence": ledger.evidence(sources), "has_text": has_text},
        )
        manifest = with_file(self.folder, manifest, "inputs", ledger.to_bytes(entries))
        if tombstones:
            manifest = with_file(self.folder, manifest, "tombstones", tombstones.records.tobytes())
        if material.tokenizer and not manifest.tokenizer:
            manifest = with_tokenizer(self.folder, manifest, material.tokenizer)
        info = commit(self.folder, manifest, self.budget).info()
        return replace(outcome, status="committed", info=info)

    @contextmanager
    def _workers(self, material: Material) -> Iterator["_Workers"]:
        sources = material.found.sources

        def size(budget: Budget, processes: int) -> Sizing:
            return budget.size(
                -(-sum(given.tokens for given in material.inputs) // processes),
                text=any(source.is_text for source in sources),
                reader=max((source.memory for source in sources), default=0),
            )

        if address := self._options.get("ray"):
            from memindex.indexing.cluster import connected

            with connected(address, self._options.get("memory"), self.budget) as cluster:
                yield _Workers(size(cluster.budget, 1), cluster.slots, cluster.run_tasks)
        else:
            processes = self._share[1] if self._share else 1
            yield _Workers(size(self.budget, processes), processes, run_tasks)

    def _preview(self, outcome: Outcome, material: Material) -> Outcome:
        assert outcome.estimate
        if shortage := shortage_of_disk(self.folder, _disk_needed(outcome.estimate, material)):
            self.progress.warn(f"The build would be refused: {shortage}")
        sources = [given.source for given in material.inputs if not isinstance(given, MemoryInput)]
        described = tuple(corpus.describe(source, material.tokenizer) for source in sources)
        return replace(outcome, sources=described)

    def _run(
        self,
        job: Job,
        current: Manifest | None,
        material: Material,
        workers: "_Workers",
        expected: Estimate,
    ) -> list[Step]:
        folder, sizing, progress = self.folder, workers.sizing, self.progress
        if expected.memory_bytes > self.budget.memory and not self._share and not self._options.get("ray"):
            raise Error(f"merging the router needs --memory {expected.memory_bytes // 2**20 + 16}M")
        if not self._share and (current or not (folder / MANIFEST).exists()):
            tidy(folder, current)
        settings = digest(
            job.tokenizer.fingerprint if job.tokenizer and material.found.has_text else None,
            job.tombstones and job.tombstones.stamp or None,
            job.skip_bad,
            sizing.shard_tokens,
        )
        tasks = plan.frozen(folder, material.inputs, settings, sizing, workers.processes)
        journal = Journal(folder)
        finished = journal.shards(task.key for task in tasks)
        if stale := len(journal.shards()) - len(finished):
            progress.warn(
                f"The inputs or options have changed since an interrupted run, so {stale:,} of its "
                "shards cannot be used. They are deleted at the commit."
            )
        if finished:
            progress.note(f"Going on from an earlier run, which finished {len(finished):,} shards.")
        needed = _disk_needed(expected, material)
        done = min(1, sum(shard.tokens for shard in finished) / expected.tokens)
        if shortage := shortage_of_disk(folder, int(needed * (1 - done)) // workers.processes if self._share else int(needed * (1 - done))):
            raise shortage
        if self._share:
            tasks = tasks[self._share[0] :: self._share[1]]
        if (sizing.shard_tokens or 0) > sizing.capacity < expected.tokens:
            progress.warn(f"The memory allows shards of only about {sizing.capacity:,} tokens.")
        progress.note(
            f"Indexing about {sum(task.tokens for task in tasks):,} tokens, sorting "
            f"{min(expected.sorts, sizing.sorts) if self._share else expected.sorts} at a time in "
            f"{format_size(expected.memory_bytes)} of memory."
        )
        workers.run(job, tasks, sizing, journal, progress)
        return [step for task in tasks for step in journal.steps(task.key)]


@dataclass(frozen=True)
class _Workers:
    """Who runs the tasks: this process, some like it, or a cluster."""

    sizing: Sizing
    processes: int
    run: Callable[[Job, Sequence[plan.Task], Sizing, Journal, Progress], None]


def _estimate(material: Material, workers: _Workers) -> Estimate:
    inputs = material.inputs
    documents = sum(
        len(given.batch.rows) if isinstance(given, MemoryInput) else given.source.documents
        for given in inputs
    )
    text = sum(given.tokens for given in inputs if given.is_text)
    tokens = sum(given.tokens for given in inputs)
    return estimate(tokens, text, documents, workers.sizing, workers.processes)


def _disk_needed(expected: Estimate, material: Material) -> int:
    exact = all(source.dtype and not source.packed for source in material.found.sources)
    return int((expected.disk_bytes + expected.scratch_bytes) * (0.95 if exact else _DOUBT_IN_SIZE))


def _merged(entries: list[ledger.Entry], material: Material) -> list[ledger.Entry]:
    added = list(map(ledger.Entry.of, material.inputs))
    return list({entry.place: entry for entry in entries + added}.values())


def _difference(folder: Path, current: Manifest, material: Material, budget: Budget) -> str | None:
    """Why the index is not what this build would make."""
    held = {entry.place: entry for entry in ledger.read(folder, current)}
    for given in material.inputs:
        entry = ledger.Entry.of(given)
        if (old := held.pop(entry.place, None)) is None:
            return f"it lacks {given.name}, which `memindex add` would add"
        if old.version != entry.version:
            return f"{given.name} has changed since it was indexed"
        if old.stamp != entry.stamp:
            return f"{given.name} was named or read in another way"
    if held:
        return f"it has {len(held):,} other inputs"
    if material.tokenizer and not current.tokenizer:
        return "it has no tokenizer, which `memindex attach` would give it"
    if material.tokenizer and current.tokenizer:
        if material.tokenizer.fingerprint != current.tokenizer.fingerprint:
            return f"it uses {current.tokenizer.name}{' with --fold' * current.tokenizer.fold}"
    if budget.shard_tokens not in (None, current.upkeep.get("shard_tokens")):
        return "it was built with another --shard-tokens"
    return None


def _share(task: Share | str | None) -> Share | None:
    if task is None:
        return None
    try:
        number, count = map(int, task.split("/") if isinstance(task, str) else task)
        if 0 <= number < count:
            return number, count
    except (TypeError, ValueError):
        pass
    raise ArgumentError(f"--task {task!r} is not I/N with I from 0 to N-1")


def _refuse_unknown(options: Mapping[str, object], known: type) -> None:
    if unknown := options.keys() - known.__annotations__.keys():
        raise ArgumentTypeError(f"unknown option: {', '.join(sorted(unknown))}")
