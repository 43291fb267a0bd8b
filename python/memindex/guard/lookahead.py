"""Which next tokens would complete a copy, with one call to the index a step.

Text can be spelled with other tokens, so each candidate is appended to the decoded text, which is
tokenized again. That is too dear for a whole vocabulary. The same call therefore measures the
*room*, how many tokens are safe whatever they are, and unchecked tokens that need more are banned.
While the room left from an earlier step holds any token, a step asks nothing.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from memindex._core import guard as native
from memindex.base.arrays import Tokens
from memindex.guard.copies import SLACK, Corpus, Flags
from memindex.guard.history import Step
from memindex.text import Tokenizer

Scores = NDArray[np.floating]

_FAR = 8
"""With this much room, only the top candidate is checked."""


@dataclass
class _Row:
    ids: Tokens
    step: Step
    scores: Scores
    candidates: NDArray[np.intp]
    """Best first."""


class Lookahead:
    def __init__(
        self,
        corpus: Corpus,
        tokenizer: Tokenizer,
        tokens: list[bytes],
        vocabulary: native.Vocabulary,
        candidates: int,
    ) -> None:
        self._corpus, self._tokens, self._vocabulary = corpus, tokens, vocabulary
        self._candidates = candidates
        self._same_ids = not corpus.tokenizer.fold and corpus.tokenizer.shares_vocabulary(tokenizer)
        self._costs = np.diff(corpus.encode(tokens, threads=None)[1])
        # Rooms are measured in powers of two, and asking again must not ban more.
        self._ample = max(_FAR, 1 << int(self._costs.max() - 1).bit_length())
        self._swelling = corpus.swelling_starts()
        self._dearer: dict[int, NDArray[np.intp]] = {}

    def mask(
        self, contexts: Sequence[Tokens], steps: Sequence[Step], scores: Scores, ranked: bool
    ) -> None:
        """Set banned scores to minus infinity. Unless `ranked`, all tokens are candidates."""
        rows = []
        for ids, step, line in zip(contexts, steps, scores, strict=True):
            step.room = self._room_left(ids, step)
            if step.room < self._ample:
                count = 0 if not ranked else 1 if step.room >= _FAR else self._candidates
                rows.append(_Row(ids, step, line, _best(line, count)))
        if not rows:
            return
        verdicts = self._judge(rows)
        if not ranked and any(room < _FAR for room, _ in verdicts):
            for row, (room, _) in zip(rows, verdicts, strict=True):
                line = row.scores
                fits = np.append(self._costs, 0).take(range(len(line)), mode="clip") <= room
                row.candidates = np.flatnonzero((line > -np.inf) & ~(fits & (room > 0)))
            verdicts = self._judge(rows)
        for row, (room, copies) in zip(rows, verdicts, strict=True):
            # A row far from the limit has extra candidates only if it was not recognized, and
            # the result must not depend on that.
            checked = 1 if room >= _FAR else None
            safe = row.candidates[:checked][~copies[:checked]]
            kept = row.scores[safe]
            row.scores[self._too_dear(room, len(row.scores))] = -np.inf
            row.scores[safe] = kept

    def _room_left(self, ids: Tokens, step: Step) -> int:
        if not step.room_before or self._may_swell(ids):
            return 0
        return step.room_before - self._cost(ids[-1]) - SLACK

    def _may_swell(self, ids: Tokens) -> bool:
        """Whether the next token may complete a character that costs far more than it does."""
        return bool(self._swelling) and self._vocabulary.spell(ids[-8:]).endswith(self._swelling)

    def _readings(self, ids: Tokens, prompt: int) -> list[bytes]:
        """The output's first word has other tokens once it is cut from the prompt, or stripped."""
        whole, output = self._vocabulary.spell(ids), self._vocabulary.spell(ids[prompt:])
        return list(dict.fromkeys([whole, output, output.lstrip()]))

    def _judge(self, rows: list[_Row]) -> list[tuple[int, Flags]]:
        """For each row, its room and which candidates would complete a copy."""
        corpus = self._corpus
        tails = corpus.tails([self._readings(row.ids, row.step.prompt) for row in rows])
        additions = []
        for row, views in zip(rows, tails.counts, strict=True):
            additions += [list(map(self._bytes, row.candidates.tolist()))] * views
        # A corpus of ids need not be spelled as its tokenizer would spell the same text.
        ends = [row.ids[-corpus.window :] if self._same_ids else row.ids[:0] for row in rows]
        own = np.concatenate(ends), np.cumsum([0, *map(len, ends)])
        near_text, near_ids, by_text, by_ids = corpus.ask(
            corpus.nearness(tails.tokens),
            corpus.nearness(own),
            corpus.copies(tails, additions),
            corpus.id_copies(ends, [row.candidates for row in rows]),
        )
        text_rooms, id_rooms = iter(corpus.rooms(near_text).tolist()), corpus.rooms(near_ids)
        verdicts = []
        for row, views, id_room in zip(rows, tails.counts, id_rooms.tolist(), strict=True):
            count, room = len(row.candidates), min(id_room, *islice(text_rooms, views))
            copies = by_text[: views * count].reshape(views, count).any(axis=0) | by_ids[:count]
            by_text, by_ids = by_text[views * count :], by_ids[count:]
            # Costs are estimates. Where a candidate proves one wrong, none is relied on.
            wrong = any(self._cost(token) <= room for token in row.candidates[copies])
            if wrong or self._may_swell(row.ids):
                room = 0
            row.step.room = room
            verdicts.append((room, copies))
        return verdicts

    def _too_dear(self, room: int, width: int) -> NDArray[np.intp] | slice:
        if room == 0:
            return slice(None)
        if room not in self._dearer:
            self._dearer[room] = np.flatnonzero(self._costs > room)
        dearer = self._dearer[room]
        return dearer if width >= len(self._costs) else dearer[dearer < width]

    # A model may have more rows of logits than its tokenizer has tokens.
    def _cost(self, token: int) -> int:
        return int(self._costs[token]) if token < len(self._tokens) else 0

    def _bytes(self, token: int) -> bytes:
        return self._tokens[token] if token < len(self._tokens) else b""


def _best(scores: Scores, count: int) -> NDArray[np.intp]:
    """The `count` highest that are not banned yet, led by the one that greedy decoding takes."""
    if count == 0:
        return np.empty(0, np.intp)
    best: NDArray[np.intp] = np.array([scores.argmax()])
    if count > 1:
        others = np.argpartition(scores, -min(count, len(scores)))[-count:]
        best = np.append(best, others[others != best])
    return best[scores[best] > -np.inf]
