"""The report, in Chromium."""

import json

import pytest
from audit.planting import CONTACT, MARKUP, SECRETS, book, novel

from memindex._core import audit as loops
from memindex.base.sensitive import FLAGS, find_sensitive
from memindex.base.wording import percent
from memindex.pages.highlighting import Mark, highlighted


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
            pieces = highlighted(text, [Mark(cut, 99, "copy")], True, shown)
            assert not set("zqj") & set("".join(piece.text for piece in pieces))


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
