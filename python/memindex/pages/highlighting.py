"""Text cut into pieces, with its copies highlighted and its personal data masked."""

import re
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from memindex.base.sensitive import KINDS, find_sensitive


class Mark(NamedTuple):
    """A range of characters. A later mark is drawn over an earlier one."""

    start: int
    end: int
    style: str
    """A class of the style sheet: copy, noise, near, edit or match."""
    link: str = ""


class Piece(NamedTuple):
    text: str
    style: str = ""
    link: str = ""
    kind: str = ""
    """If it only stands for some of the text: a mask or a gap."""


_ELLIPSIS = Piece("…", kind="gap")


def highlighted(
    text: str, marks: Iterable[Mark], masked: bool, shown: Sequence[tuple[int, int]] | None = None
) -> list[Piece]:
    """The `shown` ranges of a text, by default all of it, for the `text` macro.

    Masks are found in the whole text, so neither a cut nor a highlight's edge can break one up.
    """
    numbers = {("", ""): 0}
    look, secret = np.zeros((2, len(text)), np.int32)
    for start, end, style, link in marks:
        look[start:end] = numbers.setdefault((style, link), len(numbers))
    for start, end, kind in find_sensitive(text) if masked else ():
        secret[start:end] = KINDS.index(kind) + 1
        look[start:end] = look[start:end].max()
    edges = np.flatnonzero(np.diff(look) | np.diff(secret)) + 1

    looks, pieces, done = list(numbers), [], 0
    for first, last in [(0, len(text))] if shown is None else shown:
        first, last = max(first, done), min(last, len(text))
        if first >= last:
            continue
        if first > done:
            skipped = Piece(f"{first - done:,} more characters", kind="gap long")
            pieces.append(skipped if done else _ELLIPSIS)
        inside = edges[edges.searchsorted(first + 1) : edges.searchsorted(last)].tolist()
        for start, end in pairwise([first, *inside, last]):
            piece = Piece(text[start:end], *looks[look[start]])
            if secret[start]:
                piece = piece._replace(text=KINDS[secret[start] - 1], kind="mask")
            pieces.append(piece)
        done = last
    return [*pieces, _ELLIPSIS] if done < len(text) else pieces


def masked_name(name: object) -> str:
    """An id, a path or a group. Many are hashes, so nothing is masked for looking like a key."""
    whole, shown, done = str(name), "", 0
    for start, end, kind in find_sensitive(whole):
        if kind != "key" and end > done:
            shown, done = f"{shown}{whole[done:start]}[{kind}]", end
    return shown + whole[done:]


def differences(first: str, second: str) -> tuple[list[Mark], list[Mark]]:
    """The words of each text that the other does not have in that place, whatever the layout."""
    from rapidfuzz.distance import Levenshtein  # slow to import, and only near copies need it

    found = [list(re.finditer(r"\w+|[^\s>]", text)) for text in (first, second)]
    words = [[word[0] for word in own] for own in found]
    # The ends of a copy agree with its source, although the two may be cut at other letters.
    for end in 0, -1:
        if all(words):
            words[0][end] = words[1][end]
    marks: tuple[list[Mark], list[Mark]] = [], []
    for step in Levenshtein.opcodes(words[0], words[1], score_hint=len(words[0]) // 10):
        sides = (step.src_start, step.src_end), (step.dest_start, step.dest_end)
        for own, places, (start, stop) in zip(marks, found, sides, strict=True):
            if step.tag != "equal" and stop > start:
                own.append(Mark(places[start].start(), places[stop - 1].end(), "edit"))
    return marks
