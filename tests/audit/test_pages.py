"""The report and `memindex ui`, in Chromium."""

import http.client
import json
import signal
import subprocess
import sys
from urllib.parse import urlsplit

import pytest
from audit.planting import CONTACT, MARKUP, SECRETS, book, novel

from memindex._core import audit as loops
from memindex.audit.evidence.sensitive import FLAGS, find_sensitive
from memindex.audit.report.highlighting import highlighted
from memindex.base.wording import percent
from memindex.ui.server import LONGEST_REQUEST


@pytest.mark.parametrize(
    ("text", "flags"),
    [
        ("Zoë <zoë.o'neil+x@mail.example.co.uk>", ["email"]),
        *((phone, ["phone"]) for phone in ("+44 20 7946 0958", "202-555-0143", "020 7946 0958")),
        ("key=AKIA" + "IOSFODNN7EXAMPLE", ["key"]),
        ("sk-" + "abcdefghij" * 3, ["key"]),
        ("-----begin rsa private " + "key-----\nmiie", ["key"]),
        ("x" * 23 + " q7Zx9Lm2Vb8Kc4Tn1Rw6Yd3H", ["key"]),
        ("x" * 23 + " q7Zx9Lm2Vb8Kc4Tn1Rw6Yd3 ", []),
        ("+1 234 5678", ["phone"]),
        ("da39a3ee5e6b4b0d3255bfef95601890afd80709", ["key"]),
        ("On 2024-01-15 at 12:30:45, v1.2.3 of 192.168.100.200 took 1234567890 ns", []),
        ("@decorator a @ b getX509CertificateFromKeyStore sun5i-a13-apb1-gates-clk", []),
    ],
)
def test_flags(text, flags):
    assert list(FLAGS[loops.inspect_texts([text])[1][0]]) == flags
    assert sorted({kind for _, _, kind in find_sensitive(text)}) == flags


def test_a_mask_survives_every_cut_and_highlight():
    text = "é mail zqj@zqj.zq now"
    for cut in range(len(text)):
        for shown in [(0, cut)], [(cut, 99)]:
            assert not set("zqj") & set(highlighted(text, [(cut, 99, "copy")], True, shown))


def test_the_report_shows_copies_beside_their_sources(check, index, tab):
    edited = book(500, 540) + " Zebra" + book(541, 580)
    result = check([novel(1, 20) + book(100, 200), edited], near=True, fail_above=0.01)
    tab.goto(result.page.as_uri())
    assert tab.asked == [result.page.as_uri()]
    tokens = result.summary["tokens"]
    shares = tab.locator(".tile strong").all_text_contents()[:2]
    assert shares == [percent((tokens - 20) / tokens), percent(100 / tokens)]
    assert tab.inner_text(".warning").startswith("The gate failed: more than 1%")
    assert tab.locator("svg.chart").count() == 3
    left, right = tab.locator("article").first.locator("mark").all()
    assert left.text_content() == right.text_content() == book(100, 200)
    assert left.bounding_box()["x"] + left.bounding_box()["width"] < right.bounding_box()["x"]
    assert tab.locator("mark.edit").all_text_contents() == ["Zebra", book(540, 541).strip()]
    for fact in index.info.fingerprint, index.info.tokenizer, "lower bound", "min-length 50":
        assert fact in tab.inner_text("main")
    tab.set_viewport_size({"width": 380, "height": 800})
    assert tab.evaluate("document.documentElement.scrollWidth") == 380


def test_markup_stays_text(check, tab):
    result = check([{"id": MARKUP, "text": MARKUP, "model": MARKUP}], group_by="model")
    tab.goto(result.page.as_uri())
    assert tab.title() == "Memorization report"
    assert tab.locator("script, img, bdi b").count() == 0
    visible = MARKUP.replace("\x1b", "\\x1b").replace("\u202e", "\\u202e")
    assert tab.locator("mark").all_text_contents() == [visible] * 2


def test_personal_data_is_masked_unless_asked_for(check):
    # The second copy starts after the secrets, which are then the context of its source.
    generations = [{"id": SECRETS[0], "text": CONTACT}, novel("b", 60)]
    result = check(generations)
    assert [span["flags"] for span in result.spans] == [["email", "phone", "key"], []]
    assert not any(secret[-8:] in result.page.read_text() for secret in SECRETS)
    assert SECRETS[2] not in json.dumps(result.summary)
    assert all(secret in check(generations, unmask=True).page.read_text() for secret in SECRETS)


@pytest.fixture(scope="module")
def ui(folder):
    command = [sys.executable, "-m", "memindex", "ui", "--index", folder, "--port", "0", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        yield json.loads(process.stdout.readline())["url"]
        process.send_signal(signal.SIGTERM)
        assert process.communicate(timeout=60)[1] == b""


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

    tab.fill("[name=text]", book(300, 310))
    tab.click("button")
    tab.wait_for_selector("text=The whole text is in the corpus")
    assert tab.text_content(".whole mark.match") == book(300, 310)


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
    connection = http.client.HTTPConnection(urlsplit(ui).netloc, timeout=60)
    connection.request("GET" if body is None else "POST", "/", body, headers)
    response = connection.getresponse()
    assert response.status == status
    assert (b"documents" in response.read()) == (status != 403)
    connection.close()
