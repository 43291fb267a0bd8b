"""The queries of the service. They run on worker threads."""

import json
from itertools import pairwise
from typing import Any

import numpy as np

from memindex._core import Batch
from memindex.base.arguments import whole_number
from memindex.base.arrays import Ints, Tokens
from memindex.errors import ArgumentError
from memindex.index.api import DEFAULT_MIN_LENGTH
from memindex.service import index_pb2 as pb
from memindex.service.server.search import Operation, Search
from memindex.service.wire import (
    MOST_LABELS,
    NO_LIMIT,
    optional,
    read_integers,
    write_integers,
    write_occurrence_columns,
    write_occurrences,
)

_DEFAULT_LOCATE_LIMIT = 10
_FEW = 1000
"""Occurrences that cost about as much as an ordinary small query."""
_SHORT_SLICE = 1 << 16
_NEXT_TOKENS_STEP = 64
"""Each query may be followed by a whole vocabulary, so the rows are counted as they come."""


def setting(request: Any, field: str, default: int, least: int) -> int:
    return whole_number(field, optional(request, field, default), least)


def _longest_match(search: Search, min_length: int) -> list[pb.LongestMatchResponse]:
    batch = search.read_queries()
    start, length = search.backend.longest_match(batch, min_length, search.cancel)
    char_start, char_end = search.characters(np.arange(len(batch)), start, length)
    responses = []
    for share in search.shares():
        response = pb.LongestMatchResponse(
            start=start[share].tolist(), length=length[share].tolist()
        )
        if search.has_text(share):
            response.char_start.extend(char_start[share])
            response.char_end.extend(char_end[share])
        responses.append(response)
    return responses


def _match_lengths(search: Search) -> list[pb.MatchLengthsResponse]:
    batch = search.read_queries()
    lengths, offsets = search.backend.match_lengths(batch, search.cancel), batch.offsets
    responses = []
    for request, share in zip(search.requests, search.shares(), strict=True):
        response = pb.MatchLengthsResponse()
        if request.is_packed:
            write_integers(response.packed, lengths[offsets[share.start] : offsets[share.stop]])
        else:
            for query in range(share.start, share.stop):
                response.results.add(lengths=lengths[offsets[query] : offsets[query + 1]].tolist())
        responses.append(response)
    return responses


def _scan(search: Search, min_length: int) -> list[pb.ScanResponse]:
    query, start, length = search.backend.scan(search.read_queries(), min_length, search.cancel)
    search.limits.check_rows(len(query), "spans", "raise min_length, or send less")
    char_start, char_end = search.characters(query, start, length)
    responses = []
    for share, rows in zip(search.shares(), search.span_shares(query), strict=True):
        response = pb.ScanResponse()
        if rows.stop > rows.start:
            response.query.extend((query[rows] - share.start).tolist())
            response.start.extend(start[rows].tolist())
            response.length.extend(length[rows].tolist())
            if search.has_text(share):
                response.char_start.extend(char_start[rows])
                response.char_end.extend(char_end[rows])
        responses.append(response)
    return responses


def _count(search: Search) -> list[pb.CountResponse]:
    counts = search.backend.count(search.read_queries(), search.cancel).tolist()
    return [pb.CountResponse(counts=counts[share]) for share in search.shares()]


def _count_documents(search: Search, limit: int) -> list[pb.CountDocumentsResponse]:
    counts = search.backend.count_documents(search.read_queries(), limit, search.cancel).tolist()
    return [pb.CountDocumentsResponse(counts=counts[share]) for share in search.shares()]


def _locate(search: Search, limit: int) -> list[pb.LocateResponse]:
    batch = search.read_queries()
    if len(batch) * limit > search.limits.rows:
        rows = np.minimum(search.backend.count(batch, search.cancel), limit).sum()
        search.limits.check_rows(int(rows), "occurrences", "lower the limit, or open the folder")
    found = search.backend.locate(batch, limit, search.cancel)
    responses = []
    for request, share in zip(search.requests, search.shares(), strict=True):
        responses.append(response := pb.LocateResponse())
        if request.fields.columns:
            write_occurrence_columns(response.columns, found[share])
        else:
            for occurrences in found[share]:
                write_occurrences(response.results.add().occurrences, occurrences)
    return responses


def _next_tokens(search: Search) -> list[pb.NextTokensResponse]:
    ids, counts, offsets = _following(search, search.read_queries())
    responses = []
    for request, share in zip(search.requests, search.shares(), strict=True):
        responses.append(response := pb.NextTokensResponse())
        bounds = offsets[share.start : share.stop + 1]
        if request.fields.columns:
            rows = slice(bounds[0], bounds[-1])
            write_integers(response.columns.lengths, bounds[1:] - bounds[:-1])
            write_integers(response.columns.tokens, ids[rows])
            write_integers(response.columns.counts, counts[rows], width=8)
        else:
            for start, stop in pairwise(bounds.tolist()):
                own = slice(start, stop)
                response.results.add(tokens=ids[own].tolist(), counts=counts[own].tolist())
    return responses


def _following(search: Search, batch: Batch) -> tuple[Tokens, Ints, Ints]:
    """As `Backend.next_tokens`, but it stops soon after the answer has become too large."""
    tokens, starts = batch.tokens, batch.offsets
    steps, rows = [], 0
    for first in range(0, len(batch) or 1, _NEXT_TOKENS_STEP):
        bounds = starts[first : first + _NEXT_TOKENS_STEP + 1]
        step = Batch.from_arrays(tokens[bounds[0] : bounds[-1]], bounds - bounds[0])
        ids, counts, offsets = search.backend.next_tokens(step, search.cancel)
        steps.append((ids, counts, offsets[1:] + rows if first else offsets))
        search.limits.check_rows(rows := rows + len(ids), "next tokens", "send fewer queries")
    ids, counts, offsets = map(np.concatenate, zip(*steps, strict=True))
    return ids, counts, offsets


def _get_document(search: Search) -> list[pb.GetDocumentResponse]:
    return [_document(search, request.fields) for request in search.requests]


def _document(search: Search, request: pb.GetDocumentRequest) -> pb.GetDocumentResponse:
    index, view = search.snapshot.index, request.view
    if view not in pb.View.values():
        raise ArgumentError(f"there is no view {view}")
    document = index.document(request.document)
    response = pb.GetDocumentResponse(
        length=len(document),
        source=document.source,
        row=document.row,
        id=document.id,
        metadata=json.dumps(document.metadata),
    )
    if more := read_integers(request.more_documents)[:MOST_LABELS].tolist():
        index.document(max(more))  # which says if there is none
        for length, source, row, id_ in search.backend.document_labels(more):
            response.more.add(length=length, source=source, row=row, id=id_)
    if view == pb.VIEW_LABEL:
        return response
    part = document[request.start : optional(request, "stop")]
    if len(part) > (most := search.limits.query_tokens):
        raise ArgumentError(f"the slice has {len(part):,} tokens: ask for {most:,} at a time")
    if view == pb.VIEW_PACKED:
        write_integers(response.packed, part.tokens)
    elif view == pb.VIEW_TEXT or (view == pb.VIEW_UNSPECIFIED and index.tokenizer):
        response.text = index.require_tokenizer().decode(part.tokens)
    else:
        response.tokens.extend(part.tokens.tolist())
    return response


def _get_tokenizer(search: Search) -> list[pb.GetTokenizerResponse]:
    stored = search.backend.stored_tokenizer()
    return [pb.GetTokenizerResponse(tokenizer=stored) for _ in search.requests]


def _reads_much(request: pb.GetDocumentRequest) -> bool:
    tokens = optional(request, "stop", NO_LIMIT) - request.start
    is_long = request.view != pb.VIEW_LABEL and tokens > _SHORT_SLICE
    return is_long or request.HasField("more_documents")


OPERATIONS = (
    Operation(
        "LongestMatch",
        pb.LongestMatchRequest,
        _longest_match,
        settings=lambda request: (setting(request, "min_length", 1, least=1),),
    ),
    Operation("MatchLengths", pb.MatchLengthsRequest, _match_lengths),
    Operation(
        "Scan",
        pb.ScanRequest,
        _scan,
        settings=lambda request: (setting(request, "min_length", DEFAULT_MIN_LENGTH, least=1),),
    ),
    Operation("Count", pb.CountRequest, _count),
    Operation(
        "CountDocuments",
        pb.CountDocumentsRequest,
        _count_documents,
        settings=lambda request: (setting(request, "limit", NO_LIMIT, least=0),),
        open_ended=lambda request: optional(request, "limit", NO_LIMIT) > _FEW,
    ),
    Operation(
        "Locate",
        pb.LocateRequest,
        _locate,
        settings=lambda request: (setting(request, "limit", _DEFAULT_LOCATE_LIMIT, least=0),),
        open_ended=lambda request: request.limit > _FEW,
    ),
    Operation("NextTokens", pb.NextTokensRequest, _next_tokens, open_ended=lambda _: True),
    Operation("GetDocument", pb.GetDocumentRequest, _get_document, open_ended=_reads_much),
    Operation("GetTokenizer", pb.GetTokenizerRequest, _get_tokenizer, open_ended=lambda _: True),
)
