"""From copies to the places in the corpus that hold them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import orjson

from memindex.audit.evidence.near import NearCopy
from memindex.audit.evidence.nv_recall import near_verbatim_words, words_of
from memindex.audit.evidence.ranges import Ranges
from memindex.audit.evidence.scoring import LOW_ENTROPY, Scores
from memindex.audit.records import Place
from memindex.audit.settings import AuditSettings
from memindex.base.arrays import Tokens
from memindex.index.api import Index
from memindex.index.queries import Encoded, Queries
from memindex.index.results import Occurrence

_MOST_REMEMBERED = 1 << 18
"""Occurrences, over all the spans whose traces are kept for later batches."""
_LONGEST_COMPARED = 1 << 20
"""Tokens of a copy. Comparing the words of a longer one, for nv-recall, would take minutes."""
_LONGEST_DOCUMENT = 1 << 23
"""nv-recall needs the words of the whole document, which a longer one is not decoded for."""


@dataclass(slots=True)
class Trace:
    occurrences: int
    documents: int
    at_least: bool
    """Counting stopped, so there may be more documents."""
    places: list[Occurrence]
    lengths: list[int] | None = None
    """The tokens at each place, for a near copy. An exact span has its own length everywhere."""
    _json: orjson.Fragment | None = None

    def rows(self) -> list[Place]:
        rows: list[Place] = [
            {"document": document, "offset": offset, "source": source, "row": row, "id": name}
            for document, offset, source, row, name in self.places
        ]
        for own, length in zip(rows, self.lengths or (), strict=False):
            own["length"] = length
        return rows

    def json(self) -> orjson.Fragment:
        """The `rows`, written once for all the spans that share this trace."""
        if self._json is None:
            self._json = orjson.Fragment(orjson.dumps(self.rows()))
        return self._json


class Likeness(NamedTuple):
    """How closely a near copy follows its first source."""

    matched_tokens: int
    edit_similarity: float
    nv_words: int | None
    nv_recall: float | None


class Tracer:
    """Traces each distinct span once. Common ones, which cost most, come back again and again.

    Threads may share one.
    """

    def __init__(self, index: Index, settings: AuditSettings) -> None:
        self._index, self._settings = index, settings
        self._known: dict[int, Trace] = {}
        self._document_words: dict[int, int | None] = {}

    def trace_spans(self, scores: Scores) -> list[Trace]:
        """One for each of `scores.spans`."""
        if len(self._known) * self._settings.max_sources > _MOST_REMEMBERED:
            self._known = {}  # another thread may still be reading the old one
        known = self._known
        if new := {span.hash: span for span in scores.spans if span.hash not in known}:
            spans = list(new.values())
            ranges = Ranges.of_rows((s.generation, s.start, s.length) for s in spans)
            queries = Encoded(ranges.tokens(scores.encoded.batch))
            traces = self._look_up(queries, [span.label == LOW_ENTROPY for span in spans])
            # These are the spans that were found by their text, in other tokens.
            if rows := [row for row, trace in enumerate(traces) if not trace.places]:
                texts = [spans[row].text or "" for row in rows]
                for row, trace in zip(rows, self._look_up(texts, [False] * len(rows)), strict=True):
                    traces[row] = trace
            known.update(zip(new, traces, strict=True))
        return [known[span.hash] for span in scores.spans]

    def trace_near(self, scores: Scores) -> list[tuple[Trace, Likeness]]:
        """One for each of `scores.near`."""
        if not scores.near:
            return []
        index, copies = self._index, [copy for _, copy in scores.near]
        document, offset, length = np.array([copy.sources[0] for copy in copies], np.int64).T
        length = np.minimum(length, index.info.max_query_tokens or length)
        originals = Encoded(index.read(document, offset, offset + length))
        numbers = list({source.document for copy in copies for source in copy.sources})
        labels = dict(zip(numbers, index.labels(numbers), strict=True))
        traces = self._look_up(originals, [False] * len(copies))
        for copy, trace in zip(copies, traces, strict=True):
            # The trace has the places that equal the first source. The others only resemble it.
            found = [
                (Occurrence(number, at, *labels[number][1:]), size)
                for number, at, size in copy.sources
            ]
            equal = [(place, copy.sources[0].length) for place in trace.places]
            holding = {place.document for place in trace.places} | {found[0][0].document}
            others = [pair for pair in found if pair[0].document not in holding]
            places = [*dict.fromkeys([found[0], *equal]), *others][: self._settings.max_sources]
            if not trace.occurrences:  # one pass kept the source only as the context of a stretch
                trace.occurrences, trace.documents, trace.places = 1, 1, [found[0][0]]
            if trace.occurrences == len(trace.places):
                trace.occurrences += len(others)
                trace.documents += len(others)
                trace.at_least = bool(others) and trace.occurrences >= self._settings.max_sources
            trace.places, trace.lengths = [p for p, _ in places], [size for _, size in places]
        pairs = zip(scores.near, originals.tokens(range(len(copies))), strict=True)
        likenesses = [self._likeness(copy, span.text, ids) for (span, copy), ids in pairs]
        return list(zip(traces, likenesses, strict=True))

    def _look_up(self, queries: Encoded | list[str], is_noise: list[bool]) -> list[Trace]:
        index, limit, cap = self._index, self._settings.max_sources, self._settings.max_documents
        traces = [
            Trace(total, len({p[0] for p in places}) if total > 1 else total, total > limit, places)
            for total, places in index.sources_batch(queries, limit)
        ]
        # Counting documents visits occurrences, and a run of spaces has millions.
        rows = [
            row
            for row, trace in enumerate(traces)
            if trace.at_least and (not is_noise[row] or trace.occurrences <= cap)
        ]
        if rows:
            common: Queries = (
                queries.tokens(rows) if isinstance(queries, Encoded) else [queries[r] for r in rows]
            )
            counts = index.count_documents_batch(common, cap).tolist()
            for row, count in zip(rows, counts, strict=True):
                trace = traces[row]
                trace.documents = max(count, trace.documents)
                trace.at_least = count == cap and trace.documents < trace.occurrences
        return traces

    def _likeness(self, copy: NearCopy, text: str | None, original: Tokens) -> Likeness:
        words = recall = None
        if (tokenizer := self._index.tokenizer) and text and copy.length <= _LONGEST_COMPARED:
            words = near_verbatim_words(words_of(text), words_of(tokenizer.decode(original)))
            total = self._words_in(copy.sources[0].document) if words else 1
            recall = min(1.0, words / total) if total else None
        return Likeness(copy.matched_tokens, copy.similarity, words, recall)

    def _words_in(self, number: int) -> int | None:
        if number not in (known := self._document_words):
            document = self._index.document(number)
            is_read = len(document) <= _LONGEST_DOCUMENT and not self._settings.one_pass
            known[number] = len(words_of(document.text or "")) if is_read else None
        return known[number]
