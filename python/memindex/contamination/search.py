"""Passing documents to the matcher, from a corpus or from an index."""

import hashlib
from collections.abc import Iterator
from functools import cached_property, partial
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
import orjson

from memindex._core import __version__
from memindex._core import contamination as native
from memindex.base.arrays import Ints, Tokens
from memindex.base.progress import Progress, Stage
from memindex.contamination.layouts import Parts
from memindex.corpus.batch import DocumentBatch, offsets_of
from memindex.index.api import Index
from memindex.text import Tokenizer

MEMORY_PER_CHARACTER = 40
"""Of a question, while the matcher is built."""

_LABELS_AT_ONCE = 2**14
_TOKENS_AT_ONCE = 2**20
_HIT_BYTES = 30


class Document(NamedTuple):
    """One that holds an item."""

    number: int
    source: str
    row: int
    id: str | None
    hits: list[tuple[int, bool, float]]
    """What was found, whether with its answer, and the share of its question."""


class Found(NamedTuple):
    """What some consecutive documents hold."""

    documents: list[Document]
    excerpts: list[tuple[int, int, str]]
    """For the best copy of each thing found: its number, its document and its text."""
    seen: list[list[int]]
    """As `Scanner.take_seen` gives it."""

    @classmethod
    def of(cls, data: bytes) -> "Found":
        documents, excerpts, seen = orjson.loads(data)
        return cls([Document(*document) for document in documents], excerpts, seen)


class Search:
    """The `Filter` of the one pass."""

    def __init__(self, sought: list[tuple[str, Parts]], tokenizer: Tokenizer, threads: int) -> None:
        self._sought, self._tokenizer, self.threads = sought, tokenizer, threads
        numbers: dict[str, int] = {}
        items = [(numbers.setdefault(name, len(numbers)), *parts) for name, parts in sought]
        tokens = tokenizer.token_bytes() if tokenizer.has_vocabulary else None
        self.items = native.Items(items, tokens, threads)

    def __reduce__(self) -> tuple[Any, ...]:
        return Search, (self._sought, self._tokenizer, 1)

    @cached_property
    def stamp(self) -> str:
        return hashlib.sha256(orjson.dumps([__version__, self._sought], default=list)).hexdigest()

    def collector(self, threads: int) -> "Collector":
        return Collector(self.items.scanner(), threads)


class Collector:
    def __init__(self, scanner: native.Scanner, threads: int) -> None:
        self._scanner, self._threads = scanner, threads
        self._labels: dict[int, tuple[str, int, str | None]] = {}
        self._hits: dict[int, dict[int, tuple[bool, float]]] = {}
        self._best: dict[int, tuple[tuple[bool, float], int, str]] = {}
        self.size = 0

    def add(self, batch: DocumentBatch, first: int) -> None:
        tokens = np.ascontiguousarray(batch.tokens, np.uint32)
        offsets = np.ascontiguousarray(batch.offsets, np.int64)
        hits = self._scanner.scan(tokens, offsets, batch.unfinished, self._threads)
        for at, item, answered, overlap, excerpt in hits:
            number, quality = first + at, (answered, round(overlap, 3))
            self._labels[number] = (
                batch.source,
                int(batch.rows[at]),
                batch.ids[at] if batch.ids else None,
            )
            own = self._hits.setdefault(number, {})
            own[item] = max(quality, own.get(item, quality))  # a long document has several pieces
            if item not in self._best or quality > self._best[item][0]:
                self._best[item] = quality, number, excerpt
            self.size += _HIT_BYTES + len(batch.source)

    def take(self) -> bytes:
        documents = [
            (
                number,
                *self._labels[number],
                [(item, *quality) for item, quality in sorted(own.items())],
            )
            for number, own in self._hits.items()
        ]
        excerpts = [(item, number, excerpt) for item, (_, number, excerpt) in self._best.items()]
        self._labels, self._hits, self._best, self.size = {}, {}, {}, 0
        return orjson.dumps([documents, excerpts, self._scanner.take_seen()])


def search_index(search: Search, index: Index, progress: Progress) -> Iterator[tuple[int, bytes]]:
    """As `Filtered.steps`. All is read, since no query finds a text in every markup."""
    collector = search.collector(search.threads)
    progress.begin(Stage.READING, index.info.tokens)
    for start in range(0, index.info.documents, _LABELS_AT_ONCE):
        first = start
        labels = index.labels(range(start, min(start + _LABELS_AT_ONCE, index.info.documents)))
        for source, alike in groupby(labels, lambda label: label.source):
            lengths, _, rows, ids = map(list, zip(*alike, strict=True))
            offsets = offsets_of(lengths)
            unread = DocumentBatch(np.empty(0, np.uint32), offsets, source, np.array(rows), ids)
            for batch in unread.cut(_TOKENS_AT_ONCE, partial(_read, index, first, offsets)):
                collector.add(batch, first - start)
                first += len(batch) - batch.unfinished
                progress.advance(Stage.READING, len(batch.tokens))
        yield start, collector.take()
    progress.end(Stage.READING)


def _read(index: Index, first: int, offsets: Ints, start: int, stop: int) -> Tokens:
    """Some tokens of consecutive documents, counted as if those were joined."""
    numbers = np.flatnonzero((offsets[:-1] < stop) & (offsets[1:] > start))
    starts = np.maximum(start - offsets[numbers], 0)
    return index.read(first + numbers, starts, stop - offsets[numbers]).tokens
