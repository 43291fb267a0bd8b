"""Text with its copies highlighted and its personal data masked."""

import re
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import TypeAlias

import numpy as np

from memindex.base.sensitive import KINDS, find_sensitive
from memindex.ui.markup.markup import escaped

Mark: TypeAlias = tuple[int, int, str]
"""Characters, and one of `_STYLES`. A later mark is drawn over an earlier one."""

_STYLES = ("", "copy", "noise", "near", "edit", "match")


def highlighted(
    text: str, marks: Iterable[Mark], masked: bool, shown: Sequence[tuple[int, int]] | None = None
) -> str:
    """The `shown` ranges of a text, by default all of it.

    Masks are found in the whole text, so neither a cut nor a highlight's edge can break one up.
    """
    style, secret = np.zeros((2, len(text)), np.int8)
    for start, end, kind in marks:
        style[start:end] = _STYLES.index(kind)
    for start, end, kind in find_sensitive(text) if masked else ():
        secret[start:end] = KINDS.index(kind) + 1
        style[start:end] = style[start:end].max()
    edges = np.flatnonzero(np.diff(style) | np.diff(secret)) + 1

    html, done = [], 0
    for first, last in [(0, len(text))] if shown is None else shown:
        first, last = max(first, done), min(last, len(text))
        if first >= last:
            continue
        if first > done:
            html.append(_gap(first - done if done else 0))
        inside = edges[(edges > first) & (edges < last)].tolist()
        for start, end in pairwise([first, *inside, last]):
            piece = escaped(text[start:end])
            if secret[start]:
                piece = f'<span class="mask">{KINDS[secret[start] - 1]}</span>'
            kind = _STYLES[style[start]]
            html.append(f'<mark class="{kind}">{piece}</mark>' if kind else piece)
        done = last
    return "".join(html) + (_gap(0) if done < len(text) else "")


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
                own.append((places[start].start(), places[stop - 1].end(), "edit"))
    return marks


def _gap(characters: int) -> str:
    if characters:
        return f'<span class="gap long">{characters:,} more characters</span>'
    return '<span class="gap">…</span>'
