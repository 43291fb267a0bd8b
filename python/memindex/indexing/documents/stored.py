"""The shards of an index as an input, for rewriting them."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import TypeAlias

import numpy as np

from memindex import _core
from memindex.corpus.batch import DocumentBatch, pieces
from memindex.index.manifest import Manifest, ShardEntry
from memindex.indexing.documents.cutting import UNITS_A_DOCUMENT
from memindex.indexing.documents.inputs import Cut, Reading, digest
from memindex.indexing.documents.runs import HEAD_TOKENS, select

Label: TypeAlias = tuple[str, int, str | None, bytes | None]
"""Source, row, id and metadata."""

_LABELS_AT_ONCE = 2**12


@dataclass(frozen=True)
class Group:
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
        return sum(sizes) // 2 + 2 * UNITS_A_DOCUMENT * sum(s.documents for s in self.shards)

    @cached_property
    def stamp(self) -> str:
        return digest([shard.name for shard in self.shards], sorted(self.dropped))

    def bytes_kept(self) -> int:
        """Roughly: as if all its documents had one length."""
        documents = sum(shard.new_documents for shard in self.shards)
        return sum(s.bytes for s in self.shards) * (documents - len(self.dropped)) // documents

    def cuts(self, tokens: int) -> list[tuple[Cut, int]]:
        return [({}, self.tokens)]

    def labels(self) -> Iterator[Label]:
        """Of every document, without reading its tokens."""
        for entry in self.shards:
            shard = _core.Shard(self.folder / entry.name)
            for first in range(entry.continues_at > 0, entry.documents, _LABELS_AT_ONCE):
                yield from shard.labels(first, first + _LABELS_AT_ONCE)

    def read(self, cut: Cut, reading: Reading) -> Iterator[DocumentBatch]:
        before = 0
        for entry in self.shards:
            shard = _core.Shard(self.folder / entry.name)
            shard.verify()  # or damage could hide a text, or be copied under a sound checksum
            offsets, continued = shard.offsets(), entry.continues_at > 0
            for first in range(0, entry.documents, _LABELS_AT_ONCE):
                for piece in pieces(offsets[first : first + _LABELS_AT_ONCE + 1], HEAD_TOKENS):
                    start = first + int(piece.documents[0])
                    labels = shard.labels(start, start + len(piece.documents))
                    sources, rows, ids, metadata = map(list, zip(*labels, strict=True))
                    tokens = shard.tokens(piece.start, piece.stop)
                    continues = piece.continues or (continued and start == 0)
                    batch = DocumentBatch(
                        tokens, piece.offsets, "", np.array(rows), ids, metadata, continues
                    )
                    yield from self._kept(batch, sources, before + start - continued)
            before += entry.new_documents

    def _kept(
        self, batch: DocumentBatch, sources: list[str], first: int
    ) -> Iterator[DocumentBatch]:
        start = 0
        kinds = ((source, number in self.dropped) for number, source in enumerate(sources, first))
        for (source, dropped), alike in groupby(kinds):
            stop = start + len(list(alike))
            if not dropped:
                yield replace(select(batch, start, stop), source=source)
            start = stop


def searcher_of(folder: Path, manifest: Manifest, threads: int) -> _core.Searcher:
    """For shards that need be neither committed nor routed."""
    stems = [folder / shard.name for shard in manifest.shards]
    return _core.Searcher(list(zip(stems, manifest.first_documents(), strict=True)), [], threads)


def groups_of(folder: Path, manifest: Manifest) -> list[Group]:
    groups: list[Group] = []
    for shard, first in zip(manifest.shards, manifest.first_documents(), strict=True):
        if not shard.continues_at:
            groups.append(Group(folder, [], first))
        groups[-1].shards.append(shard)
    return groups
