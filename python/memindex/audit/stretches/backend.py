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
from memindex.audit.stretches.collecting import Findings, most_kept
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

    def load(self, result: Filtered, settings: AuditSettings) -> None:
        """Join the steps of a pass, and index one copy of each stretch."""
        budget, record = self._corpus.budget, loops.Record(most_kept(settings))
        pieces, longest = [], 0
        with SpooledTemporaryFile(_PIECES_IN_MEMORY, dir=str(result.folder)) as file:
            for first, data in result.steps():
                findings = Findings.from_bytes(data)
                file.write(findings.tokens.data)
                longest = max(longest, findings.longest_document)
                self._labels |= {first + row[0]: Label(*row[1:]) for row in findings.labels}
                pieces.append(
                    findings.pieces.view(np.int64).reshape(-1, 3) + np.array([first, 0, 0])
                )
                record.extend(findings.stretches, findings.places, first)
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
        stretches, places = (table.view(np.int64) for table in record.take())
        _, _, length, self._occurrences = stretches.reshape(-1, 4).T
        owner, document, offset = places.reshape(-1, 3).T
        order = np.argsort(owner, kind="stable")
        self._document, self._offset = document[order], offset[order]
        self._first_place = offsets_of(np.bincount(owner, minlength=len(length)))
        """Where the places of each stretch start in those two, and then their end."""
        budget.require(
            12 * int(length.sum()), "indexing what the corpus shares with the generations"
        )
        document, offset = (own[self._first_place[:-1]] for own in (self._document, self._offset))
        distinct = self._pieces.read(document, offset, offset + length, 0)
        tokens, edges = distinct.tokens, distinct.offsets.tolist()
        self._index = build(
            [tokens[start:stop] for start, stop in pairwise(edges)]
            or [np.array([_core.MAX_ID], np.uint32)],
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

    # Searches. Each is first put to the index of stretches, whose documents are the stretches.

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
                    own = self._document[self._first_place[number] : self._first_place[number + 1]]
                    documents.update(own.tolist())
                    if len(documents) >= limit:
                        break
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
        counts = np.minimum(self._first_place[stretch + 1] - self._first_place[stretch], limit)
        rows = np.repeat(self._first_place[stretch] - offsets_of(counts)[:-1], counts)
        rows += np.arange(len(rows))
        query, document = np.repeat(query, counts), self._document[rows]
        offset = np.repeat(offset, counts) + self._offset[rows]
        if limit == 1:  # the near search asks this of every seed
            return query, document, offset
        order = np.lexsort((offset, document, query))
        order = order[np.arange(len(query)) - query.searchsorted(query) < limit]
        return query[order], document[order], offset[order]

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
