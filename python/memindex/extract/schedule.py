"""Which prompts a worker asks next, so that none is asked twice and the budget holds."""

from collections.abc import Iterable
from itertools import count, islice

from memindex.extract.output import SavedGeneration


class Schedule:
    """Worker I of N takes every Nth prompt and an Nth of the budget.

    A prompt starts only if the budget covers the longest answer to it and to all that are under
    way. So the prompts that run are the same whatever the concurrency, and after any kill.
    """

    def __init__(
        self, prompts: int | None, task: tuple[int, int], budget: int, max_tokens: int
    ) -> None:
        self._worker, self._workers = task
        self._prompts, self._max_tokens = prompts, max_tokens
        self.budget = budget // self._workers
        self.spent = 0
        self._done: set[int] = set()
        self._under_way: set[int] = set()
        numbers = count(self._worker, self._workers) if prompts is None else self._share(prompts)
        self._waiting = (number for number in numbers if number not in self._done)

    def _share(self, prompts: int) -> range:
        return range(self._worker, prompts, self._workers)

    def take(self, most: int) -> list[int]:
        affordable = (self.budget - self.spent) // self._max_tokens - len(self._under_way)
        numbers = list(islice(self._waiting, max(0, min(most, affordable))))
        self._under_way.update(numbers)
        return numbers

    def settle(self, records: Iterable[SavedGeneration]) -> None:
        for record in records:
            self._under_way.discard(record["number"])
            self._done.add(record["number"])
            # An uncounted or empty answer costs its limit, or a silent model would never stop.
            self.spent += record["generated_tokens"] or self._max_tokens

    @property
    def prompts_left(self) -> int | None:
        """None if the strategy never runs out."""
        return None if self._prompts is None else len(self._share(self._prompts)) - len(self._done)
