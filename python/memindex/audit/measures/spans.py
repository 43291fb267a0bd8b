"""Spans counted by label, by length and by what they hold."""

from collections import Counter

from memindex.audit.evidence.findings import Finding
from memindex.audit.evidence.scoring import LABELS, LOW_ENTROPY, PROMPT_ECHO
from memindex.audit.measures.curves import CLASSES, class_of
from memindex.audit.records import SpanTotals
from memindex.base.sensitive import KINDS


class SpanCounter:
    def __init__(self, min_length: int) -> None:
        self._min_length = min_length
        self._lengths: Counter[tuple[str, int]] = Counter()
        self._classes: Counter[str] = Counter()
        self._flags: Counter[str] = Counter()

    def add(self, spans: list[Finding], near: list[Finding]) -> None:
        self._lengths.update([(finding.span.label, finding.span.length) for finding in spans])
        own = (finding for finding in spans if finding.span.label != PROMPT_ECHO)
        self._classes.update(
            [class_of(f.trace.occurrences, f.span.label == LOW_ENTROPY) for f in own]
        )
        self._flags.update([flag for finding in spans + near for flag in finding.span.flags])

    def finish(self) -> SpanTotals:
        longest = max((length for _, length in self._lengths), default=0)
        bins = [
            {"from": self._min_length << n, "to": (self._min_length << n + 1) - 1}
            | dict.fromkeys(LABELS, 0)
            for n in range((longest // self._min_length).bit_length())
        ]
        for (label, length), count in self._lengths.items():
            bins[(length // self._min_length).bit_length() - 1][label] += count
        memorized, prompt_echo, low_entropy = (sum(row[label] for row in bins) for label in LABELS)
        return {
            "total": self._lengths.total(),
            "memorized": memorized,
            "prompt_echo": prompt_echo,
            "low_entropy": low_entropy,
            "longest": longest,
            "lengths": bins,
            "classes": {name: self._classes[name] for name in CLASSES},
            "flagged": {kind: self._flags[kind] for kind in KINDS},
        }
