"""A passage with the text around it."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self, TypeAlias

import numpy as np

from memindex.base.arrays import Tokens
from memindex.index.api import Index
from memindex.index.results import Occurrence, Snippet
from memindex.pages.highlighting import Mark, Piece, highlighted

Place: TypeAlias = Occurrence | Snippet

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
        first, stop = max(0, start - MARGIN), start + length
        cuts = start - first, stop - first
        text, (begin, end) = character_offsets(index, tokens[first : stop + MARGIN], cuts)
        return cls(text[:begin], text[begin:end], text[end:])

    @classmethod
    def of_corpus(cls, index: Index, place: Occurrence, length: int) -> Self:
        return cls.all_of_corpus(index, [place], [length])[0]

    @classmethod
    def all_of_corpus(
        cls, index: Index, places: Sequence[Place], lengths: Sequence[int]
    ) -> list[Self]:
        """They are read together, which takes one call to a server."""
        starts = np.array([place.offset for place in places], np.int64)
        firsts, stops = np.maximum(0, starts - MARGIN), starts + lengths + MARGIN
        read = index.read([place.document for place in places], firsts, stops)
        parts = zip(np.split(read.tokens, read.offsets[1:]), starts - firsts, lengths, strict=False)
        return [cls.of_tokens(index, *part) for part in parts]

    def narrowed(self, part: str) -> Self:
        """With only `part` as its passage, for a string that starts or ends inside a token."""
        before, found, after = self.passage.partition(part)
        return type(self)(self.before + before, found, after + self.after) if found else self

    def pieces(self, style: str, masked: bool, edits: Iterable[Mark] = ()) -> list[Piece]:
        """The passage, cut if it is long, with a line or two on each side. `edits` lie in it."""
        start, end = len(self.before), len(self.before) + len(self.passage)
        marks = [Mark(start, end, style), *(Mark(start + a, start + b, s) for a, b, s, _ in edits)]
        first, last = max(0, start - _context(self.before[::-1])), end + _context(self.after)
        shown = [(first, last)]
        if end - start > _LONGEST_SHOWN:
            shown = [(first, start + _LONGEST_SHOWN // 2), (end - _LONGEST_SHOWN // 4, last)]
        return highlighted("".join(self), marks, masked, shown)


def character_offsets(index: Index, tokens: Tokens, cuts: Iterable[int]) -> tuple[str, list[int]]:
    """The text of `tokens`, and where in it each of these numbers of tokens ends.

    Each cut is found from the start, since pieces decoded alone may not join up to the whole.
    """
    tokenizer = index.tokenizer

    def decoded(ids: Tokens) -> str:
        return tokenizer.decode(ids) if tokenizer else "".join(f"{n} " for n in ids.tolist())

    return decoded(tokens), [len(decoded(tokens[:cut])) for cut in cuts]


def _context(text: str) -> int:
    return len("\n".join(text[:_CONTEXT].split("\n")[:3]))
