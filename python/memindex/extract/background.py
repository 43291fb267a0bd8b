"""Scoring on a thread of its own, so that the model never waits for the index."""

import threading
from collections.abc import Callable, Sequence
from queue import SimpleQueue
from typing import Self

from memindex.prompting.output import SavedGeneration

MOST_AT_ONCE = 1024


class BackgroundScorer:
    """Passes records to `score` in order, in batches that grow when it falls behind.

    Leaving the block waits for the rest, unless it is left by an error. A failure of `score` is
    raised then, and `failed` tells of it earlier.
    """

    def __init__(self, score: Callable[[Sequence[SavedGeneration]], None]) -> None:
        self._score = score
        self._queue: SimpleQueue[SavedGeneration | None] = SimpleQueue()
        self._failure: Exception | None = None
        self._abandoned = False
        self._thread = threading.Thread(target=self._work, name="scorer", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        self._abandoned = error_type is not None
        self._queue.put(None)
        self._thread.join(timeout=5 if self._abandoned else None)
        if self._failure and not self._abandoned:
            raise self._failure

    @property
    def failed(self) -> bool:
        return self._failure is not None

    def submit(self, records: Sequence[SavedGeneration]) -> None:
        for record in records:
            self._queue.put(record)

    def _work(self) -> None:
        batch: list[SavedGeneration] = []
        try:
            while (record := self._queue.get()) is not None and not self._abandoned:
                batch.append(record)
                if self._queue.empty() or len(batch) == MOST_AT_ONCE:
                    self._score(batch)
                    batch = []
            if batch and not self._abandoned:
                self._score(batch)
        except Exception as error:
            self._failure = error
