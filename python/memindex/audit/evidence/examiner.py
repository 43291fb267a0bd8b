"""From a batch of generations to its findings and verdicts."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from memindex.audit.evidence.findings import Finding, NearFinding
from memindex.audit.evidence.near import NearFinder
from memindex.audit.evidence.scoring import Scores, Searched, label, search
from memindex.audit.evidence.tracing import Tracer
from memindex.audit.generation import Generation
from memindex.audit.settings import Settings
from memindex.base.arrays import Ints
from memindex.index.api import Index

VERDICTS = ("memorized", "near_copy", "noise", "short_found", "short_clean", "empty", "clean")
"""A generation gets the first that applies."""


class Examined(NamedTuple):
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


class Examiner:
    """Threads may share one."""

    def __init__(self, index: Index, settings: Settings, threads: int | None) -> None:
        self._index, self._min_length, self._threads = index, settings.min_length, threads
        self._tracer = Tracer(index, settings)
        self._near_finder = NearFinder(index, settings) if settings.near else None

    def examine(self, generations: list[Generation], first_item: int) -> Examined:
        searched = search(self._index, generations, self._min_length, self._threads)
        scores = label(self._index, searched)
        findings = [
            Finding(first_item + span.generation, generations[span.generation], span, trace)
            for span, trace in zip(scores.spans, self._tracer.trace(scores), strict=True)
        ]
        near = [
            NearFinding(first_item + span.generation, generations[span.generation], span, copy)
            for span, copy in (self._near_finder.find(searched) if self._near_finder else ())
        ]
        has_near_copy = np.zeros(len(generations), np.bool_)
        has_near_copy[[finding.span.generation for finding in near]] = True
        sizes = scores.sizes
        is_short = (sizes > 0) & (sizes < self._min_length)
        tests = [
            scores.filtered > 0,
            has_near_copy,
            scores.memorized > 0,
            self._found_whole(searched, np.flatnonzero(is_short)),
            is_short,
            sizes == 0,
        ]
        verdicts = np.select(tests, range(len(tests)), len(tests))
        return Examined(first_item, generations, scores, verdicts, findings, near)

    def _found_whole(self, searched: Searched, short: Ints) -> NDArray[np.bool_]:
        """Which generations are among the `short` ones, and occur in the corpus in full."""
        index, offsets, tokens = self._index, searched.batch.offsets, searched.batch.tokens
        found = np.zeros(len(searched.generations), np.bool_)
        if len(short):
            bounds = zip(offsets[short].tolist(), offsets[short + 1].tolist(), strict=True)
            found[short] = index.count_batch([tokens[start:stop] for start, stop in bounds]) > 0
        # In the middle of a document, the first word has other tokens than at the start of a text.
        contents = ((n, searched.generations[n].content) for n in short[~found[short]].tolist())
        texts = {n: text.strip() for n, text in contents if isinstance(text, str) and text.strip()}
        if texts:
            spellings = [space + text for text in texts.values() for space in ("", " ")]
            found[list(texts)] = index.count_batch(spellings).reshape(-1, 2).any(axis=1)
        return found
