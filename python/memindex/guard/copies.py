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
from memindex.index.queries import Encoded
from memindex.index.spellings import with_plain_line_ends
from memindex.text import Tokenizer

Booleans = NDArray[np.bool_]
Ragged = tuple[Tokens, Ints]

JOINING_TOKENS = 2
"""Joined to a word, a piece of text is assumed to add at most this many more tokens than it has."""

_MARGIN = 16
"""Tokens kept before a window, since those next to a cut differ from the whole text's."""


class Windows(NamedTuple):
    """Runs of tokens to count in the index. Each belongs to one of `size` owners."""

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


class CopyFinder:
    """An index, and what counts as a copy: a window of `max_copy + 1` tokens, found `min_count`
    times. Windows are cut first and looked up together, so that a step makes one call."""

    def __init__(self, index: Index, tokenizer: Tokenizer, max_copy: int, min_count: int) -> None:
        longest = index.info.max_query_tokens
        if longest is not None and max_copy >= longest:
            raise ArgumentError(f"max_copy must be under {longest}, this index's longest query")
        self.index, self.min_count = index, min_count
        if index.info.tokenizer is None:
            index.require_ids_of(tokenizer)
        self.tokenizer = index.checked_tokenizer() if index.tokenizer else tokenizer
        self.shares_ids = index.tokenizer is None or index.shares_ids(tokenizer)
        self.window = max_copy + 1
        self._rooms = 1 << np.arange(max_copy.bit_length())
        self._distances = np.maximum(self.window - JOINING_TOKENS - self._rooms, 0).tolist()

    def encode(self, texts: Sequence[bytes], threads: int | None = 1) -> Ragged:
        decoded = [text.decode(errors="replace") for text in texts]
        return self.tokenizer.encode_batch(decoded, threads=threads)

    def tails(self, groups: Sequence[Sequence[bytes | bytearray]]) -> Tails:
        """The distinct tails of each group. The readings of one text soon end in the same way."""
        enough = self.window + _MARGIN
        sizes = [6 * enough] * len(groups)
        while True:
            distinct = list(map(_distinct_tails, groups, sizes))
            texts = [tail for tails in distinct for tail in tails]
            tokens = self.encode(texts)
            lengths = iter(np.diff(tokens[1]).tolist())
            short = {
                number
                for number, tails in enumerate(distinct)
                for is_cut in tails.values()
                if next(lengths) < enough and is_cut
            }
            if not short:
                return Tails(texts, tokens, list(map(len, distinct)))
            for number in short:
                sizes[number] *= 2

    def text_windows(self, tails: Tails, additions: Sequence[Sequence[bytes]]) -> Windows:
        """The new windows that each addition gives to each text."""
        grown = [t + new for t, news in zip(tails.texts, additions, strict=True) for new in news]
        counts = list(map(len, additions))
        after = self.encode(grown)
        tokens, lengths, owners = native.new_windows(tails.tokens, after, counts, self.window)
        if with_returns := [number for number, text in enumerate(grown) if b"\r" in text]:
            origins = np.repeat(np.arange(len(counts)), counts)[with_returns]
            before = self.encode([_plain_line_ends(tails.texts[number]) for number in origins])
            after = self.encode([_plain_line_ends(grown[number]) for number in with_returns])
            more = native.new_windows(before, after, [1] * len(origins), self.window)
            tokens, lengths = np.append(tokens, more[0]), np.append(lengths, more[1])
            owners = np.append(owners, np.take(with_returns, more[2]))
        return Windows(tokens, lengths, owners, len(grown))

    def id_windows(self, texts: Sequence[Tokens], additions: Sequence[NDArray[np.intp]]) -> Windows:
        """The new window that each added id gives to each run of ids."""
        limit, counts = self.window - 1, list(map(len, additions))
        owners = np.flatnonzero(np.repeat([len(ids) >= limit for ids in texts], counts))
        tokens = [np.empty(0, np.uint32)]
        for ids, new in zip(texts, additions, strict=True):
            if len(ids) >= limit:
                windows = np.empty((len(new), self.window), np.uint32)
                windows[:, :-1], windows[:, -1] = ids[-limit:], new
                tokens.append(windows.ravel())
        lengths = np.full_like(owners, self.window)
        return Windows(np.concatenate(tokens), lengths, owners, sum(counts))

    def room_windows(self, texts: Ragged) -> Windows:
        """The end of each text, from several distances back. `rooms` reads what is found."""
        windows = native.settled_ends(texts, self._distances, self._spacing)
        return Windows(*windows, (len(texts[1]) - 1) * len(self._distances))

    def rooms(self, answer: Booleans) -> Ints:
        """For each text, a number of tokens that can be added without completing a copy."""
        blocked = answer.reshape(-1, len(self._rooms))
        rooms: Ints = np.where(blocked, 0, self._rooms).max(axis=1)
        return rooms

    def look_up(self, *sets: Windows) -> list[Booleans]:
        """For each owner in each set, whether the corpus has any of its windows."""
        lengths = np.concatenate([[0], *(part.lengths for part in sets)])
        # The index finds an empty run nowhere, but here it rules nothing out.
        found = lengths[1:] == 0
        if not found.all():
            tokens = np.concatenate([part.tokens for part in sets])
            batch = Batch.from_arrays(tokens, lengths.cumsum())
            found |= self.index.count_batch(Encoded(batch)) >= self.min_count
        answers, start = [], 0
        for part in sets:
            answers.append(np.zeros(part.size, np.bool_))
            answers[-1][part.owners[found[start : start + len(part.owners)]]] = True
            start += len(part.owners)
        return answers

    def expanding_character_starts(self) -> tuple[bytes, ...]:
        """The first bytes of each character that normalizing turns into many tokens, as "ﷺ"."""
        forms = _compatibility_characters()
        expanding = compress(forms, np.diff(self.encode(forms)[1]) > 2 + JOINING_TOKENS)
        return tuple({form[:size] for form in expanding for size in (1, 2)})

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


def _distinct_tails(readings: Sequence[bytes | bytearray], size: int) -> dict[bytes, bool]:
    """Each tail, and whether it is less than its whole text."""
    tails: dict[bytes, bool] = {}
    for text in sorted(readings, key=len):
        tail = _tail(text, size)
        tails[tail] = len(tail) < len(text)
        if b"\r" in tail:
            # A last carriage return stays, since a line feed may still follow it.
            body = tail.removesuffix(b"\r")
            tails[_plain_line_ends(body) + tail[len(body) :]] = tails[tail]
    return tails


def _plain_line_ends(text: bytes) -> bytes:
    """`Index.scan` tries this spelling too."""
    return with_plain_line_ends(text.decode("latin-1")).encode("latin-1")


def _tail(text: bytes | bytearray, size: int) -> bytes:
    """The last `size` bytes or more, from a word's start if one is near."""
    earliest = max(len(text) - 2 * size, 0)
    space = text.rfind(b" ", earliest, max(len(text) - size, 0))
    return bytes(text[earliest + len(text[earliest : max(space, 0)].rstrip()) :])
