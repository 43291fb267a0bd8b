import json

import pytest
from click.testing import CliRunner

import memindex
from memindex.cli import commands
from memindex.errors import ArgumentError

TEXTS = ["cat and dog", "cat or bird\x1b[2J", "dog OR fish", "a cat, a dog, a bird"]


@pytest.fixture(scope="module")
def ask(tmp_path_factory):
    folder = tmp_path_factory.mktemp("search") / "index"
    memindex.build(texts=TEXTS, index=folder, tokenizer="bytes", ids=["2", "b", "77", None]).close()

    def run(*arguments):
        given = [*map(str, arguments), "--index", str(folder)]
        return CliRunner().invoke(commands, given, catch_exceptions=False).stdout

    return run


@pytest.mark.parametrize(
    ("words", "documents"),
    [
        ("cat dog", [0, 3]),
        ("cat AND dog --within 7", [3]),
        ("dog OR bird cat", [0, 1, 3]),
        ("dog NOT bird OR fish", [0]),
        ("cat AND NOT bird dog", [0]),
        ("cat --exclude dog", [1]),
        ("OR --literal", [2]),
        ("--tokens 99,97,116 --skip 1 --limit 1", [1]),
    ],
)
def test_operators(ask, words, documents):
    assert json.loads(ask("search", *words.split(), "--json"))["documents"] == documents


@pytest.mark.parametrize("words", ["OR cat", "cat OR", "cat OR NOT dog", "AND"])
def test_a_misplaced_operator_is_refused(ask, words):
    with pytest.raises(ArgumentError, match="--literal"):
        ask("search", *words.split())


def test_snippets_and_paging(ask):
    assert ask("search", "bird", "--limit", 1).splitlines() == [
        "document 1: <memory>, row 1, id b",
        "    token 7: cat or «bird»\\x1b[2J",
        "2 documents, 1 to 1 listed; --skip 1 lists the next",
    ]


def test_export_writes_every_match_and_replaces_only_an_export(ask, tmp_path):
    path = tmp_path / "found.jsonl"
    for term in ("dog", "cat"):
        ask("search", term, "--limit", 1, "--export", path)
        rows = list(map(json.loads, path.read_text().splitlines()))
        assert [row["text"] for row in rows] == [text for text in TEXTS if term in text]
    assert ask("search", "cat", "--export", "-") == path.read_text()
    path.write_text('{"text": "mine"}')
    with pytest.raises(ArgumentError, match="no earlier export"):
        ask("search", "cat", "--export", path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ['{"text": "mine"}']


def test_trace(ask):
    assert '" a dog, a ": 1 occurrence in 1 document' in ask("trace", "Not a dog, a cow")
    (span,) = json.loads(ask("trace", "Not a dog, a cow", "--json"))["spans"]
    assert (span["char_start"], span["sources"][0]["document"]) == (3, 3)


def test_a_list_gives_a_row_for_each_line(ask, tmp_path):
    (listed := tmp_path / "list.txt").write_bytes(b"\xef\xbb\xbfcat\r\n\r\ndog OR\r\nzzz\r\n")
    rows = map(json.loads, ask("search", "dog", "--queries", listed, "--json").splitlines())
    found = [(row["query"], row["documents"]) for row in rows]
    assert found == [("cat", [0, 3]), ("dog OR", [2]), ("zzz", [])]
    first, _, last = ask("search", "--queries", listed, "--limit", 1).splitlines()
    assert first.startswith('"cat": 3 documents; ')
    assert (first.endswith("id 2; …"), last) == (True, '"zzz": 0 documents')
    rows = list(map(json.loads, ask("trace", "--queries", listed, "--json").splitlines()))
    assert rows[1] == {"query": "dog OR"} | json.loads(ask("trace", "dog OR", "--json"))
    assert '"dog OR" in 1 document, such as ' in ask("trace", "--queries", listed)


def test_show_takes_an_id(ask):
    for arguments, number in (["b"], 1), ([2], 2), ([2, "--id"], 0), ([77], 2):
        assert json.loads(ask("show", *arguments, "--json"))["document"] == number
