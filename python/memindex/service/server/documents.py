"""The methods that read what is stored: documents and the tokenizer."""

import json

import numpy as np

from memindex.errors import ArgumentError
from memindex.index.backend import NO_LIMIT
from memindex.service import index_pb2 as pb
from memindex.service.server.methods import Method, Work
from memindex.service.wire import (
    MOST_LABELS,
    DecodedRequest,
    optional,
    read_integers,
    write_integers,
    write_queries,
)

_SHORT_SLICE = 1 << 16


def _document(work: Work, request: pb.GetDocumentRequest) -> pb.GetDocumentResponse:
    index, view = work.index, request.view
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
    for label in index.labels(read_integers(request.more_documents)[:MOST_LABELS].tolist()):
        response.more.add(length=label.length, source=label.source, row=label.row, id=label.id)
    if view == pb.VIEW_LABEL:
        return response
    part = document[request.start : optional(request, "stop")]
    if len(part) > (most := work.limits.query_tokens):
        raise ArgumentError(f"the slice has {len(part):,} tokens: ask for {most:,} at a time")
    if view == pb.VIEW_PACKED:
        write_integers(response.packed, part.tokens)
    elif view == pb.VIEW_TEXT or (view == pb.VIEW_UNSPECIFIED and index.tokenizer):
        response.text = index.require_tokenizer().decode(part.tokens)
    else:
        response.tokens.extend(part.tokens.tolist())
    return response


def _reads_much(request: DecodedRequest, _: object) -> bool:
    fields: pb.GetDocumentRequest = request.fields
    tokens = optional(fields, "stop", NO_LIMIT) - fields.start
    is_long = fields.view != pb.VIEW_LABEL and tokens > _SHORT_SLICE
    return is_long or fields.HasField("more_documents")


def _slices(work: Work, request: pb.ReadRequest) -> pb.ReadResponse:
    documents, starts, stops = map(
        read_integers, (request.documents, request.starts, request.stops)
    )
    limits = work.limits
    if len(documents) > limits.queries:
        raise ArgumentError(f"the request has more than the limit of {limits.queries} slices")
    if len(starts) == len(stops):  # or else `read` refuses them
        asked = (np.maximum(starts, stops) - starts).sum(dtype=np.float64)
        if asked > limits.query_tokens:
            raise ArgumentError(f"ask for at most {limits.query_tokens:,} tokens at a time")
    slices, response = work.index.read(documents, starts, stops), pb.ReadResponse()
    write_queries(response.slices, slices.tokens, slices.offsets)
    return response


def _tokenizers(work: Work) -> list[pb.GetTokenizerResponse]:
    stored = work.index.stored_tokenizer()
    return [pb.GetTokenizerResponse(tokenizer=stored) for _ in work.requests]


GET_DOCUMENT = Method(
    "GetDocument",
    pb.GetDocumentRequest,
    lambda work: [_document(work, request.fields) for request in work.requests],
    open_ended=_reads_much,
)
GET_TOKENIZER = Method(
    "GetTokenizer", pb.GetTokenizerRequest, _tokenizers, open_ended=lambda *_: True
)
READ = Method(
    "Read",
    pb.ReadRequest,
    lambda work: [_slices(work, request.fields) for request in work.requests],
    open_ended=lambda *_: True,
)
