"""The shards of an index as an input, for rewriting them."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import TypeAlias

import numpy as np

from memindex import _core
from memindex.corpus.batch import DocumentBatch
from memindex.index.manifest import Manifest, ShardEntry
from memindex.indexing.documents.cutting import UNITS_PER_DOCUMENT
from memindex.indexing.documents.inputs import Bounds, Reading, digest
from memindex.indexing.documents.stream import PIECE_TOKENS

Label: TypeAlias = tuple[str, int, str | None, bytes | None]
"""Source, row, id and metadata."""

_LABELS_AT_ONCE = 2**12


@dataclass(frozen=True)
class ShardGroup:
    """Whole documents: one shard, or the several that a long document is split among."""

    folder: Path
    shards: list[ShardEntry]
    first_document: int
    dropped: frozenset[int] = field(default_factory=frozenset)
    """Documents that reading leaves out, counted from the group's first."""
    is_text = False

    @property
    def tokens(self) -> int:
        return sum(shard.tokens for shard in self.shards)

    @property
    def units(self) -> int:
        """At least the room that it takes in a new shard."""
        sizes = [
            (self.folder / (s.name + _core.SHARD_SUFFIXES[0])).stat().st_size for s in self.shards
        ]
        return sum(sizes) // 2 + 2 * UNITS_PER_DOCUMENT * sum(s.documents for s in self.shards)

    @cached_property
    def stamp(self) -> str:
        return digest([shard.name for shard in self.shards], sorted(self.dropped))

    def bytes_kept(self) -> int:
        """Roughly: as if all its documents had one length."""
        documents = sum(shard.new_documents for shard in self.shards)
        return sum(s.bytes for s in self.shards) * (documents - len(self.dropped)) // documents

    def cuts(self, tokens: int) -> list[tuple[Bounds, int]]:
        return [({}, self.tokens)]

    def labels(self) -> Iterator[Label]:
        """Of every document, without reading its tokens."""
        for entry in self.shards:
            shard = _core.Shard(self.folder / entry.name)
            for first in range(entry.continues_at > 0, entry.documents, _LABELS_AT_ONCE):
                yield from shard.labels(first, first + _LABELS_AT_ONCE)

    def read(self, bounds: Bounds, reading: Reading) -> Iterator[DocumentBatch]:
        before = 0
        for entry in self.shards:
            shard = _core.Shard(self.folder / entry.name)
            shard.verify()  # or damage could hide a text, or be copied under a valid checksum
            offsets, start = shard.offsets(), 0
            first = before - (entry.continues_at > 0)
            for at in range(0, entry.documents, _LABELS_AT_ONCE):
                labels = enumerate(shard.labels(at, at + _LABELS_AT_ONCE), first + at)
                kinds = groupby(labels, lambda pair: (pair[1][0], pair[0] in self.dropped))
                for (source, dropped), alike in kinds:
                    _, rows, ids, metadata = map(
                        list, zip(*(label for _, label in alike), strict=True)
                    )
                    stop = start + len(rows)
                    if not dropped:
                        batch = DocumentBatch(
                            np.empty(0, np.uint32),
                            offsets[start : stop + 1],
                            source,
                            np.array(rows),
                            ids,
                            metadata,
                            unfinished=entry.overlap > 0 and stop == entry.documents,
                        )
                        yield from batch.cut(PIECE_TOKENS, shard.tokens)
                    start = stop
            before += entry.new_documents


def searcher_of(folder: Path, manifest: Manifest, threads: int) -> _core.Searcher:
    """For shards that need be neither committed nor routed."""
    stems = [folder / shard.name for shard in manifest.shards]
    return _core.Searcher(list(zip(stems, manifest.first_documents(), strict=True)), [], threads)


def groups_of(folder: Path, manifest: Manifest) -> list[ShardGroup]:
    groups: list[ShardGroup] = []
    for shard, first in zip(manifest.shards, manifest.first_documents(), strict=True):
        if not shard.continues_at:
            groups.append(ShardGroup(folder, [], first))
        groups[-1].shards.append(shard)
    return groups
