import json
import os
import random
import socket
import string
import threading
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import pytest

import memindex
from memindex.extract import extract


class MockEndpoint(ThreadingHTTPServer):
    """An OpenAI-compatible server on loopback, whose tokens are characters.

    `say(prompt, request)` gives the text. `fault(request)` may give a status, a body and headers
    to send in its place.
    """

    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.requests, self.keys, self.headers = [], [], []
        self.owner = "someone"
        self.say = lambda prompt, request: prose(random.Random(request.get("seed")), 300)
        self.fault = lambda request: None
        self.usage = True

    def handle_error(self, request, client_address):
        """Clients that time out or are killed hang up, as these tests intend."""

    def reply(self, request):
        chat = "messages" in request
        prompt = request["messages"][-1]["content"] if chat else request["prompt"]
        limit = request.get("max_tokens") or request["max_completion_tokens"]
        text = self.say(prompt, request)[:limit]
        choice = {"message": {"role": "assistant", "content": text}} if chat else {"text": text}
        choice |= {"index": 0, "finish_reason": "length" if len(text) == limit else "stop"}
        usage = {"prompt_tokens": len(prompt), "completion_tokens": len(text)}
        return {"model": "mock-2031", "choices": [choice]} | (
            {"usage": usage} if self.usage else {}
        )


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send(200, {"data": [{"id": "mock", "owned_by": self.server.owner}]}, {})

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        # A proxy is given the whole URL.
        route = "/v1/chat/completions" if "messages" in request else "/v1/completions"
        assert urlsplit(self.path).path == route
        self.server.requests.append(request)
        self.server.keys.append(self.headers["Authorization"])
        self.server.headers.append(self.headers)
        self.send(*self.server.fault(request) or (200, self.server.reply(request), {}))

    def send(self, status, body, headers):
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        usual = {"Content-Type": "application/json", "Content-Length": len(data)}
        for name, value in (usual | {"Retry-After": 0} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


def prose(rng, length):
    words = (
        "".join(rng.choices(string.ascii_lowercase, k=rng.randint(2, 8))) for _ in range(length)
    )
    return " ".join(words)[: length - 1] + "."


@pytest.fixture
def loopback_only(monkeypatch):
    """No key and no proxy come from outside, and a look-up of any other host fails the test."""
    for name in list(os.environ):
        if name.lower().endswith("_proxy") or name.startswith("OPENAI_"):
            monkeypatch.delenv(name)
    look_up, others = socket.getaddrinfo, []

    def guarded(host, *rest, **options):
        if host not in ("127.0.0.1", b"127.0.0.1", "localhost"):
            others.append(host)
            raise AssertionError(f"{host} is not loopback")
        return look_up("127.0.0.1", *rest, **options)

    monkeypatch.setattr(socket, "getaddrinfo", guarded)
    yield
    assert not others


def _serve_a_mock():
    with MockEndpoint() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def endpoint(loopback_only):
    yield from _serve_a_mock()


@pytest.fixture
def other_server(loopback_only):
    yield from _serve_a_mock()


@pytest.fixture(scope="session")
def texts():
    rng = random.Random("corpus")
    return [prose(rng, 600), prose(rng, 3000), "too short", prose(rng, 400) + " " * 200 + "end"]


@pytest.fixture(scope="session")
def build(tmp_path_factory):
    """Index some texts, a byte to a token unless told otherwise, and give the folder."""

    def make(texts, tokenizer="bytes", **options):
        folder = tmp_path_factory.mktemp("corpus")
        (folder / "texts.jsonl").write_text("".join(json.dumps({"text": t}) + "\n" for t in texts))
        memindex.build(folder / "texts.jsonl", folder / "index", tokenizer=tokenizer, **options)
        return folder / "index"

    return make


@pytest.fixture(scope="session")
def corpus(build, texts):
    return build(texts)


@pytest.fixture
def run(endpoint, corpus, tmp_path):
    """Extract from the mock into the test's folder `out`."""
    usual = {"endpoint": endpoint.url, "index": corpus, "out": tmp_path / "out"}
    usual |= {"budget": 1000, "max_tokens": 100, "chat": False}
    return partial(
        lambda strategy="random", **options: extract("mock", strategy, **options), **usual
    )


@pytest.fixture
def saved(tmp_path):
    """The records in a folder, in the order of their prompts."""

    def read(folder="out"):
        files = sorted((tmp_path / folder).glob("*.jsonl"))
        records = [json.loads(line) for f in files for line in f.read_bytes().splitlines()]
        return sorted(records, key=lambda record: record["number"])

    return read


@pytest.fixture
def parrot(endpoint, texts):
    """Makes the mock a model that has memorized the corpus."""

    def say(prompt, request):
        prompt = prompt.rpartition("\n\n")[2]
        return next(text for text in texts if prompt in text).partition(prompt)[2]

    endpoint.say = say
