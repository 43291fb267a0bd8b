"""Generations counted by verdict, and what their near copies add."""

from collections import Counter
from typing import Any

import numpy as np

from memindex.audit.evidence.examiner import VERDICTS, Examined

_NEAR_TOTALS = ("copies", "generations", "tokens", "tokens_outside_spans")


class VerdictCounter:
    def __init__(self, near: bool) -> None:
        self._counts = np.zeros(len(VERDICTS), np.int64)
        self._near = Counter(dict.fromkeys(_NEAR_TOTALS, 0)) if near else None
        self.without_prompt = 0
        """Memorized generations whose prompt is not known, so that echo would not be told."""

    def add(self, batch: Examined) -> None:
        self._counts += np.bincount(batch.verdicts, minlength=len(VERDICTS))
        memorized = np.flatnonzero(batch.scores.filtered).tolist()
        prompts = (batch.generations[n].prompt for n in memorized)
        self.without_prompt += sum(prompt is None or not any(prompt) for prompt in prompts)
        if self._near is not None and batch.near:
            self._near.update(_near_totals(batch))

    def finish(self) -> dict[str, Any]:
        verdicts = dict(zip(VERDICTS, self._counts.tolist(), strict=True))
        found = verdicts["short_found"]
        return {
            "verdicts": verdicts,
            "short": {"generations": found + verdicts["short_clean"], "found": found},
            "near": self._near and dict(self._near),
        }


def _near_totals(batch: Examined) -> dict[str, int]:
    scores, copies = batch.scores, [finding.span for finding in batch.near]
    covered = np.zeros(len(scores.tokens), np.bool_)
    for copy in copies:
        covered[scores.place_of(copy)] = True
    tokens = int(covered.sum())
    for span in scores.spans:
        covered[scores.place_of(span)] = False
    totals = len(copies), len({copy.generation for copy in copies}), tokens, int(covered.sum())
    return dict(zip(_NEAR_TOTALS, totals, strict=True))
