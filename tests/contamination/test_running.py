"""The ways to run a search give the same results, and what is written for people."""

import pickle

import pytest
from serving import ThreadServer

import memindex
from memindex.contamination.layouts import Parts
from memindex.contamination.search import Search
from memindex.errors import ArgumentError
from memindex.text import load_tokenizer


@pytest.fixture
def planted(words, jsonl):
    items = [{"id": n, "question": words(30), "answer": words(9)} for n in range(4)]
    texts = [
        words(50),
        "",
        items[0]["question"] + " " + items[0]["answer"],
        "lorem ipsum " * 100_000 + items[1]["question"],
    ]
    for part in range(2):
        rows = [{"id": f"{part}-{n}", "text": text} for n, text in enumerate(texts)]
        folder = jsonl(f"corpus/{part}.jsonl", rows).parent
    return jsonl("quiz.jsonl", items), folder


def test_an_index_a_server_and_shares_give_what_one_pass_gives(tmp_path, search, planted):
    benchmark, corpus = planted
    expected = search(benchmark, corpus)
    assert [d["id"] for d in expected.documents] == ["0-2", "0-3", "1-2", "1-3"]
    assert [(i["documents"], i["answer_found"]) for i in expected.items[:2]] == [
        (2, True),
        (2, False),
    ]
    for share in range(2):
        options = {"corpus": corpus, "out": tmp_path / "out", "task": (share, 2)}
        assert memindex.find_contamination(benchmark, **options) is None
    assert search(benchmark, corpus) == expected
    assert search(benchmark, corpus, tokenizer="openai-community/gpt2") == expected
    with memindex.build(corpus, tmp_path / "index") as index:
        assert search(benchmark, index=index) == expected
    with ThreadServer(tmp_path / "index") as server:
        assert search(benchmark, index=server.url) == expected


def test_a_filter_means_the_same_in_another_process(words):
    search = Search(
        [("quiz", Parts(words(20))), ("quiz", Parts("Why?"))], load_tokenizer("bytes"), 2
    )
    copy = pickle.loads(pickle.dumps(search))
    assert (copy.stamp, copy.items.too_short) == (search.stamp, [False, True])


def test_options_that_would_do_nothing_are_refused(search, planted, tmp_path):
    benchmark, corpus = planted
    for options, message in [
        ({"texts": corpus, "index": "index"}, "either"),
        ({"index": "index", "clean": tmp_path / "clean"}, "memindex remove --documents"),
        ({"index": "index", "eos": 0}, "--eos is only for --corpus"),
    ]:
        with pytest.raises(ArgumentError, match=message):
            search(benchmark, **options)


def test_the_report_shows_items_as_text(search, words):
    question = f"<script>alert(1)</script> {words(20)} ann.lee@example.org {words(9)}"
    found = search([{"benchmark": "<i>quiz", "id": "<b>", "question": question}], [question])
    assert found.report.count(question.split()[5]) >= 2
    assert "&lt;i&gt;quiz" in found.report
    assert not any(raw in found.report for raw in ("<script>", "<i>quiz", "ann.lee"))


def test_the_command(cli, planted, tmp_path):
    lines = cli(
        "contamination", "quiz.jsonl", "--corpus", "corpus", "--clean", "clean"
    ).stdout.splitlines()
    assert lines[1].split() == ["quiz", "4", "0", "2", "50%", "1", "2", "2"]
    assert lines[3] == "Items are in 4 of 8 documents."
    assert (tmp_path / "clean" / "1.jsonl").read_text().count("\n") == 2


def test_an_out_folder_may_start_at_home(tmp_path, monkeypatch, words, jsonl):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    benchmark = jsonl("quiz.jsonl", [{"question": words(30)}])
    corpus = jsonl("corpus.jsonl", [{"text": words(50)}])
    memindex.find_contamination(benchmark, corpus=corpus, out="~/found")
    assert (tmp_path / "home/found/summary.json").exists()
    assert not (tmp_path / "~").exists()
