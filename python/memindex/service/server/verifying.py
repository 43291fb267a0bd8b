"""The operation behind the `Verify` stream: a scan, then the counts and sources of its spans."""

from memindex._core import Batch
from memindex.base.arrays import Ints, Tokens
from memindex.index.api import DEFAULT_MIN_LENGTH
from memindex.index.results import Occurrence
from memindex.service import index_pb2 as pb
from memindex.service.errors import AnswerTooLargeError
from memindex.service.server.operations import setting
from memindex.service.server.search import Operation, Search
from memindex.service.wire import DEFAULT_SOURCES, write_occurrences

_FEW_SOURCES = 100

# Spans overlap, so their tokens may add up to the square of a generation's length. That happens
# when a model repeats one word, and then nearly all the spans are equal.
_MOST_SPAN_TOKENS = 1 << 30
_MOST_DISTINCT_TOKENS = 1 << 25
_OVERLAPPING = "the spans overlap too much to count them all: use Scan, which gives only the spans"


def _verify(search: Search, min_length: int, sources: int) -> list[pb.VerifyResponse]:
    batch = search.read_queries()
    query, start, length = search.backend.scan(batch, min_length, search.cancel)
    offsets = batch.offsets.tolist()
    responses = [
        pb.VerifyResponse(id=request.fields.id, tokens=offsets[number + 1] - offsets[number])
        for number, request in enumerate(search.requests)
    ]
    if not len(query):
        return responses

    search.limits.check_rows(len(query), "spans", "raise min_length")
    traces = _trace(search, batch, batch.offsets[query] + start, length, sources)
    char_start, char_end = search.characters(query, start, length)
    covered = [0] * len(responses)
    spans = zip(query.tolist(), start.tolist(), length.tolist(), traces, strict=True)
    for row, (number, first, size, (count, occurrences)) in enumerate(spans):
        response = responses[number]
        span = response.spans.add(start=first, length=size, count=count)
        write_occurrences(span.sources, occurrences)
        if char_start and char_start[row] >= 0:
            span.char_start, span.char_end = char_start[row], char_end[row]
        response.memorized_tokens += first + size - max(first, covered[number])
        covered[number] = first + size
    return responses


def _trace(
    search: Search, batch: Batch, places: Ints, lengths: Ints, sources: int
) -> list[tuple[int, list[Occurrence]]]:
    """The count and sources of each span. Equal spans are looked up once."""
    if lengths.sum() > _MOST_SPAN_TOKENS:
        raise AnswerTooLargeError(_OVERLAPPING)
    tokens, kinds, held = batch.tokens, [], 0
    distinct: list[Tokens] = []
    numbers: dict[bytes, int] = {}
    for place, length in zip(places.tolist(), lengths.tolist(), strict=True):
        span = tokens[place : place + length]
        kinds.append(numbers.setdefault(span.tobytes(), len(numbers)))
        if len(numbers) > len(distinct):
            distinct.append(span)
            if (held := held + length) > _MOST_DISTINCT_TOKENS:
                raise AnswerTooLargeError(_OVERLAPPING)

    spans = Batch(distinct)
    counts = search.backend.count(spans, search.cancel).tolist()
    rows = sum(min(counts[kind], sources) for kind in kinds)
    search.limits.check_rows(rows, "sources", "ask for fewer")
    found = search.backend.locate(spans, sources, search.cancel) if sources else [[]] * len(spans)
    return [(counts[kind], found[kind]) for kind in kinds]


VERIFY = Operation(
    "Verify",
    pb.VerifyRequest,
    _verify,
    settings=lambda request: (
        setting(request, "min_length", DEFAULT_MIN_LENGTH, least=1),
        setting(request, "sources", DEFAULT_SOURCES, least=0),
    ),
    open_ended=lambda request: request.sources > _FEW_SOURCES,
)
