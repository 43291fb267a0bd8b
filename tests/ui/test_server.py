"""Who may use the page, and how it follows its index."""

import json
import socket
import stat
import subprocess
import threading
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from audit.planting import BOOK, book, write_jsonl
from serving import ThreadServer, wait_until
from ui.asking import ask, links

import memindex
from memindex.index.backend import cancellation
from memindex.ui import server as ui_server
from memindex.ui.server import LONGEST_REQUEST, UiServer


@pytest.mark.parametrize(
    ("headers", "body", "status"),
    [
        ({}, "text=hello", 200),
        ({"Host": "localhost:9000", "Origin": "http://localhost:9000"}, "text=hello", 200),
        ({"Host": "other.example"}, None, 403),
        ({"Host": "localhost.other.example"}, None, 403),
        ({"Origin": "http://other.example"}, "", 403),
        ({"Origin": "http://127.0.0.1:1"}, "", 403),
        ({"Origin": "null"}, "", 403),
        ({}, "text=hello&min_length=0", 400),
        ({}, "text=hello&min_length=many", 400),
        ({}, b"text=\xff", 400),
        ({}, "text=hello&source=nowhere", 400),
        ({}, "document=99999", 400),
        ({}, "document=unknown", 400),
        ({}, "kept=0123", 400),
        ({}, "text=the&page=999999999999999", 200),
        ({}, "text=the&only=1&page=999999999999999", 200),
        ({}, "document=0&at=999999999999999&length=5", 200),
        pytest.param({}, "x" * (LONGEST_REQUEST + 1), 413, id="too long"),
    ],
)
def test_only_its_own_page_is_served(ui, headers, body, status):
    answer, page = ask(ui, body, headers)
    assert answer == status
    assert ("<form" in page) == (status != 403)


def test_it_is_closed_without_the_token(ui, index):
    bare = ui.partition("?")[0]
    for url in bare, f"{bare}?token=", ui[:-1], f"{ui}0", f"{bare}?token=%ff":
        for body in None, {"text": book(0, 9)}:
            status, page = ask(url, body)
            assert (status, BOOK[9] in page) == (403, False)
    with UiServer(index, auth=False) as server:
        url = server.url
        assert "?" not in url
        assert BOOK[9] in ask(url, {"text": book(0, 9)})[1]
        for site, status in ("none", 200), ("same-site", 403), ("cross-site", 403):
            assert ask(f"{url}?text=a", headers={"Sec-Fetch-Site": site})[0] == status


def test_the_command_prints_a_link_and_keeps_its_token_private(memindex_program, folder):
    command = [memindex_program, "ui", "--index", folder, "--port", "0", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            printed = json.loads(process.stdout.readline())
            file = Path(printed["token_file"])
            assert printed["url"].endswith(f"?token={file.read_text()}")
            assert stat.S_IMODE(file.stat().st_mode) == 0o600
            assert ask(printed["url"])[0] == 200
        finally:
            process.terminate()
        assert process.communicate(timeout=60)[1] == b""
    assert not file.exists()


@pytest.fixture
def small(tmp_path):
    records = [{"id": "e", "text": "a private sentence, erased on request"}, {"text": "kept words"}]
    corpus = write_jsonl(tmp_path / "a.jsonl", records)
    memindex.build(corpus, tmp_path / "small", tokenizer="bytes").close()
    return tmp_path / "small"


def test_it_follows_commits_and_lets_go_of_erased_text(small, cli, tmp_path):
    def has_deleted_files():
        lines = Path("/proc/self/maps").read_text().splitlines()
        return any(str(small) in line and "(deleted)" in line for line in lines)

    with UiServer(small) as server:
        url = server.url
        assert "on request" in ask(url, {"text": "private sent"})[1]
        cli("remove", "--id", "e", "--yes", "--index", small)
        wait_until(lambda: not has_deleted_files())
        assert "on request" not in ask(url, {"text": "private sent"})[1]
        cli(
            "add",
            write_jsonl(tmp_path / "b.jsonl", [{"text": "brand-new words"}]),
            "--index",
            small,
        )
        assert "brand-" in ask(url, {"text": "new words"})[1]


def test_damage_is_reported_and_it_recovers(small):
    [text] = small.glob("*.text")
    whole = text.read_bytes()
    with UiServer(small) as server:
        url = server.url
        assert ask(url, {"text": "kept"})[0] == 200
        text.write_bytes(b"")
        status, page = ask(url, {"text": "kept"})
        assert (status, text.name in page) == (503, True)
        text.write_bytes(whole)
        assert " words" in ask(url, {"text": "kept"})[1]


def test_a_link_never_opens_another_document_after_a_commit(small):
    with UiServer(small) as server:
        page = ask(server.url, {"text": "private"})[1]
        link = links(server.url, page, "document=0")[0]
        assert "on request" in ask(link)[1]
        memindex.remove(small, ids="e")
        status, page = ask(link)
        assert (status, "kept words" in page, "index has changed" in page) == (400, False, True)


def test_every_view_works_on_a_remote_index(index):
    views = {"text": book(5, 8)}, {"text": book(0, 80) + " Zebra" + book(200, 206)}, {"document": 0}
    with ThreadServer(index.folder) as remote, UiServer(remote.url) as server:
        for view in views:
            status, page = ask(server.url, view)
            assert (status, BOOK[4] in page, "<bdi>book</bdi>" in page) == (200, True, True)


def test_a_search_is_cancelled_when_the_browser_leaves(ui, monkeypatch):
    started, stopped = threading.Event(), threading.Event()

    def endless(*_):
        started.set()
        wait_until(lambda: cancellation.get().cancelled)
        stopped.set()
        raise memindex.errors.CancelledError

    monkeypatch.setattr(ui_server, "phrase_view", endless)
    parts = urlsplit(ui)
    with socket.create_connection((parts.hostname, parts.port)) as browser:
        browser.sendall(f"GET /?{parts.query}&text=a HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
        assert started.wait(30)
        assert not stopped.is_set()
    assert stopped.wait(30)
