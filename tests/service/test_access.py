"""Closed by default: tokens, TLS, and what reaches other machines."""

import os
import pickle
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import grpc
import pytest
import trustme
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)
from serving import Server, Stub, ThreadServer

import memindex
from memindex.base.addresses import Address
from memindex.errors import ArgumentError
from memindex.service import AuthenticationError, UnavailableError, verify
from memindex.service import index_pb2 as pb
from memindex.service.credentials import find_token
from memindex.service.server.access import Access, Tls

TOKEN = "0123456789abcdef-token"


@pytest.fixture(scope="module")
def pems(tmp_path_factory):
    folder, authority = tmp_path_factory.mktemp("pems"), trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca")
    trustme.CA().cert_pem.write_to_path(folder / "other-ca")
    for name, issuer in (("server", authority), ("client", authority), ("stranger", trustme.CA())):
        issued = issuer.issue_cert("127.0.0.1")
        issued.cert_chain_pems[0].write_to_path(folder / f"{name}.crt")
        issued.private_key_pem.write_to_path(folder / f"{name}.key")
    return folder


@pytest.fixture(scope="module")
def guarded(folder, memindex_program):
    with Server(folder, env={"MEMINDEX_TOKEN": TOKEN}, program=memindex_program) as server:
        yield server


@pytest.fixture
def runtime(tmp_path, monkeypatch):
    monkeypatch.setenv("MEMINDEX_RUNTIME_DIR", str(tmp_path / "runtime"))
    return tmp_path / "runtime"


def identity(pems, name):
    return {"tls_cert": pems / f"{name}.crt", "tls_key": pems / f"{name}.key"}


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "192.0.2.1", "example.invalid", "127.1.invalid"])
def test_other_addresses_need_a_token_and_tls_or_a_waiver_of_each(host):
    address, tls = Address(host, 1), Tls(b"certificate", b"key")
    for access, missing in [
        (Access(), "a token .* and TLS"),
        (Access(TOKEN, waive_token=True), "needs TLS"),
        (Access(tls=tls, waive_tls=True), "needs a token"),
    ]:
        with pytest.raises(ArgumentError, match=missing):
            access.check(address)
    for access in (Access(TOKEN, tls), Access(waive_token=True, waive_tls=True)):
        access.check(address)


def test_the_command_refuses_before_it_opens_or_binds_anything(cli):
    # There is no index here, so this could not listen even if the check were gone.
    done = cli("serve", "--listen", "0.0.0.0:0", status=2)
    assert "--no-auth" in done.stderr
    assert "--no-tls" in done.stderr
    assert "guessed" in cli("serve", status=2, env={"MEMINDEX_TOKEN": "short"}).stderr


@pytest.mark.parametrize("header", [None, "Bearer ", f"Bearer {TOKEN}x", TOKEN, f"Basic {TOKEN}"])
def test_every_method_needs_the_token(guarded, header):
    metadata = [("authorization", header)] if header else []
    with Stub(guarded) as stub:
        for method in pb.DESCRIPTOR.services_by_name["IndexService"].methods:
            call = stub.method(method.name)
            if method.client_streaming:
                outcome = call(iter([b""]), 60, metadata)
            else:
                outcome = call.future(b"", 60, metadata)
            assert outcome.code() == grpc.StatusCode.UNAUTHENTICATED


def test_health_needs_no_token_but_reflection_does(guarded):
    with Stub(guarded) as stub:
        response = health_pb2_grpc.HealthStub(stub.channel).Check(health_pb2.HealthCheckRequest())
        assert response.status == response.SERVING
        with pytest.raises(grpc.RpcError, match="UNAUTHENTICATED"):
            list(ProtoReflectionDescriptorDatabase(stub.channel).get_services())
    assert guarded.metric("memindex_unauthenticated_total") >= 1


def test_the_client_finds_its_token(guarded, local, tmp_path, monkeypatch):
    with pytest.raises(AuthenticationError, match="MEMINDEX_TOKEN"):
        memindex.open(guarded.url)
    (tmp_path / "token").write_bytes(f"\ufeff{TOKEN}\r\n\r\n".encode())
    for options in ({"token": TOKEN}, {"token_file": tmp_path / "token"}):
        with memindex.open(guarded.url, **options) as index:
            assert next(verify(index, [(0, "ab")], 1)).tokens == 2
    monkeypatch.setenv("MEMINDEX_TOKEN", TOKEN)
    with memindex.open(guarded.url) as index:
        assert index.count("ab") == local.count("ab")
        assert TOKEN.encode() not in pickle.dumps(index)
    assert TOKEN not in guarded.log


@pytest.mark.parametrize(
    ("content", "cause"), [(b"", "one word"), (b"a\nb", "one word"), (b"\xff\xfea\0", "UTF-8")]
)
def test_a_bad_token_file_is_an_error_and_never_no_token(tmp_path, content, cause):
    (tmp_path / "token").write_bytes(content)
    with pytest.raises(ArgumentError, match=cause):
        find_token(file=tmp_path / "token")


def test_a_server_makes_a_token_that_only_its_user_finds(folder, local, cli, runtime):
    with ThreadServer(folder, access=Access()) as server, Stub(server) as stub:
        with pytest.raises(grpc.RpcError, match="UNAUTHENTICATED"):
            stub.GetDocument()
        for url in (server.url, f"grpc://localhost:{server.port}"):
            with memindex.open(url) as index:
                assert index.count([97]) == local.count([97])
        token = cli("token", server.url).stdout.strip()
        assert stub.method("GetDocument")(b"", 60, [("authorization", f"Bearer {token}")]).text
        (file,) = runtime.iterdir()
        assert (runtime.stat().st_mode & 0o777, file.stat().st_mode & 0o777) == (0o700, 0o600)
    assert not list(runtime.iterdir())
    assert "no server" in cli("token", server.address, status=1).stderr


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another user")
def test_another_user_is_refused(folder):
    # It becomes that user after importing, since the interpreter may lie where it cannot read.
    script = """
import os, sys, memindex, memindex.service
from memindex.opening import open_index
os.setgroups([]); os.setgid(65534); os.setuid(65534)
for attempt in (lambda: os.listdir(sys.argv[2]), lambda: open_index(sys.argv[1])):
    try:
        attempt()
    except Exception as error:
        print(type(error).__name__)
"""
    with ThreadServer(folder, access=Access()) as server:
        command = [sys.executable, "-c", script, server.url, "/tmp/memindex-0"]
        said = subprocess.check_output(command, text=True, timeout=60)
    assert said.split() == ["PermissionError", "AuthenticationError"]


@contextmanager
def other_server(address):
    """A gRPC server that is not ours. Gives the calls that it has received."""
    calls = []

    class Recorder(grpc.GenericRpcHandler):
        def service(self, details):
            calls.append(dict(details.invocation_metadata))

    server = grpc.server(ThreadPoolExecutor(1), [Recorder()])
    server.add_insecure_port(address)
    server.start()
    yield calls
    server.stop(0).wait()


def test_the_token_goes_only_to_the_server_that_wrote_it(folder, local, runtime):
    with Server(folder) as server, memindex.open(server.url, retry_for=0) as index:
        by_name = f"grpc://localhost:{server.port}"
        with other_server(f"[::1]:{server.port}") as calls, memindex.open(by_name) as named:
            assert named.count([97]) == local.count([97])
        assert not calls

        server.kill()
        assert list(runtime.iterdir()), "a killed server leaves its file"
        with other_server(server.address) as calls:
            with pytest.raises(UnavailableError, match="has stopped"):
                index.count([97])
            assert not calls
            with pytest.raises(memindex.Error):
                memindex.open(server.url)
            assert calls
            assert not any("authorization" in call for call in calls)


def test_a_client_that_came_before_the_server_finds_the_token(folder, local):
    with ThreadServer(folder) as first:
        index = memindex.open(first.url)
    with ThreadServer(folder, port=first.port, access=Access()), index:
        assert index.count([97]) == local.count([97])


def test_a_folder_that_others_can_write_to_is_not_used(cli, folder, runtime):
    runtime.mkdir()
    runtime.chmod(0o777)
    done = cli("serve", "--index", folder, "--listen", "127.0.0.1:0", status=1, timeout=60)
    assert "MEMINDEX_RUNTIME_DIR" in done.stderr


def test_the_token_does_not_leave_the_machine_unencrypted(monkeypatch):
    monkeypatch.setattr(grpc, "insecure_channel", lambda *_: pytest.fail("it dialled"))
    with pytest.raises(ArgumentError, match="unencrypted"):
        memindex.open("grpc://192.0.2.1:50051", token=TOKEN)


def test_tls(folder, local, pems, memindex_program):
    tls = "--tls-cert", pems / "server.crt", "--tls-key", pems / "server.key"
    with Server(folder, *tls, program=memindex_program) as server:
        with memindex.open(server.url, tls_ca=pems / "ca") as index:
            assert index.count("ab") == local.count("ab")
        with pytest.raises(UnavailableError):
            memindex.open(server.url, tls_ca=pems / "other-ca", wait=0)
        with pytest.raises(UnavailableError, match="grpcs://"):
            memindex.open(f"grpc://{server.address}", wait=0)
        with pytest.raises(ArgumentError, match="does not use TLS"):
            memindex.open(f"grpc://{server.address}", tls_ca=pems / "ca")


def test_mutual_tls(folder, local, pems, cli, memindex_program):
    tls = "--tls-cert", pems / "server.crt", "--tls-key", pems / "server.key"
    with Server(folder, *tls, "--tls-client-ca", pems / "ca", program=memindex_program) as server:
        options = {"tls_ca": pems / "ca"} | identity(pems, "client")
        environment = {f"MEMINDEX_{name.upper()}": str(file) for name, file in options.items()}
        assert local.info.fingerprint in cli("info", "--index", server.url, env=environment).stdout
        for stranger in ({}, identity(pems, "stranger")):
            with pytest.raises(UnavailableError):
                memindex.open(server.url, tls_ca=pems / "ca", wait=0, **stranger)


def test_unusable_tls_files_are_named(cli, pems):
    mismatched = "--tls-cert", pems / "server.crt", "--tls-key", pems / "client.key"
    assert "client.key" in cli("serve", *mismatched, status=2).stderr
    assert "--tls-key" in cli("serve", "--tls-client-ca", pems / "ca", status=2).stderr


def test_a_proxy_in_the_environment_is_not_used(server, cli):
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        url = f"http://127.0.0.1:{proxy.getsockname()[1]}"
        proxies = dict.fromkeys(("http_proxy", "https_proxy", "grpc_proxy"), url)
        cli("info", "--index", server.url, env=proxies | {"no_proxy": "", "no_grpc_proxy": ""})
        proxy.setblocking(False)
        with pytest.raises(BlockingIOError):
            proxy.accept()
