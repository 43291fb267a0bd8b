"""What each view shows."""

import re

import pytest
from audit.planting import (
    CONTACT,
    LICENCE,
    MARKUP,
    MEMO,
    SECRETS,
    book,
    novel,
    write_jsonl,
)
from ui.asking import ask, links

import memindex
from memindex.ui import UiServer

LICENSED = "".join(LICENCE[:4])


def follow(tab, selector):
    with tab.expect_navigation():
        tab.locator(selector).first.click()


def fits_a_phone(tab):
    tab.set_viewport_size({"width": 375, "height": 700})
    return tab.evaluate("document.documentElement.scrollWidth") == 375


def test_a_phrase_is_paged_and_opens_its_documents(ui, tab):
    tab.goto(ui)
    with tab.expect_navigation():
        tab.press("[name=text]", "a")
        tab.fill("[name=text]", LICENSED[2:-1])
        tab.press("[name=text]", "Enter")
    assert tab.inner_text("#documents") == tab.inner_text("#occurrences") == "1,000"
    assert tab.locator("article mark").all_text_contents() == [LICENSED[2:-1]] * 10
    assert tab.inner_text(".files > a").split() == ["b.jsonl", "1,000", "·", "100%"]
    follow(tab, "[rel=next]")
    tab.reload()
    rows = tab.locator("article header .lead").all_text_contents()
    first = int(rows[0].split()[-1])
    assert first in (10, 11)
    assert rows == [f"b.jsonl, row {row}" for row in range(first, first + 10)]
    assert fits_a_phone(tab)
    follow(tab, "article a")
    assert tab.text_content(".whole pre") == f"10{''.join(LICENCE)}"
    assert tab.text_content("#here") == LICENSED
    assert fits_a_phone(tab)
    assert all(url.startswith(ui.partition("?")[0]) for url in tab.asked)


def test_only_the_printed_link_has_the_token(ui, tab):
    bare, _, token = ui.partition("?token=")
    tab.goto(f"{ui}&text={LICENSED[2:30]}")
    follow(tab, "article a")
    assert [url for url in tab.asked if token in url] == tab.asked[:1]
    assert token not in tab.content() + tab.evaluate("document.cookie")
    # An address from the history is of no use without the cookie, which goes to no other folder.
    assert ask(tab.url)[0] == 403
    assert (len(tab.context.cookies(tab.url)), tab.context.cookies(bare)) == (1, [])


def test_an_answer_shows_the_sources_of_what_is_clicked(ui, tab):
    rare, edited = "".join(MEMO[50:58]), book(500, 540) + " Zebra" + book(541, 580)
    pasted = f"\n{book(0, 80)}\n{CONTACT}\n{novel(1, 5)}{rare}{novel(2, 5)}\n{edited}"
    tab.goto(ui)
    tab.fill("[name=text]", pasted)
    tab.click("summary:has-text('Prompt')")
    tab.fill("[name=prompt]", book(0, 20))
    follow(tab, "button")
    assert tab.input_value("[name=text]") == pasted
    assert tab.text_content(".whole mark.noise") == book(0, 20)
    assert tab.text_content(".whole mark.copy") == book(20, 80)
    assert tab.text_content(".whole mark.near") == edited
    assert tab.locator(".whole .mask").all_text_contents() == ["email", "phone", "key"]
    assert tab.locator(".drawer:visible").count() == 0
    tab.click(".whole mark.near")
    assert tab.inner_text(".drawer:visible mark.edit") == book(540, 541).strip()
    assert fits_a_phone(tab)
    tab.click(".drawer:visible .close")
    tab.click(f".whole mark.traced:has-text('{rare.strip()}')")
    tab.reload()
    assert tab.inner_text(".drawer:visible article a") == "memo"
    follow(tab, ".drawer:visible article a")
    assert tab.text_content("#here") == rare


@pytest.fixture(scope="module")
def odd(tmp_path_factory):
    folder = tmp_path_factory.mktemp("odd")
    records = [
        {"id": MARKUP, "text": MARKUP, "meta": {MARKUP: MARKUP}},
        {"id": "long", "text": "".join(f"line {n}, " for n in range(1200)), "url": SECRETS[0]},
        {"text": "two\r\nlines"},
        {"text": "two\nlines"},
    ]
    corpus = write_jsonl(folder / "<img src=x>[1].jsonl", records)
    memindex.build(folder, folder / "i", tokenizer="bytes", field="text").close()
    assert corpus.exists()
    with UiServer(folder / "i") as server:
        yield server.url


def test_markup_stays_text(odd, tab):
    for fields in (
        {"text": "onerror", "also": "<script>", "without": '"><img src=x>'},
        {"text": MARKUP, "prompt": "</textarea><img src=x>", "view": "answer"},
        {"text": "x", "source": "<img src=x>"},
        {"document": 0},
    ):
        page = ask(odd, fields)[1]
        tab.set_content(page)
        assert (tab.locator("img").count(), tab.locator("script").count()) == (0, 1)
        assert "&lt;img" in page
    assert "\\u202e" in tab.inner_text(".whole")
    assert "\\u202e" in tab.inner_text(".about")


def figures(page):
    return [int(n.replace(",", "")) for n in re.findall(r'id="(?:doc|occ)\w+">([\d,]+)', page)]


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"text": "ital of Assy"}, [1, 1]),
        ({"text": "ital of Assy", "words": 1}, []),
        ({"text": "CAPITAL of assyria"}, []),
        ({"text": "CAPITAL of assyria", "ignore_case": 1}, [1, 1]),
        ({"text": "Assyria", "either": [book(0, 5), LICENSED]}, [1002, 1002]),
        ({"text": "Assyria", "either": LICENSED, "source": "*a.jsonl"}, [1, 1001]),
        ({"text": LICENSED, "also": "99"}, [19, 1000]),
        ({"text": LICENSED, "without": "99"}, [981, 1000]),
        ({"text": book(0, 3), "also": book(90, 93), "within": 90}, [1, 1]),
        ({"text": book(0, 3), "also": book(90, 93), "within": 89}, []),
    ],
)
def test_documents_and_occurrences_are_counted(ui, fields, expected):
    status, page = ask(ui, fields)
    assert (status, figures(page)) == (200, expected)
    assert ("Not in the corpus" in page) == (not expected and "also" not in fields)


def test_a_line_break_stands_for_both_kinds_and_a_file_can_be_chosen(odd):
    page = ask(odd, {"text": "two\r\nlines"})[1]
    assert figures(page) == [2, 2]
    assert figures(ask(links(odd, page, "source=")[0])[1]) == [2, 2]


def test_every_place_in_a_document_can_be_reached(odd):
    page = ask(odd, {"text": "00, "})[1]
    assert page.count('class="place"') == 3
    page = ask(links(odd, page, "only=")[0])[1]
    assert re.findall(r'(\d+)<mark class="copy">', page) == [str(n) for n in range(1, 12)]
    page = ask(odd, {"text": "line ", "only": 1, "page": 2})[1]
    assert re.findall(r"</mark>(\d+)", page) == [str(n) for n in range(20, 40)]


def test_a_long_document_is_read_in_parts_that_join_up(odd):
    page, parts = ask(odd, {"document": "long"})[1], []
    assert "email</span>" in page
    assert SECRETS[0] not in page
    while True:
        parts += re.findall(r'whole"><pre[^>]*>\n(?:<span.*?/span>)?([^<]*)', page)
        if 'rel="next"' not in page:
            break
        page = ask(links(odd, page, "start=")[-1])[1]
    assert len(parts) == 4
    assert "".join(parts) == "".join(f"line {n}, " for n in range(1200))


@pytest.mark.parametrize(
    "fields", [{"text": "or call"}, {"text": CONTACT.partition(SECRETS[0])[0]}, {"document": 4}]
)
def test_personal_data_is_masked_unless_asked_for(ui, fields):
    assert SECRETS[0] not in ask(ui, fields)[1]
    assert SECRETS[0] in ask(ui, fields | {"unmask": 1})[1]


def test_a_long_text_has_a_short_address(ui):
    page = ask(ui, {"text": book(0, 1000) * 3})[1]
    assert max(map(len, links(ui, page, "?"))) < 300
    assert "100%" in ask(links(ui, page, "view=answer")[0])[1]


def test_a_sentence_too_short_for_a_copy_is_still_found_whole(ui):
    assert "The whole text is in the corpus" in ask(ui, {"text": book(0, 20)[3:-1]})[1]
    assert "The whole text is in the corpus" not in ask(ui, {"text": book(0, 20) + " Zebra"})[1]


def test_each_term_is_shown_in_its_document(odd):
    page = ask(odd, {"text": "line ", "also": "1199"})[1]
    assert re.findall(r'<mark class="copy">([^<]*)', page) == ["line ", "line ", "1199"]
