"""The main job, as a user of a base install does it. `install.py` runs this in an empty folder.

It must use every dependency, so that a wrong lower bound cannot pass.
"""

import gzip
import json
import multiprocessing
import os
import pty
import re
import subprocess
import sys
import tempfile
import threading
from contextlib import contextmanager, suppress
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path
from pydoc_data.topics import topics
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

import grpc
import pyarrow
import pyarrow.parquet
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection_pb2, reflection_pb2_grpc

import memindex

COMMAND = str(Path(sys.executable).with_name("memindex"))
PASSAGE = topics["assert"][100:700]
# Indexes store it, so it must not depend on the version of `tokenizers`.
GPT2_FINGERPRINT = "2c640e1238e7041c7aa96b303403f17d"
# An empty cache, so that the tokenizer is downloaded.
os.environ["HF_HUB_CACHE"] = os.path.abspath("hub")
# With this setting, Python lists each module that it imports on stderr.
LIST_IMPORTS = os.environ | {"PYTHONVERBOSE": "1"}

imported = set()


def cli(*arguments, status=0):
    done = subprocess.run([COMMAND, *arguments], capture_output=True, text=True, env=LIST_IMPORTS)
    done.stderr = without_import_lines(done.stderr)
    assert done.returncode == status, done.stderr
    return done


def without_import_lines(stderr):
    """The modules that those lines name are added to `imported`."""
    imported.update(re.findall(r"(?m)^import '([\w.]+)'", stderr))
    stderr = re.sub(r"(?m)^(#|import ).*\n", "", stderr)
    assert "Traceback" not in stderr, stderr
    return stderr


def on_a_terminal(*arguments):
    """What the command draws when stderr is a terminal."""
    ours, theirs = pty.openpty()
    drawn, environment = b"", LIST_IMPORTS | {"TERM": "xterm"}
    with subprocess.Popen([COMMAND, *arguments], stderr=theirs, env=environment) as process:
        os.close(theirs)
        with suppress(OSError):  # Linux raises where others give an empty read
            while more := os.read(ours, 1 << 16):
                drawn += more
    assert process.returncode == 0, drawn
    without_import_lines(drawn.decode(errors="replace"))
    return drawn


@contextmanager
def web_server(folder):
    handler = partial(SimpleHTTPRequestHandler, directory=folder)
    SimpleHTTPRequestHandler.log_message = lambda *_: None
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def jsonl(records):
    return "".join(json.dumps(record) + "\n" for record in records).encode()


def warc(html):
    response = f"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n\r\n{html}"
    return (
        "WARC/1.0\r\nWARC-Type: response\r\nWARC-Record-ID: <urn:uuid:1>\r\n"
        "WARC-Target-URI: http://example.org/\r\n"
        "Content-Type: application/http; msgtype=response\r\n"
        f"Content-Length: {len(response)}\r\n\r\n{response}\r\n\r\n"
    ).encode()


def build():
    records = [{"id": name, "text": text} for name, text in sorted(topics.items())]
    Path("shards").mkdir()
    Path("web").mkdir()
    with pyarrow.output_stream("shards/a.jsonl.zst") as file:
        file.write(jsonl(records[:30]))
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(records[30:60]), "shards/b.parquet")
    Path("shards/page.warc").write_bytes(warc("<html><body><p>Fish &amp; chips</p></body></html>"))
    Path("web/c.jsonl.gz").write_bytes(gzip.compress(jsonl(records[60:])))
    assert b"\x1b[" in on_a_terminal("build", "shards/", "--index", "drawn", "--tokenizer", "bytes")
    with web_server("web") as url:
        cli("build", "shards/", f"{url}/c.jsonl.gz")
    cli("verify")
    with memindex.open("corpus.memindex") as index:
        assert index.info.documents == len(records) + 1
        assert index.count("Fish & chips") == 1
        assert index.tokenizer.fingerprint == GPT2_FINGERPRINT


def query():
    assert "id assert" in cli("match", "--", PASSAGE).stdout
    with memindex.open("corpus.memindex") as index:
        ids = index.tokenizer.encode(PASSAGE).tolist()[5:-5]
    assert memindex.longest_match([50_000, *ids, 50_000])[:2] == (1, len(ids))
    return ids


def matched_length(ids, address):
    return memindex.longest_match(ids, index=address).length


def serve(ids):
    command = [COMMAND, "serve", "--json", "--listen=127.0.0.1:0", "--metrics=127.0.0.1:0"]
    with (
        tempfile.TemporaryFile("a+") as log,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, env=LIST_IMPORTS) as server,
    ):
        try:
            check_server(ids, **json.loads(server.stdout.readline()))
        finally:
            server.terminate()
            server.wait()
            log.seek(0)
            without_import_lines(log.read())
    assert server.returncode == 0


def check_server(ids, listening, metrics, **_):
    with multiprocessing.get_context("spawn").Pool(3) as workers:
        lengths = workers.map(partial(matched_length, ids), [f"grpc://{listening}"] * 3)
    assert lengths == [len(ids)] * 3
    with grpc.insecure_channel(listening, [("grpc.enable_http_proxy", 0)]) as channel:
        health = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest())
        assert health.status == health.SERVING
        [listed] = reflection_pb2_grpc.ServerReflectionStub(channel).ServerReflectionInfo(
            iter([reflection_pb2.ServerReflectionRequest(list_services="")]),
            metadata=[("authorization", f"Bearer {cli('token', listening).stdout.strip()}")],
        )
        assert "memindex.v1.IndexService" in str(listed)
    assert b"memindex_" in build_opener(ProxyHandler({})).open(f"http://{metrics}/metrics").read()


def audit():
    edited = " ".join("zebra" if n % 30 == 29 else w for n, w in enumerate(PASSAGE.split(" ")))
    Path("generations.jsonl").write_bytes(jsonl([{"text": PASSAGE}, {"text": edited}]))
    cli("check", "generations.jsonl", "--near", "--out", "report")
    assert json.loads(Path("report/summary.json").read_text())["memorized_tokens"] > 100
    assert Path("report/near.jsonl").read_text()
    assert "</html>" in Path("report/report.html").read_text()


def page():
    with subprocess.Popen([COMMAND, "ui", "--port=0", "--json"], stdout=subprocess.PIPE) as server:
        try:
            url = json.loads(server.stdout.readline())["url"]
            form = urlencode({"text": PASSAGE}).encode()
            assert b'<mark class="copy">' in build_opener(ProxyHandler({})).open(url, form).read()
        finally:
            server.terminate()


def missing_extras_are_named():
    assert not any(map(find_spec, ("torch", "ray")))
    extract = ("extract", "--model", "gpt2", "--strategy", "repeat")
    assert "memindex[hf]" in cli(*extract, status=1).stderr
    ray = ("build", "shards/", "--tokenizer", "bytes", "--index", "other", "--ray", "auto")
    assert "memindex[ray]" in cli(*ray, status=1).stderr


def unused_dependencies():
    """Those that no command imported a module of."""
    for requirement in metadata.requires("memindex"):
        name = re.match(r"[\w.-]+", requirement)[0]
        with suppress(metadata.PackageNotFoundError):  # it is for another version of Python
            files = [str(file) for file in metadata.files(name) if file.suffix in (".py", ".so")]
            modules = {file.partition(".")[0].removesuffix("/__init__") for file in files}
            used = any(module.replace("/", ".") in imported for module in modules)
            if not used and "extra ==" not in requirement:
                yield name


def main():
    assert Path(memindex.__file__).is_relative_to(sys.prefix), memindex.__file__
    assert "serve" in cli("--help").stdout
    build()
    serve(query())
    audit()
    page()
    missing_extras_are_named()
    unused = list(unused_dependencies())
    assert not unused, f"the job does not use {unused}"


if __name__ == "__main__":
    main()
