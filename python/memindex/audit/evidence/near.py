"""Near copies: stretches that follow one document through another layout, or through small edits.

1. Short exact matches are the seeds. Where short lines leave none, the text is unwrapped first.
2. Each seed is looked up, and the likelier ones are aligned with their source, ignoring whitespace.
3. Most seeds are chance matches, and a few dozen tokens show it. The rest get more of their source,
   round by round, until the alignment ends.

Every step asks the index about a whole batch at once.
"""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from memindex._core import Batch
from memindex._core import audit as loops
from memindex.audit.evidence.ranges import Ranges
from memindex.audit.evidence.vocabulary import vocabulary_of
from memindex.audit.settings import PLACES_ON_RETRY, AuditSettings
from memindex.base.arrays import Ints, Tokens
from memindex.index.api import Index
from memindex.index.queries import Encoded

_Table: TypeAlias = NDArray[Any]
"""A structured array of whole numbers."""

_SEED = np.dtype([(name, np.int64) for name in ("generation", "byte", "size", "start", "stop")])
"""`byte` is where its middle token starts among the generation's stripped bytes, of which the seed
has `size`. `start` and `stop` are its place among the tokens of all seeds."""

_ALIGNED = ("start", "stop", "source_start", "source_stop", "matched", "bytes", "edits", "is_copy")
_CHAIN = np.dtype(
    [(name, np.int64) for name in ("owner", "generation", "byte", "document", "offset", *_ALIGNED)]
)
"""An alignment through `byte` of a generation and token `offset` of a document. Its `owner` is the
seed, or the copy, for which it is tried."""

_FIRST_REACH = 32
"""Tokens of the source that are read on each side of a seed. Each round reads 4 times as far."""
_PROMISING = 20
"""The tokens that must match in the first round."""
_READ_AT_ONCE = 1 << 21
_EDGE_BYTES = 16
"""An alignment that goes no further than this beyond an exact span adds only part of a word."""
_SEEDS_FOR_SOURCES = 8


class Source(NamedTuple):
    """A stretch of a document."""

    document: int
    offset: int
    length: int


class NearCopy(NamedTuple):
    generation: int
    start: int
    length: int
    matched_tokens: int
    similarity: float
    sources: list[Source]
    """The one that the figures are for, and then others that the same stretch follows."""


class _Seeds(NamedTuple):
    table: _Table
    tokens: Tokens


class NearSearch:
    """Threads may share one."""

    def __init__(self, index: Index, settings: AuditSettings) -> None:
        self._index, self._settings = index, settings
        self._seed_length = seed_length(index, settings.min_length)

    def find(self, batch: Batch, spans: Ranges) -> list[NearCopy]:
        """In order. None lies within another, or within one of the exact `spans`."""
        aligner = self._aligner(batch)
        seeds = self._seeds(aligner, batch)
        chains = self._places(seeds, 1)
        own = seeds.table.take(chains["owner"])
        is_unwrapped = own["start"] >= batch.size  # these are few, and their stretch has no others
        chains = np.compress(is_unwrapped | _worth_reading(chains, own["size"]), chains)
        promising = self._first_look(aligner, chains, exclusive=True)
        chains = self._distinct(self._follow(aligner, promising, exclusive=True))

        # A promising seed that led to no copy may be a phrase that the corpus repeats.
        found = Ranges(chains["generation"], chains["start"], chains["stop"] - chains["start"])
        again = promising["owner"][~_within(aligner, promising, found)]
        others = self._places(_Seeds(seeds.table[again], seeds.tokens), PLACES_ON_RETRY)
        others = self._first_look(aligner, others, exclusive=True)
        chains = np.concatenate((chains, self._follow(aligner, others, exclusive=True)))

        copies = self._distinct(chains[~_within(aligner, chains, spans)])
        if not len(copies):
            return []
        # Each copy may bring so many chains that the copies too are taken a page at a time.
        cost = _SEEDS_FOR_SOURCES * self._settings.max_sources * _FIRST_REACH
        return [
            copy
            for rows in pages_of(np.full(len(copies), cost))
            for copy in _near_copies(
                copies[rows], self._other_sources(aligner, seeds, copies[rows])
            )
        ]

    def _aligner(self, batch: Batch) -> loops.Aligner:
        return loops.Aligner(vocabulary_of(self._index.tokenizer), (batch.tokens, batch.offsets))

    def _seeds(self, aligner: loops.Aligner, batch: Batch) -> _Seeds:
        """Ordered by generation and byte."""
        matches = self._matches(batch)
        table, tokens = self._best(aligner, batch, matches), batch.tokens
        texts, (generation, byte) = aligner.unwrapped(matches, self._seed_length)
        if texts:
            batch = self._index.encode(texts).batch
            aligner = self._aligner(batch)
            more = self._best(aligner, batch, self._matches(batch))
            # Unwrapping keeps the stripped bytes, so it only moves their positions.
            more["byte"] += byte[more["generation"]]
            more["generation"] = generation[more["generation"]]
            more["start"] += len(tokens)
            more["stop"] += len(tokens)
            table, tokens = np.concatenate((table, more)), np.concatenate((tokens, batch.tokens))
            places = _in_order(table["generation"], table["byte"])
            table = table.take(np.argsort(places, kind="stable"))
        return _Seeds(table, tokens)

    def _matches(self, batch: Batch) -> Ranges:
        return Ranges.of_spans(self._index.scan(Encoded(batch), self._seed_length))

    def _best(self, aligner: loops.Aligner, batch: Batch, matches: Ranges) -> _Table:
        """So many that the shortest copy gets about four tries."""
        rows, sizes = aligner.best_seeds(matches, max(2, self._settings.min_length // 4))
        generation, start, length = matches.rows(rows)
        table = np.empty(len(rows), _SEED)
        table["generation"], table["size"] = generation, sizes
        table["byte"] = aligner.bytes_before(generation, start + length // 2)
        table["start"] = batch.offsets[generation] + start
        table["stop"] = table["start"] + length
        return table

    def _places(self, seeds: _Seeds, limit: int) -> _Table:
        """A chain for each of up to `limit` places of each seed, which spans only the seed."""
        table = seeds.table
        queries = loops.gather(seeds.tokens, table["start"], table["stop"])
        owner, document, offset = self._index.places(Encoded(queries), limit)
        length = (table["stop"] - table["start"])[owner]
        chains = np.zeros(len(owner), _CHAIN)
        chains["owner"], chains["document"] = owner, document
        chains["generation"], chains["byte"] = table["generation"][owner], table["byte"][owner]
        chains["source_start"], chains["source_stop"] = offset, offset + length
        chains["offset"], chains["matched"] = offset + length // 2, length
        return chains

    def _first_look(self, aligner: loops.Aligner, chains: _Table, *, exclusive: bool) -> _Table:
        """The chains that go on for a while near their seeds."""
        chains, _ = self._align(aligner, chains, _FIRST_REACH, exclusive)
        promising = max(1, min(_PROMISING, self._settings.min_length // 2))
        return np.compress(chains["matched"] >= promising, chains)

    def _follow(self, aligner: loops.Aligner, chains: _Table, *, exclusive: bool) -> _Table:
        """The chains that make a copy, each followed to its ends."""
        finished, reach = [chains[:0]], _FIRST_REACH
        while len(chains):
            reach *= 4
            chains = chains if exclusive else _best_in_each_document(chains)
            chains, may_go_on = self._align(aligner, chains, reach, exclusive)
            finished.append(chains[~may_go_on & (chains["is_copy"] > 0)])
            chains = chains[may_go_on]
        return np.concatenate(finished)

    def _align(
        self, aligner: loops.Aligner, chains: _Table, reach: int, exclusive: bool
    ) -> tuple[_Table, NDArray[np.bool_]]:
        """The chains after one more round, and which of them came near an end of what was read.

        If `exclusive`, a chain is emptied once a longer copy covers its seed. Otherwise every seed
        of a long copy would be followed through all of it.
        """
        chains = chains.take(np.argsort(-chains["matched"], kind="stable"))
        taken = np.zeros(aligner.size, np.bool_) if exclusive else None
        settings = self._settings
        rules = settings.min_length, settings.min_similarity, reach == _FIRST_REACH
        low = np.maximum(np.minimum(chains["source_start"], chains["offset"]) - reach, 0)
        high = np.maximum(chains["source_stop"], chains["offset"]) + reach
        read = np.empty_like(low)
        for rows in pages_of(high - low):
            page = chains[rows]
            sources = self._index.read(page["document"], low[rows], high[rows])
            read[rows] = np.diff(offsets := sources.offsets)
            anchors = page["generation"], page["byte"], page["offset"] - low[rows]
            columns = aligner.align(anchors, (sources.tokens, offsets), rules, taken)
            for name, column in zip(_ALIGNED, columns, strict=True):
                page[name] = column
        near_start = (chains["source_start"] < reach // 2) & (low > 0)
        near_stop = (read - chains["source_stop"] < reach // 2) & (read == high - low)
        chains["source_start"] += low
        chains["source_stop"] += low
        return chains, (near_start | near_stop) & (chains["matched"] > 0)

    def _distinct(self, chains: _Table) -> _Table:
        """Those that add some tokens to the longer ones, in order."""
        chains = chains[np.lexsort((-chains["matched"], chains["start"] - chains["stop"]))]
        enough, kept = max(1, self._settings.min_length // 5), []
        sizes = np.zeros(chains["generation"].max(initial=0) + 2, np.int64)
        np.maximum.at(sizes, chains["generation"] + 1, chains["stop"])
        offsets = sizes.cumsum()
        free, base = np.ones(offsets[-1], np.bool_), offsets[chains["generation"]]
        bounds = (base + chains["start"]).tolist(), (base + chains["stop"]).tolist()
        for row, (start, stop) in enumerate(zip(*bounds, strict=True)):
            if np.count_nonzero(free[start:stop]) >= enough:
                free[start:stop] = False
                kept.append(row)
        chains = chains[kept]
        return chains[np.lexsort((chains["start"], chains["generation"]))]

    def _other_sources(self, aligner: loops.Aligner, seeds: _Seeds, copies: _Table) -> _Table:
        """Chains in other documents over nearly all of a copy.

        A mirror may be wrapped in its own way, so only the middles of the copy's seeds are sought.
        """
        places = _in_order(seeds.table["generation"], seeds.table["byte"])
        first, stop = (
            np.searchsorted(places, _byte_places(aligner, copies["generation"], edge))
            for edge in (copies["start"], copies["stop"])
        )
        owner = np.repeat(np.arange(len(copies)), _SEEDS_FOR_SOURCES)
        step = np.tile(np.arange(_SEEDS_FOR_SOURCES) + 0.5, len(copies)) / _SEEDS_FOR_SOURCES
        rows = first[owner] + (step * (stop - first)[owner]).astype(np.int64)
        wanted = (stop > first)[owner] & (np.diff(rows, prepend=-1) != 0)
        owner, table = owner[wanted], seeds.table[rows[wanted]]
        spare = np.maximum(table["stop"] - table["start"] - self._seed_length, 0) // 2
        table["start"] += spare
        table["stop"] -= spare

        chains = self._places(_Seeds(table, seeds.tokens), 2 * self._settings.max_sources)
        chains["owner"] = owner[chains["owner"]]
        chains = chains[chains["document"] != copies["document"][chains["owner"]]]
        chains = self._first_look(aligner, chains, exclusive=False)
        chains = _best_in_each_document(self._follow(aligner, chains, exclusive=False))
        own = copies[chains["owner"]]
        shared = np.minimum(chains["stop"], own["stop"]) - np.maximum(chains["start"], own["start"])
        return np.compress(shared >= 0.9 * (own["stop"] - own["start"]), chains)


def pages_of(sizes: Ints) -> Iterator[slice]:
    """Runs of rows whose sizes add up to about `_READ_AT_ONCE`."""
    numbers = (np.cumsum(sizes) - sizes) // _READ_AT_ONCE
    edges = np.flatnonzero(np.diff(numbers, prepend=-1, append=-1)).tolist()
    return (slice(*pair) for pair in pairwise(edges))


def seed_length(index: Index, min_length: int) -> int:
    """A little longer than what the corpus holds by chance: 6 tokens for 10^8, 10 for 10^12."""
    length = max(4, round(math.log2(index.info.tokens + 1) / 4 - 0.2))
    if (
        tokenizer := index.tokenizer
    ) and tokenizer.vocab_size < 1000:  # it has about 1 byte a token
        length *= 3
    return max(1, min(length, min_length // 3))


def _worth_reading(chains: _Table, sizes: Ints) -> NDArray[np.bool_]:
    """Seeds that are long, or that a close neighbour follows in the source, or that beat them all.

    The last kind is for a common passage, whose seeds may each be found in another document.
    """
    generation, document, offset = chains["generation"], chains["document"], chains["offset"]
    agrees, is_largest = chains["matched"] >= _PROMISING, np.ones(len(chains), np.bool_)
    for step in 1, 2:
        before, after = slice(None, -step), slice(step, None)
        together = generation[before] == generation[after]
        ahead = offset[after] - offset[before]
        follows = together & (document[before] == document[after]) & (ahead > 0) & (ahead < 128)
        agrees[before] |= follows
        agrees[after] |= follows
        is_largest[before] &= ~together | (sizes[before] >= sizes[after])
        is_largest[after] &= ~together | (sizes[after] > sizes[before])
    return agrees | is_largest


def _in_order(generation: Ints, position: Ints) -> Ints:
    """Numbers that sort by generation and then position."""
    return generation << 32 | position


def _byte_places(aligner: loops.Aligner, generation: Ints, token: Ints) -> Ints:
    return _in_order(generation, aligner.bytes_before(generation, token))


def _within(aligner: loops.Aligner, chains: _Table, spans: Ranges) -> NDArray[np.bool_]:
    """Which chains a span holds. Only the last span to start in time can, as none holds another."""
    starts = _byte_places(aligner, spans.generation, spans.start)
    stops = np.append(-1, _byte_places(aligner, spans.generation, spans.start + spans.length))
    start = _byte_places(aligner, chains["generation"], chains["start"]) + _EDGE_BYTES
    stop = _byte_places(aligner, chains["generation"], chains["stop"])
    reached = stops[np.searchsorted(starts, start, "right")]
    # A chain may be shorter than its two edges, and so must also overlap the span.
    return (reached >= stop - _EDGE_BYTES) & (reached > start - _EDGE_BYTES)


def _best_in_each_document(chains: _Table) -> _Table:
    chains = chains[np.lexsort((-chains["matched"], chains["document"], chains["owner"]))]
    changes = np.diff(chains["owner"], prepend=-1) | np.diff(chains["document"], prepend=-1)
    return np.compress(changes != 0, chains)


def _near_copies(copies: _Table, others: _Table) -> Iterator[NearCopy]:
    """Each copy's figures are those of the closest source that spans just the same stretch."""
    copies["owner"] = np.arange(len(copies))
    chains = np.concatenate((copies, others))
    own = copies[chains["owner"]]
    differs = (chains["start"] != own["start"]) | (chains["stop"] != own["stop"])
    chains = chains[np.lexsort((chains["edits"] / chains["bytes"], differs, chains["owner"]))]
    places = chains[["document", "source_start", "source_stop"]].tolist()
    sources = [Source(document, start, stop - start) for document, start, stop in places]
    bounds = np.searchsorted(chains["owner"], np.arange(len(copies) + 1))
    best = chains[bounds[:-1]][["generation", "start", "stop", "matched", "bytes", "edits"]]
    for row, (first, last) in zip(best.tolist(), pairwise(bounds.tolist()), strict=True):
        generation, start, stop, matched, size, edits = row
        similarity = 1 - edits / size
        yield NearCopy(generation, start, stop - start, matched, similarity, sources[first:last])
