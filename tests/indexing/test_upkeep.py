"""add, compact and attach."""

import gzip
import json
from pathlib import Path

import pytest
from indexing.helpers import INDEX, documents, files, info, shards, texts, write_jsonl

import memindex
from memindex.errors import DamagedIndexError, IndexNotFoundError


def test_add_indexes_only_what_is_new_and_touches_no_shard(cli):
    write_jsonl("in/a.jsonl", ["alpha " * 20])
    reader = memindex.build("in", tokenizer="bytes")
    before = {name: stamp for name, stamp in files().items() if name.startswith("shard")}
    write_jsonl("in/b.jsonl", ["beta " * 20])
    assert "1 of 2 inputs" in cli("add", Path("in").absolute()).stderr
    assert before.items() < files().items()
    assert (reader.count("beta"), info().fingerprint != reader.info.fingerprint) == (0, True)
    assert len(memindex.open().scan(["alpha " * 10, "beta " * 12])) == 2
    unchanged = files()
    memindex.add("in")
    memindex.build(["in/a.jsonl", Path("in/b.jsonl").absolute()], tokenizer="bytes")
    assert files() == unchanged


def test_a_changed_input_is_replaced_only_on_request():
    memindex.build(write_jsonl("a.jsonl", ["same", "old"]), tokenizer="bytes")
    write_jsonl("a.jsonl", ["same", "newer"])
    with pytest.raises(memindex.Error, match=r"a\.jsonl has changed.*--no-tombstones"):
        memindex.add("a.jsonl")
    memindex.remove(sources="a.jsonl", tombstones=False)
    memindex.add("a.jsonl")
    assert texts() == ["same", "newer"]


def test_a_loss_is_on_record_until_its_file_is_indexed():
    memindex.build(write_jsonl("in/a.jsonl", ["good"]), tokenizer="bytes")
    Path("in/b.jsonl.gz").write_bytes(gzip.compress(b'{"text": "late"}\n')[:15])
    assert memindex.add("in", skip_bad=True).info.incomplete
    Path("in/b.jsonl.gz").write_bytes(gzip.compress(b'{"text": "late"}\n'))
    assert not memindex.add("in").info.incomplete
    assert texts() == ["good", "late"]


def test_an_input_can_be_replaced_after_its_last_document_has_gone():
    memindex.build(write_jsonl("a.jsonl", [{"id": 1, "text": "old"}]), tokenizer="bytes")
    memindex.remove(ids=1)
    write_jsonl("a.jsonl", ["newer"])
    memindex.remove(sources="a.jsonl", tombstones=False)
    assert memindex.add("a.jsonl").count("newer") == 1


def test_add_reads_text_as_the_index_does():
    memindex.build(texts=["First"], tokenizer="bytes", fold=True)
    assert memindex.add(write_jsonl("b.jsonl", ["SECOND"])).count("Second") == 1
    with pytest.raises(memindex.Error, match="built from text"):
        memindex.add([[65]])


def test_add_refuses_text_without_a_tokenizer_and_one_that_the_ids_do_not_fit():
    memindex.build([[300]])
    with pytest.raises(memindex.Error, match="--tokenizer"):
        memindex.add(texts=["text"])
    with pytest.raises(memindex.Error, match="300"):
        memindex.add(texts=["text"], tokenizer="bytes")
    assert texts() == [[300]]


@pytest.mark.parametrize(
    "command",
    [lambda: memindex.add([[1]]), lambda: memindex.remove(ids="a"), lambda: memindex.compact()],
)
def test_upkeep_needs_an_index(command):
    with pytest.raises(IndexNotFoundError):
        command()
    assert not INDEX.exists()


def test_compact_changes_nothing_but_the_shards(cli):
    labels = {"ids": list(range(40)), "metadata": [{"n": n} for n in range(40)]}
    reader = memindex.build([[n, 70_000] * 50 for n in range(40)], shard_tokens=200, **labels)
    memindex.add([[1], []], source="later")
    before, fingerprint, untouched = documents(), info().fingerprint, files()
    planned = memindex.compact(shard_tokens=1000, dry_run=True)
    assert files() == untouched
    assert memindex.compact(shard_tokens=1000) == planned
    assert planned.shards_before > 20 > 6 > info().shards
    assert json.loads(cli("compact", "--json").stdout)["shards_after"] == 1
    assert (documents(), info().fingerprint) == (before, fingerprint)
    only = shards()
    assert (memindex.compact().tokens_rewritten, shards()) == (0, only)
    assert reader.count([39, 70_000]) == 50
    assert memindex.verify()


def test_damaged_text_is_not_copied_into_a_sound_shard():
    memindex.build([[7] * 5000, [8] * 5000], shard_tokens=5000)
    path = INDEX / f"{shards()[0]}.text"
    path.write_bytes(path.read_bytes().replace(b"\7\0" * 999, b"\7\0" * 998 + b"\6\0", 1))
    with pytest.raises(DamagedIndexError, match=path.name):
        memindex.compact()


def test_attach_gives_an_index_of_ids_its_text(cli):
    before = memindex.build([list(b"plain words")]).info
    names = shards()
    assert "plain words" in cli("attach", "--tokenizer", "bytes").stderr
    assert memindex.open().count("words") == 1
    assert (shards(), info().fingerprint != before.fingerprint) == (names, True)


def test_attach_checks_every_id():
    memindex.build([[1] * 1000, [256]], shard_tokens=1000)
    with pytest.raises(memindex.Error, match="256"):
        memindex.attach("bytes")
    assert info().tokenizer is None
