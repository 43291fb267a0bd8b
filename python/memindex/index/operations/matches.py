"""The parts of a query that the corpus holds."""

from collections.abc import Callable, Iterator
from functools import reduce
from itertools import islice, pairwise
from typing import Any

import numpy as np

from memindex._core import Batch, Searcher, maximal_spans
from memindex.base.arguments import whole_number
from memindex.base.arrays import Ints
from memindex.index.backend import NO_LIMIT, Operation
from memindex.index.operations.base import Searchable, cancel, query_method
from memindex.index.queries import Queries, Query
from memindex.index.results import Match, Spans
from memindex.index.spellings import Columns, search_best_spellings

DEFAULT_MIN_LENGTH = 50

_GROUP = 1 << 15
"""Queries taken from a generator at a time, so that it is never held whole."""


def _earliest_longest(answers: list[tuple[Ints, Ints]], _: int) -> tuple[Ints, Ints]:
    starts, lengths = map(np.stack, zip(*answers, strict=True))
    longest = lengths.max(axis=0)
    return np.where(lengths == longest, starts, NO_LIMIT).min(axis=0), longest


LONGEST_MATCH: Operation[Batch, int, tuple[Ints, Ints]] = Operation(
    "LongestMatch",
    "longest_matches",
    Searcher.longest_match,
    _earliest_longest,
    settings=("min_length",),
    columns=("start", "length"),
)
MATCH_LENGTHS: Operation[Batch, Ints] = Operation(
    "MatchLengths",
    "match_lengths_batch",
    Searcher.match_lengths,
    lambda answers: reduce(np.maximum, answers),
)
SCAN: Operation[Batch, int, Columns] = Operation(
    "Scan",
    "scan",
    Searcher.scan,
    lambda answers, _: maximal_spans(*map(np.concatenate, zip(*answers, strict=True))),
    settings=("min_length",),
    columns=("query", "start", "length"),
)


class MatchMethods(Searchable):
    @query_method
    def longest_match(self, tokens: Query, min_length: int = 1) -> Match:
        """The longest match, the earliest of equals. A higher `min_length` is much cheaper."""
        if isinstance(tokens, str):
            return self.longest_match_batch((tokens,), min_length)[0]
        min_length = whole_number("min_length", min_length, 1)
        batch = self._batch_of_ids(tokens)
        start, length = self.backend.searches[LONGEST_MATCH](batch, min_length, cancel())
        return Match._make((start.item(), length.item(), None, None))

    @query_method
    def longest_match_batch(self, queries: Queries, min_length: int = 1) -> list[Match]:
        found = self.longest_matches(queries, min_length)
        columns: list[list[Any]] = [found.start.tolist(), found.length.tolist()]
        for column in (found.char_start, found.char_end):
            if column is not None:
                columns.append([None if place < 0 else place for place in column.tolist()])
        return list(map(Match, *columns))

    @query_method
    def longest_matches(self, queries: Queries, min_length: int = 1) -> Spans:
        """As `longest_match_batch`, in columns. A query with no match has a row of length 0."""
        min_length = whole_number("min_length", min_length, 1)

        def search(batch: Batch) -> Columns:
            start, length = self.backend.searches[LONGEST_MATCH](batch, min_length, cancel())
            return np.arange(len(batch)), start, length

        return self._spans(queries, search, min_length)

    @query_method
    def match_lengths(self, tokens: Query) -> Ints:
        """For each token, the length of the longest match that starts there."""
        if isinstance(tokens, str):
            return self.match_lengths_batch((tokens,))[0]
        return self.backend.searches[MATCH_LENGTHS](self._batch_of_ids(tokens), cancel())

    @query_method
    def match_lengths_batch(self, queries: Queries) -> list[Ints]:
        batch = self._encode(queries).batch
        lengths = self.backend.searches[MATCH_LENGTHS](batch, cancel())
        return [lengths[start:stop] for start, stop in pairwise(batch.offsets.tolist())]

    @query_method
    def scan(self, queries: Queries, min_length: int = DEFAULT_MIN_LENGTH) -> Spans:
        """Every match of `min_length` or more that no longer match in its query contains."""
        min_length = whole_number("min_length", min_length, 1)

        def search(batch: Batch) -> Columns:
            return self.backend.searches[SCAN](batch, min_length, cancel())

        if not isinstance(queries, Iterator):
            return self._spans(queries, search, min_length)
        parts: list[list[Ints]] = []
        while (group := list(islice(queries, _GROUP))) or not parts:
            query, *others = self._spans(group, search, min_length).columns()
            parts.append([query + len(parts) * _GROUP, *others])
        width = max(map(len, parts))
        padded = [part + [np.full_like(part[0], -1)] * (width - len(part)) for part in parts]
        columns: list[Any] = list(map(np.concatenate, zip(*padded, strict=True)))
        return Spans(*columns)

    def _spans(self, queries: Queries, search: Callable[[Batch], Columns], least: int) -> Spans:
        encoded, found = search_best_spellings(self._encode(queries), self._encode, search, least)
        char_start, char_end = encoded.char_ranges(*found) if encoded.given else (None, None)
        return Spans(*found, char_start, char_end, encoded)
