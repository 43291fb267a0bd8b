"""What one step of the pass keeps of the stretches that the filter finds."""

from typing import NamedTuple, Self

import numpy as np
import orjson
from numpy.typing import NDArray

from memindex._core import Batch
from memindex._core import audit as loops
from memindex.audit.settings import AuditSettings
from memindex.base.arrays import Tokens
from memindex.corpus import DocumentBatch

_LABEL_BYTES = 256


def most_kept(settings: AuditSettings) -> tuple[int, int]:
    """The places of a stretch, and the documents that hold it, that the audit may ask for."""
    return max(settings.places_for_near, settings.max_documents), settings.max_documents


class Findings(NamedTuple):
    """Documents are numbered from the start of the step. `loops.Collector` describes the arrays."""

    longest_document: int
    labels: list[tuple[int, int, str, int, str | None]]
    """The number and the `Label` of each document that has a place."""
    stretches: NDArray[np.uint64]
    places: NDArray[np.uint64]
    pieces: NDArray[np.uint64]
    tokens: Tokens

    def to_bytes(self) -> bytes:
        tables = self.stretches, self.places, self.pieces
        header = orjson.dumps([self.longest_document, self.labels, list(map(len, tables))])
        return b"".join((header, b"\n", *(table.data for table in tables), self.tokens.data))

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        header, _, arrays = data.partition(b"\n")
        longest, labels, sizes = orjson.loads(header)
        tables = np.frombuffer(arrays, np.uint64, sum(sizes))
        stretches, places, pieces = np.split(tables, np.cumsum(sizes[:2]))
        tokens = np.frombuffer(arrays, np.uint32, offset=tables.nbytes)
        return cls(longest, labels, stretches, places, pieces, tokens)


class StretchCollector:
    def __init__(self, native: loops.CopyFilter, settings: AuditSettings, threads: int) -> None:
        self._native = loops.Collector(native, most_kept(settings), settings.places_for_near)
        self._threads, self._longest = threads, 0
        self._labels: dict[int, tuple[int, int, str, int, str | None]] = {}
        self._earlier = 0
        """The tokens of a long document's earlier pieces."""

    @property
    def size(self) -> int:
        return self._native.size + _LABEL_BYTES * len(self._labels)

    def add(self, batch: DocumentBatch, first: int) -> None:
        tokens, offsets = batch.tokens, batch.offsets.astype(np.int64)
        if not np.can_cast(tokens.dtype, np.uint32):  # this checks them, but holds the GIL
            tokens = Batch.from_arrays(tokens, offsets).tokens
        documents = np.ascontiguousarray(tokens, np.uint32), offsets
        placed = self._native.add(documents, first, batch.unfinished, self._threads)
        lengths = np.diff(offsets) + self._earlier
        self._earlier = int(lengths[0]) if batch.unfinished else 0
        self._longest = max(self._longest, int(lengths.max()))
        for number in placed:
            n = number - first
            name = batch.ids[n] if batch.ids else None
            self._labels[number] = number, int(lengths[n]), batch.source, int(batch.rows[n]), name

    def take(self) -> bytes:
        (stretches, places, pieces), tokens = self._native.take()
        labels, self._labels = list(self._labels.values()), {}
        return Findings(self._longest, labels, stretches, places, pieces, tokens).to_bytes()
