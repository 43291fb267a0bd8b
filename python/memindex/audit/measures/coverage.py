"""The view from the corpus: which parts of which documents came out."""

from collections import Counter
from collections.abc import Iterator
from itertools import chain

import numpy as np

from memindex.audit.evidence.findings import Finding
from memindex.audit.evidence.scoring import MEMORIZED, Scores
from memindex.audit.records import DocumentRow
from memindex.base.arrays import Ints
from memindex.index.api import Index

_MERGE_FROM = 1 << 18
_DOCUMENTS_AT_ONCE = 1 << 12


class _Union:
    """Rows of document, start and stop, which are merged as they arrive."""

    def __init__(self) -> None:
        self._parts = [np.empty((0, 3), np.int64)]
        self._unmerged = 0

    def add(self, rows: Ints) -> None:
        self._parts.append(rows)
        self._unmerged += len(rows)
        if self._unmerged > max(_MERGE_FROM, len(self._parts[0])):
            self.merged()

    def merged(self) -> Ints:
        """In order, with those that touch made one."""
        document, start, stop = np.concatenate(self._parts).T
        # With each document moved far past the one before, one running maximum serves them all.
        numbers, rank = np.unique(document, return_inverse=True)
        start, stop = start + (rank << 40), stop + (rank << 40)
        order = np.argsort(start)
        start, reached = start[order], np.maximum.accumulate(stop[order])
        opens = np.append(True, start[1:] > reached[:-1])[: len(start)]
        rank = start[opens] >> 40
        edges = start[opens] - (rank << 40), reached[np.roll(opens, -1)] - (rank << 40)
        self._parts, self._unmerged = [np.stack([numbers[rank], *edges], axis=1)], 0
        return self._parts[0]


class Coverage:
    """Token ranges of documents, from the copies that the filters keep."""

    def __init__(self) -> None:
        self._exact, self._near = _Union(), _Union()
        self._generations: Counter[int] = Counter()
        self.spans: Counter[str] = Counter()
        """By corpus file, the copies that were traced to it."""
        self.span_tokens: Counter[str] = Counter()
        self.partly_traced = 0
        """Copies with more occurrences than were traced, which leaves documents out."""

    def add(self, scores: Scores, spans: list[Finding], near: list[Finding]) -> None:
        documents: dict[int, set[int]] = {}
        for findings, union in (spans, self._exact), (near, self._near):
            rows: list[int] = []
            # Common passages come back many times, and share one trace.
            seen: dict[int, tuple[set[int], set[str]]] = {}
            for finding in findings:
                span, trace = finding.span, finding.trace
                if span.label != MEMORIZED:
                    continue
                if span.echo_tokens or not (known := seen.get(id(trace))):
                    known = _add_ranges(scores, finding, rows)
                    if not span.echo_tokens:
                        seen[id(trace)] = known
                self.partly_traced += trace.occurrences > len(trace.places)
                documents.setdefault(finding.item, set()).update(known[0])
                for source in known[1]:
                    self.spans[source] += 1
                    self.span_tokens[source] += span.length - span.echo_tokens
            union.add(np.array(rows, np.int64).reshape(-1, 3))
        self._generations.update(chain.from_iterable(documents.values()))

    def documents(self, index: Index) -> Iterator[list[DocumentRow]]:
        """The lines of documents.jsonl, some at a time. Those of which most came out are first."""
        self._near.add(exact := self._exact.merged())
        ranges = self._near.merged()
        numbers, firsts, sizes = np.unique(ranges[:, 0], return_index=True, return_counts=True)
        order = np.argsort(-_tokens_of(numbers, ranges), kind="stable")
        table = np.stack([numbers, _tokens_of(numbers, exact), firsts, firsts + sizes], axis=1)
        for done in range(0, len(table), _DOCUMENTS_AT_ONCE):
            page = table[order[done : done + _DOCUMENTS_AT_ONCE]]
            labels, rows = index.labels(page[:, 0].tolist()), []
            for (number, exact_tokens, first, stop), label in zip(
                page.tolist(), labels, strict=True
            ):
                own = ranges[first:stop, 1:].tolist()
                # A copy that was found by its text may have more tokens than its source.
                own[-1][1] = min(own[-1][1], label.length)
                tokens = sum(end - start for start, end in own)
                row: DocumentRow = {
                    "document": number,
                    "source": label.source,
                    "row": label.row,
                    "id": label.id,
                    "tokens": label.length,
                    "extracted_tokens": tokens,
                    "exact_tokens": min(exact_tokens, tokens),
                    "share": tokens / label.length,
                    "generations": self._generations[number],
                    "ranges": own,
                }
                rows.append(row)
            yield rows


def _add_ranges(scores: Scores, finding: Finding, rows: list[int]) -> tuple[set[int], set[str]]:
    """Appends what a copy covers at each of its places, and gives their documents and files."""
    span, trace = finding.span, finding.trace
    for start, stop in scores.filtered_ranges(span):
        start, stop = start - span.start, stop - span.start
        if trace.lengths is None:
            for place in trace.places:
                rows += place.document, place.offset + start, place.offset + stop
            continue
        # The source of a near copy has another length, so any echo is placed in proportion.
        for place, length in zip(trace.places, trace.lengths, strict=True):
            edges = (place.offset + edge * length // span.length for edge in (start, stop))
            rows += place.document, *edges
    return {place.document for place in trace.places}, {place.source for place in trace.places}


def _tokens_of(documents: Ints, ranges: Ints) -> Ints:
    rank, start, stop = np.searchsorted(documents, ranges[:, 0]), ranges[:, 1], ranges[:, 2]
    return np.bincount(rank, stop - start, len(documents)).astype(np.int64)
