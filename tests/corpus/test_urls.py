"""Inputs behind URLs, on a loopback server and in an archive."""

import io
import re
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import fsspec
import pytest
from corpus.reader import documents, documents_of, lines, sources, texts, tokens
from corpus.sample_corpus import DOCUMENTS, SAMPLES, TEXTS
from fsspec.implementations.memory import MemoryFileSystem

import memindex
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


class RangesOfPile(Ranges):
    def send_head(self):
        return (Ranges if "pile" in self.path else WholeFiles).send_head(self)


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


def test_urls_that_differ_only_in_their_query_are_refused(serve):
    url = f"{serve(Ranges)}/pile/00.jsonl.zst?part="
    assert texts(url + "1", url + "1") == TEXTS
    with pytest.raises(InputError, match=r"00\.jsonl\.zst with different query strings"):
        texts(url + "1", url + "2")


def test_a_server_may_serve_ranges_of_only_some_files(serve):
    url = serve(RangesOfPile)
    assert texts(f"{url}/pile/00.jsonl.zst") == TEXTS
    assert tokens(f"{url}/dolma/part-0-00000.npy") == DOCUMENTS


def test_a_build_from_a_url(serve, tmp_path):
    url = f"{serve(Ranges)}/pile/00.jsonl.zst"
    with memindex.build(url, tmp_path / "index", tokenizer="bytes") as index:
        assert index.locate(TEXTS[1])[0].source == url


def test_a_cut_transfer_is_an_error(serve):
    with pytest.raises(InputError, match=r"train\.jsonl"):
        texts(f"{serve(HangsUp)}/datasets-json/train.jsonl")


def test_a_remote_folder_is_listed_once(tmp_path):
    listings = []

    class Hub(MemoryFileSystem):
        """It counts the times that a folder is listed."""

        protocol, store, pseudo_dirs = "hub", {}, [""]

        @classmethod
        def _strip_protocol(cls, path):
            return "/" + path.removeprefix("hub://").strip("/")

        def ls(self, path, **options):
            listings.append(path)
            return super().ls(path, **options)

    fsspec.register_implementation("hub", Hub, clobber=True)
    for number in range(40):
        Hub().pipe(f"/data/{number}.jsonl", lines({"text": f"row {number}"}))
    with memindex.build("hub://data", tmp_path / "index", tokenizer="bytes") as index:
        assert (index.info.documents, len(listings)) == (40, 1)


def test_a_folder_in_an_archive(tmp_path):
    archive = shutil.make_archive(tmp_path / "a", "zip", SAMPLES, "dolma")
    assert tokens(f"zip://dolma::{archive}") == DOCUMENTS


def test_an_unknown_scheme_is_named():
    with pytest.raises(InputError, match="nowhere"):
        texts("nowhere://a.jsonl")
