"""Generations counted by verdict and by kind, and what their near copies add."""

from collections import Counter

import numpy as np

from memindex.audit import records
from memindex.audit.evidence.examiner import VERDICTS, Examined
from memindex.audit.evidence.ranges import Ranges


class VerdictCounter:
    def __init__(self, has_near: bool) -> None:
        self._has_near = has_near
        self._verdicts = np.zeros(len(VERDICTS), np.int64)
        self._totals: Counter[str] = Counter()
        self._parts: dict[str, records.Part] = {}
        self.without_prompt = 0
        """Generations with a copy whose prompt is not known, so that echo would not be told."""

    def add(self, batch: Examined) -> None:
        scores, totals = batch.scores, self._totals
        sizes, is_short = scores.sizes, scores.sizes > scores.eligible
        self._verdicts += np.bincount(batch.verdicts, minlength=len(VERDICTS))
        prompts = (batch.generations[n].prompt for n in np.flatnonzero(scores.copied).tolist())
        self.without_prompt += sum(prompt is None or not any(prompt) for prompt in prompts)

        near = Ranges.of_rows((span.generation, span.start, span.length) for span, _ in scores.near)
        totals["short"] += int(is_short.sum())
        totals["short tokens"] += int(sizes[is_short].sum())
        totals["eligible tokens"] += int(scores.eligible.sum())
        totals["unsampled tokens"] += int(sizes[scores.weights == 0].sum())
        totals["copies"] += len(batch.near)
        totals["generations"] += len(np.unique(near.generation))
        totals["tokens"] += int(near.covered(len(sizes)).sum())
        totals["added tokens"] += int((scores.copied - scores.filtered).sum())

        kinds = [generation.kind for generation in batch.generations]
        for kind in dict.fromkeys(kinds):
            own = np.array(kinds, object) == kind
            part = self._parts.setdefault(
                str(kind), {"generations": 0, "tokens": 0, "filtered_tokens": 0, "copied_tokens": 0}
            )
            part["generations"] += int(own.sum())
            part["tokens"] += int(sizes[own].sum())
            part["filtered_tokens"] += int(scores.filtered[own].sum())
            part["copied_tokens"] += int(scores.copied[own].sum())

    def finish(self) -> records.Verdicts:
        verdicts, totals = dict(zip(VERDICTS, self._verdicts.tolist(), strict=True)), self._totals
        near: records.Near = {
            "copies": totals["copies"],
            "generations": totals["generations"],
            "tokens": totals["tokens"],
            "tokens_outside_spans": totals["added tokens"],
            "sampled": totals["unsampled tokens"] > 0,
            "searched_share": 1 - totals["unsampled tokens"] / max(1, totals["eligible tokens"]),
        }
        return {
            "verdicts": verdicts,
            "short": {
                "generations": totals["short"],
                "tokens": totals["short tokens"],
                "found": verdicts["short_found"],
            },
            "near": near if self._has_near else None,
            "parts": self._parts,
        }
