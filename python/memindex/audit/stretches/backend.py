"""The kept stretches, answering as an index of the whole corpus would.

That holds for a query of which every occurrence lies in a stretch, as those of the audit do.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from tempfile import SpooledTemporaryFile
from typing import Any

import numpy as np

from memindex import _core
from memindex._core import Batch, Cancellation
from memindex._core import audit as loops
from memindex.audit.evidence.exact import no_long_document
from memindex.audit.evidence.near import pages_of
from memindex.audit.settings import AuditSettings
from memindex.audit.stretches.collecting import Findings, Stretch
from memindex.base.arrays import Ints, Tokens
from memindex.base.losses import Reason
from memindex.base.progress import Progress
from memindex.corpus.batch import offsets_of
from memindex.errors import ArgumentError
from memindex.index.api import Index
from memindex.index.backend import NO_LIMIT, Searches
from memindex.index.operations.matches import SCAN
from memindex.index.operations.occurrences import COUNT, COUNT_DOCUMENTS, LOCATE, PLACES
from memindex.index.results import DocumentRecord, Info, Label, Occurrence
from memindex.indexing import build
from memindex.onepass import Corpus, Filtered
from memindex.text import Tokenizer

_PIECES_IN_MEMORY = 2**24
"""Bytes of kept text. More is mapped from a file."""


@dataclass(frozen=True)
class _CorpusInfo(Info):
    @property
    def caveats(self) -> list[str]:
        lost = 'Part of the corpus could not be read, and "not found" does not cover it: '
        if not self.lost:
            return super().caveats
        return [lost + "; ".join(self.lost[:3]), *replace(self, lost=()).caveats]


class _Quiet(Progress):
    def note(self, message: str) -> None:
        pass


class StretchIndex(Index):
    backend: "_Backend"

    def __init__(self, corpus: Corpus, threads: int) -> None:
        super().__init__(_Backend(corpus), threads)
        self._tokenizer = corpus.tokenizer

    def require_tokenizer(self) -> Tokenizer:
        if self._tokenizer is None:
            raise ArgumentError(
                "the corpus holds token ids, and the generations hold text: name the corpus's "
                "tokenizer with --tokenizer"
            )
        return self._tokenizer


class _Backend:
    """Until `load`, it has the corpus's tokenizer and no documents."""

    def __init__(self, corpus: Corpus) -> None:
        self._corpus, own = corpus, corpus.tokenizer
        self.searches = Searches()
        self.info = _CorpusInfo(
            tokens=0,
            documents=0,
            shards=0,
            tokenizer=own.name if own else None,
            fingerprint=corpus.stamp,
            tokenizer_fingerprint=own.fingerprint if own else None,
            fold=bool(own and own.fold),
            format=_core.FORMAT_VERSION,
            packed=corpus.found.packed,
        )
        self._labels: dict[int, Label] = {}
        self._stretches: list[Stretch] = []

    def load(self, result: Filtered, settings: AuditSettings) -> None:
        """Join the steps of a pass, and index one copy of each stretch."""
        budget, stretches, pieces = self._corpus.budget, dict[int, Stretch](), list[Any]()
        longest = 0
        with SpooledTemporaryFile(_PIECES_IN_MEMORY, dir=str(result.folder)) as file:
            for first, data in result.steps():
                findings, tokens = Findings.from_bytes(data)
                file.write(tokens)
                longest = max(longest, findings.longest_document)
                self._labels |= {first + row[0]: Label(*row[1:]) for row in findings.labels}
                pieces.append(
                    np.array(findings.pieces, np.int64).reshape(-1, 3) + np.array([first, 0, 0])
                )
                for key, more in findings.stretches.items():
                    if (known := stretches.get(key)) is None:
                        known = stretches[key] = Stretch(more.length, 0, [], [])
                    _extend(known, more, first, settings)
                budget.require(0, "holding what the corpus shares with these generations")
            text: Tokens
            if (size := file.tell()) > _PIECES_IN_MEMORY:
                text = np.memmap(file, np.uint32, "r")
            else:
                file.seek(0)
                text = np.frombuffer(file.read(size), np.uint32)
        if longest < settings.min_length:
            raise no_long_document(longest, settings.min_length)
        self._pieces = _Pieces(np.concatenate(pieces), text, self._labels)
        self._stretches = sorted(stretches.values(), key=lambda stretch: stretch.places[0])
        rows = [(*own.places[0], own.length, own.occurrences) for own in self._stretches]
        self._document, self._offset, length, self._occurrences = (
            np.array(rows, np.int64).reshape(-1, 4).T
        )
        budget.require(
            12 * int(length.sum()), "indexing what the corpus shares with the generations"
        )
        distinct = self._pieces.read(self._document, self._offset, self._offset + length, 0)
        self._index = build(
            np.split(distinct.tokens, distinct.offsets[1:-1]) if rows else [[_core.MAX_ID]],
            result.folder / "stretches",
            memory=budget.memory - budget.held() + 2**26,
            threads=budget.threads,
            overwrite=True,
            progress=_Quiet(),
        )
        self._inner = self._index.backend.searches
        self.searches = Searches(
            {
                SCAN: self._inner[SCAN],
                COUNT: self._count,
                COUNT_DOCUMENTS: self._count_documents,
                PLACES: self._places,
                LOCATE: self._locate,
            }
        )
        lost = tuple(str(loss) for loss in result.lost if loss.reason is not Reason.NOT_TEXT)
        self.info = replace(self.info, tokens=result.tokens, documents=result.documents, lost=lost)

    def close(self) -> None:
        if self.searches:
            self._index.close()
        self.searches.clear()

    def stored_tokenizer(self) -> bytes | None:
        return self._corpus.tokenizer.to_bytes() if self._corpus.tokenizer else None

    # Searches. Each is first put to the index of stretches, whose documents are `_stretches`.

    def _count(self, queries: Any, cancel: Cancellation | None) -> Ints:
        counts = [np.zeros(0, np.int64)]
        for size, query, stretch in self._all_places(queries, cancel):
            counts.append(np.bincount(query, self._occurrences[stretch], size).astype(np.int64))
        return np.concatenate(counts)

    def _count_documents(self, queries: Any, limit: int, cancel: Cancellation | None) -> Ints:
        counts = []
        for size, query, stretch in self._all_places(queries, cancel):
            for first, last in pairwise(query.searchsorted(range(size + 1)).tolist()):
                documents = set[int]()
                for number in set(stretch[first:last].tolist()):
                    if len(documents) < limit:
                        documents.update(self._stretches[number].documents)
                counts.append(min(len(documents), limit))
        return np.array(counts, np.int64)

    def _all_places(
        self, queries: Any, cancel: Cancellation | None
    ) -> Iterator[tuple[int, Ints, Ints]]:
        """Some queries at a time: how many, and for each place, which of them and which stretch."""
        pages = [queries]
        if isinstance(queries, Batch):  # a run of spaces has millions of places
            tokens, offsets = queries.tokens, queries.offsets
            rows = pages_of(self._inner[COUNT](queries, cancel))
            pages = [loops.gather(tokens, offsets[:-1][own], offsets[1:][own]) for own in rows]
        for page in pages:
            query, stretch, _ = self._inner[PLACES](page, NO_LIMIT, cancel)
            yield len(page) if isinstance(page, Batch) else len(page.texts), query, stretch

    def _places(
        self, queries: Any, limit: int, cancel: Cancellation | None
    ) -> tuple[Ints, Ints, Ints]:
        query, stretch, offset = self._inner[PLACES](queries, limit, cancel)
        if limit == 1:  # the near search asks this of every seed
            return query, self._document[stretch], self._offset[stretch] + offset
        found: dict[int, list[tuple[int, int]]] = {}
        for number, own, at in zip(query.tolist(), stretch.tolist(), offset.tolist(), strict=True):
            places = self._stretches[own].places[:limit]
            found.setdefault(number, []).extend((document, n + at) for document, n in places)
        rows = [(number, *place) for number, own in found.items() for place in sorted(own)[:limit]]
        query, document, offset = np.array(rows, np.int64).reshape(-1, 3).T
        return query, document, offset

    def _locate(
        self, queries: Any, limit: int, cancel: Cancellation | None
    ) -> list[list[Occurrence]]:
        found: list[list[Occurrence]] = [[] for _ in self._inner[COUNT](queries, cancel)]
        columns = (column.tolist() for column in self._places(queries, limit, cancel))
        for query, document, offset in zip(*columns, strict=True):
            found[query].append(Occurrence(document, offset, *self._labels[document][1:]))
        return found

    # Documents. Only those with a place are known, and only their text around the places.

    def document(self, number: int) -> DocumentRecord:
        return DocumentRecord(*self._labels[number], {})

    def document_labels(self, numbers: Sequence[int]) -> list[Label]:
        return [self._labels[number] for number in numbers]

    def document_tokens(self, number: int, start: int, stop: int) -> Tokens:
        """For showing, so spaces stand for the text that was not kept."""
        documents, starts, stops = np.array([[number], [start], [stop]], np.int64)
        return self._pieces.read(documents, starts, stops, self._id_of(b" ")).tokens

    def read(self, documents: Ints, starts: Ints, stops: Ints) -> Batch:
        """For aligning, so the text that was not kept has an id that matches nothing."""
        return self._pieces.read(documents, starts, stops, self._id_of(b"\0"))

    def _id_of(self, spelling: bytes) -> int:
        """Or else the last id, which is a rare one."""
        return self._ids.get(spelling, max(self._ids.values(), default=_core.MAX_ID))

    @cached_property
    def _ids(self) -> dict[bytes, int]:
        spellings = self._corpus.tokenizer.token_bytes() if self._corpus.tokenizer else []
        last = len(spellings) - 1
        return {own: n for n, own in enumerate(spellings) if len(own) == 1 or n == last}


def _extend(stretch: Stretch, more: Stretch, first: int, settings: AuditSettings) -> None:
    """Add what a later step found. `first` is the number of that step's first document."""
    stretch.occurrences += more.occurrences
    if more.places:
        places = more.places[: settings.most_places - len(stretch.places)]
        stretch.places += [(first + document, offset) for document, offset in places]
    documents = more.documents[: settings.max_documents - len(stretch.documents)]
    stretch.documents += [first + document for document in documents]


class _Pieces:
    """The kept text. A position is counted through all the documents that have a label."""

    def __init__(self, pieces: Ints, tokens: Tokens, labels: dict[int, Label]) -> None:
        self._tokens, self._numbers = tokens, np.array(list(labels), np.int64)
        self._bases = offsets_of([label.length for label in labels.values()])
        document, start, stop = pieces.T
        base = self._bases[self._numbers.searchsorted(document)]
        self._starts, self._stops, self._stored = (
            base + start,
            base + stop,
            offsets_of(stop - start),
        )

    def read(self, documents: Ints, starts: Ints, stops: Ints, filler: int) -> Batch:
        rank = self._numbers.searchsorted(documents)
        base, length = self._bases[rank], self._bases[rank + 1] - self._bases[rank]
        starts, stops = base + np.minimum(starts, length), base + np.minimum(stops, length)
        pieces = self._starts, self._stops, self._stored
        return loops.read_pieces(self._tokens, pieces, starts, stops, filler)
