"""How often, and where, a whole query occurs."""

from functools import reduce
from hashlib import blake2b
from itertools import chain, islice

import numpy as np

from memindex._core import Searcher
from memindex.base.arguments import whole_number
from memindex.base.arrays import Ints, Tokens
from memindex.errors import ArgumentError
from memindex.index.backend import NO_LIMIT, Operation
from memindex.index.operations.base import Searchable, cancel, query_method
from memindex.index.queries import Queries, Query
from memindex.index.results import Occurrence, Places, Sources, Spans

DEFAULT_PLACES = 10

_FEW = 1000
"""Visiting this many occurrences costs about as much as an ordinary small query."""
_SPAN_TOKENS_AT_ONCE = 1 << 22

COUNT: Operation[Ints] = Operation(
    "Count",
    "count_batch",
    Searcher.count,
    lambda answers: reduce(np.add, answers),
    columns=("counts",),
)
COUNT_DOCUMENTS: Operation[int, Ints] = Operation(
    "CountDocuments",
    "count_documents_batch",
    Searcher.count_documents,
    lambda answers, limit: np.minimum(reduce(np.add, answers), limit),
    settings=("limit",),
    columns=("counts",),
    open_ended=lambda fields: fields.get("limit", NO_LIMIT) > _FEW,
)
LOCATE: Operation[int, list[list[Occurrence]]] = Operation(
    "Locate",
    "locate_batch",
    lambda searcher, queries, limit, cancel: searcher.locate(queries, limit, Occurrence, cancel),
    # Groups hold consecutive documents, so joining their places keeps the order.
    lambda answers, limit: [list(islice(chain(*own), limit)) for own in zip(*answers, strict=True)],
    settings=("limit",),
    open_ended=lambda fields: fields.get("limit", DEFAULT_PLACES) > _FEW,
)


def _first_places(answers: list[tuple[Ints, Ints, Ints]], limit: int) -> tuple[Ints, Ints, Ints]:
    query, document, offset = map(np.concatenate, zip(*answers, strict=True))
    order = np.argsort(query, kind="stable")
    query = query[order]
    kept = np.arange(len(query)) - query.searchsorted(query) < limit
    return query[kept], document[order[kept]], offset[order[kept]]


PLACES: Operation[int, tuple[Ints, Ints, Ints]] = Operation(
    "Places",
    "places",
    Searcher.places,
    _first_places,
    settings=("limit",),
    columns=("query", "document", "offset"),
    open_ended=LOCATE.open_ended,
)


class Methods(Searchable):
    @query_method
    def count(self, tokens: Query) -> int:
        """Occurrences of the whole query, overlapping ones included."""
        if isinstance(tokens, str):
            return self.count_batch((tokens,)).item()
        return self.backend.searches[COUNT](self._batch_of_ids(tokens), cancel()).item()

    @query_method
    def count_batch(self, queries: Queries) -> Ints:
        return self.backend.searches[COUNT](self._encode(queries).batch, cancel())

    @query_method
    def count_documents(self, tokens: Query, limit: int | None = None) -> int:
        """Distinct documents that hold the query. This visits each occurrence, up to `limit`."""
        if isinstance(tokens, str):
            return self.count_documents_batch((tokens,), limit).item()
        return self.backend.searches[COUNT_DOCUMENTS](
            self._batch_of_ids(tokens), _limit(limit), cancel()
        ).item()

    @query_method
    def count_documents_batch(self, queries: Queries, limit: int | None = None) -> Ints:
        return self.backend.searches[COUNT_DOCUMENTS](
            self._encode(queries).batch, _limit(limit), cancel()
        )

    @query_method
    def locate(self, tokens: Query, limit: int | None = DEFAULT_PLACES) -> list[Occurrence]:
        """Where the query occurs, in corpus order: `limit` of the places, or all if it is None."""
        if isinstance(tokens, str):
            return self.locate_batch((tokens,), limit)[0]
        limit = NO_LIMIT if limit is None else whole_number("limit", limit, 0)
        return self.backend.searches[LOCATE](self._batch_of_ids(tokens), limit, cancel())[0]

    @query_method
    def locate_batch(
        self, queries: Queries, limit: int | None = DEFAULT_PLACES
    ) -> list[list[Occurrence]]:
        return self.backend.searches[LOCATE](self._encode(queries).batch, _limit(limit), cancel())

    @query_method
    def places(self, queries: Queries, limit: int | None = DEFAULT_PLACES) -> Places:
        """As `locate_batch`, in columns and without labels, which is cheaper."""
        batch = self._encode(queries).batch
        return Places(*self.backend.searches[PLACES](batch, _limit(limit), cancel()))

    @query_method
    def sources_batch(self, queries: Queries, limit: int | None = DEFAULT_PLACES) -> list[Sources]:
        """For each query, `count` and `locate` together."""
        encoded = self._encode(queries)
        if _limit(limit) == 0:
            return [Sources(total, []) for total in self.count_batch(encoded).tolist()]
        found = [Sources(len(places), places) for places in self.locate_batch(encoded, limit)]
        if capped := [number for number, own in enumerate(found) if own.total == limit]:
            totals = self.count_batch(encoded.tokens(capped)).tolist()
            for number, total in zip(capped, totals, strict=True):
                found[number] = Sources(total, found[number].places)
        return found

    @query_method
    def span_sources(self, spans: Spans, limit: int | None = DEFAULT_PLACES) -> list[Sources]:
        """As `sources_batch`, for each row of what `scan` or `longest_matches` returned."""
        if spans.queries is None:
            raise ArgumentError("the spans of a generator keep no tokens: scan a list instead")
        tokens, starts = spans.queries.batch.tokens, spans.queries.batch.offsets[spans.query]
        # A repeated word has a span at every start, and nearly all are equal. So equal spans are
        # looked up once, and a bounded number of tokens at a time.
        found: list[Sources] = []
        numbers: dict[bytes, int] = {}
        waiting: list[Tokens] = []
        rows, size = [], 0
        for start, length in zip(
            (starts + spans.start).tolist(), spans.length.tolist(), strict=True
        ):
            span = tokens[start : start + length]
            rows.append(numbers.setdefault(blake2b(span.data).digest(), len(numbers)))
            if len(numbers) > len(found) + len(waiting):
                waiting.append(span)
                if (size := size + length) > _SPAN_TOKENS_AT_ONCE:
                    found += self.sources_batch(waiting, limit)
                    waiting, size = [], 0
        if waiting:
            found += self.sources_batch(waiting, limit)
        return [found[number] for number in rows]


def _limit(limit: int | None) -> int:
    return NO_LIMIT if limit is None else whole_number("limit", limit, 0)
