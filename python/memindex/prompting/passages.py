"""Seeded draws of passages, from the corpus."""

import hashlib
from itertools import accumulate, zip_longest
from random import Random
from typing import NamedTuple

import numpy as np

from memindex.audit.generations.trials import duplicate_bucket
from memindex.base.arrays import Tokens
from memindex.errors import ArgumentError
from memindex.index.api import Index
from memindex.index.queries import Encoded

PARTIAL = "\ufffd"
"""What the decoder leaves where a cut between tokens falls inside a character."""

_POOL = 1024
"""Documents that are looked up at a time, and the prompts that are drawn from them."""
_POOLS_BY_DUPLICATES = 64
"""With this many, about 65 passages are found of a bucket that is a thousandth of the corpus."""


def seeded(seed: int, purpose: str, number: int) -> Random:
    """A generator for one use, which no other use or worker disturbs."""
    return Random(f"{seed}:{purpose}:{number}")


class CorpusPassage(NamedTuple):
    """Tokens of the corpus, and where they start."""

    document: int
    offset: int
    tokens: Tokens

    @staticmethod
    def read(index: Index, document: int, offset: int, length: int) -> "CorpusPassage":
        return CorpusPassage(document, offset, index.tokens(document, offset, offset + length))

    @property
    def origin(self) -> dict[str, int]:
        return {"document": self.document, "offset": self.offset}


class CorpusSample:
    """Passages of `length` tokens, with each document drawn in proportion to its length.

    Every passage is equally likely in a corpus of up to `_POOL` documents. A larger one is seen
    through a succession of random pools, since listing its lengths could take hours.
    """

    size: int | None = None
    """It never runs out."""

    def __init__(self, index: Index, length: int, seed: int) -> None:
        self._index, self._length, self._seed = index, length, seed
        self.fingerprint = index.info.fingerprint
        self._fill(0)

    def draw(self, number: int) -> CorpusPassage:
        [(document, offset)] = self.places(
            number // _POOL, seeded(self._seed, "passage", number), 1
        )
        return CorpusPassage.read(self._index, document, offset, self._length)

    def places(self, pool: int, random: Random, count: int) -> list[tuple[int, int]]:
        """The document and the offset of some passages of one pool."""
        if pool != self._pool and self._index.info.documents > _POOL:
            self._fill(pool)
        drawn = random.choices(self._documents, cum_weights=self._weights, k=count)
        return [(document, random.randrange(starts)) for document, starts in drawn]

    def _fill(self, pool: int) -> None:
        documents = self._index.info.documents
        random = seeded(self._seed, "pool", pool)
        for _ in range(1 if documents <= _POOL else 16):
            numbers = random.sample(range(documents), min(documents, _POOL))
            found = [
                (number, label.length - self._length + 1)
                for number, label in zip(numbers, self._index.labels(numbers), strict=True)
                if label.length >= self._length
            ]
            if found:
                self._pool, self._documents = pool, found
                self._weights = list(accumulate(starts for _, starts in found))
                return
        raise ArgumentError(
            f"found no document of {self._length} tokens to draw from: lower --prompt-tokens "
            "or --min-length"
        )


class SampleByDuplicates:
    """Passages whose suffixes occur once, 2 to 3 times, 4 to 7 times and so on, in turn.

    The suffixes are the distinct ones of a large `CorpusSample`. Where a bucket runs out, the
    others go on.
    """

    def __init__(self, index: Index, prefix: int, suffix: int, seed: int) -> None:
        self._index, self._length = index, prefix + suffix
        sample = CorpusSample(index, self._length, seed)
        self.fingerprint = sample.fingerprint
        buckets: dict[int, dict[bytes, tuple[int, int]]] = {}
        # A small corpus is seen almost whole in a few draws for each token.
        for pool in range(min(_POOLS_BY_DUPLICATES, 4 * index.info.tokens // _POOL + 1)):
            places = sample.places(pool, seeded(seed, "duplicates", pool), _POOL)
            documents, starts = np.array(places).T
            read = index.read(documents, starts + prefix, starts + self._length)
            suffixes = read.tokens.reshape(-1, suffix)
            counts = index.count_batch(Encoded(read)).tolist()
            for place, tokens, count in zip(places, suffixes, counts, strict=True):
                name = hashlib.blake2b(tokens.tobytes(), digest_size=8).digest()
                buckets.setdefault(duplicate_bucket(count), {}).setdefault(name, place)
        lists = [list(buckets[least].values()) for least in sorted(buckets)]
        for places in lists:  # Else a short run would see only the documents of the first pool.
            seeded(seed, "order", len(places)).shuffle(places)
        self._places = [place for turn in zip_longest(*lists) for place in turn if place]
        self.size: int | None = len(self._places)

    def draw(self, number: int) -> CorpusPassage:
        document, offset = self._places[number]
        return CorpusPassage.read(self._index, document, offset, self._length)


def draw_passages(
    index: Index, prefix: int, suffix: int, seed: int, by_duplicates: bool
) -> CorpusSample | SampleByDuplicates:
    if by_duplicates:
        return SampleByDuplicates(index, prefix, suffix, seed)
    return CorpusSample(index, prefix + suffix, seed)
