"""From the bytes that a client sent to checked queries. Nothing here trusts them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError, Message

from memindex._core import Batch
from memindex.arrays import Ints
from memindex.errors import ArgumentError
from memindex.index.queries import Packed, pack
from memindex.service import index_pb2 as pb
from memindex.service.limits import Limits
from memindex.service.server.snapshots import Snapshot
from memindex.service.wire import Integers, offsets_of, read_integers


def parse(kind: type[Message], data: bytes) -> Any:
    try:
        return kind.FromString(data)
    except DecodeError:
        raise ArgumentError(f"the message is not a valid {kind.__name__}") from None


def gather(requests: Sequence[Any], snapshot: Snapshot, limits: Limits) -> tuple[Packed, list[int]]:
    """The queries of these requests as one batch, and where each request's begin and end."""
    if len(requests) == 1 and _is_packed(requests[0]):
        packed = Packed(Batch.from_arrays(*_read_packed(requests[0], limits)))
        bounds = [0, len(packed.batch)]
    else:
        queries: list[Integers | str] = []
        bounds = [0]
        for request in requests:
            queries += _read_queries(request, limits)
            bounds.append(len(queries))
        packed = pack(queries, snapshot.index.require_tokenizer, snapshot.threads)
    limits.check_lengths(packed.batch, snapshot.info.max_query_tokens)
    return packed, bounds


def _is_packed(request: Any) -> bool:
    return not isinstance(request, pb.VerifyRequest) and request.HasField("packed")


def _read_queries(request: Any, limits: Limits) -> list[Integers | str]:
    if isinstance(request, pb.VerifyRequest):
        if not request.HasField("packed"):
            return [_read_query(request, "the generation")]
        if request.text or request.tokens:
            raise ArgumentError("the generation has packed tokens and also tokens or text")
        return [read_integers(request.packed)]
    if request.HasField("packed"):
        tokens, offsets = _read_packed(request, limits)
        ends = offsets.tolist()
        return [tokens[ends[number] : ends[number + 1]] for number in range(len(ends) - 1)]
    _check_number(len(request.queries), limits)
    return [_read_query(query, f"query {number}") for number, query in enumerate(request.queries)]


def _read_query(query: pb.Query | pb.VerifyRequest, name: str) -> Integers | str:
    text = query.text
    if text and query.tokens:
        raise ArgumentError(f"{name} has both tokens and text")
    return text or np.array(query.tokens, np.uint32)


def _read_packed(request: Any, limits: Limits) -> tuple[Integers, Ints]:
    if request.queries:
        raise ArgumentError("a request has queries or packed queries, not both")
    lengths = read_integers(request.packed.lengths)
    _check_number(len(lengths), limits)
    tokens, offsets = read_integers(request.packed.tokens), offsets_of(lengths)
    if offsets[-1] != len(tokens):
        raise ArgumentError(
            f"the packed lengths add up to {offsets[-1]:,}, and there are {len(tokens):,} tokens"
        )
    return tokens, offsets


def _check_number(queries: int, limits: Limits) -> None:
    if queries > limits.queries:
        raise ArgumentError(f"{queries:,} queries in one request: the limit is {limits.queries:,}")
