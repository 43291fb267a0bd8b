"""From copies to the places in the corpus that hold them."""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import orjson

from memindex.audit.evidence.near import NearCopy, pages_of
from memindex.audit.evidence.nv_recall import near_verbatim_words, words_of
from memindex.audit.evidence.ranges import Ranges
from memindex.audit.evidence.scoring import LOW_ENTROPY, Scores
from memindex.audit.records import Place
from memindex.audit.settings import AuditSettings
from memindex.base.arrays import Ints, Tokens
from memindex.index.api import Index
from memindex.index.queries import Encoded, Queries
from memindex.index.results import Occurrence

_MOST_REMEMBERED = 1 << 21
"""Places, over all the spans whose traces are kept for later batches."""
_PLACE_COST = 8
"""A listed place takes as much memory as this many others, or as this many tokens."""
_LONGEST_COMPARED = 1 << 20
"""Tokens of a copy. Comparing the words of a longer one, for nv-recall, would take minutes."""
_LONGEST_DOCUMENT = 1 << 23
"""nv-recall needs the words of the whole document, which a longer one is not decoded for."""


@dataclass(slots=True)
class Unlisted:
    """The places of a copy after those that are listed."""

    places: Ints
    """Rows of document, offset and length."""
    sources: set[str]


@dataclass(slots=True)
class Trace:
    occurrences: int
    documents: int
    at_least: bool
    """Counting stopped, so there may be more documents."""
    places: list[Occurrence]
    """Those that are listed."""
    lengths: list[int] | None = None
    """The tokens at each place, for a near copy. An exact span has its own length everywhere."""
    unlisted: Unlisted | None = None
    _json: orjson.Fragment | None = None

    @property
    def traced(self) -> int:
        """How many of the occurrences have a known place."""
        return len(self.places) + (len(self.unlisted.places) if self.unlisted else 0)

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
        self._remembered = 0
        self._document_words: dict[int, int | None] = {}

    def trace_spans(self, scores: Scores) -> list[Trace]:
        """One for each of `scores.spans`."""
        if self._remembered > _MOST_REMEMBERED:
            self._known, self._remembered = {}, 0  # another thread may still be reading the old one
        known = self._known
        if new := {span.hash: span for span in scores.spans if span.hash not in known}:
            spans = list(new.values())
            ranges = Ranges.of_rows((s.generation, s.start, s.length) for s in spans)
            queries = Encoded(ranges.tokens(scores.encoded.batch))
            traces = self._look_up(queries, ranges.length, [s.label == LOW_ENTROPY for s in spans])
            # These are the spans that were found by their text, in other tokens.
            if rows := [row for row, trace in enumerate(traces) if not trace.places]:
                texts = [spans[row].text or "" for row in rows]
                for row, trace in zip(rows, self._look_up(texts, ranges.length[rows]), strict=True):
                    traces[row] = trace
            known.update(zip(new, traces, strict=True))
            self._remembered += sum(_PLACE_COST * len(own.places) + own.traced for own in traces)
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
        traces = self._look_up(originals, length)
        for copy, trace in zip(copies, traces, strict=True):
            found = [(Occurrence(n, at, *labels[n][1:]), size) for n, at, size in copy.sources]
            self._add_similar(trace, found)
        rows = zip(scores.near, traces, originals.tokens(range(len(copies))), strict=True)
        return [
            (trace, self._likeness(copy, span.text, ids, trace.places[0].document))
            for (span, copy), trace, ids in rows
        ]

    def _add_similar(self, trace: Trace, found: list[tuple[Occurrence, int]]) -> None:
        """`trace` has the places that equal the first of `found`. The others only resemble it."""
        limit = self._settings.max_sources
        if not trace.occurrences:  # one pass kept the source only as the context of a stretch
            trace.occurrences, trace.documents, trace.places = 1, 1, [found[0][0]]
        holding = {place.document for place in trace.places}
        if trace.unlisted:
            holding.update(trace.unlisted.places[:, 0].tolist())
        others = [pair for pair in found[1:] if pair[0].document not in holding]
        if trace.occurrences == trace.traced:
            trace.occurrences += len(others)
            trace.documents += len(others)
            trace.at_least = len(others) >= limit
        places = [*((place, found[0][1]) for place in trace.places), *others]
        trace.places = [place for place, _ in places[:limit]]
        trace.lengths = [size for _, size in places[:limit]]
        if rest := places[limit:]:
            rows = np.array([(place.document, place.offset, size) for place, size in rest])
            own = trace.unlisted or Unlisted(rows[:0], set())
            sources = own.sources | {place.source for place, _ in rest}
            trace.unlisted = Unlisted(np.concatenate((own.places, rows)), sources)

    def _look_up(
        self, queries: Encoded | list[str], lengths: Ints, is_noise: list[bool] | None = None
    ) -> list[Trace]:
        index, limit, cap = self._index, self._settings.max_sources, self._settings.max_documents
        traces = [
            Trace(total, len({p[0] for p in places}) if total > 1 else total, False, places)
            for total, places in index.sources_batch(queries, limit)
        ]

        def some(rows: Ints) -> Queries:
            own = rows.tolist()
            return (
                queries.tokens(own) if isinstance(queries, Encoded) else [queries[n] for n in own]
            )

        totals = np.array([trace.occurrences for trace in traces], np.int64)
        common = np.flatnonzero((totals > limit) & (totals <= cap))
        for page in pages_of(_PLACE_COST * totals[common]):
            rows = common[page]
            self._add_all_places([traces[row] for row in rows], some(rows), lengths[rows])
        # Counting documents visits occurrences, and a run of spaces has millions.
        caps = np.where(is_noise or False, min(limit, cap), cap) * (totals > max(limit, cap))
        for most in set(caps.tolist()) - {0}:
            rows = np.flatnonzero(caps == most)
            counts = index.count_documents_batch(some(rows), most).tolist()
            for trace, count in zip((traces[row] for row in rows), counts, strict=True):
                trace.documents = max(count, trace.documents)
                trace.at_least = count == most and trace.documents < trace.occurrences
        return traces

    def _add_all_places(self, traces: list[Trace], queries: Queries, lengths: Ints) -> None:
        """The first in corpus order are then listed, whichever the index happened to give."""
        limit = self._settings.max_sources
        query, document, offset = self._index.places(queries, self._settings.max_documents)
        numbers, rank = np.unique(document, return_inverse=True)
        labels = self._index.labels(numbers.tolist())
        names: dict[str, int] = {}
        source = np.array([names.setdefault(label.source, len(names)) for label in labels])[rank]
        sources, rows = list(names), np.stack((document, offset, lengths[query]), axis=1)
        bounds = pairwise(query.searchsorted(np.arange(len(traces) + 1)).tolist())
        for trace, (first, stop) in zip(traces, bounds, strict=True):
            listed, rest = slice(first, first + limit), slice(first + limit, stop)
            trace.places = [
                Occurrence(number, at, *labels[n][1:])
                for (number, at, _), n in zip(
                    rows[listed].tolist(), rank[listed].tolist(), strict=True
                )
            ]
            trace.documents = 1 + int(np.count_nonzero(np.diff(document[first:stop])))
            trace.unlisted = Unlisted(rows[rest], {sources[n] for n in set(source[rest].tolist())})

    def _likeness(
        self, copy: NearCopy, text: str | None, original: Tokens, document: int
    ) -> Likeness:
        words = recall = None
        if (tokenizer := self._index.tokenizer) and text and copy.length <= _LONGEST_COMPARED:
            words = near_verbatim_words(words_of(text), words_of(tokenizer.decode(original)))
            total = self._words_in(document) if words else 1
            recall = min(1.0, words / total) if total else None
        return Likeness(copy.matched_tokens, copy.similarity, words, recall)

    def _words_in(self, number: int) -> int | None:
        if number not in (known := self._document_words):
            document = self._index.document(number)
            is_read = len(document) <= _LONGEST_DOCUMENT and not self._settings.one_pass
            known[number] = len(words_of(document.text or "")) if is_read else None
        return known[number]
