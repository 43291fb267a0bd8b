"""Inputs behind URLs, on a loopback server and in an archive."""

import io
import re
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from corpus.reader import documents, documents_of, sources, texts, tokens
from corpus.sample_corpus import DOCUMENTS, SAMPLES, TEXTS

from memindex.corpus import split
from memindex.errors import InputError


class WholeFiles(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


class Ranges(WholeFiles):
    def send_head(self):
        wanted = re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
        if not wanted:
            return super().send_head()
        data = Path(self.translate_path(self.path)).read_bytes()
        first, last = int(wanted[1]), min(int(wanted[2]), len(data) - 1)
        self.send_response(206)
        self.send_header("Content-Range", f"bytes {first}-{last}/{len(data)}")
        self.send_header("Content-Length", str(last + 1 - first))
        self.end_headers()
        return io.BytesIO(data[first : last + 1])


class HangsUp(WholeFiles):
    def copyfile(self, source, output):
        output.write(source.readline())


@pytest.fixture
def serve():
    servers = []

    def start(handler):
        server = ThreadingHTTPServer(("127.0.0.1", 0), partial(handler, directory=SAMPLES))
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        servers.append(server)
        return f"http://127.0.0.1:{server.server_port}"

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.mark.parametrize("handler", [WholeFiles, Ranges])
@pytest.mark.parametrize(
    "name",
    ["datasets-arrow/", "datasets-padded", "dolma/part-0-00000.npy", "mds/", "pile/*.zst"],
)
def test_a_url_reads_as_its_file_does(handler, name, serve):
    parts = [part for source in sources(f"{serve(handler)}/{name}") for part in split(source, 200)]
    assert documents_of(parts) == documents(SAMPLES / name)


def test_a_password_or_signature_is_never_stored(serve):
    url = serve(Ranges).replace("//", "//user:secret@") + "/pile/00.jsonl.zst?signature=secret"
    assert texts(url) == TEXTS
    assert "secret" not in sources(url)[0].name
    with pytest.raises(InputError, match="404") as error:
        texts(url.replace("00.jsonl", "01.jsonl"))
    assert "secret" not in str(error.value)


def test_a_build_from_a_url(serve, cli):
    url = f"{serve(Ranges)}/pile/00.jsonl.zst"
    cli("build", url, "--tokenizer", "bytes")
    assert url in cli("locate", TEXTS[1]).stdout


def test_a_cut_transfer_is_an_error(serve):
    with pytest.raises(InputError, match=r"train\.jsonl"):
        texts(f"{serve(HangsUp)}/datasets-json/train.jsonl")


def test_a_folder_in_an_archive(tmp_path):
    archive = shutil.make_archive(tmp_path / "a", "zip", SAMPLES, "dolma")
    assert tokens(f"zip://dolma::{archive}") == DOCUMENTS


def test_an_unknown_scheme_is_named():
    with pytest.raises(InputError, match="nowhere"):
        texts("nowhere://a.jsonl")
