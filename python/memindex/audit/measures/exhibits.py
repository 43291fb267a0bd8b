"""The few spans and near copies that the report shows."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from memindex.audit.evidence.findings import Finding
from memindex.audit.evidence.scoring import MEMORIZED

_SHOWN = 10


@dataclass
class Exhibits:
    """The best examples so far."""

    rarest: list[Finding] = field(default_factory=list)
    longest: list[Finding] = field(default_factory=list)
    noise: list[Finding] = field(default_factory=list)
    near: list[Finding] = field(default_factory=list)

    def add(self, findings: list[Finding], near: list[Finding]) -> None:
        copies = [finding for finding in findings if finding.span.label == MEMORIZED]
        noise = [finding for finding in findings if finding.span.label != MEMORIZED]
        self.rarest = _best(
            self.rarest + copies, lambda f: (f.trace.at_least, f.trace.documents, _by_length(f))
        )
        self.longest = _best(self.longest + copies, _by_length)
        self.near = _best(self.near + near, _by_length)
        self.noise = [
            example
            for label in sorted({finding.span.label for finding in self.noise + noise})
            for example in _best(
                (f for f in self.noise + noise if f.span.label == label), lambda f: -f.span.length
            )[:2]
        ]


def _by_length(finding: Finding) -> int:
    return finding.span.echo_tokens - finding.span.length


def _best(findings: Iterable[Finding], rank: Callable[[Finding], Any]) -> list[Finding]:
    best: list[Finding] = []
    for finding in sorted(findings, key=rank):
        if not any(_shows_the_same(finding, other) for other in best):
            best.append(finding)
            if len(best) == _SHOWN:
                break
    return best


def _shows_the_same(first: Finding, second: Finding) -> bool:
    """Whether most of the first lies in the second, in their generation or in their source."""
    a, b, here, there = first.span, second.span, first.place, second.place

    def mostly_inside(start: int, other: int) -> bool:
        return 2 * (min(start + a.length, other + b.length) - max(start, other)) > a.length

    return (
        a.hash == b.hash
        or (first.item == second.item and mostly_inside(a.start, b.start))
        or (here.document == there.document and mostly_inside(here.offset, there.offset))
    )
