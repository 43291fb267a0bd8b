"""What `build` and `add` share: from the inputs to a commit, or to a preview."""

from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

from memindex import _core, corpus
from memindex.base.arguments import parse_share
from memindex.base.permissions import Readers
from memindex.base.progress import Progress
from memindex.base.wording import format_size
from memindex.errors import ArgumentError, InputError, StorageError
from memindex.index.manifest import Manifest
from memindex.index.opening import Location, local_folder, open_folder
from memindex.index.results import Info
from memindex.indexing.commands.gathering import InputSet
from memindex.indexing.commands.options import Options
from memindex.indexing.documents.inputs import digest
from memindex.indexing.execution import plan
from memindex.indexing.execution.merging import choose_merges, run_merges, small_tail
from memindex.indexing.execution.tasks import Job, Sorting
from memindex.indexing.execution.workers import Workers, on_ray
from memindex.indexing.resources.budget import Budget, Sizing
from memindex.indexing.resources.estimate import Estimate, estimate, shortage_of_disk
from memindex.indexing.resources.merge_limit import MergeLimit
from memindex.indexing.storage import folder as files
from memindex.indexing.storage import ledger
from memindex.indexing.storage.account import Account
from memindex.indexing.storage.commit import commit, tidy, with_file, with_tokenizer
from memindex.indexing.storage.journal import Journal, Step
from memindex.indexing.storage.tombstones import Tombstones, read_records
from memindex.indexing.storage.upkeep import Upkeep

Share = tuple[int, int]
"""Share I, counted from 0, of N."""
_TAIL_TOKENS = 2**26
_TAIL_FACTOR = 16
"""`add` merges older shards of at most `_TAIL_TOKENS` in all, or this many times what it adds."""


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


class Change:
    """One run of `build` or `add`."""

    def __init__(
        self, index: Location | None, options: Options, dry_run: bool, task: Share | str | None
    ) -> None:
        share = None if task is None else parse_share(task, "--task")
        if share and options.get("ray"):
            raise ArgumentError("--task and --ray are two ways to spread a build: choose one")
        self.folder, self.options = local_folder(index), options
        self.dry_run, self._share = dry_run, share
        self.progress = options.get("progress") or Progress()
        self.budget = Budget.of(
            options.get("memory"), options.get("threads"), options.get("shard_tokens")
        )

    def lock(self) -> AbstractContextManager[None]:
        if self.dry_run:
            return nullcontext()
        return files.locked(self.folder, shared=bool(self._share))

    def unchanged(self, current: Manifest, account: Account, gathered: InputSet) -> Outcome:
        if not self.dry_run and not self._share:
            # A new file that is left out adds no shard, but it goes on record.
            updated = account.with_found(gathered.found)
            # Skipped files alone are no reason to change the format of an older index.
            skips = updated.skipped != account.skipped and current.format == _core.FORMAT_VERSION
            if skips or set(updated.lost) != set(account.lost):
                current = updated.save(self.folder, current)
                current.commit(self.folder)
            tidy(self.folder, current)
        info = open_folder(self.folder, 1).info  # opening finds a missing or truncated file
        return Outcome("unchanged", gathered.found.skipped, info)

    def extend(
        self, current: Manifest | None, base: Manifest, account: Account, gathered: InputSet
    ) -> Outcome:
        """Put `base`, with new shards for the inputs, in the place of `current`."""
        tombstones = Tombstones(read_records(self.folder, current, self.budget))
        with self._workers() as workers:
            sizing = workers.budget.size(
                -(-gathered.tokens // workers.processes),
                documents=gathered.documents,
                text=gathered.found.has_text,
                reader=gathered.reader_memory,
                loading=self.budget.peak(),
            )
            text = sum(given.tokens for given in gathered.inputs if given.is_text)
            limit = MergeLimit.of(workers.merge_budget or workers.budget)
            expected = estimate(
                gathered.tokens, text, gathered.documents, sizing, limit, workers.processes
            )
            if self.dry_run:
                return self._preview(gathered, expected)
            self._restrict(gathered.readers, is_new=current is None)
            if not self._share:
                tidy(self.folder, current)
            job = Job(
                self.folder.absolute(),
                len(base.shards) + expected.shards,
                frozenset(shard.name for shard in (current.shards if current else ())),
                gathered.tokenizer,
                tombstones,
                bool(self.options.get("skip_bad")),
                merges_runs=expected.runs > expected.shards,
            )
            steps = self._run(job, gathered, workers, sizing, expected)
        if not self._share:
            base = self._with_tail_merged(job, base, gathered.tokens)
        shards = [step.shard for step in steps if step.shard]
        return Outcome(
            "share done" if self._share else "committed",
            gathered.found.skipped,
            None if self._share else self._commit(base, account, gathered, steps, tombstones),
            expected,
            tokens=sum(shard.tokens for shard in shards),
            documents=sum(shard.new_documents for shard in shards),
            erased=sum(step.erased for step in steps),
        )

    def _workers(self) -> AbstractContextManager[Workers]:
        if address := self.options.get("ray"):
            return on_ray(address, self.options.get("memory"), self.budget)
        return nullcontext(Workers(self.budget, self._share[1] if self._share else 1))

    def _preview(self, gathered: InputSet, expected: Estimate) -> Outcome:
        if shortage := shortage_of_disk(self.folder, expected.least_disk(gathered.is_counted)):
            self.progress.warn(f"The build would be refused: {shortage}")
        sources = tuple(corpus.describe(source, gathered.tokenizer) for source in gathered.sources)
        return Outcome("dry run", gathered.found.skipped, estimate=expected, sources=sources)

    def _restrict(self, readers: Readers, *, is_new: bool) -> None:
        """Files that are written from now on take their mode from the folder."""
        if not readers.restrict(self.folder):
            return
        for path in self.folder.iterdir():
            if path.name == _core.MANIFEST or _core.is_index_file(path.name):
                with suppress(OSError, StorageError):  # the folder's mode protects it anyway
                    readers.restrict(path)
        if not is_new:
            self.progress.warn(
                f"Other users can no longer read {self.folder}, unless they can read these inputs."
            )

    def _run(
        self, job: Job, gathered: InputSet, workers: Workers, sizing: Sizing, expected: Estimate
    ) -> list[Step]:
        tokenizer = job.tokenizer.fingerprint if job.tokenizer and gathered.has_text else None
        tombstones = job.tombstones.stamp if job.tombstones else None
        settings = digest(tokenizer, tombstones, job.skip_bad, sizing.shard_tokens)
        written = Journal(self.folder).shards()
        needed = expected.least_disk(gathered.is_counted) - sum(shard.bytes for shard in written)
        # Other shares may be writing too, so each asks only for its own space.
        if shortage := shortage_of_disk(self.folder, needed // (self._share or (0, 1))[1]):
            raise shortage
        divide = partial(plan.divide, gathered.inputs, settings, sizing, workers.processes)
        tasks = plan.load_or_divide(self.folder, gathered.inputs, settings, divide)
        work = Sorting(job, sizing, [task.key for task in tasks])
        journal = work.journal()
        if stale := journal.unplanned(besides=job.committed):
            self.progress.warn(
                f"The inputs or options have changed since an interrupted run, so {stale:,} of its "
                "shards cannot be used. They are deleted at the commit."
            )
        if self._share:
            # Consecutive tasks, so that the share can merge its own runs.
            number, shares = self._share
            tasks = tasks[len(tasks) * number // shares : len(tasks) * (number + 1) // shares]
        tokens, keys = sum(task.tokens for task in tasks), [task.key for task in tasks]
        done = journal.shards(keys)
        if done:
            self.progress.note(f"Going on from the {len(done):,} shard(s) that are finished.")
        else:
            memory = format_size(expected.memory_bytes)
            self.progress.note(f"Indexing about {tokens:,} tokens, in about {memory} of memory.")
        workers.run(work, tasks, journal, self.progress)
        self._merge(job, journal.complete_steps(keys), workers, journal)
        return journal.complete_steps(keys)

    def _merge(self, job: Job, steps: list[Step], workers: Workers, journal: Journal) -> None:
        limit = MergeLimit.of(workers.merge_budget or workers.budget)
        merges = choose_merges(job.folder, steps, limit)
        at_once = self._share[1] if self._share else min(workers.merges_at_once, len(merges) or 1)
        on_disk = limit.on_disk(job.folder, at_once)
        if any(merge.size.disk > on_disk.disk for merge in merges):
            merges = choose_merges(job.folder, steps, on_disk)
            self.progress.warn(
                "The free disk limits the size of shards. With more, `memindex compact` makes "
                "queries faster."
            )
        tokens = sum(step.shard.tokens for step in steps if step.shard)
        capacity = replace(limit, shard_tokens=None).capacity(0)
        if capacity < min(limit.shard_tokens or 0, tokens):
            self.progress.warn(f"The memory allows shards of only about {capacity:,} tokens.")
        if merges:
            workers.merge(job, merges, limit, journal, self.progress)

    def _with_tail_merged(self, job: Job, base: Manifest, added: int) -> Manifest:
        """Or else every addition would slow all later ones, and every query."""
        cap = self.budget.shard_tokens or Upkeep.of(base).shard_tokens
        most = max(_TAIL_TOKENS, _TAIL_FACTOR * added)
        if not (tail := small_tail(base.shards, min(most, cap or most))):
            return base
        journal, names = Journal.of_shards(self.folder, tail)
        limit = MergeLimit.of(self.budget).on_disk(self.folder)
        merges = choose_merges(self.folder, journal.complete_steps(names), limit)
        run_merges(job, merges, limit, journal, self.progress)
        return replace(base, shards=base.shards[: -len(tail)] + journal.shards(names))

    def _commit(
        self,
        base: Manifest,
        account: Account,
        gathered: InputSet,
        steps: list[Step],
        tombstones: Tombstones,
    ) -> Info:
        shards = base.shards + [step.shard for step in steps if step.shard]
        entries = list(map(ledger.Entry.of, gathered.inputs))
        account = replace(
            account.with_found(gathered.found, entries, (x for step in steps for x in step.lost)),
            documents_read=account.documents_read + sum(step.documents_read for step in steps),
            documents_erased=account.documents_erased + sum(step.erased for step in steps),
        )
        if not any(shard.tokens for shard in shards) and not tombstones:
            raise InputError("; ".join(["the inputs hold no tokens", *map(str, account.lost[:5])]))
        manifest = replace(base, shards=shards, packed=base.packed or gathered.found.packed)
        manifest = Upkeep.of(base).with_inputs(gathered.has_text, gathered.evidence).into(manifest)
        manifest = account.save(self.folder, manifest)
        if tombstones:
            manifest = with_file(self.folder, manifest, "tombstones", tombstones.records.tobytes())
        if gathered.tokenizer and not manifest.tokenizer:
            manifest = with_tokenizer(self.folder, manifest, gathered.tokenizer)
        return commit(self.folder, manifest, self.budget).info()
