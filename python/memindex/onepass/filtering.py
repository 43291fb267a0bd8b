"""Running tasks past a filter. Each step of the journal has a file with what the filter kept."""

import json
import threading
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple, Protocol

from memindex._core import write_atomically
from memindex.base.progress import Progress, Stage
from memindex.corpus import DocumentBatch
from memindex.files.compression import zstd_module
from memindex.indexing.documents.inputs import Reading, digest
from memindex.indexing.documents.stream import Cursor
from memindex.indexing.execution.gaps import GapStream, Stopped
from memindex.indexing.execution.parallel import in_parallel
from memindex.indexing.execution.plan import Task
from memindex.indexing.storage.journal import Journal, Step
from memindex.text import Tokenizer

STEP_BYTES = 2**24
STEP_SECONDS = 10.0
"""A step ends at either limit. An interruption loses at most one step for each thread."""


class Collector(Protocol):
    """Keeps what a filter finds in consecutive documents. One thread uses it."""

    @property
    def size(self) -> int:
        """About how many bytes `take` would give."""

    def add(self, batch: DocumentBatch, first: int) -> None:
        """`first` is the number of the batch's first document, counted from the step's start.

        A long document comes alone, in pieces. All but the last are `unfinished`.
        """

    def take(self) -> bytes:
        """End a step, which is always between two documents, and give what it kept."""


class Filter(Protocol):
    """It pickles, and threads share it."""

    @property
    def stamp(self) -> str:
        """Differs whenever what it keeps may, so that no other filter's steps are taken up."""

    def collector(self, threads: int) -> Collector:
        """It may use so many threads. Their helpers are shared with the other collectors."""


class Kept(NamedTuple):
    """What one step read, and what its collector gave."""

    documents: int
    tokens: int
    data: bytes


class FilterJournal(Journal):
    """A step counts as finished only if its file is whole."""

    def __init__(self, folder: Path) -> None:
        self._steps_folder = folder
        self._sizes: dict[Path, tuple[int, int]] = {}
        super().__init__(folder)

    def keep(self, step: Step, kept: Kept) -> None:
        zstd = zstd_module()
        data = json.dumps(kept[:2]).encode() + b"\n" + kept.data
        options = {zstd.CompressionParameter.checksum_flag: 1}
        write_atomically(self._path_of(step), zstd.compress(data, options=options))
        self._sizes[self._path_of(step)] = kept[:2]
        self.record(step)

    def kept(self, step: Step) -> Kept:
        header, _, data = (
            zstd_module().decompress(self._path_of(step).read_bytes()).partition(b"\n")
        )
        documents, tokens = json.loads(header)
        return Kept(documents, tokens, data)

    def tokens(self, tasks: Iterable[str]) -> int:
        paths = (self._path_of(step) for task in tasks for step in self.steps(task))
        return sum(self._sizes[path][1] for path in paths if path in self._sizes)

    def size(self, step: Step) -> tuple[int, int]:
        """Its documents and tokens."""
        return self._sizes.get(self._path_of(step)) or self.kept(step)[:2]

    def _is_whole(self, step: Step) -> bool:
        try:
            self._sizes[self._path_of(step)] = self.kept(step)[:2]
        except zstd_module().ZstdError:
            return False
        return True

    def _path_of(self, step: Step) -> Path:
        return self._steps_folder / f"kept-{digest(step.task, step.start, step.end)}"


@dataclass(frozen=True)
class Filtering:
    """The work of one pass, as `Workers` take it."""

    folder: Path
    filter: Filter
    tokenizer: Tokenizer | None
    skip_bad: bool
    threads: int
    stage = Stage.READING

    def journal(self) -> FilterJournal:
        return FilterJournal(self.folder)

    def run(self, tasks: Sequence[Task], journal: Journal, progress: Progress) -> None:
        assert isinstance(journal, FilterJournal)
        total, done = sum(t.tokens for t in tasks), journal.tokens(t.key for t in tasks)
        progress.begin(self.stage, total, done)
        gaps = [(task, gap) for task in tasks for gap in journal.gaps(task.key)]
        # With fewer gaps than threads, the others help to tokenize.
        reading = Reading(self.tokenizer, max(1, self.threads // max(1, len(gaps))), self.skip_bad)
        streams = [GapStream(task, gap, reading, progress) for task, gap in gaps]
        stop = threading.Event()
        try:
            in_parallel(partial(self._filter_until, stop, journal), streams, self.threads)
        finally:
            stop.set()
        progress.end(self.stage)

    def _filter_until(
        self, stop: threading.Event, journal: FilterJournal, stream: GapStream
    ) -> None:
        collector = self.filter.collector(self.threads)
        documents, tokens, began = 0, 0, time.monotonic()

        def end_step(end: Cursor | None) -> None:
            journal.keep(stream.step(end), Kept(documents, tokens, collector.take()))

        try:
            for placed in stream.documents(stop):
                is_due = collector.size > STEP_BYTES or time.monotonic() - began > STEP_SECONDS
                if is_due and documents and not placed.start.offset:
                    end_step(placed.start)
                    documents, tokens, began = 0, 0, time.monotonic()
                collector.add(batch := placed.batch, documents)
                documents += 0 if batch.unfinished else len(batch)
                tokens += len(batch.tokens)
            end_step(None)
        except Stopped:
            pass
        except BaseException:
            stop.set()
            raise
