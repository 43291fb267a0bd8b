"""Whether ids came from a given tokenizer.

Decode some ids and encode the text again. With the right tokenizer, neighbouring ids come back as
neighbours. With a wrong one the ids are an arbitrary row of its tokens, and many pairs are lost:
"un" then "der" comes back as "under". How many depends on the tokenizer and on the ids, so the same
ids are also tried in a shuffled order. That shows how many a wrong tokenizer would lose.

A model that samples spells some rare words oddly, and those pairs are lost too. They seldom occur
twice, so where all the pairs leave a doubt, those that occur in several windows decide.

Ids that were spelled oddly throughout, by BPE dropout or letter by letter, lose as many pairs as a
wrong tokenizer's. What tells them apart is that their pairs merge into real words.
"""

from collections import Counter
from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, NDArray

from memindex.base.arrays import Ints

if TYPE_CHECKING:
    from memindex.text.tokenizer import Tokenizer

_CUT = -1
"""Stands for the end of a window, and for each id that is not ordinary text."""

_PLAIN_TEXT = "it is in the f(x), or self.name of the 12345 others"

_WINDOW = 64
_MOST_WINDOWS = 256
_MARGIN = 3
"""Ids left out on each side of a cut, since it changes how the text near it is tokenized."""

_FEWEST_EXPECTED = 24
"""If shuffling would lose fewer distinct pairs than this, chance could decide the verdict."""

# Pairs lost, as a share of those that shuffling would lose.
_RIGHT_BELOW = 0.1
_WRONG_ABOVE = 0.7
_WRONG_ABOVE_IF_RECURRING = 0.15

_SHORT_WORD, _LONG_WORD = 3, 5
_WHOLE_ELSEWHERE = 0.3
"""A share of the merged words. BPE dropout gives over 0.4, and a wrong tokenizer under 0.2."""
_TIMES_CHANCE = 3
_FEW = 4
"""Added to each bound, so that a handful of tokens decides nothing."""


def reproduces(tokenizer: "Tokenizer", runs: Iterable[ArrayLike]) -> bool | None:
    """See `Tokenizer.reproduces`."""
    windows = _sample(runs)
    if not windows:
        return None
    ids = np.concatenate(windows)
    known = (ids >= 0) & (ids < tokenizer.vocab_size)
    # A few unknown ids may be separators or padding that the trainer added.
    if len(np.unique(ids[~known])) > 3 + len(np.unique(ids)) // 100:
        return False
    ordinary = known & ~np.isin(ids, list(tokenizer.special_ids))
    ids = np.insert(np.where(ordinary, ids, _CUT), np.cumsum(list(map(len, windows))), _CUT)
    trip = _RoundTrip(tokenizer)
    if not tokenizer.has_vocabulary:
        return _is_printable(trip.texts(ids))
    # A tokenizer that changes text each time it encodes it would fail on its own ids too.
    own = np.append(tokenizer.encode(_PLAIN_TEXT), _CUT)
    is_stable = np.isin(_pack_pairs(own)[_MARGIN:], _pack_pairs(trip.again(own))).all()
    return trip.verdict(ids) if is_stable else None


def _sample(runs: Iterable[ArrayLike]) -> list[Ints]:
    """Windows that are spread evenly over the runs."""
    arrays = list(map(np.asarray, runs))
    ends = np.cumsum([0, *(-(-len(run) // _WINDOW) for run in arrays)])
    chosen = np.linspace(0, ends[-1], min(ends[-1], _MOST_WINDOWS), endpoint=False, dtype=np.int64)
    owners = np.searchsorted(ends, chosen, side="right") - 1
    starts = (chosen - ends[owners]) * _WINDOW
    return [
        arrays[owner][start : start + _WINDOW].astype(np.int64)
        for owner, start in zip(owners.tolist(), starts.tolist(), strict=True)
    ]


class _RoundTrip:
    """Decodes and encodes ids, in which each window ends with `_CUT`."""

    def __init__(self, tokenizer: "Tokenizer") -> None:
        self._tokenizer = tokenizer
        # Not `decode`, which tidies spaces, and can lose a whole word to one cut character.
        self._token_bytes = [*tokenizer.token_bytes(), b""]  # the last is for `_CUT`

    def texts(self, ids: Ints) -> list[str]:
        windows = np.split(ids, np.flatnonzero(ids == _CUT))
        spelled = (b"".join(map(self._token_bytes.__getitem__, w.tolist())) for w in windows)
        return [text.decode(errors="replace") for text in spelled]

    def again(self, ids: Ints) -> Ints:
        tokens, offsets = self._tokenizer.encode_batch(self.texts(ids), threads=1)
        return np.insert(tokens.astype(np.int64), offsets[1:], _CUT)

    def verdict(self, ids: Ints) -> bool | None:
        shuffled = ids.copy()
        shuffled[ids != _CUT] = np.random.default_rng(0).permutation(ids[ids != _CUT])
        again, shuffled_again = self.again(ids), self.again(shuffled)
        lost_by_chance, _ = _pairs(shuffled, shuffled_again)
        chance = int(lost_by_chance.sum()) / max(len(lost_by_chance), 1)
        lost, recurring = _pairs(ids, again)
        if self._merges_into_words(ids, again, self._merged(shuffled, shuffled_again)):
            return True
        for pairs, limit in (lost, _WRONG_ABOVE), (lost[recurring], _WRONG_ABOVE_IF_RECURRING):
            expected, count = chance * len(pairs), int(pairs.sum())
            if expected >= _FEWEST_EXPECTED and not _RIGHT_BELOW < count / expected < limit:
                return count / expected < limit
        return None

    def _merges_into_words(self, ids: Ints, again: Ints, by_chance: dict[int, int]) -> bool:
        """Whether the merged tokens occur whole elsewhere, or are far longer than by chance."""
        merged = self._merged(ids, again)
        words = [token for token, size in merged.items() if size >= _SHORT_WORD]
        if np.isin(words, ids).sum() > _WHOLE_ELSEWHERE * len(words) + _FEW:
            return True
        long, long_by_chance = (
            sum(size >= _LONG_WORD for size in sizes.values()) for sizes in (merged, by_chance)
        )
        return long > _TIMES_CHANCE * (long_by_chance + _FEW)

    def _merged(self, ids: Ints, again: Ints) -> dict[int, int]:
        """The tokens that came back more often than they went in, with their sizes in bytes."""
        gained = Counter(again.tolist()) - Counter(ids.tolist())
        return {token: len(self._token_bytes[token].strip()) for token in gained}


def _pairs(ids: Ints, again: Ints) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """For each distinct pair of neighbours: is it lost, and is it in several windows?"""
    is_cut = ids == _CUT
    padded = np.pad(is_cut, _MARGIN, constant_values=True)
    near_cut = np.convolve(padded, np.ones(2 * _MARGIN + 2, np.bool_))[2 * _MARGIN + 1 :]
    places = np.flatnonzero(~near_cut[: len(ids) - 1])
    once_a_window = np.unique([_pack_pairs(ids)[places], is_cut.cumsum()[places]], axis=1)[0]
    pairs, windows = np.unique(once_a_window, return_counts=True)
    return ~np.isin(pairs, _pack_pairs(again)), windows > 1


def _pack_pairs(ids: Ints) -> Ints:
    return ids[:-1] << 32 | ids[1:]


def _is_printable(texts: list[str]) -> bool | None:
    """Bytes never merge, so any order comes back. They are borne out by being printable UTF-8."""
    text = "".join(part[_MARGIN:-_MARGIN] for part in texts)
    if len(text) < 256:
        return None
    controls = sum(c < " " and c not in "\t\n\r" for c in text)
    if controls + text.count("\ufffd") <= len(text) // 50:
        return True
    # A vocabulary of characters numbers them from 0. Anything else may be binary data.
    return False if controls > len(text) // 4 and len(set(text)) > 30 else None
