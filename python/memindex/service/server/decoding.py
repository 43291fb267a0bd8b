"""From the bytes that a client sent to checked queries. Nothing here trusts them."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

from google.protobuf.message import DecodeError, Message

from memindex._core import Batch
from memindex._core import service as loops
from memindex.base.arrays import Tokens
from memindex.errors import ArgumentError
from memindex.index.queries import Packed, pack
from memindex.service import index_pb2 as pb
from memindex.service.limits import Limits
from memindex.service.server.snapshots import Snapshot


class Request(NamedTuple):
    fields: Any
    """The message, without its queries."""
    batch: Batch = Batch(())
    """The queries, with no tokens for those that are text."""
    texts: Sequence[tuple[int, str]] = ()
    is_packed: bool = False

    def queries(self) -> list[Tokens | str]:
        tokens, offsets = self.batch.tokens, self.batch.offsets.tolist()
        queries: list[Tokens | str] = [tokens[start:stop] for start, stop in pairwise(offsets)]
        for number, text in self.texts:
            queries[number] = text
        return queries


def decode(kind: type[Message], data: bytes, limits: Limits) -> Request:
    if kind is pb.VerifyRequest:
        batch, texts, is_packed, rest = loops.read_generation(data)
    elif "queries" in kind.DESCRIPTOR.fields_by_name:
        batch, texts, is_packed, rest = loops.read_queries(data, limits.queries)
    else:
        return Request(parse(kind, data))
    return Request(parse(kind, rest), batch, texts, is_packed)


def parse(kind: type[Message], data: bytes) -> Any:
    try:
        return kind.FromString(data)
    except DecodeError:
        raise ArgumentError(f"the message is not a valid {kind.__name__}") from None


def gather(
    requests: Sequence[Request], snapshot: Snapshot, limits: Limits
) -> tuple[Packed, list[int]]:
    """The queries of these requests as one batch, and where each request's begin and end."""
    if len(requests) == 1 and not requests[0].texts:
        packed = Packed(requests[0].batch)
    else:
        queries = [query for request in requests for query in request.queries()]
        packed = pack(queries, snapshot.index.require_tokenizer, snapshot.threads)
    limits.check_lengths(packed.batch, snapshot.info.max_query_tokens)
    return packed, [0, *accumulate(len(request.batch) for request in requests)]
