"""Memorization against duplicates and prompt length (Carlini et al. 2022), and classes of hits."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping

import numpy as np

from memindex._core import audit as loops
from memindex.audit import records
from memindex.audit.evidence.ranges import Ranges
from memindex.audit.evidence.scoring import LABELS, LOW_ENTROPY
from memindex.audit.generations.trials import Trial, duplicate_bucket
from memindex.base.arrays import Tokens

CLASSES = ("recitation", "reconstruction", "recollection")
"""Of Prashanth et al. 2024: text that is common, that follows a pattern, or that is neither."""
_COMMON = 6
_Z = 1.959964


def class_of(occurrences: int, has_pattern: bool) -> str:
    return CLASSES[0 if occurrences >= _COMMON else 1 if has_pattern else 2]


def hit_class(occurrences: int, tokens: Tokens, text: str) -> str:
    """The class of a passage. It has a pattern if a span of it would be low-entropy."""
    size = len(tokens)
    whole, no_echo = Ranges.of_rows([(0, 0, size)]), np.zeros(size, np.bool_)
    _, _, [label], _ = loops.label_spans((tokens, np.array([0, size])), whole, size, no_echo)
    [counting], _ = loops.inspect_texts([text])
    return class_of(occurrences, LABELS[label] == LOW_ENTROPY or counting > 0.5)


def curves(trials: Mapping[Trial, int]) -> records.Curves:
    """From how often each trial came up.

    Only the longest prompts are set against duplicates, since the others ask for the same passages.
    """
    counts, longest = trials.items(), max(trial.prefix_tokens for trial in trials)
    by_duplicates = _points(
        (duplicate_bucket(t.occurrences), t.hit, n) for t, n in counts if t.prefix_tokens == longest
    )
    return {
        "prefix_tokens": longest,
        "by_duplicates": by_duplicates,
        "by_prompt_length": _points((t.prefix_tokens, t.hit, n) for t, n in counts),
        "classes": {name: sum(n for t, n in counts if t.hit_class == name) for name in CLASSES},
    }


def _points(rows: Iterable[tuple[int, bool | None, int]]) -> list[records.CurvePoint]:
    outcomes: dict[int, Counter[bool | None]] = {}
    for at, hit, count in rows:
        outcomes.setdefault(at, Counter())[hit] += count
    return [
        {
            "at": at,
            "passages": (passages := own[True] + own[False]),
            "hits": own[True],
            "stopped": own[None],
            "share": own[True] / passages if passages else None,
            "interval": _wilson(own[True], passages),
        }
        for at, own in sorted(outcomes.items())
    ]


def _wilson(hits: int, total: int) -> list[float]:
    """The 95% interval of a share."""
    if not total:
        return [0.0, 1.0]
    middle = hits + _Z**2 / 2
    reach = _Z * math.sqrt(hits * (total - hits) / total + _Z**2 / 4)
    low, high = ((middle + side * reach) / (total + _Z**2) for side in (-1, 1))
    return [low if hits else 0.0, high if hits < total else 1.0]
