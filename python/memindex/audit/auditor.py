"""One stream of generations, from batches to figures."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np

from memindex.audit.evidence.examiner import VERDICTS, Examined, Examiner
from memindex.audit.generations import EarlierTurns, Generation, Prompt
from memindex.audit.measures.coverage import Coverage
from memindex.audit.measures.exhibits import Exhibits
from memindex.audit.measures.ngrams import UniqueNgrams
from memindex.audit.measures.novelty import NoveltySample
from memindex.audit.measures.rates import Counts, RateCounter
from memindex.audit.measures.spans import SpanCounter
from memindex.audit.measures.verdicts import VerdictCounter
from memindex.audit.settings import AuditSettings
from memindex.base.arrays import Ints
from memindex.base.machine import available_cpus
from memindex.index.api import Index

_BATCH_SIZE = 1 << 22
"""In characters or ids. A search that keeps more, as for near copies, takes a part of this."""
_BATCH_GENERATIONS = 1 << 14
_WORKERS = 3
"""Batches that are examined at once, so that two can be in Rust while one waits for the GIL."""
_AHEAD = 4
_CUT_OFF = [VERDICTS.index("withheld"), VERDICTS.index("failed")]


def threads_for_a_batch(threads: int | None) -> int:
    """Half of the cores. More threads than that only evict each other's tokenizer caches."""
    return max(1, (threads or available_cpus()) // (_WORKERS - 1))


class Auditor:
    """Holds the measures of one stream. `stream` tells the control's random numbers apart."""

    def __init__(
        self, index: Index, settings: AuditSettings, threads: int | None = None, stream: int = 0
    ) -> None:
        self.index, self.settings = index, settings
        for_rates, for_novelty = np.random.default_rng([settings.seed, stream]).spawn(2)
        self.rates = RateCounter(for_rates)
        self.novelty = NoveltySample(settings.novelty_sample, for_novelty)
        self.ngrams = UniqueNgrams(index, settings.min_length)
        self.spans = SpanCounter(settings.min_length)
        self.coverage = Coverage()
        self.exhibits = Exhibits()
        self.verdicts = VerdictCounter(has_near=not settings.exact)
        self.groups: dict[str | None, int] = {}
        self._examiner = Examiner(index, settings)
        self._workers = 1 if threads == 1 else _WORKERS

    def run(self, generations: Iterable[Generation]) -> Iterator[Examined]:
        """Each batch, in order, once it is in the measures."""
        for batch in self._examined(generations):
            scores, groups = batch.scores, self._group_numbers(batch.generations)
            self.rates.add(groups, _counts(batch))
            self.novelty.add(scores, groups)
            self.ngrams.add(scores, groups)
            self.spans.add(batch.findings, batch.near)
            self.coverage.add(scores, batch.findings, batch.near)
            self.exhibits.add(batch.findings, batch.near)
            self.verdicts.add(batch)
            yield batch

    def _examined(self, generations: Iterable[Generation]) -> Iterator[Examined]:
        """Other threads examine the batches, while this one reads, sums up and writes."""
        many_spans = not self.settings.exact or self.settings.has_short_spans
        pending: deque[Future[Examined]] = deque()
        items = 0
        with ThreadPoolExecutor(self._workers, "audit") as pool:
            for batch in batches(generations, _BATCH_SIZE // (4 if many_spans else 1)):
                pending.append(pool.submit(self._examiner.examine, batch, items))
                items += len(batch)
                if len(pending) > _AHEAD:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()

    def _group_numbers(self, generations: list[Generation]) -> Ints:
        groups = self.groups
        numbers = [groups.setdefault(generation.group, len(groups)) for generation in generations]
        return np.array(numbers, np.int64)


def _counts(batch: Examined) -> Counts:
    """An answer that was cut off before any copy is no evidence of a clean generation."""
    s = batch.scores
    eligible = (s.eligible > 0) & ~np.isin(batch.verdicts, _CUT_OFF)
    return Counts(s.sizes, s.eligible, eligible, s.memorized, s.filtered, s.copied, s.weights)


def batches(
    generations: Iterable[Generation], size: int = _BATCH_SIZE
) -> Iterator[list[Generation]]:
    batch: list[Generation] = []
    room = size
    for generation in generations:
        batch.append(generation)
        # A prompt is only held, unless its generation has a span, so it weighs less.
        room -= len(generation.content) + _size_of(generation.prompt) // 8
        if room <= 0 or len(batch) == _BATCH_GENERATIONS:
            yield batch
            batch, room = [], size
    if batch:
        yield batch


def _size_of(prompt: Prompt) -> int:
    if isinstance(prompt, str):
        return len(prompt)
    if isinstance(prompt, EarlierTurns):
        return prompt.new_characters
    if isinstance(prompt, list):
        return sum(map(len, prompt))
    return 0 if prompt is None else len(prompt)
