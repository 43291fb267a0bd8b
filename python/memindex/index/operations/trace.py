"""Where a text that copies nothing long may come from: its rarest spans, and their documents."""

import math
from collections.abc import Iterable
from dataclasses import replace
from itertools import islice

import numpy as np

from memindex._core import Batch
from memindex.base.arguments import whole_number
from memindex.base.arrays import Ints, Tokens
from memindex.errors import ArgumentError, ArgumentTypeError
from memindex.index.operations.base import cancel, query_method
from memindex.index.operations.matches import MatchMethods
from memindex.index.operations.search import SEARCH, Search, SearchMethods
from memindex.index.queries import Encoded, Queries, Query
from memindex.index.results import TracedSpan
from memindex.index.snippets import DEFAULT_CONTEXT
from memindex.index.tracing import relevance

DEFAULT_SOURCES = 10

# These are OLMoTrace's.
TOKENS_PER_SPAN = 20
_MOST_OCCURRENCES = 1_000_000
_RANKED_CONTEXT = 250


class TraceMethods(SearchMethods, MatchMethods):
    @query_method
    def trace(
        self, text: Query, prompt: str | None = None, sources: int = DEFAULT_SOURCES
    ) -> list[TracedSpan]:
        """The rarest whole-word matches, one for each 20 tokens, in order. They may overlap.

        Each has its first `sources` documents, ranked by how well they fit `prompt` and `text`.
        """
        return self.trace_batch((text,), (prompt,), sources)[0]

    @query_method
    def trace_batch(
        self,
        texts: Queries,
        prompts: Iterable[str | None] | None = None,
        sources: int = DEFAULT_SOURCES,
    ) -> list[list[TracedSpan]]:
        sources, decode = whole_number("sources", sources, 0), self._speller().tokenizer.decode
        matches = self.scan(encoded := self._encode(texts), 1)
        encoded, size = matches.queries or encoded, len(encoded.batch)
        asked = [None] * size if prompts is None else list(prompts)
        if isinstance(prompts, str) or not all(isinstance(own, str | None) for own in asked):
            raise ArgumentTypeError("each prompt must be a string or None")
        if len(asked) != size:
            raise ArgumentError(f"there are {size} texts but {len(asked)} prompts")

        traces = []
        bounds = matches.query.searchsorted(np.arange(size + 1)).tolist()
        for number, tokens in enumerate(encoded.tokens(range(size))):
            rows = slice(bounds[number], bounds[number + 1])
            starts, stops, counts = self._rarest(tokens, matches.start[rows], matches.length[rows])
            given = encoded.given[number] if encoded.given else None
            spans = []
            if isinstance(given, str):
                ranges = encoded.char_ranges(np.full_like(starts, number), starts, stops - starts)
                for start, stop, count, first, last in np.transpose(
                    (starts, stops, counts, *ranges)
                ).tolist():
                    spans.append(
                        TracedSpan(start, stop - start, first, last, given[first:last], count)
                    )
            else:
                for start, stop, count in np.transpose((starts, stops, counts)).tolist():
                    spans.append(
                        TracedSpan(
                            start, stop - start, None, None, decode(tokens[start:stop]), count
                        )
                    )
            if sources and spans:
                answer = given if isinstance(given, str) else decode(tokens)
                spans = self._with_sources(
                    tokens, spans, f"{asked[number] or ''} {answer}", sources
                )
            traces.append(spans)
        return traces

    def _rarest(self, tokens: Tokens, starts: Ints, lengths: Ints) -> tuple[Ints, Ints, Ints]:
        """The starts, stops and counts of the spans whose tokens are together the least likely."""
        words, info = self._words(), self.backend.info
        starts, stops = words.spans(tokens, starts, lengths)
        counts = words.counts(tokens, info.fingerprint, self.count_batch)
        # Whole numbers add exactly, so equal spans tie, and the earlier is kept.
        surprise = np.log((info.tokens + 1) / np.maximum(counts, 1)) * (1 << 24)
        sums = np.append(0, surprise.astype(np.int64).cumsum())
        order = iter(np.argsort(sums[starts] - sums[stops], kind="stable").tolist())
        wanted, kept = math.ceil(len(tokens) / TOKENS_PER_SPAN), dict[int, int]()
        # Only the spans that would be kept are counted, since few are too frequent.
        while rows := list(islice(order, wanted - len(kept))):
            found = self.count_batch(Batch(tokens[starts[n] : stops[n]] for n in rows)).tolist()
            kept.update(row for row in zip(rows, found, strict=True) if row[1] <= _MOST_OCCURRENCES)
        rows = sorted(kept)
        return starts[rows], stops[rows], np.array([kept[row] for row in rows], np.int64)

    def _with_sources(
        self, tokens: Tokens, spans: list[TracedSpan], query: str, most: int
    ) -> list[TracedSpan]:
        ids = Encoded(Batch(tokens[span.start : span.start + span.length] for span in spans))
        # The first documents, and no sample, so that the answer does not depend on the shards.
        found = [
            self.backend.searches[SEARCH](
                Search(Batch.of_one(own), None, [1], places=1), most, cancel()
            )
            for own in ids.tokens(range(len(spans)))
        ]
        marks = [(*place[:2], number) for number, own in enumerate(found) for place in own.places]
        wide = self._cut(ids.batch, None, marks, _RANKED_CONTEXT)
        scores = relevance(query, [own.before + own.match + own.after for own in wide])
        shown = zip(self._cut(ids.batch, None, marks, DEFAULT_CONTEXT), scores, strict=True)
        scored = (snippet._replace(score=score) for snippet, score in shown)
        return [
            replace(
                span,
                documents=own.total,
                sources=sorted(islice(scored, len(own.places)), key=lambda place: -place.score),
            )
            for span, own in zip(spans, found, strict=True)
        ]
