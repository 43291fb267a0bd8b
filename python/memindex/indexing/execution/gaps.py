"""Reading the documents of a task that no step of the journal covers."""

import threading
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

from memindex.base.losses import Loss
from memindex.base.progress import Progress, Stage
from memindex.indexing.documents.inputs import Reading
from memindex.indexing.documents.stream import Cursor, Placed, between, place
from memindex.indexing.execution.plan import Task
from memindex.indexing.storage.account import merged
from memindex.indexing.storage.journal import Gap, Step


class Stopped(Exception):
    """Another thread has failed, or the user has interrupted."""


class GapStream:
    """The documents of one gap, and the steps into which its reader divides them."""

    def __init__(self, task: Task, gap: Gap, reading: Reading, progress: Progress) -> None:
        self.task, self.gap = task, gap
        self._reading, self._progress = reading, progress
        self._at = gap.start
        self._ended: dict[int, tuple[int, list[Loss]]] = {}
        """The number of documents and the losses of each part that has been read to its end."""

    def documents(self, stop: threading.Event) -> Iterator[Placed]:
        numbers = range(self.gap.start.part, len(self.task.parts))
        parts = (self._part(number, stop) for number in numbers)
        return between(chain.from_iterable(parts), self.gap.start, self.gap.end)

    def step(self, end: Cursor | None) -> Step:
        """From the end of the previous step to `end`, or else to the end of the gap."""
        start, end = self._at, end or self.gap.end
        self._at = end or start
        parts = range(start.part, end.part if end else len(self.task.parts))
        ended = [self._ended.pop(part) for part in parts]
        read, lost = sum(count for count, _ in ended), [loss for _, lost in ended for loss in lost]
        return Step(self.task.key, start, end, None, 0, read, lost)

    def _part(self, number: int, stop: threading.Event) -> Iterator[Placed]:
        part, start, lost = self.task.parts[number], self.gap.start, list[Loss]()

        def on_loss(loss: Loss) -> None:
            lost[:] = merged([*lost, loss])

        first, reading = Cursor(number), replace(self._reading, on_loss=on_loss)
        # Rows that are in finished steps need no tokenizing, unless they may hold a loss.
        if number == start.part and start.row and part.input.is_text and not reading.skip_bad:
            first, reading = start._replace(offset=0), replace(reading, from_row=start.row)
        documents = first.document
        for placed in place(part.input.read(part.bounds, reading), first):
            if stop.is_set():
                raise Stopped
            self._progress.advance(Stage.READING, len(placed.batch.tokens))
            documents = placed.start.document + len(placed.batch)
            yield placed
        self._ended[number] = documents, lost
