"""How the answer of each `Operation` crosses the wire, in both directions.

An operation that names its `columns` needs nothing here. The others have a form of their own.
"""

from collections.abc import Mapping
from itertools import chain, count, islice, repeat
from typing import Any, ClassVar

import numpy as np

from memindex._core import Batch
from memindex.base.arrays import Ints, Tokens
from memindex.index.api import Index
from memindex.index.backend import AnyOperation
from memindex.index.operations import OPERATIONS
from memindex.index.operations.matches import MATCH_LENGTHS
from memindex.index.operations.next_tokens import INFINIGRAM, NEXT_TOKENS, Following
from memindex.index.operations.occurrences import DEFAULT_PLACES, LOCATE, PLACES
from memindex.index.operations.search import SEARCH
from memindex.index.queries import Encoded
from memindex.index.results import Occurrence, Scores, Spans
from memindex.service import index_pb2 as pb
from memindex.service.limits import Limits
from memindex.service.wire import DecodedRequest, read_integers, write_integers, write_occurrences

Parts = list[tuple[range, Any]]
"""Consecutive ranges of a client's queries, each with its response."""


class AnswerForm:
    """An answer in the columns that the operation names."""

    request_fields: ClassVar[Mapping[str, bool]] = {}
    """What our client sets in each request to get the form that `read` takes."""
    queries_per_request = 1 << 14
    other_settings: ClassVar[tuple[str, ...]] = ()
    """Fields for other clients, which the server passes to `Index` as it does the settings."""

    def __init__(self, operation: AnyOperation) -> None:
        self.operation = operation
        self.request_type: Any = getattr(pb, f"{operation.name}Request")
        self.response_type: Any = getattr(pb, f"{operation.name}Response")
        self.takes_strings = "strings" in self.request_type.DESCRIPTOR.fields_by_name

    def ask(
        self, index: Index, queries: Encoded | list[Any], limits: Limits, **settings: Any
    ) -> Any:
        """On the server: what `Index` answers, unless that is too large for a response."""
        found = getattr(index, self.operation.method)(queries, **settings)
        if "query" in self.operation.columns:
            limits.check_rows(len(found.query), "rows", "send less, or ask for longer matches")
        return found

    def write(self, response: Any, request: DecodedRequest, found: Any, queries: slice) -> None:
        """Fill the response to one of the requests that were asked together."""
        names, rows = self.operation.columns, queries
        if "query" in names:
            rows = slice(*found.query.searchsorted((queries.start, queries.stop)))
        if rows.start == rows.stop:
            return
        if request.texts and isinstance(found, Spans):
            names += "char_start", "char_end"
        for name in names:
            column = (found if isinstance(found, np.ndarray) else getattr(found, name))[rows]
            values = column - queries.start if name == "query" else column
            getattr(response, name).extend(values.tolist())

    def read(self, parts: Parts) -> Any:
        """On the client: what `Operation.search` would give for all the queries."""

        def column(name: str, queries: range, response: Any) -> Ints:
            values = np.array(getattr(response, name), np.int64)
            return values + queries.start if name == "query" else values

        columns = [
            np.concatenate([column(name, *part) for part in parts])
            for name in self.operation.columns
        ]
        return columns[0] if len(columns) == 1 else tuple(columns)


class _MatchLengthsForm(AnswerForm):
    def write(
        self, response: Any, request: DecodedRequest, found: list[Ints], queries: slice
    ) -> None:
        if not request.is_packed:
            for lengths in found[queries]:
                response.results.add(lengths=lengths.tolist())
        elif found[queries]:
            write_integers(response.packed, np.concatenate(found[queries]))

    def read(self, parts: Parts) -> Ints:
        return np.concatenate([read_integers(part.packed) for _, part in parts], dtype=np.int64)


class _InfinigramForm(AnswerForm):
    def write(
        self, response: Any, request: DecodedRequest, found: list[Scores], queries: slice
    ) -> None:
        for scores in found[queries]:
            response.tokens.append(len(scores))
            for name in self.operation.columns:
                getattr(response, name).extend(getattr(scores, name).tolist())


class _RowsOrColumns(AnswerForm):
    """Many rows for each query, given as `results` or, on request, as `columns`."""

    request_fields: ClassVar[Mapping[str, bool]] = {"columns": True}
    # Answers outweigh queries, so the client reads one part while the next is searched.
    queries_per_request = 1 << 11


class _PlacesForm(AnswerForm):
    def ask(
        self, index: Index, queries: Encoded | list[Any], limits: Limits, **settings: Any
    ) -> Any:
        options = {name: value for name, value in settings.items() if name != "limit"}
        limit = min(settings.get("limit", DEFAULT_PLACES), limits.rows + 1)
        if len(queries if isinstance(queries, list) else queries.batch) * limit > limits.rows:
            rows = np.minimum(index.count_batch(queries, **options), limit).sum()
            limits.check_rows(int(rows), "occurrences", "lower the limit, or open the folder")
        return super().ask(index, queries, limits, **settings)


class _LocateForm(_PlacesForm, _RowsOrColumns):
    def write(
        self, response: Any, request: DecodedRequest, found: list[list[Occurrence]], queries: slice
    ) -> None:
        if not request.fields.columns:
            for places in found[queries]:
                write_occurrences(response.results.add().occurrences, places)
            return
        cells: list[Any] = list(chain.from_iterable(chain.from_iterable(found[queries])))
        document, offset, source, row, ids = (cells[column::5] for column in range(5))
        names: list[Any] = list(dict.fromkeys((None, *source, *ids)))
        number_of, columns = dict(zip(names, count())).__getitem__, response.columns
        columns.lengths.extend(map(len, found[queries]))
        columns.names.extend(names[1:])
        columns.document.extend(document)
        columns.offset.extend(offset)
        columns.source.extend(map(number_of, source))
        columns.row.extend(row)
        columns.id.extend(map(number_of, ids))

    def read(self, parts: Parts) -> list[list[Occurrence]]:
        found = []
        for _, response in parts:
            # Slicing a field makes a list, which is quicker than iterating over it.
            columns = response.columns
            name_of = [None, *columns.names[:]].__getitem__
            sources, ids = map(name_of, columns.source[:]), map(name_of, columns.id[:])
            cells = columns.document[:], columns.offset[:], sources, columns.row[:], ids
            # This is what `Occurrence._make` does, without a Python call for each row.
            rows = map(tuple.__new__, repeat(Occurrence), zip(*cells, strict=True))
            found += [list(islice(rows, length)) for length in columns.lengths[:]]
        return found


class _NextTokensForm(_RowsOrColumns):
    other_settings = ("backoff",)
    _STEP = 64

    def ask(
        self, index: Index, queries: Encoded | list[Any], limits: Limits, **settings: Any
    ) -> Any:
        # A whole vocabulary may follow each query, so the rows are counted as they come.
        batch = index.encode(queries).batch
        tokens, offsets = batch.tokens, batch.offsets
        found: list[tuple[Tokens, Ints]] = []
        rows = 0
        for first in range(0, len(batch), self._STEP):
            bounds = offsets[first : first + self._STEP + 1]
            step = Batch.from_arrays(tokens[bounds[0] : bounds[-1]], bounds - bounds[0])
            found += super().ask(index, Encoded(step), limits, **settings)
            rows += sum(len(ids) for ids, _ in found[first:])
            limits.check_rows(rows, "next tokens", "send fewer queries")
        return found

    def write(
        self,
        response: Any,
        request: DecodedRequest,
        found: list[tuple[Tokens, Ints]],
        queries: slice,
    ) -> None:
        if not request.fields.columns:
            for ids, counts in found[queries]:
                response.results.add(tokens=ids.tolist(), counts=counts.tolist())
        elif found[queries]:
            all_ids, all_counts = zip(*found[queries], strict=True)
            write_integers(response.columns.lengths, np.array(list(map(len, all_ids))))
            write_integers(response.columns.tokens, np.concatenate(all_ids))
            write_integers(response.columns.counts, np.concatenate(all_counts), width=8)

    def read(self, parts: Parts) -> Following:
        lengths, ids, counts = (
            [read_integers(getattr(response.columns, name)) for _, response in parts]
            for name in ("lengths", "tokens", "counts")
        )
        return (
            np.concatenate(ids, dtype=np.uint32, casting="unsafe"),
            np.concatenate(counts, dtype=np.int64, casting="unsafe"),
            np.concatenate(((0,), *lengths), dtype=np.int64).cumsum(),
        )


_OWN_FORMS: dict[object, type[AnswerForm]] = {
    MATCH_LENGTHS: _MatchLengthsForm,
    LOCATE: _LocateForm,
    PLACES: _PlacesForm,
    NEXT_TOKENS: _NextTokensForm,
    INFINIGRAM: _InfinigramForm,
}
FORMS = [_OWN_FORMS.get(op, AnswerForm)(op) for op in OPERATIONS if op is not SEARCH]
"""A search is no batch that could be cut or joined, so it travels as `service.search` says."""
