"""The view from the corpus: which parts of which documents came out."""

from collections import Counter
from collections.abc import Iterator
from itertools import repeat

import numpy as np

from memindex.audit.evidence.findings import Finding
from memindex.audit.evidence.scoring import MEMORIZED, Scores
from memindex.audit.evidence.tracing import Trace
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
        traces: dict[int, Trace] = {}
        traces_of_items: dict[int, set[int]] = {}
        for findings, union in (spans, self._exact), (near, self._near):
            rows: list[int] = []
            # Common passages come back many times, and share one trace.
            seen: set[tuple[int, int, int]] = set()
            for finding in findings:
                span, trace = finding.span, finding.trace
                if span.label != MEMORIZED:
                    continue
                for start, stop in scores.filtered_ranges(span):
                    if (part := (id(trace), start - span.start, stop - span.start)) not in seen:
                        seen.add(part)
                        _add_ranges(trace, part[1:], span.length, rows, union)
                self.partly_traced += trace.occurrences > trace.traced
                traces[id(trace)] = trace
                traces_of_items.setdefault(finding.item, set()).add(id(trace))
                sources = {place.source for place in trace.places}
                for source in sources | trace.unlisted.sources if trace.unlisted else sources:
                    self.spans[source] += 1
                    self.span_tokens[source] += span.length - span.echo_tokens
            union.add(np.array(rows, np.int64).reshape(-1, 3))
        for keys, items in Counter(map(frozenset, traces_of_items.values())).items():
            documents = {number for key in keys for number in _documents_of(traces[key])}
            for number in documents:
                self._generations[number] += items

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


def _add_ranges(
    trace: Trace, edges: tuple[int, int], length: int, rows: list[int], union: _Union
) -> None:
    """What a part of a copy covers: to `rows` at its listed places, and to `union` at the others.

    The source of a near copy has another length, so the part is placed in proportion.
    """
    start, stop = edges
    for place, own in zip(trace.places, trace.lengths or repeat(length), strict=False):
        rows += (
            place.document,
            place.offset + start * own // length,
            place.offset + stop * own // length,
        )
    if trace.unlisted:
        document, offset, lengths = trace.unlisted.places.T
        ranges = (offset + edge * lengths // length for edge in edges)
        union.add(np.stack((document, *ranges), axis=1))


def _documents_of(trace: Trace) -> list[int]:
    listed = [place.document for place in trace.places]
    return listed + trace.unlisted.places[:, 0].tolist() if trace.unlisted else listed


def _tokens_of(documents: Ints, ranges: Ints) -> Ints:
    rank, start, stop = np.searchsorted(documents, ranges[:, 0]), ranges[:, 1], ranges[:, 2]
    return np.bincount(rank, stop - start, len(documents)).astype(np.int64)
