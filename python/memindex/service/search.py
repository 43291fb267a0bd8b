"""How a search crosses the wire. Its terms travel in one request, and its documents in pages."""

from collections.abc import Callable
from typing import Any

from memindex.errors import ArgumentError
from memindex.index.api import Index
from memindex.index.backend import NO_LIMIT, cancellation
from memindex.index.operations.search import DEFAULT_DOCUMENTS, SEARCH, Matching, Search
from memindex.index.queries import Encoded
from memindex.service import index_pb2 as pb
from memindex.service.limits import Limits, check_lengths
from memindex.service.wire import DecodedRequest, optional, string_options


def ask_in_pages(
    call: Callable[[pb.SearchRequest], pb.SearchResponse],
    search: Search,
    limit: int,
    expect: pb.Expectation,
    limits: Limits,
) -> Matching:
    """On the client."""
    check_lengths(search.ids, limits.query_tokens)
    fields = search._asdict()
    ids, strings = fields.pop("ids"), fields.pop("strings")
    request = pb.SearchRequest(
        expect=expect, limit=limit, strings=strings and string_options(strings), **fields
    )
    texts = strings.texts if strings else [""] * len(ids)
    for text, tokens in zip(texts, Encoded(ids).tokens(range(len(ids))), strict=True):
        request.queries.add(text=text, tokens=tokens.tolist())
    if request.ByteSize() > limits.message_bytes:
        raise ArgumentError(
            f"the terms are past the server's limit of {limits.message_bytes:,} bytes"
        )

    page = call(request)
    found = Matching(page.total, [], [], dict(page.sources), page.unknown_source)
    while True:
        found.documents.extend(page.documents[:])
        found.places.extend((place.document, place.offset, place.term) for place in page.places)
        if len(found.documents) >= min(limit, found.total):
            return found
        request.start, request.limit = found.documents[-1] + 1, limit - len(found.documents)
        request.by_source = False
        page = call(request)


def answer(
    index: Index, request: DecodedRequest, options: Any, limits: Limits
) -> pb.SearchResponse:
    """On the server. A page is cut short to fit a response."""
    fields = request.fields
    search = Search(
        *index._terms(request.queries(), options),
        fields.clause_sizes[: len(request.batch) + 1],
        optional(fields, "within"),
        optional(fields, "source"),
        optional(fields, "id"),
        fields.start,
        optional(fields, "stop", NO_LIMIT),
        fields.places,
        fields.by_source,
    )
    # One document with all the places that were asked for must fit.
    places = fields.places * len(search.clause_sizes)
    if places > limits.rows:
        raise ArgumentError(f"ask for at most {limits.rows:,} places in a document")
    limit = min(optional(fields, "limit", DEFAULT_DOCUMENTS), limits.rows // max(places, 1))
    found = index.backend.searches[SEARCH](search, limit, cancellation.get())
    limits.check_rows(len(found.sources), "sources", "search for less, or open the folder")
    response = pb.SearchResponse(**found._asdict() | {"places": None})
    for document, offset, term in found.places:
        response.places.add(document=document, offset=offset, term=term)
    return response
