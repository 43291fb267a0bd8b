"""From spans to the places in the corpus that hold them."""

from typing import NamedTuple

from memindex.audit.evidence.scoring import LOW_ENTROPY, LabelledSpan, Scores
from memindex.audit.settings import Settings
from memindex.index.api import Index
from memindex.index.results import Occurrence

_MOST_REMEMBERED = 1 << 18
"""Occurrences, over all the spans whose traces are kept for later batches."""


class Trace(NamedTuple):
    occurrences: int
    documents: int
    at_least: bool
    """Counting stopped, so there may be more documents."""
    places: list[Occurrence]


class Tracer:
    """Traces each distinct span once. Common ones, which cost most, come back again and again.

    Threads may share one.
    """

    def __init__(self, index: Index, settings: Settings) -> None:
        self._index, self._settings = index, settings
        self._known: dict[int, Trace] = {}

    def trace(self, scores: Scores) -> list[Trace]:
        """One for each of `scores.spans`."""
        if len(self._known) * self._settings.max_sources > _MOST_REMEMBERED:
            self._known = {}  # another thread may still be reading the old one
        known = self._known
        if new := {span.hash: span for span in scores.spans if span.hash not in known}:
            known.update(zip(new, self._look_up(scores, list(new.values())), strict=True))
        return [known[span.hash] for span in scores.spans]

    def _look_up(self, scores: Scores, spans: list[LabelledSpan]) -> list[Trace]:
        index, limit, cap = self._index, self._settings.max_sources, self._settings.max_documents
        queries = [scores.tokens[scores.place_of(span)] for span in spans]
        traces = [
            Trace(len(places), len({place.document for place in places}), False, places)
            for places in index.locate_batch(queries, limit)
        ]
        common = [n for n, trace in enumerate(traces) if trace.occurrences == limit]
        counts = index.count_batch([queries[n] for n in common]).tolist() if common else []
        for n, count in zip(common, counts, strict=True):
            traces[n] = traces[n]._replace(occurrences=count, at_least=count > limit)
        # Counting documents visits occurrences, and a run of spaces has millions.
        wanted = [
            n
            for n in common
            if traces[n].at_least
            and (spans[n].label != LOW_ENTROPY or traces[n].occurrences <= cap)
        ]
        if wanted:
            counts = index.count_documents_batch([queries[n] for n in wanted], cap).tolist()
            for n, count in zip(wanted, counts, strict=True):
                documents = max(count, traces[n].documents)
                at_least = count == cap and documents < traces[n].occurrences
                traces[n] = traces[n]._replace(documents=documents, at_least=at_least)
        return traces
