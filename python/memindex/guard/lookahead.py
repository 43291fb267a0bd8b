"""Which next tokens would complete a copy, with at most one call to the index a step.

A model can spell corpus text with other tokens than the corpus has. So a candidate token is checked
by appending it to the decoded text, and tokenizing that again. That is too slow for a whole
vocabulary, so only the best few candidates are checked.

The other tokens are judged by their length, in the index's tokens. The same call measures a
sequence's *room*: how many tokens of any kind can be added before a copy could be complete. An
unchecked token that is longer than the room is banned. Each step uses up some room, and while what
is left holds the longest token, the step makes no call.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from memindex._core import guard as native
from memindex.base.arrays import Tokens
from memindex.guard.copies import JOINING_TOKENS, Booleans, CopyFinder
from memindex.guard.history import ContextState

Logits = NDArray[np.floating]

_FAR_FROM_LIMIT = 8
"""With this much room, only the top candidate is checked."""


@dataclass
class _Sequence:
    ids: Tokens
    state: ContextState
    scores: Logits
    candidates: NDArray[np.intp]
    """Best first."""


class Lookahead:
    def __init__(
        self,
        finder: CopyFinder,
        tokens: list[bytes],
        vocabulary: native.ModelVocabulary,
        candidates: int,
    ) -> None:
        self._finder, self._tokens, self._vocabulary = finder, tokens, vocabulary
        self._candidates = candidates
        self._lengths = np.diff(finder.encode(tokens, threads=None)[1])
        """Of each of the model's tokens, in the index's."""
        # Rooms are measured in powers of two, so this is one too.
        longest = 1 << int(self._lengths.max() - 1).bit_length()
        self._room_for_any_token = max(_FAR_FROM_LIMIT, longest)
        self._expanding_starts = finder.expanding_character_starts()
        self._longer_tokens: dict[int, NDArray[np.intp]] = {}

    def mask(
        self,
        contexts: Sequence[Tokens],
        states: Sequence[ContextState],
        scores: Logits,
        ranked: bool,
    ) -> None:
        """Set banned scores to minus infinity. Unless `ranked`, all tokens are candidates."""
        rows = []
        for ids, state, line in zip(contexts, states, scores, strict=True):
            state.room = self._room_left(ids, state)
            if state.room < self._room_for_any_token:
                count = 1 if state.room >= _FAR_FROM_LIMIT else self._candidates
                rows.append(_Sequence(ids, state, line, _best(line, count if ranked else 0)))
        if not rows:
            return
        verdicts = self._check(rows)
        if not ranked and any(room < _FAR_FROM_LIMIT for room, _ in verdicts):
            # The first call only measured the room. Now check every token that does not fit it.
            for row, (room, _) in zip(rows, verdicts, strict=True):
                line = row.scores
                fits = np.append(self._lengths, 0).take(range(len(line)), mode="clip") <= room
                row.candidates = np.flatnonzero((line > -np.inf) & ~(fits & (room > 0)))
            verdicts = self._check(rows)
        for row, (room, copies) in zip(rows, verdicts, strict=True):
            # A sequence that the history did not know was given all its candidates, even if it
            # is far from the limit. The extra ones are ignored, so that the result is the same.
            checked = 1 if room >= _FAR_FROM_LIMIT else None
            safe = row.candidates[:checked][~copies[:checked]]
            kept = row.scores[safe]
            row.scores[self._tokens_longer_than(room, len(row.scores))] = -np.inf
            row.scores[safe] = kept

    def _room_left(self, ids: Tokens, state: ContextState) -> int:
        if not state.room_before or self._may_expand(ids):
            return 0
        return state.room_before - self._length(ids[-1]) - JOINING_TOKENS

    def _may_expand(self, ids: Tokens) -> bool:
        """Whether the next token may complete a character that becomes many tokens."""
        starts = self._expanding_starts
        return bool(starts) and self._vocabulary.spell(ids[-8:]).endswith(starts)

    def _readings(self, ids: Tokens, prompt: int) -> list[bytes]:
        """The texts that a reader may be shown: with the prompt, without it, and stripped.

        `Index.scan` also tries the last after a space. The first word has other tokens in each.
        """
        whole, output = self._vocabulary.spell(ids), self._vocabulary.spell(ids[prompt:])
        stripped = output.lstrip()
        return list(dict.fromkeys([whole, output, stripped, stripped and b" " + stripped]))

    def _check(self, rows: list[_Sequence]) -> list[tuple[int, Booleans]]:
        """For each row, its room and which candidates would complete a copy."""
        finder = self._finder
        tails = finder.tails([self._readings(row.ids, row.state.prompt) for row in rows])
        additions = []
        for row, readings in zip(rows, tails.counts, strict=True):
            additions += [list(map(self._bytes, row.candidates.tolist()))] * readings
        # A corpus of ids need not be spelled as its tokenizer would spell the same text.
        ends = [row.ids[-finder.window :] if finder.shares_ids else row.ids[:0] for row in rows]
        own = np.concatenate(ends), np.cumsum([0, *map(len, ends)])
        near_text, near_ids, by_text, by_ids = finder.look_up(
            finder.room_windows(tails.tokens),
            finder.room_windows(own),
            finder.text_windows(tails, additions),
            finder.id_windows(ends, [row.candidates for row in rows]),
        )
        text_rooms, id_rooms = iter(finder.rooms(near_text).tolist()), finder.rooms(near_ids)
        verdicts = []
        for row, readings, id_room in zip(rows, tails.counts, id_rooms.tolist(), strict=True):
            count, room = len(row.candidates), min(id_room, *islice(text_rooms, readings))
            by_reading = by_text[: readings * count].reshape(readings, count)
            copies = by_reading.any(axis=0) | by_ids[:count]
            by_text, by_ids = by_text[readings * count :], by_ids[count:]
            # Lengths are estimates. Where a candidate proves one wrong, none is relied on.
            wrong = any(self._length(token) <= room for token in row.candidates[copies])
            if wrong or self._may_expand(row.ids):
                room = 0
            row.state.room = room
            verdicts.append((room, copies))
        return verdicts

    def _tokens_longer_than(self, room: int, width: int) -> NDArray[np.intp] | slice:
        if room == 0:
            return slice(None)
        if room not in self._longer_tokens:
            self._longer_tokens[room] = np.flatnonzero(self._lengths > room)
        longer = self._longer_tokens[room]
        return longer if width >= len(self._lengths) else longer[longer < width]

    # A model may have more rows of logits than its tokenizer has tokens.
    def _length(self, token: int) -> int:
        return int(self._lengths[token]) if token < len(self._tokens) else 0

    def _bytes(self, token: int) -> bytes:
        return self._tokens[token] if token < len(self._tokens) else b""


def _best(scores: Logits, count: int) -> NDArray[np.intp]:
    """The `count` highest that are not banned yet. The first is what greedy decoding takes."""
    if count == 0:
        return np.empty(0, np.intp)
    best: NDArray[np.intp] = np.array([scores.argmax()])
    if count > 1:
        others = np.argpartition(scores, -min(count, len(scores)))[-count:]
        best = np.append(best, others[others != best])
    return best[scores[best] > -np.inf]
