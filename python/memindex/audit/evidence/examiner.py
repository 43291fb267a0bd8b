"""From a batch of generations to its findings and verdicts."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from memindex.audit.evidence.findings import Finding
from memindex.audit.evidence.scoring import LabelledSpan, Scorer, Scores
from memindex.audit.evidence.tracing import Likeness, Trace, Tracer
from memindex.audit.generations import Generation
from memindex.audit.settings import AuditSettings
from memindex.base.arrays import Ints
from memindex.index.api import Index

VERDICTS = (
    "memorized",
    "near_copy",
    "noise",
    "short_found",
    "withheld",
    "failed",
    "short_clean",
    "empty",
    "not_sampled",
    "clean",
)
"""A generation gets the first that applies."""


class Examined(NamedTuple):
    """A batch, and all that was found in it."""

    first_item: int
    generations: list[Generation]
    scores: Scores
    verdicts: Ints
    findings: list[Finding]
    near: list[Finding]

    def items(self) -> Iterator[dict[str, object]]:
        """Its lines of items.jsonl."""
        scores = self.scores
        longest = np.zeros(len(self.generations), np.int64)
        np.maximum.at(longest, scores.ranges.generation, scores.ranges.length)
        columns = self.verdicts, scores.sizes, scores.memorized, scores.filtered, scores.copied
        rows = zip(self.generations, *(c.tolist() for c in (*columns, longest)), strict=True)
        for item, (g, verdict, size, raw, filtered, copied, most) in enumerate(
            rows, self.first_item
        ):
            yield {
                "item": item,
                "id": g.id,
                "file": g.file,
                "row": g.row,
                "part": g.part,
                "kind": g.kind,
                "group": g.group,
                "verdict": VERDICTS[verdict],
                "tokens": size,
                "memorized_tokens": raw,
                "filtered_tokens": filtered,
                "copied_tokens": copied,
                "longest_span": most,
            }


class Examiner:
    """Threads may share one."""

    def __init__(self, index: Index, settings: AuditSettings) -> None:
        self._scorer, self._tracer = Scorer(index, settings), Tracer(index, settings)

    def examine(self, generations: list[Generation], first_item: int) -> Examined:
        scores = self._scorer.score(generations, first_item)

        def finding(span: LabelledSpan, trace: Trace, likeness: Likeness | None = None) -> Finding:
            n = span.generation
            return Finding(
                first_item + n, generations[n], scores.contents[n], span, trace, likeness
            )

        findings = list(map(finding, scores.spans, self._tracer.trace_spans(scores)))
        traced = zip(scores.near, self._tracer.trace_near(scores), strict=True)
        near = [finding(span, *pair) for (span, _), pair in traced]
        outcomes = np.array([generation.outcome for generation in generations], object)
        tests = [
            scores.filtered > 0,
            scores.copied > 0,
            scores.memorized > 0,
            scores.short_found,
            outcomes == "withheld",
            outcomes == "failed",
            scores.sizes > scores.eligible,
            scores.sizes == 0,
            scores.weights == 0,
        ]
        verdicts = np.select(tests, range(len(tests)), len(tests))
        return Examined(first_item, generations, scores, verdicts, findings, near)
