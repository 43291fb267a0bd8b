"""The documents that hold some terms and lack others, and the text around occurrences."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple, TypeAlias, Unpack

import numpy as np

from memindex._core import Batch
from memindex._core.strings import Strings
from memindex.base.arguments import whole_number
from memindex.errors import ArgumentError, ArgumentTypeError
from memindex.index.backend import NO_LIMIT, Operation
from memindex.index.operations.base import cancel, query_method
from memindex.index.operations.occurrences import OccurrenceMethods, checked_limit
from memindex.index.queries import Encoded, Query
from memindex.index.results import Occurrence, SearchResults, Snippet
from memindex.index.snippets import DEFAULT_CONTEXT, Spelled, cut_snippets
from memindex.index.strings import StringOptions

DEFAULT_DOCUMENTS = 10

_NONE = ()
_TEXT, _INTEGERS = (str, bytes), (int, np.integer)

Terms: TypeAlias = Query | Iterable[Query | Iterable[Query]]


class Search(NamedTuple):
    """One search, as backends take it. `SearchRequest` in the proto explains the fields."""

    ids: Batch
    strings: Strings | None
    """Each term is empty in one of these two."""
    clause_sizes: Sequence[int]
    within: int | None = None
    source: str | None = None
    id: str | None = None
    start: int = 0
    stop: int = NO_LIMIT
    places: int = 0
    by_source: bool = False


class Matching(NamedTuple):
    """What backends answer."""

    total: int
    documents: list[int]
    places: list[tuple[int, int, int]]
    """Document, offset and term."""
    sources: dict[str, int]
    unknown_source: bool


def _join_groups(answers: list[Matching], limit: int) -> Matching:
    totals, all_documents, all_places, all_sources, unknown = zip(*answers, strict=True)
    documents = list(islice(chain(*all_documents), limit))
    places = [place for place in chain(*all_places) if place[0] <= documents[-1]]
    sources: Counter[str] = sum(map(Counter, all_sources), Counter())
    return Matching(sum(totals), documents, places, sources, all(unknown))


SEARCH: Operation[Search, int, Matching] = Operation(
    "Search",
    "search",
    lambda searcher, search, limit, cancel: Matching._make(searcher.search(search, limit, cancel)),
    _join_groups,
    settings=("limit",),
)


class SearchMethods(OccurrenceMethods):
    @query_method
    def search(
        self,
        terms: Terms,
        exclude: Terms = _NONE,
        *,
        within: int | None = None,
        source: str | None = None,
        id: str | None = None,
        limit: int | None = DEFAULT_DOCUMENTS,
        skip: int = 0,
        snippets: int = 0,
        by_source: bool = False,
        **options: Unpack[StringOptions],
    ) -> SearchResults:
        """The documents that hold every term and none of `exclude`. An inner list means any of.

        `within` wants the terms to start within so many tokens of each other. `source` is the name
        of an input file or of a folder, or a pattern for one. `skip` and `limit` choose a page.
        `snippets` is how many places of each term to show in each document of the page.
        """
        clauses = list(map(_listed, _listed(terms)))
        excluded = () if exclude is _NONE else [*chain(*map(_listed, _listed(exclude)))]
        if not all(clauses):
            raise ArgumentError("a term is empty")
        if not (clauses or excluded or source is not None or id is not None):
            raise ArgumentError("give a term to search for")
        skip, places = whole_number("skip", skip, 0), whole_number("snippets", snippets, 0)
        limit = checked_limit(limit)
        ids, strings = self._terms([*chain(*clauses, excluded)], options)
        search = Search(
            ids,
            strings,
            list(map(len, clauses)),
            None if within is None else whole_number("within", within, 0),
            None if source is None else _name("source", source),
            None if id is None else _name("id", id),
            0,
            NO_LIMIT,
            0 if skip else places,
            bool(by_source),
        )
        run = self.backend.searches[SEARCH]
        found = run(search, min(skip + limit, NO_LIMIT), cancel())
        if found.unknown_source:
            raise ArgumentError(f"no input file of the index fits {source!r}")
        page, marks = found.documents[skip:], found.places
        if skip and places and page:  # so that no skipped document is read
            only_page = search._replace(start=page[0], stop=page[-1] + 1, by_source=False)
            marks = run(only_page._replace(places=places), limit, cancel()).places
        sources = found.sources
        if sources:
            sources = dict(sorted(sources.items(), key=lambda item: (-item[1], item[0])))
        shown = self._cut(ids, strings, marks, DEFAULT_CONTEXT)
        return SearchResults(found.total, page, shown, sources)

    @query_method
    def search_batch(self, /, searches: Iterable[Terms], **options: Any) -> list[SearchResults]:
        """A search for each list of terms, all with the same options."""
        if isinstance(searches, str):
            raise ArgumentTypeError("expected many searches: put a single one in a list")
        return [self.search(terms, **options) for terms in searches]

    @query_method
    def snippets(
        self,
        query: Query,
        places: Iterable[Occurrence],
        context: int = DEFAULT_CONTEXT,
        **options: Unpack[StringOptions],
    ) -> list[Snippet]:
        """The places that `locate` gave for a query, each with `context` tokens on both sides."""
        marks = [(place.document, place.offset, 0) for place in places]
        return self._cut(*self._terms([query], options), marks, whole_number("context", context, 0))

    def _cut(
        self, ids: Batch, strings: Strings | None, marks: list[tuple[int, int, int]], context: int
    ) -> list[Snippet]:
        if not marks:
            return []
        lengths = map(len, Encoded(ids).tokens(range(len(ids))))
        terms = Spelled.of(lengths, strings)
        speller = self._speller() if self.backend.info.tokenizer else None
        return cut_snippets(self.backend, speller, terms, marks, context)


def _listed(terms: Any) -> list[Any]:
    """A string, or a list of ids, is one term. Any other collection holds several."""
    if type(terms) is not list:
        if isinstance(terms, _TEXT) or not hasattr(terms, "__iter__"):
            return [terms]
        terms = terms.tolist() if hasattr(terms, "tolist") else list(terms)
    return [terms] if terms and isinstance(terms[0], _INTEGERS) else terms


def _name(argument: str, value: object) -> str:
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    if not isinstance(value, str):
        raise ArgumentTypeError(f"{argument} must be a string, not {value!r}")
    # A file name that is not UTF-8 has lone surrogates, which Rust does not accept.
    return value.encode(errors="replace").decode()
