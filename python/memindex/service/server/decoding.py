"""From the bytes that a client sent to checked queries. Nothing here trusts them."""

from typing import Any

from google.protobuf.message import DecodeError, Message

from memindex._core import service as loops
from memindex.errors import ArgumentError
from memindex.service import index_pb2 as pb
from memindex.service.limits import Limits
from memindex.service.wire import DecodedRequest


def decode(kind: type[Message], data: bytes, limits: Limits) -> DecodedRequest:
    if kind is pb.VerifyRequest:
        batch, texts, is_packed, rest = loops.read_generation(data)
    elif "queries" in kind.DESCRIPTOR.fields_by_name:
        batch, texts, is_packed, rest = loops.read_queries(data, limits.queries)
    else:
        return DecodedRequest(parse(kind, data))
    return DecodedRequest(parse(kind, rest), batch, texts, is_packed)


def parse(kind: type[Message], data: bytes) -> Any:
    try:
        return kind.FromString(data)
    except DecodeError:
        raise ArgumentError(f"the message is not a valid {kind.__name__}") from None
