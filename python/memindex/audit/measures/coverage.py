"""The view from the corpus: which parts of which documents came out."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from memindex.audit.evidence.findings import Finding
from memindex.audit.evidence.scoring import MEMORIZED, Scores
from memindex.base.arrays import Ints
from memindex.index.api import Index

_MERGE_FROM = 1 << 18
_DOCUMENTS_A_CALL = 1 << 12


class Coverage:
    """Token ranges of documents, merged as they arrive, from the spans that the filters keep."""

    def __init__(self) -> None:
        self._ranges = [np.empty((0, 3), np.int64)]
        self._unmerged = 0
        self._generations: Counter[int] = Counter()
        self._source_spans: Counter[str] = Counter()
        self._source_tokens: Counter[str] = Counter()
        self.partly_traced = 0
        """Spans with more occurrences than were traced, which leaves documents out."""

    def add(self, scores: Scores, findings: list[Finding]) -> None:
        ranges: list[int] = []
        hits = set()
        for item, _, span, trace in findings:
            if span.label != MEMORIZED:
                continue
            self.partly_traced += trace.occurrences > len(trace.places)
            own = scores.filtered_ranges(span)
            for document, offset, _, _, _ in trace.places:
                hits.add((item, document))
                for start, stop in own:
                    ranges += document, offset + start - span.start, offset + stop - span.start
            for source in {place.source for place in trace.places}:
                self._source_spans[source] += 1
                self._source_tokens[source] += span.length - span.echo_tokens
        self._generations.update(document for _, document in hits)
        self._ranges.append(np.array(ranges, np.int64).reshape(-1, 3))
        self._unmerged += len(self._ranges[-1])
        if self._unmerged > max(_MERGE_FROM, len(self._ranges[0])):
            self._ranges, self._unmerged = [_merged(np.concatenate(self._ranges))], 0

    def documents(self, index: Index) -> Iterator[list[dict[str, Any]]]:
        """The lines of documents.jsonl, some at a time. Those of which most came out are first."""
        ranges = _merged(np.concatenate(self._ranges))
        if not len(ranges):
            return
        numbers, firsts, sizes = np.unique(ranges[:, 0], return_index=True, return_counts=True)
        extracted = np.add.reduceat(ranges[:, 2] - ranges[:, 1], firsts)
        table = np.stack([numbers, extracted, firsts, firsts + sizes], axis=1)
        table, edges = table[np.argsort(-extracted, kind="stable")], ranges[:, 1:]
        for done in range(0, len(table), _DOCUMENTS_A_CALL):
            page = table[done : done + _DOCUMENTS_A_CALL]
            labels = index.backend.document_labels(page[:, 0].tolist())
            yield [
                {
                    "document": number,
                    "source": source,
                    "row": row,
                    "id": name,
                    "tokens": length,
                    "extracted_tokens": tokens,
                    "share": tokens / length,
                    "generations": self._generations[number],
                    "ranges": edges[first:stop].tolist(),
                }
                for (number, tokens, first, stop), (length, source, row, name) in zip(
                    page.tolist(), labels, strict=True
                )
            ]

    def source(self, name: str) -> dict[str, int]:
        """What the generations took from one input file, counting repeats."""
        return {"spans": self._source_spans[name], "span_tokens": self._source_tokens[name]}


def _merged(ranges: Ints) -> Ints:
    """Rows of (document, start, stop), in order, with those that touch made one."""
    if not len(ranges):
        return ranges
    documents = np.tile(ranges[:, 0], 2)
    places = ranges[:, 1:].T.ravel()
    steps = np.repeat([1, -1], len(ranges))
    order = np.lexsort((places, documents))  # stable, so a start precedes an equal stop
    depth = np.cumsum(steps[order])
    opens, closes = order[(depth == 1) & (steps[order] == 1)], order[depth == 0]
    return np.stack([documents[opens], places[opens], places[closes]], axis=1)
