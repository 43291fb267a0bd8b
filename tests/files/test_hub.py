"""`hf://`, with the hub's own client and a server on loopback that answers as the hub does."""

import json
import socket
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs

import huggingface_hub.constants
import huggingface_hub.file_download
import pytest

from memindex.errors import InputError
from memindex.files.account import Account
from memindex.files.records import records
from memindex.files.walking import walk

FILES = {f"data/{n}.jsonl": b'{"text": "%d"}' % n for n in range(40)}


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        if "/resolve/main/" in self.path:
            return self.reply("download", FILES[self.path.partition("/resolve/main/")[2]])
        if "/tree/main/data" in self.path:
            return self.reply("listing", list(map(self.entry, FILES)))
        if "/tree/main" in self.path:
            return self.reply("root", [self.entry("data")])
        return self.reply("repository", {"id": "o/r"})

    def do_POST(self):
        form = parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode())
        self.reply("one file", list(map(self.entry, form["paths"])))

    def entry(self, path):
        if path == "data":
            return {"type": "directory", "path": path, "oid": "0"}
        return {"type": "file", "path": path, "size": len(FILES[path]), "oid": self.server.version}

    def reply(self, kind, body):
        self.server.asked[kind] += 1
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.asked, server.version = Counter(), "1"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setattr(huggingface_hub.constants, "ENDPOINT", address)
        download = address + "/{repo_id}/resolve/{revision}/{filename}"
        # Older versions of the client keep a copy of this in the second module.
        for module in huggingface_hub.constants, huggingface_hub.file_download:
            monkeypatch.setattr(module, "HUGGINGFACE_CO_URL_TEMPLATE", download, raising=False)
        look_up = socket.getaddrinfo

        def look_up_here(host, port, *args, **options):
            assert (host, port) == server.server_address, "the client sought another server"
            return look_up(host, port, *args, **options)

        monkeypatch.setattr(socket, "getaddrinfo", look_up_here)
        monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", False)
        huggingface_hub.HfFileSystem.clear_instance_cache()
        assert huggingface_hub.HfFileSystem().endpoint == address
        yield server
        huggingface_hub.HfFileSystem.clear_instance_cache()
        server.shutdown()


@pytest.mark.parametrize("name", ["data", "data/*.jsonl"])
def test_a_folder_is_listed_once_and_a_change_is_noticed(hub, name):
    (listing,) = walk([f"hf://datasets/o/r/{name}"], Account()).values()
    files = list(map(listing.file, listing.paths))
    texts = [record["text"] for file in files for _, record in records(file)]
    for file in files:
        file.check_unchanged()
    assert (sorted(map(int, texts)), hub.asked["listing"]) == (list(range(40)), 1)
    hub.version = "2"
    with pytest.raises(InputError, match="changed"):
        files[0].check_unchanged()
