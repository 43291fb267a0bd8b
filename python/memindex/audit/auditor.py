"""One stream of generations, from batches to figures."""

from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from memindex.arrays import Ints
from memindex.audit.findings import Exhibits, Finding, NearFinding
from memindex.audit.generation import Generation
from memindex.audit.measures.coverage import Coverage
from memindex.audit.measures.ngrams import UniqueNgrams
from memindex.audit.measures.novelty import Novelty
from memindex.audit.measures.rates import RateCounter
from memindex.audit.measures.spans import SpanCounter
from memindex.audit.near import NearFinder
from memindex.audit.scoring import Scores, Searched, found_whole, label, search
from memindex.audit.sensitive import flags_of
from memindex.audit.settings import Settings
from memindex.audit.tracing import Tracer
from memindex.errors import ArgumentError
from memindex.index.api import Index

MOST_GROUPS = 1000
VERDICTS = ("memorized", "near_copy", "noise", "short_found", "short_clean", "empty", "clean")
"""A generation gets the first that applies."""

_BATCH_SIZE = 1 << 21
"""In characters or ids. A search that keeps more, as for near copies, takes a part of this."""
_BATCH_GENERATIONS = 1 << 14
_AHEAD = 2


class Checked(NamedTuple):
    """A batch, and all that was found in it."""

    first_item: int
    generations: list[Generation]
    scores: Scores
    verdicts: Ints
    findings: list[Finding]
    near: list[NearFinding]

    def items(self) -> Iterator[dict[str, Any]]:
        """Its lines of items.jsonl."""
        scores = self.scores
        longest = np.zeros(len(self.generations), np.int64)
        np.maximum.at(longest, scores.columns[0], scores.columns[2])
        columns = (self.verdicts, scores.sizes, scores.memorized, scores.filtered, longest)
        rows = zip(self.generations, *(column.tolist() for column in columns), strict=True)
        for item, (g, verdict, size, raw, filtered, most) in enumerate(rows, self.first_item):
            yield {
                "item": item,
                "id": g.id,
                "file": g.file,
                "row": g.row,
                "part": g.part,
                "group": g.group,
                "verdict": VERDICTS[verdict],
                "tokens": size,
                "memorized_tokens": raw,
                "filtered_tokens": filtered,
                "longest_span": most,
            }


class Auditor:
    """Holds the measures of one stream. `stream` tells the control's random numbers apart."""

    def __init__(
        self, index: Index, settings: Settings, threads: int | None = None, stream: int = 0
    ) -> None:
        self.index, self.settings, self._threads = index, settings, threads
        for_rates, for_novelty = np.random.default_rng([settings.seed, stream]).spawn(2)
        self.rates = RateCounter(for_rates)
        self.novelty = Novelty(settings.novelty_sample, for_novelty)
        self.ngrams = UniqueNgrams(settings.min_length)
        self.spans = SpanCounter(settings.min_length)
        self.coverage = Coverage()
        self.exhibits = Exhibits()
        self.groups: dict[str | None, int] = {}
        self.verdicts = np.zeros(len(VERDICTS), np.int64)
        self.near: Counter[str] = Counter()
        self.without_prompt = 0
        """Memorized generations whose prompt is not known, so that echo would not be told."""
        self._tracer = Tracer(index, settings)
        self._near_finder = NearFinder(index, settings) if settings.near else None

    def run(self, generations: Iterable[Generation], take: Callable[[Checked], None]) -> None:
        """Tokenize and search on other threads, while this one reads and sums up."""
        settings = self.settings
        many_spans = settings.near or settings.min_length < 25
        pending: deque[Future[Searched]] = deque()
        with ThreadPoolExecutor(_AHEAD, "audit") as pool:
            for batch in _batches(generations, _BATCH_SIZE // (4 if many_spans else 1)):
                pending.append(
                    pool.submit(search, self.index, batch, settings.min_length, self._threads)
                )
                if len(pending) > _AHEAD:
                    take(self._add(pending.popleft().result()))
            while pending:
                take(self._add(pending.popleft().result()))

    def _add(self, searched: Searched) -> Checked:
        generations, first = list(searched.generations), self.rates.generations
        scores = label(self.index, searched)
        findings = [
            Finding(first + s.generation, generations[s.generation], s, trace, flags_of(s.text))
            for s, trace in zip(scores.spans, self._tracer.trace(scores), strict=True)
        ]
        near = [
            NearFinding(first + s.generation, generations[s.generation], s, copy, flags_of(s.text))
            for s, copy in (self._near_finder.find(searched) if self._near_finder else ())
        ]
        groups, sizes = self._group_numbers(generations), scores.sizes
        self.rates.add(groups, sizes, scores.memorized, scores.filtered)
        self.novelty.add(scores, groups)
        self.ngrams.add(scores, groups)
        self.spans.add(findings)
        self.coverage.add(scores, findings)
        self.exhibits.add(findings, near)
        prompts = (generations[n].prompt for n in np.flatnonzero(scores.filtered).tolist())
        self.without_prompt += sum(p is None or not any(p) for p in prompts)

        tests = [
            scores.filtered > 0,
            self._add_near(scores, near),
            scores.memorized > 0,
            found_whole(self.index, searched),
            (sizes > 0) & (sizes < self.settings.min_length),
            sizes == 0,
        ]
        verdicts = np.select(tests, range(len(tests)), len(tests))
        self.verdicts += np.bincount(verdicts, minlength=len(VERDICTS))
        return Checked(first, generations, scores, verdicts, findings, near)

    def _add_near(self, scores: Scores, near: list[NearFinding]) -> NDArray[np.bool_]:
        """Count near copies, and tell which generations have one."""
        has_copy = np.zeros(len(scores.memorized), np.bool_)
        if near:
            has_copy[[finding.span.generation for finding in near]] = True
            beyond = np.zeros(len(scores.tokens), np.bool_)
            for finding in near:
                beyond[scores.place_of(finding.span)] = True
            tokens = int(beyond.sum())
            for span in scores.spans:
                beyond[scores.place_of(span)] = False
            self.near.update(
                copies=len(near),
                generations=int(has_copy.sum()),
                tokens=tokens,
                tokens_outside_spans=int(beyond.sum()),
            )
        return has_copy

    def _group_numbers(self, generations: list[Generation]) -> Ints:
        groups = self.groups
        numbers = [groups.setdefault(generation.group, len(groups)) for generation in generations]
        if len(groups) > MOST_GROUPS:
            raise ArgumentError(
                f"--group-by gives more than {MOST_GROUPS:,} groups: name a field with few values"
            )
        return np.array(numbers, np.int64)


def _batches(generations: Iterable[Generation], size: int) -> Iterator[list[Generation]]:
    batch: list[Generation] = []
    room = size
    for generation in generations:
        batch.append(generation)
        room -= len(generation.content)
        if (prompt := generation.prompt) is not None:  # only held, so it weighs less
            room -= (sum(map(len, prompt)) if isinstance(prompt, list) else len(prompt)) // 8
        if room <= 0 or len(batch) == _BATCH_GENERATIONS:
            yield batch
            batch, room = [], size
    if batch:
        yield batch
