"""The method behind the `Verify` stream: a scan, then the counts and sources of its spans."""

from memindex.index.api import DEFAULT_MIN_LENGTH
from memindex.index.results import covered_tokens
from memindex.service import index_pb2 as pb
from memindex.service.errors import AnswerTooLargeError
from memindex.service.server.methods import Method, Work
from memindex.service.wire import DEFAULT_SOURCES, write_occurrences

_FEW_SOURCES = 100
_MOST_SPAN_TOKENS = 1 << 30
"""Spans overlap, so their tokens may add up to the square of a generation's length."""


def _verify(
    work: Work, min_length: int = DEFAULT_MIN_LENGTH, sources: int = DEFAULT_SOURCES
) -> list[pb.VerifyResponse]:
    index, limits = work.index, work.limits
    spans = index.scan(work.encoded(), min_length)
    assert spans.queries
    offsets = spans.queries.batch.offsets.tolist()
    responses = [
        pb.VerifyResponse(id=request.fields.id, tokens=offsets[number + 1] - offsets[number])
        for number, request in enumerate(work.requests)
    ]
    if not len(spans):
        return responses

    limits.check_rows(len(spans), "spans", "raise min_length")
    if spans.length.sum() > _MOST_SPAN_TOKENS:
        raise AnswerTooLargeError(
            "the spans overlap too much to count them all: use Scan, which gives only the spans"
        )
    if len(spans) * sources > limits.rows:
        rows = sum(min(total, sources) for total, _ in index.span_sources(spans, 0))
        limits.check_rows(rows, "sources", "ask for fewer")
    covered = covered_tokens(spans.query, spans.start, spans.length, len(responses))
    for response, tokens in zip(responses, covered.tolist(), strict=True):
        response.memorized_tokens = tokens
    for span, (total, places) in zip(spans, index.span_sources(spans, sources), strict=True):
        number, start, length, char_start, char_end = span
        written = responses[number].spans.add(start=start, length=length, count=total)
        write_occurrences(written.sources, places)
        if char_start is not None and char_end is not None and char_start >= 0:
            written.char_start, written.char_end = char_start, char_end
    return responses


VERIFY = Method(
    "Verify",
    pb.VerifyRequest,
    _verify,
    settings=("min_length", "sources"),
    open_ended=lambda request, _: request.fields.sources > _FEW_SOURCES,
)
