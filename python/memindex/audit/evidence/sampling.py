"""Keeping the near search within a time, on an index that is too cold or too large for it."""

import threading
import time
from collections.abc import Iterator

import numpy as np

from memindex.base.arrays import Ints

FREE_SECONDS = 60.0
"""What any audit may spend on the near search."""
SECONDS_PER_TOKEN = 15e-6
"""What each generated token adds to that. Both are summed over the threads that search."""

_FIRST_TOKENS = 1 << 12
_GROWTH = 16
"""No step is more than this many times all before it, since their speed may not hold for it."""
_FEWEST_GENERATIONS = 2


class TimeAllowance:
    """Chooses the generations of each batch that there is time for. Threads may share one."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._seconds_left = FREE_SECONDS
        self._seconds_spent = 0.0
        self._tokens_done = 0

    def steps(self, sizes: Ints, random: np.random.Generator) -> Iterator[Ints]:
        """Ascending rows of `sizes`, some at a time, which are together a simple random sample.

        The time until the next step is asked for counts as spent on this one.
        """
        order, done = random.permutation(len(sizes)), 0
        with self._lock:
            self._seconds_left += SECONDS_PER_TOKEN * int(sizes.sum())
        while done < len(order):
            # By the mean size, so that a generation's own size does not decide whether it is drawn.
            count = max(int(self._affordable() / sizes.mean()), _FEWEST_GENERATIONS - done)
            if not (count := count or int(self._seconds_left > 0)):
                return
            rows, began = np.sort(order[done : done + count]), time.monotonic()
            yield rows
            seconds, done = time.monotonic() - began, done + count
            with self._lock:
                self._seconds_left -= seconds
                self._seconds_spent += seconds
                self._tokens_done += int(sizes[rows].sum())

    def _affordable(self) -> float:
        """Tokens for the next step."""
        if self._seconds_left <= 0:
            return 0
        if not self._seconds_spent:
            return _FIRST_TOKENS
        return self._tokens_done * min(_GROWTH, self._seconds_left / self._seconds_spent)
