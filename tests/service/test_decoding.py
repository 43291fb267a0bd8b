"""The Rust reader of queries, against the protobuf library."""

import random

import pytest
from google.protobuf.message import DecodeError

from memindex.errors import ArgumentError
from memindex.service import index_pb2 as pb
from memindex.service.limits import Limits
from memindex.service.server.decoding import decode
from memindex.service.wire import read_integers

LIMITS = Limits(queries=6)
QUERY_FIELDS = ("queries", "packed", "tokens", "text")


def integers(packed):
    if packed.data and packed.width == 8:
        raise ArgumentError("too wide for a query")
    return read_integers(packed).tolist()


def one_of(*forms):
    if sum(map(bool, forms)) > 1:
        raise ArgumentError("more than one form")


def naive_queries(request):
    is_packed = request.HasField("packed")
    if isinstance(request, pb.VerifyRequest):
        one_of(request.text, request.tokens, is_packed)
        return [request.text or list(request.tokens) or integers(request.packed)]
    one_of(request.queries, is_packed)
    queries = []
    for query in request.queries:
        one_of(query.text, query.tokens)
        queries.append(query.text or list(query.tokens))
    tokens, lengths = integers(request.packed.tokens), integers(request.packed.lengths)
    if sum(lengths) != len(tokens) or len(queries) + len(lengths) > LIMITS.queries:
        raise ArgumentError("wrong numbers")
    return queries + [[tokens.pop(0) for _ in range(length)] for length in lengths]


def naive(kind, data):
    request = kind.FromString(data)
    queries, is_packed = naive_queries(request), request.HasField("packed")
    for field, _ in request.ListFields():
        if field.name in QUERY_FIELDS:
            request.ClearField(field.name)
    request.DiscardUnknownFields()
    return queries, is_packed, request


def ours(kind, data):
    request = decode(kind, data, LIMITS)
    request.fields.DiscardUnknownFields()
    queries = [q if isinstance(q, str) else q.tolist() for q in request.queries()]
    return queries, request.is_packed, request.fields


def outcome(read, kind, data):
    try:
        return read(kind, data)
    except (ArgumentError, DecodeError):
        return None


def random_piece(rng, kind):
    def packed(values):
        width = rng.choice([1, 2, 4])
        data = b"".join((value % 256**width).to_bytes(width, "little") for value in values)
        return {"data": data, "width": width}

    ids = rng.choices([0, 1, 127, 128, 300, 70_000, 2**32 - 1], k=rng.randrange(5))
    query = rng.choice([{"tokens": ids}, {"text": rng.choice(["", "ab", "\0世😀"])}])
    if kind is pb.VerifyRequest:
        choices = [query, {"packed": packed(ids)}, {"id": "é"}]
    else:
        cut = rng.randint(0, len(ids))
        both = {"tokens": packed(ids), "lengths": packed([cut, len(ids) - cut])}
        choices = [{"queries": [query] * rng.randrange(5)}, {"packed": both}, {"packed": {}}]
    fields = rng.choice([*choices, {"min_length": 2**40}, {"expect": {"fingerprint": "f"}}])
    return kind(**fields).SerializeToString()


@pytest.mark.parametrize("kind", [pb.ScanRequest, pb.VerifyRequest])
def test_it_reads_and_refuses_what_the_library_would(kind):
    rng, read = random.Random(0), 0
    # Unknown fields of each wire type.
    unknown = [b"\x78\x05", b"\x79" + bytes(8), b"\x7a\x01a", b"\x7d" + bytes(4)]
    for _ in range(4000):
        # Joined messages merge.
        pieces = [random_piece(rng, kind) for _ in range(rng.randrange(4))]
        pieces.insert(rng.randint(0, len(pieces)), rng.choice(unknown))
        data = b"".join(pieces)
        if rng.random() < 0.2:
            data = data[: rng.randrange(len(data))]
        expected = outcome(naive, kind, data)
        assert outcome(ours, kind, data) == expected, data
        read += bool(expected and any(expected[0]))
    assert read > 500


def test_ids_may_come_one_by_one_and_are_never_cast_down():
    five, past_32_bits = b"\x18\x05", b"\x18\x85\x80\x80\x80\x10"
    assert pb.VerifyRequest.FromString(five + past_32_bits).tokens == [5, 5]
    assert ours(pb.VerifyRequest, five + past_32_bits)[0] == [[5, 2**32 - 1]]


def test_text_must_be_utf8():
    with pytest.raises(ArgumentError, match="not a valid"):
        ours(pb.ScanRequest, b"\x12\x03\x12\x01\xff")


def test_too_many_queries_are_refused_before_the_rest_is_read():
    with pytest.raises(ArgumentError, match="limit of 6 queries"):
        ours(pb.ScanRequest, b"\x12\x00" * 7 + b"\xff")


def test_every_request_has_its_queries_where_the_reader_looks():
    numbers = {
        (fields["queries"].number, fields["packed"].number)
        for message in pb.DESCRIPTOR.message_types_by_name.values()
        if "queries" in (fields := message.fields_by_name) and message.name.endswith("Request")
    }
    assert numbers == {(2, 3)}
