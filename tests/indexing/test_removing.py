import json
from pathlib import Path

import pytest
from indexing.helpers import (
    INDEX,
    documents,
    files,
    finished_shards,
    info,
    shards,
    texts,
    write_jsonl,
)

import memindex

RECORDS = {
    "in/a.jsonl": [
        {"id": "a0", "text": "A letter to Jane Doe about her account."},
        {"id": "a1", "text": "The usual licence."},
        {"id": "a2", "text": "Nothing personal here."},
    ],
    "in/b.jsonl": [
        {"id": "b0", "text": "SIGNED, JANE\n   DOE"},
        {"id": "b1", "text": "An unsigned note.", "metadata": {"author": "Ｊane Doe"}},
        {"id": "b2", "text": "The usual licence."},
    ],
    "in/c.jsonl": [
        {"id": "c0", "text": "Mary-Jane Doering is someone else, but the letters are there."}
    ],
}
ALL = [record["id"] for records in RECORDS.values() for record in records]


@pytest.fixture(autouse=True)
def reader(_in_the_test_folder):
    for path, records in RECORDS.items():
        write_jsonl(path, records)
    return memindex.build("in", tokenizer="bytes", shard_tokens=80)


def ids():
    return [document[2] for document in documents()]


def without(*gone):
    return [name for name in ALL if name not in gone]


@pytest.mark.parametrize(
    ("conditions", "gone"),
    [
        ({"ids": "a2"}, ["a2"]),
        ({"ids": ["a1", "absent"]}, ["a1"]),
        ({"sources": "in/b.jsonl"}, ["b0", "b1", "b2"]),
        ({"sources": Path("./in/../in/c.jsonl")}, ["c0"]),
        ({"sources": "*/[ac].jsonl"}, ["a0", "a1", "a2", "c0"]),
        ({"sources": "in/c.*"}, ["c0"]),
        ({"sources": "in/"}, ALL),
        ({"sources": "in/a"}, []),
        ({"containing": "Jane Doe"}, ["a0", "b0", "b1", "c0"]),
        ({"containing": "author"}, []),
        ({"ids": "a0", "sources": None, "containing": None}, ["a0"]),
        ({"containing": ["LICENCE"], "ids": "c0"}, ["a1", "b2", "c0"]),
    ],
)
def test_the_right_documents_go_and_stay_gone(conditions, gone, reader):
    before = documents()
    receipt = memindex.remove(**conditions)
    assert [document.id for document in receipt.documents] == gone
    assert documents() == [document for document in before if document[2] not in gone]
    assert (info().fingerprint != reader.info.fingerprint) == bool(gone)
    assert reader.count("to Jane Doe") == 1
    assert memindex.verify()
    for again in (memindex.add, memindex.build):
        again("in", tokenizer="bytes")
        assert ids() == without(*gone)
    memindex.build("in", tokenizer="bytes", overwrite=True)
    assert ids() == without(*gone)


def test_no_file_keeps_the_text_its_labels_or_the_request():
    secrets = ["her account", "in/a.jsonl", "Ｊane"]

    def traces():
        stored = b"".join(path.read_bytes() for path in INDEX.iterdir())
        return [s for s in secrets if s.encode() in stored or s.encode("utf-16-le") in stored]

    memindex.add("in/a.jsonl")
    memindex.build("in", tokenizer="bytes", overwrite=True, task="0/1")  # leaves another copy
    assert traces() == secrets
    memindex.remove(sources="in/a.jsonl", containing="Ｊane Doe")
    assert traces() == []


def test_a_build_is_up_to_date_once_an_erased_input_has_been_deleted():
    memindex.remove(sources="in/b.jsonl")
    Path("in/b.jsonl").unlink()
    assert memindex.build("in", tokenizer="bytes").info.documents == 4


def test_only_the_shards_affected_are_rewritten():
    before = shards()
    assert memindex.remove(ids="a0").shards == 1
    assert (shards()[0] != before[0], shards()[1:]) == (True, before[1:])


def test_erased_text_does_not_return_under_another_name_or_tokenizer():
    memindex.remove(ids="a0")
    text = RECORDS["in/a.jsonl"][0]["text"]
    memindex.add(write_jsonl("copy.jsonl", ["before", text, "after"]))
    memindex.add([list(text.encode())])
    assert texts()[-2:] == ["before", "after"]
    memindex.build("copy.jsonl", tokenizer="bytes", fold=True, overwrite=True)
    assert texts() == ["before", "after"]


def test_text_is_found_whatever_its_tokens(caplog):
    caplog.set_level("INFO")
    index = memindex.build("in", "gpt2")
    assert "GPT-2" in caplog.text
    assert index.count(index.tokenizer.encode("Jane Doe")) == 0
    assert len(memindex.remove("gpt2", containing="Jane Doe").documents) == 4
    memindex.build("in", "gpt2", tokenizer="bytes", overwrite=True)
    assert [document[2] for document in documents("gpt2")] == ["a1", "a2", "b2"]


def test_a_request_that_matches_nothing_spares_unfinished_work():
    memindex.add([[1, 2]], task="0/1")
    finished = finished_shards()
    assert memindex.remove(ids="mistyped").status == "nothing matched"
    memindex.add([[1, 2]])
    assert finished == {shards()[-1]}


def test_a_copy_that_stays_is_reported():
    assert memindex.remove(ids="a1").still_present == 1
    assert memindex.remove(ids="b2").still_present == 0
    memindex.add(texts=["The usual licence."])
    assert memindex.open().count("licence") == 0


def test_the_command_shows_what_would_go_and_asks(cli):
    before, remove = files(), ["remove", "--id", "b1"]
    assert "in/b.jsonl, row 1, id b1" in cli(*remove, "--dry-run").stdout
    assert "id b1" in cli(*remove, input="n\n", status=1).stderr
    assert "--yes" in cli(*remove, input="", status=2).stderr
    assert files() == before
    done = cli(*remove, input="y\n")
    assert "Erased 1 document (17 tokens)" in done.stdout
    assert info().fingerprint in done.stdout
    assert "Audits can no longer see" in done.stderr
    receipt = json.loads(cli("remove", "--id", "a0", "--id", "a2", "--yes", "--json").stdout)
    assert [document["document"] for document in receipt["documents"]] == [0, 2]


@pytest.mark.parametrize("conditions", [{}, {"containing": " "}, {"sources": ""}])
def test_an_empty_condition_erases_nothing(conditions):
    with pytest.raises(ValueError, match="--source"):
        memindex.remove(**conditions)
    assert ids() == ALL


@pytest.mark.parametrize("text", [b"Jane", [None], [7]])
def test_only_text_is_sought(text):
    with pytest.raises(TypeError, match="must hold strings"):
        memindex.remove(containing=text)


def test_an_empty_id_is_an_id():
    memindex.add(texts=["empty", "none", "rewritten"], ids=["", None, "x"])
    memindex.remove(ids="x")
    assert ids()[-2:] == ["", None]
    assert len(memindex.remove(ids="").documents) == 1
    assert texts()[-1] == "none"


def test_none_is_not_a_text_to_erase():
    memindex.add(texts=["None of this was asked for."])
    assert len(memindex.remove(ids="a0", containing=None).documents) == 1


def test_a_source_is_a_path_only_if_it_is_a_file():
    memindex.add(texts=["in memory"])
    memindex.add(texts=["remote"], source="s3://bucket/folder/a.jsonl")
    assert [one.id for one in memindex.remove(sources=".", dry_run=True).documents] == ALL
    assert len(memindex.remove(sources="s3://bucket/folder").documents) == 1


def test_a_file_is_found_through_a_link_and_its_name_is_no_pattern():
    memindex.add([write_jsonl(f"more/{name}.jsonl", [name]) for name in ("[1]", "1")])
    Path("link").symlink_to("more")
    for folder in (Path("link"), Path("more").absolute()):
        [found] = memindex.remove(sources=folder / "[1].jsonl", dry_run=True).documents
        assert found.source.endswith("[1].jsonl")


def test_seeking_text_needs_a_tokenizer():
    memindex.build([[1]], "bare")
    with pytest.raises(memindex.Error, match="attach"):
        memindex.remove("bare", containing="x")


def test_a_long_receipt_behaves_as_a_list(cli):
    memindex.add([[1]] * 10_000, ids=list(range(10_000)), source="many")
    listed = memindex.remove(sources="many", dry_run=True).documents
    expected = [(len(ALL) + n, "many", n, str(n)) for n in range(10_000)]
    assert listed == expected
    assert (listed[-1], listed[4000:4200:3]) == (expected[-1], expected[4000:4200:3])
    shown = json.loads(cli("remove", "--source", "many", "--dry-run", "--json").stdout)
    assert [tuple(document.values()) for document in shown["documents"]] == expected


def test_a_file_lists_documents_by_source_row_and_id(cli):
    rows = [{"id": n, "text": f"text {n}"} for n in range(5)]
    memindex.build(write_jsonl("a.jsonl", rows), "own", tokenizer="bytes")
    listed = [
        {"source": str(Path("a.jsonl").absolute()), "row": 1, "id": "1", "document": 4},
        {"source": "a.jsonl", "row": 3, "id": None},
        {"source": "a.jsonl", "row": 4, "id": "of a row that has changed"},
        {"source": "moved.jsonl", "row": 0},
    ]
    remove = ["remove", "--index", "own", "--yes", "--documents"]
    assert "lacks 2 of" in cli(*remove, write_jsonl("list.jsonl", listed)).stderr
    assert memindex.remove("own", documents=write_jsonl("none.jsonl", [])).not_found == 0
    bad = write_jsonl("bad.jsonl", [{"source": "a.jsonl", "row": 0}, {"source": "a.jsonl"}])
    assert "bad.jsonl, row 1" in cli(*remove, bad, status=1).stderr
    assert texts("own") == ["text 0", "text 2", "text 4"]


def test_threads_share_the_search_of_one_shard():
    held = [f"{n} {'Jane' if n % 7 in (0, 6) else 'John'}" for n in range(100)]
    memindex.build(texts=held, index="own", tokenizer="bytes")
    memindex.remove("own", containing="jane", threads=3)
    assert texts("own") == [text for text in held if "John" in text]
