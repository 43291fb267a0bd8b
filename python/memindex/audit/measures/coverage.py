"""The view from the corpus: which parts of which documents came out."""

from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from memindex.arrays import Ints
from memindex.audit.findings import Finding
from memindex.audit.scoring import MEMORIZED, Scores
from memindex.index.api import Index

_MERGE_FROM = 1 << 18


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
        for item, _, span, trace, _ in findings:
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

    def documents(self, index: Index) -> Iterator[dict[str, Any]]:
        """The lines of documents.jsonl. Those of which most tokens came out are first."""
        ranges = _merged(np.concatenate(self._ranges))
        if not len(ranges):
            return
        numbers, firsts = np.unique(ranges[:, 0], return_index=True)
        extracted = np.add.reduceat(ranges[:, 2] - ranges[:, 1], firsts)
        rows = list(pairwise([*firsts.tolist(), len(ranges)]))
        for n in np.argsort(-extracted, kind="stable").tolist():
            number, tokens = int(numbers[n]), int(extracted[n])
            record = index.backend.document(number)
            yield {
                "document": number,
                "source": record.source,
                "row": record.row,
                "id": record.id,
                "tokens": record.length,
                "extracted_tokens": tokens,
                "share": tokens / record.length,
                "generations": self._generations[number],
                "ranges": ranges[slice(*rows[n]), 1:].tolist(),
            }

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
