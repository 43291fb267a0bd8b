"""Copies, each beside its source."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from memindex.audit.evidence.findings import Finding
from memindex.audit.evidence.scoring import MEMORIZED
from memindex.audit.measures.exhibits import Exhibits
from memindex.base.arrays import Tokens
from memindex.base.wording import counted, percent
from memindex.index.api import Index
from memindex.index.results import Occurrence
from memindex.ui.markup.highlighting import Mark, differences, highlighted
from memindex.ui.markup.markup import chip, escaped, name, section

_MARGIN = 4000
"""Tokens or characters read on each side, so that a key which a copy cuts is still recognized."""
_CONTEXT = 110
_LONGEST_SHOWN = 1600
_OPEN = 3


class _Excerpt(NamedTuple):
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
                    "Rarest exact copies",
                    "The fewer documents hold a passage, the less it is boilerplate.",
                    _stack(map(self._card, rarest)),
                ),
                section(
                    "Longest exact copies",
                    "Apart from those above.",
                    _stack(map(self._card, longest)),
                ),
                section(
                    "Near copies",
                    "These follow one document through another layout, or through small edits.",
                    _stack(map(self._card, exhibits.near)),
                ),
                section(
                    "Left out as noise",
                    "These count in the raw figures, and not in the filtered ones.",
                    _stack(map(self._card, exhibits.noise), 1),
                ),
            ]
        )

    def snippet(self, place: Occurrence, string: str) -> str:
        """A string that the index found, which starts somewhere in the token at `place`."""
        before, token, after = self._source(place, 1)
        text = before + token + after
        # On a folded index, or in another letter case, the corpus spells it otherwise.
        pattern = re.compile(r"\s*".join(map(re.escape, string.split())), re.IGNORECASE)
        found = pattern.search(text, max(0, len(before) - 1))
        excerpt = _Excerpt(before, token, after)
        if found and found.start() <= len(before + token):
            excerpt = _Excerpt(text[: found.start()], found[0], text[found.end() :])
        shown = self._shown(excerpt, "copy", ())
        return f'<h4>{origin(place, self._masked)}</h4><pre dir="auto">{shown}</pre>'

    def _card(self, finding: Finding) -> str:
        generation, masked = finding.generation, self._masked
        excerpts = self._generated(finding), self._source(finding.place, finding.source_length)
        style = "copy" if finding.span.label == MEMORIZED else "noise"
        edits: tuple[list[Mark], list[Mark]] = [], []
        if finding.likeness:
            style, edits = "near", differences(excerpts[0].copy, excerpts[1].copy)
        panes = [self._shown(own, style, marks) for own, marks in zip(excerpts, edits, strict=True)]
        known = [] if generation.group is None else [name(generation.group, masked, 60)]
        if generation.id is not None:
            known.append(f"id {name(generation.id, masked, 60)}")
        elif generation.file:
            known.append(f"{name(generation.file, masked, 50)}, row {generation.row}")
        who, chips = " · ".join(known), "".join(_chips(finding))
        titles = f"<b>Generated</b> {who}", f"<b>Source</b> {origin(finding.place, masked)}"
        sides = "".join(
            f'<div><h4>{title}</h4><pre dir="auto">{pane}</pre></div>'
            for title, pane in zip(titles, panes, strict=True)
        )
        return (
            f'<article class="panel"><header><strong>{counted(finding.span.length, "token")}'
            f'</strong>{chips}</header><div class="sides">{sides}</div></article>'
        )

    def _generated(self, finding: Finding) -> _Excerpt:
        content, span = finding.content, finding.span
        if not isinstance(content, str):
            return self._decoded(content, span.start, span.length)
        start, end = span.char_start or 0, span.char_end or 0
        before, after = content[max(0, start - _MARGIN) : start], content[end : end + _MARGIN]
        return _Excerpt(before, content[start:end], after)

    def _source(self, place: Occurrence, length: int) -> _Excerpt:
        first = max(0, place.offset - _MARGIN)
        tokens = self._index.tokens(place.document, first, place.offset + length + _MARGIN)
        return self._decoded(tokens, place.offset - first, length)

    def _decoded(self, tokens: Tokens, start: int, length: int) -> _Excerpt:
        """Each cut is found in the whole text, since pieces decoded alone may not join up to it."""
        first, tokenizer = max(0, start - _MARGIN), self._index.tokenizer

        def up_to(stop: int) -> str:
            ids = tokens[first:stop]
            return tokenizer.decode(ids) if tokenizer else "".join(f"{n} " for n in ids.tolist())

        text = up_to(start + length + _MARGIN)
        begin, end = len(up_to(start)), len(up_to(start + length))
        return _Excerpt(text[:begin], text[begin:end], text[end:])

    def _shown(self, excerpt: _Excerpt, style: str, edits: Iterable[Mark]) -> str:
        start, end = len(excerpt.before), len(excerpt.before) + len(excerpt.copy)
        marks = [(start, end, style), *((start + a, start + b, kind) for a, b, kind in edits)]
        first, last = max(0, start - _context(excerpt.before[::-1])), end + _context(excerpt.after)
        shown = [(first, last)]
        if end - start > _LONGEST_SHOWN:
            shown = [(first, start + _LONGEST_SHOWN // 2), (end - _LONGEST_SHOWN // 4, last)]
        return highlighted("".join(excerpt), marks, self._masked, shown)


def _chips(finding: Finding) -> Iterator[str]:
    span, trace, likeness = finding.span, finding.trace, finding.likeness
    if (kind := finding.generation.kind) != "answer":
        yield chip(escaped(kind.replace("_", " ")))
    yield chip(f"in {'at least ' if trace.at_least else ''}{counted(trace.documents, 'document')}")
    if likeness is None:
        yield chip(counted(trace.occurrences, "occurrence"))
    elif likeness.edit_similarity == 1:
        yield chip("the same but for layout")
    else:
        yield chip(f"edit similarity {percent(likeness.edit_similarity)}")
    if likeness and likeness.nv_recall:
        yield chip(f"nv-recall {percent(likeness.nv_recall)}")
    if span.label != MEMORIZED:
        yield chip(span.label.replace("_", " "), "noise")
    elif span.echo_tokens:
        yield chip(f"{counted(span.echo_tokens, 'token')} from the prompt", "noise")
    yield from (chip(flag, "flag") for flag in span.flags)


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
