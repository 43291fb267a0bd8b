"""How often, and where, a whole query occurs."""

from collections.abc import Iterable
from functools import reduce
from hashlib import blake2b
from itertools import chain, islice, repeat
from typing import TypeAlias, Unpack

import numpy as np

from memindex._core import Batch, Searcher
from memindex._core.strings import Strings
from memindex.base.arguments import refuse_unknown, whole_number
from memindex.base.arrays import Ints, Tokens
from memindex.errors import ArgumentError
from memindex.index.backend import NO_LIMIT, Found, Operation, SearchSettings
from memindex.index.operations.base import Searchable, cancel, query_method
from memindex.index.queries import Encoded, Queries, Query, listed
from memindex.index.results import Occurrence, Places, Sources, Spans
from memindex.index.strings import StringOptions

DEFAULT_PLACES = 10

_FEW = 1000
"""Visiting this many occurrences costs about as much as an ordinary small query."""
_SPAN_TOKENS_AT_ONCE = 1 << 22

Whole: TypeAlias = Batch | Strings

COUNT: Operation[Whole, Ints] = Operation(
    "Count",
    "count_batch",
    Searcher.count,
    lambda answers: reduce(np.add, answers),
    columns=("counts",),
)
COUNT_DOCUMENTS: Operation[Whole, int, Ints] = Operation(
    "CountDocuments",
    "count_documents_batch",
    Searcher.count_documents,
    lambda answers, limit: np.minimum(reduce(np.add, answers), limit),
    settings=("limit",),
    columns=("counts",),
    open_ended=lambda fields: fields.get("limit", NO_LIMIT) > _FEW,
)
LOCATE: Operation[Whole, int, list[list[Occurrence]]] = Operation(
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


PLACES: Operation[Whole, int, tuple[Ints, Ints, Ints]] = Operation(
    "Places",
    "places",
    Searcher.places,
    _first_places,
    settings=("limit",),
    columns=("query", "document", "offset"),
    open_ended=LOCATE.open_ended,
)


class OccurrenceMethods(Searchable):
    """A `str` is found wherever the decoded text has it, whatever tokens spell it there."""

    @query_method
    def count(self, tokens: Query, *, words: bool = False, ignore_case: bool = False) -> int:
        """Occurrences of the whole query, overlapping ones included."""
        if isinstance(tokens, str):
            return self.count_batch((tokens,), words=words, ignore_case=ignore_case).item()
        return self.backend.searches[COUNT](self._batch_of_ids(tokens), cancel()).item()

    @query_method
    def count_batch(self, queries: Queries, **options: Unpack[StringOptions]) -> Ints:
        return self._search_whole(COUNT, queries, options)

    @query_method
    def count_documents(
        self,
        tokens: Query,
        limit: int | None = None,
        *,
        words: bool = False,
        ignore_case: bool = False,
    ) -> int:
        """Distinct documents that hold the query, or `limit` if there are that many."""
        if isinstance(tokens, str):
            return self.count_documents_batch(
                (tokens,), limit, words=words, ignore_case=ignore_case
            ).item()
        batch = self._batch_of_ids(tokens)
        return self.backend.searches[COUNT_DOCUMENTS](batch, checked_limit(limit), cancel()).item()

    @query_method
    def count_documents_batch(
        self, queries: Queries, limit: int | None = None, **options: Unpack[StringOptions]
    ) -> Ints:
        return self._search_whole(COUNT_DOCUMENTS, queries, options, checked_limit(limit))

    @query_method
    def locate(
        self,
        tokens: Query,
        limit: int | None = DEFAULT_PLACES,
        *,
        words: bool = False,
        ignore_case: bool = False,
    ) -> list[Occurrence]:
        """Where the query occurs, in corpus order: `limit` of the places, or all if it is None."""
        if isinstance(tokens, str):
            return self.locate_batch((tokens,), limit, words=words, ignore_case=ignore_case)[0]
        limit = NO_LIMIT if limit is None else whole_number("limit", limit, 0)
        return self.backend.searches[LOCATE](self._batch_of_ids(tokens), limit, cancel())[0]

    @query_method
    def locate_batch(
        self, queries: Queries, limit: int | None = DEFAULT_PLACES, **options: Unpack[StringOptions]
    ) -> list[list[Occurrence]]:
        return self._search_whole(LOCATE, queries, options, checked_limit(limit))

    @query_method
    def places(
        self, queries: Queries, limit: int | None = DEFAULT_PLACES, **options: Unpack[StringOptions]
    ) -> Places:
        """As `locate_batch`, in columns and without labels, which is cheaper."""
        return Places(*self._search_whole(PLACES, queries, options, checked_limit(limit)))

    @query_method
    def sources_batch(
        self, queries: Queries, limit: int | None = DEFAULT_PLACES, **options: Unpack[StringOptions]
    ) -> list[Sources]:
        """For each query, `count` and `locate` together."""
        if checked_limit(limit) == 0:
            return [Sources(total, []) for total in self.count_batch(queries, **options).tolist()]
        items = queries if isinstance(queries, Encoded) else listed(queries)
        found = [Sources(len(own), own) for own in self.locate_batch(items, limit, **options)]
        if capped := [number for number, own in enumerate(found) if own.total == limit]:
            again = (
                [items[n] for n in capped]
                if isinstance(items, list)
                else self._encode(items).tokens(capped)
            )
            for number, total in zip(
                capped, self.count_batch(again, **options).tolist(), strict=True
            ):
                found[number] = Sources(total, found[number].places)
        return found

    @query_method
    def spellings(self, texts: Iterable[str], **options: Unpack[StringOptions]) -> list[str]:
        """What is looked for in place of each string: itself, or the form that the index stores."""
        return self._strings(list(texts), options).texts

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

    def _search_whole(
        self,
        operation: Operation[Whole, *SearchSettings, Found],
        queries: Queries,
        options: StringOptions,
        *settings: *SearchSettings,
    ) -> Found:
        search = self.backend.searches[operation]
        ids, strings = self._terms(queries, options)
        if strings is None:
            return search(ids, *settings, cancel())
        found = search(strings, *settings, cancel())
        if not ids.size:
            return found
        return operation.combine([found, search(ids, *settings, cancel())], *settings)

    def _terms(self, queries: Queries, options: StringOptions) -> tuple[Batch, Strings | None]:
        """The empty query occurs nowhere, so it keeps the place of each query of the other kind."""
        if options:
            refuse_unknown(options, StringOptions)
        items = queries if isinstance(queries, Encoded) else listed(queries)
        if not isinstance(items, list):
            return self._encode(items).batch, None
        if not any(map(isinstance, items, repeat(str))):
            return self._checked(Batch(items)), None
        strings = self._strings([q if isinstance(q, str) else "" for q in items], options)
        ids = [() if isinstance(query, str) else query for query in items]
        return self._checked(Batch(ids)), strings

    def _strings(self, texts: list[str], options: StringOptions) -> Strings:
        count = self.backend.searches[COUNT]
        return self._speller().strings(texts, options, lambda strings: count(strings, cancel()))


def checked_limit(limit: int | None) -> int:
    return NO_LIMIT if limit is None else whole_number("limit", limit, 0)
