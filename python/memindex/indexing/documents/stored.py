"""The shards of an index as an input, for rewriting them."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby, pairwise
from pathlib import Path
from typing import TypeAlias

import numpy as np

from memindex import _core
from memindex.base.arrays import Ints
from memindex.corpus.batch import DocumentBatch
from memindex.index.manifest import Manifest, ShardEntry
from memindex.indexing.documents.inputs import Bounds, Reading, digest
from memindex.indexing.documents.stream import PIECE_TOKENS

Label: TypeAlias = tuple[str, int, str | None, bytes | None]
"""Source, row, id and metadata."""

_LABELS_AT_ONCE = 2**12
_LABEL_BYTES_AT_ONCE = 2**21


@dataclass(frozen=True, eq=False)
class ShardGroup:
    """Whole documents: one shard, or the several that a long document is split among."""

    folder: Path
    shards: list[ShardEntry]
    first_document: int
    dropped: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    """Documents that reading leaves out, counted from the group's first, ascending."""
    part: range | None = None
    """If set, it is only these documents of one shard, whose text has been verified."""
    is_text = False

    @property
    def tokens(self) -> int:
        return sum(shard.tokens for shard in self.shards)

    @property
    def documents(self) -> int:
        return sum(shard.new_documents for shard in self.shards)

    @cached_property
    def stamp(self) -> str:
        return digest(
            [shard.name for shard in self.shards], hashlib.sha256(self.dropped.data).hexdigest()
        )

    def bytes_kept(self) -> int:
        """Roughly: as if all its documents had one length."""
        kept = self.documents - len(self.dropped)
        return sum(shard.bytes for shard in self.shards) * kept // self.documents

    def cuts(self, tokens: int) -> list[tuple[Bounds, int]]:
        return [({}, self.tokens)]

    def parts(self, count: int) -> list["ShardGroup"]:
        """Its documents in up to that many parts, for threads to read."""
        if len(self.shards) > 1:
            return [self]
        entry = self.shards[0]
        _core.Shard(self.folder / entry.name).verify()
        edges = sorted({entry.documents * number // count for number in range(count + 1)})
        return [
            ShardGroup(
                self.folder, self.shards, self.first_document + start, part=range(start, end)
            )
            for start, end in pairwise(edges)
        ]

    def dropped_among(self, first: int, count: int) -> list[int]:
        """Which of `count` documents from `first` on are dropped, counted from `first`."""
        start, stop = np.searchsorted(self.dropped, [first, first + count])
        return [number - first for number in self.dropped[start:stop].tolist()]

    def labels(self) -> Iterator[tuple[int, list[Label]]]:
        """The labels of all documents, some at a time, each list with the number of its first."""
        for entry, shard, first in self._opened():
            numbers = self.part or range(entry.continues_at > 0, entry.documents)
            for at, labels in _labels(shard, numbers):
                yield first + at, labels

    def read(self, bounds: Bounds, reading: Reading) -> Iterator[DocumentBatch]:
        for entry, shard, first in self._opened():
            if not self.part:
                shard.verify()  # or damage could hide a text, or be copied under a valid checksum
            for at, labels in _labels(shard, self.part or range(entry.documents)):
                sources, rows, ids, metadata = map(list, zip(*labels, strict=True))
                for number in self.dropped_among(first + at, len(labels)):
                    sources[number] = None
                start = 0
                for source, alike in groupby(sources):
                    stop = start + len(list(alike))
                    if source is not None:
                        yield from DocumentBatch(
                            np.empty(0, np.uint32),
                            shard.offsets(at + start, at + stop),
                            source,
                            np.array(rows[start:stop]),
                            ids[start:stop],
                            metadata[start:stop],
                            unfinished=entry.overlap > 0 and at + stop == entry.documents,
                        ).cut(PIECE_TOKENS, shard.tokens)
                    start = stop

    def _opened(self) -> Iterator[tuple[ShardEntry, _core.Shard, int]]:
        """Each shard, with the number of its first document, counted from the group's first."""
        before = -self.part.start if self.part else 0
        for entry in self.shards:
            yield entry, _core.Shard(self.folder / entry.name), before - (entry.continues_at > 0)
            before += entry.new_documents


def _labels(shard: _core.Shard, numbers: range) -> Iterator[tuple[int, list[Label]]]:
    start, stop = numbers.start, numbers.stop
    while start < stop:
        labels = shard.labels(start, min(stop, start + _LABELS_AT_ONCE), _LABEL_BYTES_AT_ONCE)
        yield start, labels
        start += len(labels)


def searcher_of(folder: Path, manifest: Manifest, threads: int) -> _core.Searcher:
    """It needs no commit, router or tokenizer."""
    return _core.Searcher.open(folder, threads, None, Manifest(manifest.shards).to_core())


def groups_of(folder: Path, manifest: Manifest) -> list[ShardGroup]:
    groups: list[ShardGroup] = []
    for shard, first in zip(manifest.shards, manifest.first_documents(), strict=True):
        if not shard.continues_at:
            groups.append(ShardGroup(folder, [], first))
        groups[-1].shards.append(shard)
    return groups
