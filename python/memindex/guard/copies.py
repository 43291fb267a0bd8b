"""Asks an index whether adding to a text would make it copy the corpus."""

import unicodedata
from collections.abc import Sequence
from functools import cache, cached_property
from itertools import compress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from memindex._core import Batch
from memindex._core import guard as native
from memindex.base.arrays import Ints, Tokens
from memindex.errors import ArgumentError
from memindex.index.api import Index
from memindex.text import Tokenizer

Flags = NDArray[np.bool_]
Ragged = tuple[Tokens, Ints]

SLACK = 2
"""How many more tokens a piece of text is taken to add to a word than it has by itself."""

_MARGIN = 16
"""Tokens kept before a window, since those next to a cut differ from the whole text's."""


class Questions(NamedTuple):
    """Runs of tokens, each about one of `size` subjects."""

    tokens: Tokens
    lengths: Ints
    owners: Ints
    size: int


class Tails(NamedTuple):
    """Enough of the end of each text to hold a window, as UTF-8 and in the index's tokens."""

    texts: list[bytes]
    tokens: Ragged
    counts: list[int]
    """How many came from each group."""


class Corpus:
    """An index, and what counts as a copy: a window of `max_copy + 1` tokens, found `min_count`
    times. Questions are built first and asked together, so that a step makes one call."""

    def __init__(self, index: Index, tokenizer: Tokenizer, max_copy: int, min_count: int) -> None:
        longest = index.info.max_query_tokens
        if longest is not None and max_copy >= longest:
            raise ArgumentError(f"max_copy must be under {longest}, this index's longest query")
        self.index, self.min_count = index, min_count
        self.tokenizer = index.tokenizer or tokenizer
        self.window = max_copy + 1
        self._rooms = 1 << np.arange(max_copy.bit_length())
        self._reaches = np.maximum(self.window - SLACK - self._rooms, 0).tolist()

    def encode(self, texts: Sequence[bytes], threads: int | None = 1) -> Ragged:
        decoded = [text.decode(errors="replace") for text in texts]
        return self.tokenizer.encode_batch(decoded, threads=threads)

    def tails(self, groups: Sequence[Sequence[bytes | bytearray]]) -> Tails:
        """The distinct tails of each group. Readings of one text soon come to end alike."""
        enough = self.window + _MARGIN
        sizes = [6 * enough] * len(groups)
        while True:
            distinct = [
                {_tail(text, size): len(text) for text in sorted(group, key=len)}
                for group, size in zip(groups, sizes, strict=True)
            ]
            texts = [tail for tails in distinct for tail in tails]
            tokens = self.encode(texts)
            lengths = iter(np.diff(tokens[1]).tolist())
            short = {
                number
                for number, tails in enumerate(distinct)
                for tail, whole in tails.items()
                if next(lengths) < enough and len(tail) < whole
            }
            if not short:
                return Tails(texts, tokens, list(map(len, distinct)))
            for number in short:
                sizes[number] *= 2

    def copies(self, tails: Tails, additions: Sequence[Sequence[bytes]]) -> Questions:
        """For each addition to each text: does it complete a copy?"""
        grown = [t + new for t, news in zip(tails.texts, additions, strict=True) for new in news]
        counts = list(map(len, additions))
        windows = native.fresh_windows(tails.tokens, self.encode(grown), counts, self.window)
        return Questions(*windows, len(grown))

    def id_copies(
        self, texts: Sequence[Tokens], additions: Sequence[NDArray[np.intp]]
    ) -> Questions:
        """For each id added to each run of ids: does it complete a copy?"""
        limit, counts = self.window - 1, list(map(len, additions))
        owners = np.flatnonzero(np.repeat([len(ids) >= limit for ids in texts], counts))
        tokens = [np.empty(0, np.uint32)]
        for ids, new in zip(texts, additions, strict=True):
            if len(ids) >= limit:
                windows = np.empty((len(new), self.window), np.uint32)
                windows[:, :-1], windows[:, -1] = ids[-limit:], new
                tokens.append(windows.ravel())
        lengths = np.full_like(owners, self.window)
        return Questions(np.concatenate(tokens), lengths, owners, sum(counts))

    def nearness(self, texts: Ragged) -> Questions:
        """How near is each text to a copy? `rooms` reads the answer."""
        windows = native.probe_windows(texts, self._reaches, self._spacing)
        return Questions(*windows, (len(texts[1]) - 1) * len(self._reaches))

    def rooms(self, answer: Flags) -> Ints:
        """For each text, a number of tokens that can be added without completing a copy."""
        blocked = answer.reshape(-1, len(self._rooms))
        rooms: Ints = np.where(blocked, 0, self._rooms).max(axis=1)
        return rooms

    def ask(self, *questions: Questions) -> list[Flags]:
        """For each subject of each set, whether the corpus has any of its runs."""
        lengths = np.concatenate([[0], *(part.lengths for part in questions)])
        # The index finds an empty run nowhere, but here it rules nothing out.
        found = lengths[1:] == 0
        if not found.all():
            tokens = np.concatenate([part.tokens for part in questions])
            batch = Batch.from_arrays(tokens, lengths.cumsum())
            found |= self.index.count_batch(batch) >= self.min_count
        answers, start = [], 0
        for part in questions:
            answers.append(np.zeros(part.size, np.bool_))
            answers[-1][part.owners[found[start : start + len(part.owners)]]] = True
            start += len(part.owners)
        return answers

    def swelling_starts(self) -> tuple[bytes, ...]:
        """The first bytes of each character that normalizing turns into many tokens, as "ﷺ"."""
        forms = _compatibility_characters()
        swelling = compress(forms, np.diff(self.encode(forms)[1]) > 2 + SLACK)
        return tuple({form[:size] for form in swelling for size in (1, 2)})

    @cached_property
    def _spacing(self) -> bytes:
        return bytes(
            native.SPACE_FIRST * token[:1].isspace() | native.SPACE_LAST * token[-1:].isspace()
            for token in self.tokenizer.token_bytes()
        )


@cache
def _compatibility_characters() -> list[bytes]:
    plane = map(chr, range(0x800, 0x10000))
    return [c.encode() for c in plane if unicodedata.decomposition(c).startswith("<")]


def _tail(text: bytes | bytearray, size: int) -> bytes:
    """The last `size` bytes or more, from a word's start if one is near."""
    earliest = max(len(text) - 2 * size, 0)
    space = text.rfind(b" ", earliest, max(len(text) - size, 0))
    return bytes(text[earliest + len(text[earliest : max(space, 0)].rstrip()) :])
