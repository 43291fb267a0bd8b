"""A passage with the text around it."""

from collections.abc import Iterable
from typing import NamedTuple, Self

from memindex.base.arrays import Tokens
from memindex.index.api import Index
from memindex.index.results import Occurrence
from memindex.pages.highlighting import Mark, Piece, highlighted

MARGIN = 4000
"""Tokens or characters read on each side, so that a key which is cut is still recognized."""
_CONTEXT = 110
_LONGEST_SHOWN = 1600


class Excerpt(NamedTuple):
    before: str
    passage: str
    after: str

    @classmethod
    def of_text(cls, text: str, start: int, end: int) -> Self:
        return cls(text[max(0, start - MARGIN) : start], text[start:end], text[end : end + MARGIN])

    @classmethod
    def of_tokens(cls, index: Index, tokens: Tokens, start: int, length: int) -> Self:
        """Each cut is found in the whole text, since pieces decoded alone may not join up to it."""
        first, tokenizer = max(0, start - MARGIN), index.tokenizer

        def up_to(stop: int) -> str:
            ids = tokens[first:stop]
            return tokenizer.decode(ids) if tokenizer else "".join(f"{n} " for n in ids.tolist())

        text = up_to(start + length + MARGIN)
        begin, end = len(up_to(start)), len(up_to(start + length))
        return cls(text[:begin], text[begin:end], text[end:])

    @classmethod
    def of_corpus(cls, index: Index, place: Occurrence, length: int) -> Self:
        first = max(0, place.offset - MARGIN)
        tokens = index.tokens(place.document, first, place.offset + length + MARGIN)
        return cls.of_tokens(index, tokens, place.offset - first, length)

    def pieces(self, style: str, masked: bool, edits: Iterable[Mark] = ()) -> list[Piece]:
        """The passage, cut if it is long, with a line or two on each side. `edits` lie in it."""
        start, end = len(self.before), len(self.before) + len(self.passage)
        marks = [Mark(start, end, style), *(Mark(start + a, start + b, s) for a, b, s, _ in edits)]
        first, last = max(0, start - _context(self.before[::-1])), end + _context(self.after)
        shown = [(first, last)]
        if end - start > _LONGEST_SHOWN:
            shown = [(first, start + _LONGEST_SHOWN // 2), (end - _LONGEST_SHOWN // 4, last)]
        return highlighted("".join(self), marks, masked, shown)


def _context(text: str) -> int:
    return len("\n".join(text[:_CONTEXT].split("\n")[:3]))
