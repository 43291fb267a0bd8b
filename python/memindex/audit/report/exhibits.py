"""Copies, each beside its source."""

from collections.abc import Iterable
from typing import NamedTuple

from memindex.audit.evidence.findings import Finding, NearFinding
from memindex.audit.evidence.scoring import MEMORIZED
from memindex.audit.measures.exhibits import Exhibits
from memindex.audit.report.highlighting import Mark, differences, highlighted
from memindex.audit.report.markup import chip, name, percent, section
from memindex.base.arrays import Tokens
from memindex.base.wording import counted
from memindex.index.api import Index
from memindex.index.results import Occurrence

_MARGIN = 4000
"""Tokens or characters read on each side, so that a key which a copy cuts is still recognized."""
_CONTEXT = 110
_LONGEST_SHOWN = 1600
_OPEN = 3


class _Passage(NamedTuple):
    before: str
    copy: str
    after: str


class Gallery:
    def __init__(self, index: Index, masked: bool) -> None:
        self._index, self._masked = index, masked

    def sections(self, exhibits: Exhibits) -> str:
        shown = {finding.span.hash for finding in exhibits.rarest[:_OPEN]}
        longest = [finding for finding in exhibits.longest if finding.span.hash not in shown]
        shown = {finding.span.hash for finding in longest}
        rarest = [
            finding
            for rank, finding in enumerate(exhibits.rarest)
            if rank < _OPEN or finding.span.hash not in shown
        ]
        return "".join(
            [
                section(
                    "Rarest copies",
                    "The fewer documents hold a passage, the less it is boilerplate.",
                    _stack(map(self._exact, rarest)),
                ),
                section(
                    "Longest copies", "Apart from those above.", _stack(map(self._exact, longest))
                ),
                section(
                    "Near-verbatim copies",
                    "Short matches that follow one document through edits. They are counted apart "
                    "from the exact figures.",
                    _stack(map(self._near, exhibits.near)),
                ),
                section(
                    "Left out as noise",
                    "These count in the raw figures, and not in the filtered ones.",
                    _stack(map(self._exact, exhibits.noise), 1),
                ),
            ]
        )

    def _exact(self, finding: Finding) -> str:
        span, trace = finding.span, finding.trace
        at_least = "at least " if trace.at_least else ""
        chips = [
            chip(f"in {at_least}{counted(trace.documents, 'document')}"),
            chip(counted(trace.occurrences, "occurrence")),
        ]
        if span.label != MEMORIZED:
            chips.append(chip(span.label.replace("_", " "), "noise"))
        elif span.echo_tokens:
            chips.append(chip(f"{counted(span.echo_tokens, 'token')} from the prompt", "noise"))
        style = "copy" if span.label == MEMORIZED else "noise"
        sides = self._generated(finding), self._source(finding.place, span.length)
        return self._card(finding, chips, [self._shown(side, style) for side in sides])

    def _near(self, finding: NearFinding) -> str:
        copy = finding.copy
        chips = [chip(f"edit similarity {percent(copy.similarity)}")]
        if copy.nv_recall:
            chips.append(chip(f"nv-recall {percent(copy.nv_recall)}"))
        sides = self._generated(finding), self._source(copy.place, copy.source_length)
        edits = differences(sides[0].copy, sides[1].copy)
        panes = [self._shown(side, "near", own) for side, own in zip(sides, edits, strict=True)]
        return self._card(finding, chips, panes)

    def _card(self, finding: Finding | NearFinding, chips: list[str], panes: list[str]) -> str:
        generation, masked = finding.generation, self._masked
        chips += [chip(flag, "flag") for flag in finding.span.flags]
        known = [] if generation.group is None else [name(generation.group, masked, 60)]
        if generation.id is not None:
            known.append(f"id {name(generation.id, masked, 60)}")
        elif generation.file:
            known.append(f"{name(generation.file, masked, 50)}, row {generation.row}")
        who = " · ".join(known)
        titles = f"<b>Generated</b> {who}", f"<b>Source</b> {origin(finding.place, masked)}"
        sides = "".join(
            f'<div><h4>{title}</h4><pre dir="auto">{pane}</pre></div>'
            for title, pane in zip(titles, panes, strict=True)
        )
        return (
            f'<article class="panel"><header><strong>{counted(finding.span.length, "token")}'
            f'</strong>{"".join(chips)}</header><div class="sides">{sides}</div></article>'
        )

    def _generated(self, finding: Finding | NearFinding) -> _Passage:
        content, span = finding.generation.content, finding.span
        if not isinstance(content, str):
            return self._decoded(content, span.start, span.length)
        start, end = span.char_start or 0, span.char_end or 0
        before, after = content[max(0, start - _MARGIN) : start], content[end : end + _MARGIN]
        return _Passage(before, content[start:end], after)

    def _source(self, place: Occurrence, length: int) -> _Passage:
        first = max(0, place.offset - _MARGIN)
        tokens = self._index.document(place.document)[
            first : place.offset + length + _MARGIN
        ].tokens
        return self._decoded(tokens, place.offset - first, length)

    def _decoded(self, tokens: Tokens, start: int, length: int) -> _Passage:
        """Each cut is found in the whole text, since pieces decoded alone may not join up to it."""
        first, tokenizer = max(0, start - _MARGIN), self._index.tokenizer

        def up_to(stop: int) -> str:
            ids = tokens[first:stop]
            return tokenizer.decode(ids) if tokenizer else "".join(f"{n} " for n in ids.tolist())

        text = up_to(start + length + _MARGIN)
        begin, end = len(up_to(start)), len(up_to(start + length))
        return _Passage(text[:begin], text[begin:end], text[end:])

    def _shown(self, passage: _Passage, style: str, edits: Iterable[Mark] = ()) -> str:
        start, end = len(passage.before), len(passage.before) + len(passage.copy)
        marks = [(start, end, style), *((start + a, start + b, kind) for a, b, kind in edits)]
        first, last = max(0, start - _context(passage.before[::-1])), end + _context(passage.after)
        shown = [(first, last)]
        if end - start > _LONGEST_SHOWN:
            shown = [(first, start + _LONGEST_SHOWN // 2), (end - _LONGEST_SHOWN // 4, last)]
        return highlighted("".join(passage), marks, self._masked, shown)


def origin(place: Occurrence, masked: bool) -> str:
    """With the document and the token, as `memindex show` takes them."""
    known = [] if place.id is None else [name(place.id, masked, 44)]
    known.append(f"{name(place.source.rpartition('/')[2], masked, 32)}, row {place.row}")
    return " · ".join([*known, f"document {place.document}, token {place.offset}"])


def _context(text: str) -> int:
    """How much of the text next to a copy to show: a line or two."""
    return len("\n".join(text[:_CONTEXT].split("\n")[:3]))


def _stack(cards: Iterable[str], shown: int = _OPEN) -> str:
    all_cards = list(cards)
    first, more = "".join(all_cards[:shown]), all_cards[shown:]
    if not more:
        return first
    return f"{first}<details><summary>{len(more)} more</summary>{''.join(more)}</details>"
