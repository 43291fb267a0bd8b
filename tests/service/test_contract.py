"""The wire contract, as a client in another language meets it."""

import ast
import json
import shutil
import subprocess
import sys
from pathlib import Path

import grpc
import numpy as np
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)

from memindex.service import index_pb2 as pb
from memindex.service.wire import SERVICE, read_integers, read_occurrences, write_integers

PROTO = Path(__file__).parents[2] / "proto"


def as_messages(queries):
    return [{"text": q} if isinstance(q, str) else {"tokens": q} for q in queries]


def program(name):
    return shutil.which(name) or pytest.skip(f"{name} is not installed; conda-forge has it")


@pytest.fixture
def queries(corpus):
    return [query for query in corpus.queries if query != [2**40, 1]]


@pytest.mark.parametrize("command", [["lint"], ["format", "--diff", "--exit-code"]])
def test_the_proto_passes_buf(command):
    done = subprocess.run([program("buf"), *command], cwd=PROTO, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_generated_code_is_current(tmp_path):
    """What it declares is compared, since its text changes with each release of protoc."""

    def declared(folder):
        code = ast.parse((folder / "index_pb2.py").read_text())
        stubs = ast.parse((folder / "index_pb2.pyi").read_text())
        literals = [node.value for node in ast.walk(code) if isinstance(node, ast.Constant)]
        names = [node.target.id for node in ast.walk(stubs) if isinstance(node, ast.AnnAssign)]
        return max((value for value in literals if isinstance(value, bytes)), key=len), names

    subprocess.run([sys.executable, PROTO / "generate.py", tmp_path], check=True)
    assert declared(tmp_path) == declared(Path(pb.__file__).parent), "run proto/generate.py"


def test_grpcurl_needs_only_the_address(server, local):
    def grpcurl(method, *messages):
        command = [program("grpcurl"), "-plaintext", "-d", "@", server.address]
        given = "\n".join(map(json.dumps, messages))
        done = subprocess.run(
            [*command, f"{SERVICE}/{method}"], input=given, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return json.loads("[" + done.stdout.replace("}\n{", "},{") + "]")

    (counted,) = grpcurl("Count", {"queries": [{"text": "ab"}, {"tokens": [97]}]})
    assert counted["counts"] == [str(local.count("ab")), str(local.count("a"))]
    good, bad = grpcurl("Verify", {"id": "a", "text": "ab" * 30}, {"id": "b", "min_length": 0})
    assert (good["id"], good["memorized_tokens"]) == ("a", 60)
    assert "min_length" in bad["error"]["message"]


def test_health_and_reflection(stub):
    health = health_pb2_grpc.HealthStub(stub.channel)
    for service in ("", SERVICE):
        response = health.Check(health_pb2.HealthCheckRequest(service=service))
        assert response.status == response.SERVING
    reflected = ProtoReflectionDescriptorDatabase(stub.channel)
    assert {SERVICE, "grpc.health.v1.Health"} <= set(reflected.get_services())
    (service,) = reflected.FindFileContainingSymbol(f"{SERVICE}.Scan").service
    assert {"Scan", "Verify"} <= {method.name for method in service.method}


def test_text_and_tokens_give_the_local_answers(stub, local, queries):
    messages = as_messages(queries)

    found, spans = stub.Scan(queries=messages), local.scan(queries)
    assert found.fingerprint == local.info.fingerprint
    assert len(spans) > 10
    for name in ("query", "start", "length", "char_start", "char_end"):
        assert list(getattr(found, name)) == getattr(spans, name).tolist()

    found = stub.LongestMatch(queries=messages)
    rows = zip(found.start, found.length, found.char_start, found.char_end, strict=True)
    expected = local.longest_match_batch(queries)
    assert list(rows) == [tuple(-1 if v is None else v for v in match) for match in expected]

    lengths = [list(result.lengths) for result in stub.MatchLengths(queries=messages).results]
    assert lengths == [row.tolist() for row in local.match_lengths_batch(queries)]


def test_a_trace_is_the_local_one(stub, local, queries):
    texts = [query for query in queries if len(query) < 200]
    prompts = [f"ab {number}" for number in range(len(texts))]
    results = stub.Trace(queries=as_messages(texts), prompts=prompts, sources=2).results
    expected = local.trace_batch(texts, prompts, 2)
    assert any(span.sources for spans in expected for span in spans)
    for result, spans in zip(results, expected, strict=True):
        for found, span in zip(result.spans, spans, strict=True):
            fields = {name: value for name, value in vars(span).items() if name != "sources"}
            assert found == pb.TraceResponse.Span(**fields, sources=found.sources)
            assert [
                (*read_occurrences([own.place])[0], own.before, own.match, own.after, own.score)
                for own in found.sources
            ] == [(*own[:5], *own[6:]) for own in span.sources]


def test_defaults_are_those_of_the_index(stub, local):
    query = [{"text": "a"}]
    assert list(stub.Count(queries=query).counts) == [local.count("a")]
    assert list(stub.CountDocuments(queries=query).counts) == [local.count_documents("a")]
    (found,) = stub.Locate(queries=query).results
    assert [(o.document, o.offset) for o in found.occurrences] == [o[:2] for o in local.locate("a")]
    (following,) = stub.NextTokens(queries=query).results
    assert np.array_equal([following.tokens, following.counts], local.next_tokens("a"))


def test_document_views(stub, corpus):
    text = corpus.documents[1]
    whole = stub.GetDocument(document=1)
    assert (whole.text, whole.length, whole.row) == (text, len(text.encode()), 1)
    assert json.loads(whole.metadata) == corpus.metadata[1]
    part = stub.GetDocument(document=1, start=2, stop=2**64 - 1, view=pb.VIEW_TOKENS)
    assert bytes(part.tokens[:]) == text.encode()[2:]
    assert not stub.GetDocument(document=1, view=pb.VIEW_LABEL).text


def test_columns_hold_what_results_do(stub):
    queries = [{"text": "ab"}, {"text": "absent"}, {"text": "世"}]
    results = stub.Locate(queries=queries).results
    columns = stub.Locate(queries=queries, columns=True).columns
    assert columns.lengths == [len(result.occurrences) for result in results] == [10, 0, 10]
    names = [None, *columns.names]
    for row, place in enumerate(place for result in results for place in result.occurrences):
        numbers = columns.document[row], columns.offset[row], columns.row[row]
        assert numbers == (place.document, place.offset, place.row)
        assert names[columns.source[row]] == place.source
        assert names[columns.id[row]] == (place.id if place.HasField("id") else None)

    results = stub.NextTokens(queries=queries).results
    columns = stub.NextTokens(queries=queries, columns=True).columns
    assert read_integers(columns.lengths).tolist() == [len(result.tokens) for result in results]
    for name in ("tokens", "counts"):
        joined = [value for result in results for value in getattr(result, name)]
        assert read_integers(getattr(columns, name)).tolist() == joined


@pytest.mark.parametrize("size", [1, 5000])
def test_counts_past_32_bits_cross_the_wire(size):
    write_integers(counts := pb.PackedIntegers(), np.full(size, 10**12), width=8)
    assert read_integers(counts).tolist() == [10**12] * size


def test_one_response_has_a_bounded_number_of_labels(stub):
    found = stub.GetDocument(more_documents={"data": bytes([2, 1] * 3000), "width": 1})
    assert [label.row for label in found.more] == [2, 1] * 2048


def packed(tokens, width, lengths):
    return {"tokens": {"data": tokens, "width": width}, "lengths": {"data": lengths, "width": 1}}


@pytest.mark.parametrize(
    ("method", "fields", "cause"),
    [
        ("Scan", {"queries": [{}, {"text": "a", "tokens": [1]}]}, "query 1 has both"),
        ("Scan", {"min_length": 0}, "min_length"),
        ("Count", {"packed": packed(b"abc", 3, b"\1")}, "width"),
        ("Count", {"packed": packed(b"abc", 2, b"\1")}, "whole number"),
        ("Count", {"packed": packed(b"abc", 1, b"\1\1")}, "add up to 2"),
        ("Count", {"packed": packed(b"abc", 1, b"")}, "add up to 0"),
        ("Count", {"packed": packed(b"a", 1, b"\1"), "queries": [{}]}, "not both"),
        ("Trace", {"queries": [{"text": "a"}], "prompts": ["b", "c"]}, "2 prompts"),
        ("Trace", {"queries": [{"text": "a"}], "sources": 2**64 - 1}, "over 40,000 sources"),
        ("GetDocument", {"document": 2**64 - 1}, "no document"),
        ("GetDocument", {"more_documents": {"data": b"\0\xff", "width": 1}}, "no document 255"),
        ("GetDocument", {"view": 77}, "no view 77"),
    ],
)
def test_a_bad_request_is_told_the_cause(stub, method, fields, cause):
    with pytest.raises(grpc.RpcError) as raised:
        getattr(stub, method)(**fields)
    assert raised.value.code() == grpc.StatusCode.INVALID_ARGUMENT
    assert cause in raised.value.details()


@pytest.mark.parametrize(
    "expect", [{"fingerprint": "other"}, {"tokenizer_fingerprint": "other"}, {"subset": {}}]
)
def test_an_unmet_expectation_is_refused(stub, local, expect):
    met = {name: getattr(local.info, name) for name in ("fingerprint", "tokenizer_fingerprint")}
    assert stub.Count(expect=met, queries=[{"text": "a"}]).counts[0]
    with pytest.raises(grpc.RpcError) as raised:
        stub.Count(expect=met | expect, queries=[{"text": "a"}])
    assert raised.value.code() == grpc.StatusCode.FAILED_PRECONDITION


def test_metrics_count_calls(server, stub):
    def read():
        calls = [
            server.metric("memindex_calls_total", method="Scan", code=code)
            for code in ("OK", "INVALID_ARGUMENT")
        ]
        timed = server.metric("memindex_call_seconds_count", method="Scan")
        return np.array([*calls, timed, server.metric("memindex_query_tokens_total")])

    before = read()
    stub.Scan(queries=[{"text": "seven 7"}])
    with pytest.raises(grpc.RpcError):
        stub.Scan(min_length=0)
    assert (read() - before).tolist() == [1, 1, 1, 7]
