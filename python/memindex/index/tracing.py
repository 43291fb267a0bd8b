"""The steps of a trace, after OLMoTrace (arXiv 2504.07096): whole-word spans, and ranking texts."""

import math
import re
from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from memindex.base.arrays import Ints, Tokens

# The UTF-8 of Chinese, Japanese, Thai and Lao, which put no spaces between words.
_UNSPACED = (*(bytes([lead]) for lead in range(0xE3, 0xEA)), b"\xe0\xb8", b"\xe0\xb9", b"\xe0\xba")
_FULL_STOPS = b".", "。".encode()
_WORD = re.compile(r"[\u0e00-\u0eff\u3000-\u9fff]|[^\W\u0e00-\u0eff\u3000-\u9fff]+")
_SATURATION, _LENGTH_WEIGHT = 1.5, 0.75  # k1 and b of BM25


class Words:
    """What tracing knows of each id of one index. The last entry is for ids past the vocabulary."""

    def __init__(self, token_bytes: Sequence[bytes]) -> None:
        def table(test: Callable[[bytes], bool]) -> NDArray[np.bool_]:
            return np.array([*map(test, token_bytes), False])

        self.starts_word = table(lambda token: token[:1].isspace() or token.startswith(_UNSPACED))
        self.ends_word = table(lambda token: token[-1:].isspace())
        self.ends_span = table(lambda token: b"\n" in token or token.endswith(_FULL_STOPS))
        self.is_blank = table(bytes.isspace)
        self._counted = "", np.zeros(0, np.int64)

    def spans(self, tokens: Tokens, starts: Ints, lengths: Ints) -> tuple[Ints, Ints]:
        """From one text's maximal matches to the starts and stops of its maximal whole-word ones.

        None goes on past a full stop or a line end.
        """
        size, places = len(tokens), np.arange(len(tokens) + 1)
        is_edge = np.ones(size + 1, bool)
        is_edge[1:-1] = self.starts_word.take(tokens[1:], mode="clip")
        is_edge[1:-1] |= self.ends_word.take(tokens[:-1], mode="clip")
        reach = places.copy()
        reach[starts] = starts + lengths
        first = np.flatnonzero(is_edge[:-1])
        delimiters = np.append(np.flatnonzero(self.ends_span.take(tokens, mode="clip")) + 1, size)
        stop = np.minimum(
            np.maximum.accumulate(reach)[first], delimiters[delimiters.searchsorted(first, "right")]
        )
        stop = np.maximum.accumulate(places * is_edge)[stop]
        # Stops never move left, so a span that ends where the one before does lies inside it.
        is_maximal = np.diff(stop, prepend=0) > 0
        blanks = np.append(0, self.is_blank.take(tokens, mode="clip").cumsum())
        kept = is_maximal & (blanks[stop] - blanks[first] < stop - first)
        return first[kept], stop[kept]

    def counts(self, tokens: Tokens, fingerprint: str, count: Callable[[Tokens], Ints]) -> Ints:
        """How often each token occurs. `count` is asked once for each id and state of the index."""
        known_for, known = self._counted
        if known_for != fingerprint:
            self._counted = _, known = fingerprint, np.full(len(self.is_blank), -1)
        ids = np.minimum(tokens, len(known) - 1)
        if len(new := np.unique(ids[known[ids] < 0])):
            known[new] = count(new[:, None])
        return known[ids]


def relevance(query: str, texts: Sequence[str]) -> list[float]:
    """The BM25 score of each text, with the texts as the whole collection.

    The weight of a word is Lucene's. OLMoTrace's is zero or less for most words of a few texts.
    """
    wanted = Counter(_WORD.findall(query.lower()))
    words = [_WORD.findall(text.lower()) for text in texts]
    found = [Counter(filter(wanted.__contains__, own)) for own in words]
    holders = Counter(word for counts in found for word in counts)
    weights = {
        word: wanted[word] * math.log((len(texts) + 1) / (number + 0.5))
        for word, number in holders.items()
    }
    mean_length = sum(map(len, words)) / max(len(texts), 1) or 1
    scores = []
    for own, counts in zip(words, found, strict=True):
        half = _SATURATION * (1 - _LENGTH_WEIGHT + _LENGTH_WEIGHT * len(own) / mean_length)
        parts = (weights[word] * n * (_SATURATION + 1) / (n + half) for word, n in counts.items())
        scores.append(sum(parts, 0.0))
    return scores
