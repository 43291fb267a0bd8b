"""`serve --ray` on two real nodes. The clients run inside the cluster's own network."""

import json
import signal
import sys
from pathlib import Path

from ray_cluster import Node, ray_cluster, signal_command

import memindex

TESTS = Path(__file__).parents[1]

# Asks until told to stop, with no retries, and reports each change in what comes back.
LOAD = """
import select, sys, memindex
from memindex.service import UnavailableError, verify

hasty, patient = memindex.open(sys.argv[1], retry_for=0), memindex.open(sys.argv[1])
last = None
while not select.select([sys.stdin], [], [], 0.01)[0]:
    try:
        outcome = hasty.count("ab")
    except UnavailableError:
        outcome = "unavailable"
    if outcome != last:
        print(last := outcome, flush=True)
        if outcome == "unavailable":
            print(next(verify(patient, [(0, "ab")], 2)).spans[0].count, flush=True)
"""

WITHOUT_THE_TOKEN = """
import ssl, sys, memindex
from memindex.service import AuthenticationError
from memindex.service.cluster.identity import BACKEND_NAME

host, port = sys.argv[1].split(":")
certificate = ssl.get_server_certificate((host, int(port))).encode()
try:
    memindex.open(f"grpcs://{sys.argv[1]}", tls_ca=certificate, tls_name=BACKEND_NAME)
except AuthenticationError:
    print("refused")
"""


def test_a_cluster_conforms_follows_commits_and_survives_a_node(corpus, tmp_path):
    folder = tmp_path / "index"
    corpus.build(folder).close()
    with ray_cluster() as cluster:
        head = cluster.head
        serve = [sys.executable, "-m", "memindex", "serve", "--index", folder, "--json"]
        front = head.popen(*serve, "--listen", "127.0.0.1:0", "--ray", cluster.address)
        ready = front.stdout.readline()
        assert ready, front.stderr.read()
        url = f"grpc://{json.loads(ready)['listening']}"

        placed = (line.split("grpcs://")[1].strip() for line in front.stderr if " is on " in line)
        backends = sorted([next(placed), next(placed)])
        assert [backend.split(":")[0] for backend in backends] == [head.ip, cluster.worker.ip]
        assert head.python(WITHOUT_THE_TOKEN, backends[1]).stdout == "refused\n"

        conformance = head.run(sys.executable, TESTS / "conformance.py", url, "text")
        assert "checks passed" in conformance.stdout

        (tmp_path / "more.jsonl").write_text('{"text": "abab"}\n')
        memindex.add(tmp_path / "more.jsonl", folder).close()
        count = str(corpus.naive.count(b"ab") + 2)

        load = head.popen(sys.executable, "-c", LOAD, url, stdin=-1)
        assert load.stdout.readline().strip() == count
        cluster.worker.kill()
        # Never a partial count; a patient client rides it out; and then the survivor has it all.
        seen = [load.stdout.readline().strip() for _ in range(3)]
        assert seen == ["unavailable", count, count], load.stderr.read()
        assert load.communicate("stop\n", timeout=60)[0] == ""

        signal_command(front, signal.SIGTERM)
        assert "Traceback" not in front.communicate(timeout=60)[1]
        assert front.returncode == 0


def test_other_machines_are_let_in_only_as_the_operator_says(folder, local):
    node = Node("127.0.0.1")  # a network of its own, with no link to any other
    try:
        node.run("ip", "link", "set", "lo", "up")
        node.run("ip", "address", "add", "10.77.1.1/32", "dev", "lo")
        token = {"MEMINDEX_TOKEN": "0123456789abcdef"}
        serve = ["serve", "--index", folder, "--listen", "0.0.0.0:50051"]
        assert "--no-tls" in node.memindex(*serve, env=token, status=2).stderr
        server = node.popen(sys.executable, "-m", "memindex", *serve, "--no-tls", env=token)
        assert server.stdout.readline() == "listening on 0.0.0.0:50051\n"

        info = ["info", "--index", "grpc://10.77.1.1:50051"]
        assert "token is missing" in node.memindex(*info, status=1).stderr
        assert "unencrypted" in node.memindex(*info, env=token, status=2).stderr
        allowed = token | {"MEMINDEX_PLAINTEXT_TOKEN": "1"}
        assert local.info.fingerprint in node.memindex(*info, env=allowed).stdout
    finally:
        node.kill()
