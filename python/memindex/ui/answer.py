"""An answer: its copies and its traced spans, each with its sources."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from memindex.audit.evidence.examiner import Examiner
from memindex.audit.evidence.findings import Finding
from memindex.audit.evidence.ranges import Ranges
from memindex.audit.evidence.scoring import MEMORIZED, Scores
from memindex.audit.generations import Generation
from memindex.audit.settings import AuditSettings
from memindex.audit.summary import LOWER_BOUND
from memindex.index.api import Index
from memindex.index.results import TracedSpan
from memindex.pages.excerpts import Excerpt, Place
from memindex.pages.highlighting import Mark, differences, highlighted
from memindex.ui.form import Form
from memindex.ui.links import Links
from memindex.ui.phrase import occurrences
from memindex.ui.sources import Source

_PASSAGES_LISTED = 60
"""The others are marked too, and link to a search for their text."""
_SOURCES_SHOWN = 3
_LONGEST_RANKED = 20_000
"""Characters. A longer text is traced without sources, and not sought whole."""


class Passage(NamedTuple):
    """A part of the answer that the corpus has."""

    style: str
    start: int
    end: int
    length: int
    """In tokens, where `start` and `end` are in characters."""
    occurrences: int
    places: Sequence[Place]
    lengths: Sequence[int]
    finding: Finding | None = None


def answer_view(index: Index, form: Form, links: Links) -> dict[str, Any]:
    settings, masked = AuditSettings(form.min_length, form.exact, not form.exact), not form.unmask
    examined = Examiner(index, settings).examine([Generation(form.text, form.prompt or None)], 0)
    scores = examined.scores
    text = scored if isinstance(scored := scores.contents[0], str) else form.text

    copies = sorted(map(_copy, examined.near + examined.findings), key=lambda p: -p.length)
    is_copied = np.zeros(len(text), bool)
    for copy in copies:
        is_copied[copy.start : copy.end] = True
    spans = index.trace(text, form.prompt or None, sources=10 * (len(text) <= _LONGEST_RANKED))
    traced = [_traced(s) for s in spans if not is_copied[s.char_start : s.char_end].all()]
    passages = copies + sorted(traced, key=lambda p: (-p.length, p.occurrences))

    listed: list[tuple[Passage, str, list[Source], str]] = []
    marks, link_of = _all_spans(scores), dict[tuple[str, str], str]()
    for passage in passages:
        own = text[passage.start : passage.end]
        if (key := (passage.style, own)) not in link_of:  # a repeated passage is listed once
            link_of[key] = search = links.to(text=own, view="phrase", unmask=form.unmask)
            if len(listed) < _PASSAGES_LISTED:
                pieces = Excerpt.of_text(text, passage.start, passage.end).pieces("copy", masked)
                quote = "".join(piece.text for piece in pieces if piece.style).strip()
                listed.append((passage, quote, list(_sources(index, passage, own, masked)), search))
                link_of[key] = f"#passage-{len(listed)}"
        marks += _marks(passage, scores, link_of[key])
    # Copies are drawn over traced spans, and of those the ones that count are on top.
    marks.sort(key=lambda mark: ("traced", "near", "noise", "copy").index(mark.style))
    return {
        "scores": scores,
        "occurrences": occurrences(index, form) if len(text) <= _LONGEST_RANKED else 0,
        "copies": len(copies),
        "traced": sum(style == "traced" for style, _ in link_of),
        "unlisted": len(link_of) - len(listed),
        "longest": max((p.length for p in copies if p.style != "near"), default=0)
        or index.longest_match(text).length,
        "pieces": highlighted(text, marks, masked),
        "styles": {mark.style for mark in marks},
        "listed": listed,
        "lower_bound": LOWER_BOUND,
    }


def _copy(finding: Finding) -> Passage:
    span, trace = finding.span, finding.trace
    style = "near" if finding.likeness else "copy" if span.label == MEMORIZED else "noise"
    lengths = trace.lengths or [span.length] * len(trace.places)
    where = span.char_start or 0, span.char_end or 0
    return Passage(style, *where, span.length, trace.occurrences, trace.places, lengths, finding)


def _traced(span: TracedSpan) -> Passage:
    lengths = [source.length for source in span.sources]
    where = span.char_start or 0, span.char_end or 0
    return Passage("traced", *where, span.length, span.count, span.sources, lengths)


def _sources(index: Index, passage: Passage, text: str, masked: bool) -> Iterator[Source]:
    places, lengths = passage.places[:_SOURCES_SHOWN], passage.lengths[:_SOURCES_SHOWN]
    excerpts = Excerpt.all_of_corpus(index, places, lengths)
    for place, length, excerpt in zip(places, lengths, excerpts, strict=True):
        edits = differences(text, excerpt.passage)[1] if passage.style == "near" else []
        yield Source(place, length, excerpt.pieces(passage.style, masked, edits))


def _all_spans(scores: Scores) -> list[Mark]:
    """As noise, for the passages to be drawn over. This covers the repeats of periodic text."""
    number, starts, lengths = scores.ranges
    stops = starts + lengths
    first = np.append(True, starts[1:] > stops[:-1])[: len(starts)]
    joined = Ranges(number[first], starts[first], stops[np.roll(first, -1)] - starts[first])
    return [Mark(a, b, "noise") for a, b in _characters(scores, joined)]


def _characters(scores: Scores, ranges: Ranges) -> list[list[int]]:
    return [*np.transpose(scores.encoded.char_ranges(*ranges)).tolist()]


def _marks(passage: Passage, scores: Scores, link: str) -> list[Mark]:
    """What the prompt supplies of a copy is drawn as noise."""
    whole = Mark(passage.start, passage.end, passage.style, link)
    if not (passage.finding and passage.finding.span.echo_tokens):
        return [whole]
    kept = Ranges.of_rows((0, a, b - a) for a, b in scores.filtered_ranges(passage.finding.span))
    parts = (whole._replace(start=a, end=b) for a, b in _characters(scores, kept))
    return [whole._replace(style="noise"), *parts]
