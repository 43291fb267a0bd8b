"""Copies, each beside its source."""

from typing import NamedTuple

from memindex.audit.evidence.findings import Finding
from memindex.audit.evidence.scoring import MEMORIZED
from memindex.audit.measures.exhibits import Exhibits
from memindex.index.api import Index
from memindex.pages.excerpts import Excerpt
from memindex.pages.highlighting import Mark, Piece, differences

_OPEN = 3


class Card(NamedTuple):
    finding: Finding
    is_noise: bool
    generated: list[Piece]
    source: list[Piece]


class Gallery(NamedTuple):
    rarest: list[Card]
    longest: list[Card]
    near: list[Card]
    noise: list[Card]
    open: int = _OPEN
    """How many cards of a kind are shown before the rest are asked for."""


def gallery(exhibits: Exhibits, index: Index, masked: bool) -> Gallery:
    """A copy that is both rare and long is shown once."""
    shown = {finding.span.hash for finding in exhibits.rarest[:_OPEN]}
    longest = [finding for finding in exhibits.longest if finding.span.hash not in shown]
    shown = {finding.span.hash for finding in longest}
    rarest = [
        finding
        for rank, finding in enumerate(exhibits.rarest)
        if rank < _OPEN or finding.span.hash not in shown
    ]

    def cards(findings: list[Finding]) -> list[Card]:
        return [card(finding, index, masked) for finding in findings]

    return Gallery(cards(rarest), cards(longest), cards(exhibits.near), cards(exhibits.noise))


def card(finding: Finding, index: Index, masked: bool) -> Card:
    content, span = finding.content, finding.span
    if isinstance(content, str):
        generated = Excerpt.of_text(content, span.char_start or 0, span.char_end or 0)
    else:
        generated = Excerpt.of_tokens(index, content, span.start, span.length)
    source = Excerpt.of_corpus(index, finding.place, finding.source_length)
    is_noise = span.label != MEMORIZED
    style = "noise" if is_noise else "copy"
    edits: tuple[list[Mark], list[Mark]] = [], []
    if finding.likeness:
        style, edits = "near", differences(generated.passage, source.passage)
    sides = generated.pieces(style, masked, edits[0]), source.pieces(style, masked, edits[1])
    return Card(finding, is_noise, *sides)
