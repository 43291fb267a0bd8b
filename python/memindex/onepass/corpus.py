"""Finding a corpus, and passing it through a filter."""

import shutil
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import cast

from memindex.base.arguments import parse_share
from memindex.base.corpus_options import CorpusOptions
from memindex.base.losses import Loss
from memindex.base.permissions import Readers
from memindex.base.progress import Progress
from memindex.errors import ArgumentError, Error, InputError
from memindex.indexing.commands.gathering import Inputs, InputSet, gather
from memindex.indexing.commands.options import Options
from memindex.indexing.documents.inputs import digest
from memindex.indexing.execution import plan
from memindex.indexing.execution.workers import Workers, on_ray
from memindex.indexing.resources.budget import Budget
from memindex.indexing.storage.account import merged
from memindex.indexing.storage.folder import locked
from memindex.indexing.storage.journal import Step
from memindex.onepass.filtering import Filter, Filtering, FilterJournal
from memindex.text import DEFAULT_TOKENIZER, load_tokenizer

SCRATCH = ".memindex-scratch"

_THREAD_MEMORY = 128 * 2**20
_TEXT_THREAD_MEMORY = 192 * 2**20
"""For a thread's batches, its collector and its share of the tokenizer's caches."""
_FEWEST_TOKENS = 2**20
_MOST_TOKENS = 2**33
"""In a task. Cutting a file may take another read of it, so a large one is cut seldom."""
_TASKS_PER_THREAD = 8
"""Where there are files enough. Sizes are estimates, so one task each would end unevenly."""


@dataclass(frozen=True)
class Filtered:
    """A finished pass."""

    folder: Path
    """Scratch space, which is deleted with the steps."""
    tokens: int
    documents: int
    lost: list[Loss]
    _journal: FilterJournal
    _steps: list[Step]

    def steps(self) -> Iterator[tuple[int, bytes]]:
        """In corpus order: the number of a step's first document, and what the collector gave."""
        first = 0
        with ThreadPoolExecutor(1) as pool:  # it reads one step ahead
            reads = (pool.submit(self._journal.kept, step) for step in self._steps)
            read = next(reads, None)
            while read:
                kept, read = read.result(), next(reads, None)
                yield first, kept.data
                first += kept.documents


class Corpus:
    """Files of which it is settled how they are read. Get one from `Corpus.find`."""

    def __init__(self, gathered: InputSet, options: CorpusOptions, budget: Budget) -> None:
        self._gathered, self._options, self.budget = gathered, options, budget
        self.sources, self.found = gathered.sources, gathered.found
        self.tokenizer, self.has_text = gathered.tokenizer, gathered.has_text
        self.readers = gathered.readers
        self.progress = options.get("progress") or Progress()
        task = options.get("task")
        self._share = None if task is None else parse_share(task, "--task")
        if self._share and options.get("ray"):
            raise ArgumentError("--task and --ray are two ways to spread the work: choose one")

    @classmethod
    def find(
        cls,
        inputs: Inputs,
        options: CorpusOptions,
        outputs: Sequence[Path] = (),
        text_tokenizer: str = DEFAULT_TOKENIZER,
    ) -> "Corpus":
        """`outputs` are folders that the command writes, and so are no part of the corpus.

        `text_tokenizer` is used if the options name none, and every source is text.
        """
        budget = Budget.of(options.get("memory"), options.get("threads"), None)
        named = options.get("tokenizer")
        tokenizer = None if named is None else load_tokenizer(named, fold=bool(options.get("fold")))
        reading = {name.removeprefix("corpus_"): value for name, value in options.items()}
        gathered = gather(
            inputs,
            outputs,
            cast(Options, reading),
            tokenizer,
            None,
            budget,
            text_tokenizer,
            "--corpus-",
        )
        return cls(gathered, options, budget)

    @property
    def stamp(self) -> str:
        """Differs whenever the documents or their tokens may."""
        tokenizer = self.tokenizer and self.tokenizer.fingerprint
        return digest(tokenizer, [given.stamp for given in self._gathered.inputs])

    @contextmanager
    def filtered(
        self, filter: Filter, out: Path | None, readers: Readers | None = None
    ) -> Iterator[Filtered | None]:
        """Pass every document to the filter. Gives None after one share of `task`.

        The steps are kept in a hidden folder of `out`, until the block ends without an error. So
        the same call goes on from where an earlier one stopped. `readers` are those who may read
        what the filter holds; by default nobody else.
        """
        if out is None and (self._share or self._options.get("ray")):
            raise ArgumentError("--task and --ray need an --out folder that all processes share")
        with ExitStack() as stack:
            out = out or Path(stack.enter_context(tempfile.TemporaryDirectory()))
            folder = out.absolute() / SCRATCH
            with locked(folder, shared=bool(self._share)):
                (self.readers & (readers or Readers())).restrict(folder)
                journal = FilterJournal(folder)
                steps = self._run(filter, folder, journal)
                del filter  # the caller may need its memory
                if self._share:
                    yield None
                    return
                yield self._result(folder, journal, steps)
            shutil.rmtree(folder)
            with suppress(OSError):  # it holds results
                out.rmdir()

    def _workers(self) -> AbstractContextManager[Workers]:
        if address := self._options.get("ray"):
            return on_ray(address, self._options.get("memory"), self.budget)
        return nullcontext(Workers(self.budget, self._share[1] if self._share else 1))

    def _run(self, filter: Filter, folder: Path, journal: FilterJournal) -> list[Step]:
        gathered, skip_bad = self._gathered, bool(self._options.get("skip_bad"))
        each = gathered.reader_memory + (_TEXT_THREAD_MEMORY if self.has_text else _THREAD_MEMORY)
        settings = digest(filter.stamp, self.stamp, skip_bad)
        with self._workers() as workers:
            workers.budget.require(each, "reading this corpus")
            threads = workers.budget.threads_with(each)

            def divide() -> list[plan.Task]:
                at_once = threads * workers.processes
                share = -(-gathered.tokens // at_once)
                rounds = min(len(gathered.inputs) // at_once, _TASKS_PER_THREAD)
                size = max(_FEWEST_TOKENS, -(-share // max(rounds, -(-share // _MOST_TOKENS), 1)))
                groups = plan.cut(gathered.inputs, size, threads, whole=min(share // 4, 2 * size))
                return [plan.Task(settings, parts) for parts in groups]

            tasks = plan.load_or_divide(folder, gathered.inputs, settings, divide)
            if self._share:
                tasks = tasks[self._share[0] :: self._share[1]]
            if done := journal.tokens(task.key for task in tasks):
                self.progress.note(f"Going on from earlier runs, which read {done:,} tokens.")
            work = Filtering(folder, filter, self.tokenizer, skip_bad, threads)
            workers.run(work, tasks, journal, self.progress)
        return journal.complete_steps(task.key for task in tasks)

    def _result(self, folder: Path, journal: FilterJournal, steps: list[Step]) -> Filtered:
        documents, tokens = map(sum, zip(*map(journal.size, steps), strict=True))
        lost = sorted({*self.found.lost, *merged(x for step in steps for x in step.lost)}, key=str)
        if documents != (read := sum(step.documents_read for step in steps)):
            raise Error(f"{read:,} documents were read, but {documents:,} filtered. This is a bug")
        if not tokens:
            raise InputError("; ".join(["the corpus holds no tokens", *map(str, lost[:5])]))
        return Filtered(folder, tokens, documents, lost, journal, steps)
