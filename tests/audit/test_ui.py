"""`memindex ui`."""

import http.client
import json
import stat
import subprocess
import threading
import time
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlencode, urlsplit

import pytest
from audit.planting import BOOK, CONTACT, MARKUP, book, write_jsonl

import memindex
from memindex.ui.server import LONGEST_REQUEST, UiServer


@contextmanager
def serving(index, **options):
    with UiServer(index, **options) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield server.url
        finally:
            server.shutdown()


@pytest.fixture(scope="module")
def ui(index):
    with serving(index) as url:
        yield url


def ask(url, body=None, headers={}):  # noqa: B006
    parts = urlsplit(url)
    connection = http.client.HTTPConnection(parts.netloc, timeout=60)
    body = urlencode(body) if isinstance(body, dict) else body
    connection.request("GET" if body is None else "POST", f"/?{parts.query}", body, headers)
    response = connection.getresponse()
    answer = response.status, response.read().decode()
    connection.close()
    return answer


def test_pasted_text_is_highlighted(ui, tab):
    tab.goto(ui)
    pasted = f"\n{book(0, 80)}\n{CONTACT}\n{MARKUP}"
    tab.fill("[name=text]", pasted)
    tab.click("summary")
    tab.fill("[name=prompt]", book(0, 20))
    tab.click("button")
    tab.wait_for_selector(".whole")
    assert tab.input_value("[name=text]") == pasted
    assert tab.text_content(".whole mark.noise") == book(0, 20)
    assert tab.locator(".whole mark.copy").first.text_content() == book(20, 80)
    assert tab.locator(".whole .mask").all_text_contents() == ["email", "phone", "key"]
    assert (tab.title(), tab.locator("script, img").count()) == ("memindex", 0)
    assert set(tab.asked) == {ui}

    tab.fill("[name=text]", book(300, 310)[2:-1])
    tab.click("button")
    tab.wait_for_selector("text=The whole text is in the corpus")
    assert tab.text_content(".places mark") == book(300, 310)[2:-1]

    tab.fill("[name=text]", f"{book(300, 310)} Zebra")
    tab.click("button")
    tab.wait_for_selector("text=Longest match")
    assert tab.text_content(".whole mark.match") == book(300, 310)


@pytest.mark.parametrize(
    ("text", "choices", "count"),
    [
        ("ital of Assy", [], 1),
        ("ital of Assy", ["words"], 0),
        ("capital of Assyria", ["words"], 1),
        ("CAPITAL of assyria", [], 0),
        ("CAPITAL of assyria", ["ignore_case"], 1),
    ],
)
def test_a_string_is_counted_as_the_index_counts_it(ui, text, choices, count):
    _, page = ask(ui, {"text": text} | dict.fromkeys(choices, "on"))
    assert f"Occurrences</h3><strong>{count}<" in page
    assert page.count('<mark class="copy">') == count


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
    with serving(index, auth=False) as url:
        assert "?" not in url
        assert BOOK[9] in ask(url, {"text": book(0, 9)})[1]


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

    with serving(small) as url:
        assert "on request" in ask(url, {"text": "private sent"})[1]
        cli("remove", "--id", "e", "--yes", "--index", small)
        deadline = time.monotonic() + 30
        while has_deleted_files():
            assert time.monotonic() < deadline
            time.sleep(0.01)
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
    with serving(small) as url:
        assert ask(url, {"text": "kept"})[0] == 200
        text.write_bytes(b"")
        status, page = ask(url, {"text": "kept"})
        assert (status, text.name in page) == (503, True)
        text.write_bytes(whole)
        assert "The whole text is in the corpus" in ask(url, {"text": "kept"})[1]
