"""Seeded damage to real requests. Each must get an answer or a plain refusal, and harm nothing."""

import random
from collections import Counter

import grpc
import pytest
from google.protobuf.descriptor import FieldDescriptor
from serving import wait_until

from memindex.service import index_pb2 as pb

METHODS = [method.name for method in pb.DESCRIPTOR.services_by_name["IndexService"].methods]
EDGES = [0, 1, 2, 3, 4, 50, 97, 255, 65536, 2**31 - 1, 2**32 - 1, 2**63, 2**64 - 1]
SECRET = "a very private query"


def random_value(rng, field):
    match field.type:
        case FieldDescriptor.TYPE_STRING:
            return rng.choice(["", "ab", "a" * 70, "\0世😀", SECRET])
        case FieldDescriptor.TYPE_BYTES:
            return bytes(rng.choices([0, 0, 1, 2, 97, 255], k=rng.choice([0, 1, 2, 4, 64])))
        case FieldDescriptor.TYPE_UINT64:
            return rng.choice(EDGES)
        case FieldDescriptor.TYPE_MESSAGE:
            return random_fields(rng, field.message_type)
    return rng.choice(EDGES[:10])


def random_fields(rng, message):
    return {
        field.name: [random_value(rng, field) for _ in range(rng.randrange(4))]
        if field.is_repeated
        else random_value(rng, field)
        for field in message.fields
        if rng.random() < (0.03 if field.name == "expect" else 0.55)
    }


def requests(method, count):
    rng, kind = random.Random(method), getattr(pb, f"{method}Request")
    for _ in range(count):
        data = bytearray(kind(**random_fields(rng, kind.DESCRIPTOR)).SerializeToString())
        for _ in range(rng.choice([0, 0, 1, 3])):
            place = rng.randrange(len(data) + 1)
            data[place : place + rng.randrange(3)] = rng.randbytes(rng.randrange(3))
        yield bytes(data)


@pytest.fixture(autouse=True)
def _the_server_is_unharmed(server, stub, local):
    yield
    assert stub.Count(queries=[{"text": "ab"}]).counts == [local.count("ab")]
    wait_until(lambda: server.metric("memindex_queued_bytes") == 0)
    assert server.log == ""
    assert SECRET not in server.metrics()


@pytest.mark.parametrize("method", [method for method in METHODS if method != "Verify"])
def test_calls(stub, method):
    calls = [stub.method(method).future(data, 60) for data in requests(method, 250)]
    codes = Counter(call.code().name for call in calls)
    assert {"OK", "INVALID_ARGUMENT"} <= set(codes)
    assert set(codes) <= {"OK", "INVALID_ARGUMENT", "FAILED_PRECONDITION"}


def test_the_stream(stub):
    pending, codes = list(requests("Verify", 1000)), Counter()
    while pending:
        try:
            for response in stub.method("Verify")(iter(pending.copy()), 60):
                codes[response.error.code] += 1
                pending.pop(0)
            assert not pending
        except grpc.RpcError as error:
            codes[error.code()] += 1
            pending.pop(0)
    invalid = grpc.StatusCode.INVALID_ARGUMENT.value[0]
    assert set(codes) == {0, invalid, grpc.StatusCode.FAILED_PRECONDITION}
