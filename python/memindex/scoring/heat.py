"""A document's heat: for each token, the highest probability of the suffixes that hold it."""

import codecs
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from memindex.base.arrays import Tokens
from memindex.pages.charts import CELLS
from memindex.pages.highlighting import Mark, Piece, highlighted
from memindex.scoring.rows import Row, probabilities
from memindex.text import Tokenizer

_SHOWN_WHOLE, _MOST_SHOWN, _AROUND = 100_000, 1_000_000, 300
"""In characters. Of a longer text, only the hot parts are shown, with a little around each."""


class Heat:
    """A token's level is the number of thresholds that its heat reaches."""

    def __init__(self, ids: Tokens, rows: Sequence[Row], thresholds: Sequence[float]) -> None:
        self._ids, self._thresholds = ids, thresholds
        self._levels = np.zeros(len(ids), np.int32)
        self._scored = len(ids) - rows[0]["offset"]
        reached = np.searchsorted(thresholds, probabilities(rows), "right")
        for row, level in zip(rows, reached.tolist(), strict=True):
            covered = self._levels[row["offset"] : row["offset"] + row["suffix_tokens"]]
            np.maximum(covered, level, out=covered)

    def figures(self) -> dict[str, Any]:
        """The shares leave out the first prefix, which no suffix can hold."""
        above = []
        for level, threshold in enumerate(self._thresholds):
            is_hot = self._levels > level
            tokens = int(is_hot.sum())
            ranges = np.flatnonzero(np.diff(is_hot, prepend=False, append=False)).reshape(-1, 2)
            figures = {"tokens": tokens, "share": tokens / self._scored, "ranges": ranges.tolist()}
            above.append({"probability": threshold, **figures})
        return {"tokens": len(self._ids), "scored_tokens": self._scored, "above": above}

    def cells(self) -> list[int]:
        """The highest level in each part of a strip."""
        starts = np.arange(CELLS) * len(self._levels) // CELLS
        return list(np.maximum.reduceat(self._levels, starts).tolist())

    def pieces(self, tokenizer: Tokenizer, masked: bool) -> list[Piece]:
        spelling = dict(enumerate(tokenizer.token_bytes()))
        decoder = codecs.getincrementaldecoder("utf-8")("replace")
        changes = np.flatnonzero(np.diff(self._levels)) + 1
        parts, marks, length = [], [], 0
        for start, stop in pairwise([0, *changes.tolist(), len(self._ids)]):
            ids = self._ids[start:stop].tolist()
            parts.append(decoder.decode(b"".join(spelling.get(token, b"") for token in ids)))
            if level := self._levels[start]:
                marks.append(Mark(length, length + len(parts[-1]), f"heat{level}"))
            length += len(parts[-1])
        shown, room = [(0, length if length <= _SHOWN_WHOLE else _AROUND)], _MOST_SHOWN
        for start, end, *_ in marks:
            if room > 0:
                shown.append((start - _AROUND, min(end + _AROUND, start + room)))
                room -= end - start + 2 * _AROUND
        return highlighted("".join(parts), marks, masked, shown)
