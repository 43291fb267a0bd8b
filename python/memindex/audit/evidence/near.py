"""Near-verbatim copies: short exact matches, chained within one document."""

from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import Levenshtein

from memindex._core import audit as loops
from memindex.audit.evidence.nv_recall import near_verbatim_words, words_of
from memindex.audit.evidence.scoring import MEMORIZED, LabelledSpan, Searched, label
from memindex.audit.settings import Settings
from memindex.base.arrays import Tokens
from memindex.index.api import Index
from memindex.index.results import Occurrence

_Block: TypeAlias = tuple[int, int, int]
"""Equal tokens: where they start in the generation and in the document, and how many."""

_PLACES = 8
"""Occurrences of each seed that get a vote."""
_FIRST_REACH = 512
_LONGEST_COPY = 1 << 16
"""Edit distance takes quadratic time, so longer chains are reported in pieces."""
_LONGEST_DOCUMENT = 1 << 23
"""nv-recall needs the words of the whole document, which a longer one is not decoded for."""


class NearCopy(NamedTuple):
    place: Occurrence
    source_length: int
    matched_tokens: int
    similarity: float
    nv_words: int | None
    nv_recall: float | None


class _Seed(NamedTuple):
    start: int
    length: int
    place: Occurrence


class _Chain(NamedTuple):
    generation: int
    start: int
    length: int
    copy: NearCopy


class NearFinder:
    def __init__(self, index: Index, settings: Settings) -> None:
        self._index, self._settings = index, settings
        self._seed_length = min(settings.min_length, max(4, settings.min_length // 5))
        self._document_words = lru_cache(1 << 16)(self._count_words)

    def find(self, searched: Searched) -> list[tuple[LabelledSpan, NearCopy]]:
        """The copies that are not noise, and that no one exact span holds. They never overlap."""
        tokens, offsets = searched.batch.tokens, searched.batch.offsets
        chains = [
            chain
            for number, seeds in self._seeds(searched)
            for chain in sorted(
                self._chains(number, tokens[offsets[number] : offsets[number + 1]], seeds)
            )
        ]
        if not chains:
            return []
        number, start, length = np.array([chain[:3] for chain in chains], np.int64).T.copy()
        spans = label(self._index, searched._replace(columns=(number, start, length))).spans

        # Spans are ordered by start and by end, so only the last to start by then can hold a chain.
        in_generation, exact_start, exact_length = searched.columns
        exact_start = offsets[in_generation] + exact_start
        exact_end = np.append(0, exact_start + exact_length)
        start = offsets[number] + start
        held = exact_end[np.searchsorted(exact_start, start, "right")] >= start + length
        return [
            (span, chain.copy)
            for span, chain, is_exact in zip(spans, chains, held.tolist(), strict=True)
            if span.label == MEMORIZED and not is_exact
            if chain.copy.matched_tokens - span.echo_tokens >= self._settings.min_length
        ]

    def _seeds(self, searched: Searched) -> Iterator[tuple[int, list[_Seed]]]:
        """For each generation, its short matches that lie thickly enough to be part of a copy."""
        batch = searched.batch
        seeds = self._index.scan(batch, self._seed_length)
        if not len(seeds):
            return
        at = batch.offsets[seeds.query] + seeds.start
        gap = at - np.append(0, (at + seeds.length)[:-1])
        cluster = np.cumsum((gap > 2 * loops.MAX_GAP) | (np.diff(seeds.query, prepend=-1) > 0))
        covered = np.bincount(cluster, seeds.length + np.minimum(gap, 0))
        wanted = covered[cluster] >= 2 * self._seed_length
        # Periodic text has a seed at every token. Of those much alike, the first will do.
        scale = np.maximum(np.log2(seeds.length).astype(np.int64) - 2, 0)
        wanted &= (np.diff(at >> scale, prepend=-1) != 0) | (np.diff(scale, prepend=-1) != 0)

        columns = (seeds.query, seeds.start, seeds.length, at)
        rows = list(zip(*(column[wanted].tolist() for column in columns), strict=True))
        tokens = batch.tokens
        places = self._index.locate_batch([tokens[a : a + n] for _, _, n, a in rows], _PLACES)
        for number, own in groupby(zip(rows, places, strict=True), lambda pair: pair[0][0]):
            yield number, [_Seed(row[1], row[2], place) for row, found in own for place in found]

    def _chains(self, number: int, tokens: Tokens, seeds: list[_Seed]) -> Iterator[_Chain]:
        taken = np.zeros(len(tokens), np.bool_)
        tried: set[tuple[int, int]] = set()
        for start, length, place in self._anchors(seeds):
            middle = start + length // 2
            if taken[middle] or (place.document, middle // loops.MAX_GAP) in tried:
                continue
            blocks = self._align(tokens, taken, middle, place.document, place.offset + length // 2)
            first, end = blocks[0][0], blocks[-1][0] + blocks[-1][2]
            whole_steps = range(-(-first // loops.MAX_GAP), end // loops.MAX_GAP)
            tried.update((place.document, step) for step in whole_steps)
            if len(blocks) == 1 and blocks[0][2] >= self._settings.min_length:
                continue
            for piece in _pieces(blocks):
                if chain := self._measure(number, tokens, piece, place):
                    taken[chain.start : chain.start + chain.length] = True
                    yield chain

    def _anchors(self, seeds: list[_Seed]) -> Iterator[_Seed]:
        """Seeds that are long, or that another agrees with. The best supported come first."""
        lines: defaultdict[tuple[int, int, int], list[_Seed]] = defaultdict(list)
        for seed in seeds:
            # Two staggered divisions, so that close diagonals meet in at least one.
            band = (seed.place.offset - seed.start) // loops.MAX_GAP
            lines[seed.place.document, 0, band // 2].append(seed)
            lines[seed.place.document, 1, (band + 1) // 2].append(seed)
        supported = [
            line
            for line in lines.values()
            if line[-1].start + line[-1].length - line[0].start >= 2 * self._seed_length
        ]
        supported.sort(key=lambda line: -sum(seed.length for seed in line))
        for line in supported:
            yield from sorted(line, key=lambda seed: -seed.length)

    def _align(
        self, tokens: Tokens, taken: NDArray[np.bool_], at: int, document: int, offset: int
    ) -> list[_Block]:
        """The chain through a pair of equal tokens, reading no more of either text than needed."""
        reach = _FIRST_REACH
        while True:
            low, high = max(0, at - reach), at + reach
            low += int(np.flatnonzero(taken[low:at]).max(initial=-1)) + 1
            high = at + int(np.flatnonzero(taken[at:high]).min(initial=reach))
            base = max(0, offset - reach)
            source = self._index.backend.document_tokens(document, base, offset + reach)
            found = loops.extend(tokens[low:high], source, at - low, offset - base)
            blocks = [(low + i, base + j, length) for i, j, length in found]
            (i, j, _), (k, m, length) = blocks[0], blocks[-1]
            if max(at - i, offset - j, k + length - at, m + length - offset) < reach // 2:
                return blocks
            reach *= 4

    def _measure(
        self, number: int, tokens: Tokens, blocks: list[_Block], place: Occurrence
    ) -> _Chain | None:
        matched = sum(length for _, _, length in blocks)
        if matched < self._settings.min_length:
            return None
        (start, offset, _), (last_start, last_offset, last_length) = blocks[0], blocks[-1]
        copy = tokens[start : last_start + last_length]
        end = last_offset + last_length
        source = self._index.backend.document_tokens(place.document, offset, end)
        nv_words = nv_recall = None
        if tokenizer := self._index.tokenizer:
            texts = tokenizer.decode(copy), tokenizer.decode(source)
            similarity = Levenshtein.normalized_similarity(*texts, score_hint=0.9)
        else:
            similarity = Levenshtein.normalized_similarity(copy.tolist(), source.tolist())
        if similarity < self._settings.min_similarity:
            return None
        if tokenizer:
            nv_words = near_verbatim_words(*map(words_of, texts))
            total = self._document_words(place.document) if nv_words else 1
            nv_recall = min(1.0, nv_words / total) if total else None
        place = place._replace(offset=offset)
        measured = NearCopy(place, len(source), matched, similarity, nv_words, nv_recall)
        return _Chain(number, start, len(copy), measured)

    def _count_words(self, number: int) -> int | None:
        document = self._index.document(number)
        return len(words_of(document.text or "")) if len(document) <= _LONGEST_DOCUMENT else None


def _pieces(blocks: list[_Block]) -> Iterator[list[_Block]]:
    for _, piece in groupby(blocks, lambda block: (block[0] - blocks[0][0]) // _LONGEST_COPY):
        yield list(piece)
