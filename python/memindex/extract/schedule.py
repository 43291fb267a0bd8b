"""Which prompts a worker asks next, so that none is asked twice and the budget holds."""

import random
from collections.abc import Iterable

from memindex.errors import ArgumentError
from memindex.extract.options import USUAL_BUDGET, ExtractOptions
from memindex.extract.strategies import Strategy
from memindex.prompting.output import SavedGeneration


class Schedule:
    """Worker I of N takes every Nth set of prompts and an Nth of the budget.

    A set starts only if the budget covers the longest answers to it and to all that are under
    way. So the prompts that run are the same whatever the concurrency, and after any kill.
    """

    def __init__(self, options: ExtractOptions, strategy: Strategy) -> None:
        self._worker, self._workers = options.share
        self._together, self._max_tokens = strategy.together, options.sampling.max_tokens
        self._prompts: int | None = None
        if strategy.prompts is not None:
            sets = range(self._worker, strategy.prompts // self._together, self._workers)
            self._prompts = len(sets) * self._together
        self.budget = (options.budget or USUAL_BUDGET) // self._workers
        if options.budget is None and options.strategy == "given":
            self.budget = (self._prompts or 1) * self._max_tokens
        if self.budget < self._together * self._max_tokens:
            raise ArgumentError(
                f"--budget gives each worker {self.budget:,} tokens, too few for "
                f"{self._together} of --max-tokens {self._max_tokens:,}: raise the one or lower "
                "the other"
            )
        self.spent = 0
        self._done: set[int] = set()
        self._under_way: set[int] = set()
        self._next = 0
        """How many of this worker's prompts have had their turn."""
        self._gaps: list[int] | None = None

    def take(self, most: int) -> list[int]:
        """Prompts that an earlier run left unanswered go last, since they may fail again."""
        if self._gaps is None:
            self._gaps = self._find_gaps()
        room = (self.budget - self.spent) // self._max_tokens - len(self._under_way)
        numbers: list[int] = []
        while len(numbers) < min(most, room):
            rest_of_set = self._together - self._next % self._together
            is_affordable = len(numbers) + len(self._gaps) + rest_of_set <= room
            if is_affordable and self._next != self._prompts:
                numbers.append(self._number(self._next))
                self._next += 1
            elif self._gaps:
                numbers.append(self._gaps.pop())
            else:
                break
        self._under_way.update(numbers)
        return numbers

    def _number(self, turn: int) -> int:
        own_set, within = divmod(turn, self._together)
        return (own_set * self._workers + self._worker) * self._together + within

    def _find_gaps(self) -> list[int]:
        """In random order, so that the same few do not hold up the others in every run."""
        last = max(self._done, default=-1)
        while self._number(self._next) <= last:
            self._next += 1
        gaps = [n for n in map(self._number, range(self._next)) if n not in self._done]
        return random.sample(gaps, len(gaps))

    def settle(self, records: Iterable[SavedGeneration]) -> None:
        for record in records:
            self._under_way.discard(record["number"])
            self._done.add(record["number"])
            # An uncounted or empty answer costs its limit, or a silent model would never stop.
            self.spent += record["generated_tokens"] or self._max_tokens

    @property
    def prompts_left(self) -> int | None:
        """Those that were not asked. None if the strategy never runs out."""
        if self._prompts is None:
            return None
        return self._prompts - len(self._done) - len(self._under_way)
