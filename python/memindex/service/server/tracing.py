"""The Trace method, for clients in other languages. Python's makes a trace from other calls."""

from memindex.errors import ArgumentError
from memindex.index.operations.trace import DEFAULT_SOURCES, TOKENS_PER_SPAN
from memindex.service import index_pb2 as pb
from memindex.service.server.methods import Method, Work
from memindex.service.wire import optional

_ROWS_PER_SOURCE = 100
"""A source is ranked by hundreds of tokens of its document, so it counts for many rows."""


def _trace(work: Work) -> list[pb.TraceResponse]:
    (request,) = work.requests  # open-ended requests are never joined
    encoded, sources = work.encoded(), optional(request.fields, "sources", DEFAULT_SOURCES)
    spans = encoded.batch.size // TOKENS_PER_SPAN + len(encoded.batch)
    if spans * max(sources, 1) > (most := work.limits.rows // _ROWS_PER_SOURCE):
        raise ArgumentError(
            f"this trace could give over {most:,} sources: send less text, or ask for fewer"
        )
    response = pb.TraceResponse()
    for found in work.index.trace_batch(encoded, request.fields.prompts[:] or None, sources):
        result = response.results.add()
        for span in found:
            add = result.spans.add(**vars(span) | {"sources": None}).sources.add
            for own in span.sources:
                place = dict(zip(own._fields[:5], own, strict=False))
                add(
                    place=place,
                    before=own.before,
                    match=own.match,
                    after=own.after,
                    score=own.score,
                )
    return [response]


TRACE = Method("Trace", pb.TraceRequest, _trace, open_ended=lambda *_: True)
