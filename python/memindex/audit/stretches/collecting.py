"""What one step of the pass keeps of the stretches that the filter finds."""

from dataclasses import dataclass, field
from typing import Self, TypeAlias

import numpy as np
import orjson

from memindex._core import Batch
from memindex._core import audit as loops
from memindex.audit.settings import AuditSettings
from memindex.base.arrays import Ints, Tokens
from memindex.corpus import DocumentBatch

_SHOWN_CONTEXT = 64
_NEAR_CONTEXT = 128
"""Tokens that are kept on each side of a stretch: for the report, and for the near search."""
_OVERLAP = 4096
"""The tokens of a long document, besides two of the shortest spans, that two looks at it share."""
_LONG_RUN = 24
_MOST_REMEMBERED = 1 << 18

_Row: TypeAlias = tuple[int, int, int, int, int]


@dataclass(slots=True)
class Stretch:
    """Where one run of tokens occurs as a stretch."""

    length: int
    occurrences: int
    places: list[tuple[int, int]]
    """The document and offset of its first occurrences."""
    documents: list[int]
    """The first that hold it, up to the number at which the audit stops counting."""


@dataclass
class Findings:
    """Documents are numbered from the start of the step."""

    longest_document: int = 0
    stretches: dict[int, Stretch] = field(default_factory=dict)
    """By the hash of their tokens."""
    labels: list[tuple[int, int, str, int, str | None]] = field(default_factory=list)
    """The number and the `Label` of each document that has a place."""
    pieces: list[tuple[int, int, int]] = field(default_factory=list)
    """The document, start and stop of the text that is kept, in order and without overlap."""

    def to_bytes(self, tokens: list[Tokens]) -> bytes:
        """With the tokens of the pieces."""
        rows = [
            (hex(key), own.length, own.occurrences, own.places, own.documents)
            for key, own in self.stretches.items()
        ]
        header = orjson.dumps(vars(self) | {"stretches": rows})
        return b"".join((header, b"\n", *(piece.data for piece in tokens)))

    @classmethod
    def from_bytes(cls, data: bytes) -> tuple[Self, bytes]:
        header, _, tokens = data.partition(b"\n")
        stored = orjson.loads(header)
        stored["stretches"] = {int(key, 16): Stretch(*own) for key, *own in stored["stretches"]}
        return cls(**stored), tokens


class StretchCollector:
    def __init__(self, native: loops.CopyFilter, settings: AuditSettings) -> None:
        self._native, self._settings = native, settings
        self._seen = np.zeros(native.short_texts, np.uint8)
        self._recorded: dict[int, list[int]] = {}
        """For each stretch, how many places and documents this and earlier steps have."""
        self._findings, self._tokens = Findings(), list[Tokens]()
        self._unlabelled = set[int]()
        self.size = 0
        # Of a long document: its latest tokens, the offset of those, and how far it is settled.
        self._held, self._held_from, self._settled = np.empty(0, np.uint32), 0, 0

    def add(self, batch: DocumentBatch, first: int) -> None:
        tokens, offsets = Batch.from_arrays(batch.tokens, batch.offsets).tokens, batch.offsets
        if len(self._held):
            tokens = np.concatenate((self._held, tokens))
            offsets = np.array([0, len(tokens)])
        # What is seen in an unfinished document may lie in the part that is looked at again.
        seen = self._seen.copy() if batch.unfinished else self._seen
        base, overlap = self._held_from, _OVERLAP + 2 * self._settings.min_length
        # The rest of a document may change the stretches near this end, so those wait for it.
        ends = self._settled - base, max(0, len(tokens) - overlap * batch.unfinished)
        found, cut = self._native.stretches(
            (tokens, offsets.astype(np.int64)), seen, ends, self._settings.most_places
        )
        self._record(found, first, base, tokens, offsets.tolist())
        if batch.unfinished:
            self._settled = max(self._settled, base + cut)
            self._held = tokens[max(0, cut - overlap) :]
            self._held_from += len(tokens) - len(self._held)
        else:
            self._end_documents(batch, first, np.diff(offsets) + base)

    def _record(
        self, found: list[_Row], first: int, base: int, tokens: Tokens, edges: list[int]
    ) -> None:
        """`edges` divide `tokens` into documents. They begin at `base` if there is only one."""
        stretches, settings = self._findings.stretches, self._settings
        most_places, most_documents = settings.most_places, settings.max_documents
        for number, start, stop, key, count in found:
            document = first + number
            if (stretch := stretches.get(key)) is None:
                stretch = stretches[key] = Stretch(stop - start, 0, [], [])
                self._recorded.setdefault(key, [0, 0])
                self.size += 256
            stretch.occurrences += count
            recorded, documents = self._recorded[key], stretch.documents
            if recorded[1] < most_documents and (not documents or documents[-1] != document):
                recorded[1] += 1
                documents.append(document)
                self.size += 16
            if recorded[0] < most_places:
                recorded[0] += 1
                stretch.places.append((document, base + start))
                self._unlabelled.add(document)
                self.size += 64
                # The report shows the first place. Only the near search reads the others.
                if recorded[0] == 1 or not settings.exact:
                    own = tokens[edges[number] : edges[number + 1]]
                    self._keep_text(document, own, base, start, stop, recorded[0] == 1)

    def _keep_text(
        self, document: int, tokens: Tokens, base: int, start: int, stop: int, is_first: bool
    ) -> None:
        # Aligned columns make very many stretches that are mostly one token. They are noise.
        own = tokens[start:stop]
        repeats = np.count_nonzero(own == own[len(own) // 2])
        is_run = repeats >= _LONG_RUN and len(own) - repeats < self._settings.min_length // 2
        if is_run and not is_first:
            return
        context = 0 if is_run else _SHOWN_CONTEXT if self._settings.exact else _NEAR_CONTEXT
        pieces = self._findings.pieces
        kept_until = pieces[-1][2] - base if pieces and pieces[-1][0] == document else 0
        start, stop = max(start - context, kept_until, 0), min(stop + context, len(tokens))
        if start < stop:
            pieces.append((document, base + start, base + stop))
            self._tokens.append(tokens[start:stop].copy())
            self.size += 256 + 4 * (stop - start)

    def _end_documents(self, batch: DocumentBatch, first: int, lengths: Ints) -> None:
        findings = self._findings
        findings.longest_document = max(findings.longest_document, int(lengths.max()))
        numbers, self._unlabelled = sorted(self._unlabelled), set()
        for n in (number - first for number in numbers):
            name = batch.ids[n] if batch.ids else None
            findings.labels.append(
                (first + n, int(lengths[n]), batch.source, int(batch.rows[n]), name)
            )
        self._held, self._held_from, self._settled = np.empty(0, np.uint32), 0, 0

    def take(self) -> bytes:
        data = self._findings.to_bytes(self._tokens)
        self._findings, self._tokens, self.size = Findings(), [], 0
        if len(self._recorded) > _MOST_REMEMBERED:
            # The common stretches matter most. Any other is only kept a few more times.
            common = [(key, own) for key, own in self._recorded.items() if own[0] > 1]
            self._recorded = dict(common[: _MOST_REMEMBERED // 2])
        return data
