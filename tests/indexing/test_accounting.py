"""Every file and document is in the index, or left out for a recorded reason."""

import argparse
import gzip
import json
import os
import random
import re
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from indexing.helpers import INDEX, finished_shards, info, texts, write_jsonl
from tokenizers import Tokenizer, models, pre_tokenizers

import memindex
from memindex.indexing import account
from memindex.indexing.storage.journal import Journal
from memindex.text import DEFAULT_TOKENIZER, load_tokenizer


def names(records):
    return sorted(os.path.relpath(record[0]) for record in records)


def lost_rows():
    return {os.path.relpath(loss.source): loss.count for loss in account().lost}


@pytest.mark.parametrize("seed", range(6))
def test_the_account_of_a_growing_folder_adds_up(seed):
    rng = random.Random(seed)
    read, skipped, lost, documents, erased = [], [], {}, [], 0
    options = {"skip_bad": True, "exclude": "*.zip", "tokenizer": "bytes", "shard_tokens": 200}
    Path("in").mkdir()
    for number in range(9):
        kinds = ["rows", "bad rows", "empty", "archive", "cut short"]
        kind, name = (
            ["archive", "rows"][number] if number < 2 else rng.choice(kinds),
            f"in/{number}",
        )
        if kind == "archive":
            Path(f"{name}.zip").write_bytes(b"PK\3\4")
            skipped.append(f"{name}.zip")
        elif kind == "empty":
            Path(f"{name}.jsonl").touch()
            skipped.append(f"{name}.jsonl")
        elif kind == "cut short":
            Path(f"{name}.jsonl.gz").write_bytes(gzip.compress(b'{"text": "a"}\n')[:15])
            lost[f"{name}.jsonl.gz"] = 0
        else:
            new = [f"row {row} of file {number}." for row in range(rng.randrange(2, 40))]
            lines = [json.dumps({"text": text}) for text in new]
            if kind == "bad rows":
                lost[f"{name}.jsonl"] = rng.randrange(1, 15)
                for _ in range(lost[f"{name}.jsonl"]):
                    lines.insert(rng.randrange(1, len(lines)), "{a secret")
            Path(f"{name}.jsonl").write_text("\n".join(lines))
            read.append(f"{name}.jsonl")
            documents += new
        if not read or (number < 8 and rng.random() < 0.5):
            continue
        (memindex.add if INDEX.exists() else memindex.build)("in", **options)
        if rng.random() < 0.5:
            erased += len(memindex.remove(containing=documents.pop()).documents)
        found = account()
        assert (found.files_read, names(found.skipped)) == (len(read), sorted(skipped))
        assert (found.files, lost_rows()) == (len(os.listdir("in")), lost)
        assert (found.documents_read, found.documents_erased) == (len(documents) + erased, erased)
        assert (texts(), info().incomplete) == (documents, bool(lost))
    assert not any(b"secret" in path.read_bytes() for path in INDEX.iterdir())


def test_a_file_that_may_hold_text_stops_the_build_unless_it_is_left_out(cli):
    write_jsonl("in/a.jsonl", ["alpha"])
    write_jsonl("in/b.jsonl.part", ["bravo"])
    build = ["build", "in", "--tokenizer", "bytes"]
    told = cli(*build, status=1).stderr
    assert "pass --skip-bad" in told
    cli(*build, "--skip-bad")
    assert (info().incomplete, lost_rows()) == (True, {"in/b.jsonl.part": 0})
    cli(*build, *re.search(r"pass (--exclude) (\S+)\. ", told).groups())
    assert (info().incomplete, names(account().skipped)) == (False, ["in/b.jsonl.part"])
    assert "b.jsonl.part: excluded" in cli("account").stdout
    assert json.loads(cli("account", "--json").stdout)["files"] == 2
    Path("in/b.jsonl.part").rename("in/b.jsonl")
    cli("add", "in")
    assert (account().files, account().files_read) == (3, 2)
    cli("remove", "--source", "*.part")
    assert (account().files, texts()) == (2, ["alpha", "bravo"])


def test_a_loss_outlives_unrelated_changes():
    for name in ("a", "a.jsonl, old"):
        Path(f"{name}.jsonl").write_text('{"id": 1, "text": "good"}\n{bad\n')
    memindex.build(["a.jsonl", "a.jsonl, old.jsonl"], tokenizer="bytes", skip_bad=True)
    memindex.remove(sources="a.jsonl")
    memindex.remove(ids=1)
    memindex.add([".", write_jsonl("b.jsonl", ["more"])], exclude="a*")
    memindex.compact()
    assert lost_rows() == {"a.jsonl, old.jsonl": 1}


@pytest.mark.parametrize("missing", [slice(2, None), slice(1, 2), slice(-1, None)])
def test_a_loss_outlives_an_interruption(missing):
    words = Tokenizer(models.WordLevel({"a": 0, "b": 1}, unk_token="[UNK]"))  # which it lacks
    words.pre_tokenizer = pre_tokenizers.Whitespace()
    words.save("words.json")
    write_jsonl("a.jsonl", ["unknown" if row in (3, 90) else "a b " * 5 for row in range(100)])
    options = {"tokenizer": "words.json", "skip_bad": True, "shard_tokens": 200, "threads": 1}
    memindex.build("a.jsonl", task="0/1", **options)
    for shard in Journal(INDEX).shards()[missing]:
        (INDEX / f"{shard.name}.suffixes").unlink()
    assert finished_shards()
    memindex.build("a.jsonl", **options)
    assert ([loss.rows for loss in account().lost], info().documents) == ([(3, 90)], 98)


def test_documents_that_went_missing_on_the_way_stop_the_commit(monkeypatch):
    whole = Journal.complete_steps

    def without_a_shard(journal, tasks):
        first, *others = whole(journal, tasks)
        return [replace(first, shard=None), *others]

    monkeypatch.setattr(Journal, "complete_steps", without_a_shard)
    with pytest.raises(memindex.Error, match=r"3 documents were read.* 2 "):
        memindex.build([[1], [2], [3]], shard_tokens=1)
    assert not (INDEX / "manifest.json").exists()


def test_add_notices_another_field(cli):
    write_jsonl("a.jsonl", [{"title": "alpha one", "body": "bravo two"}])
    cli("build", "a.jsonl", "--field", "title", "--tokenizer", "bytes")
    both = ["--field", "title", "--field", "body"]
    assert "in another way" in cli("add", "a.jsonl", *both, status=1).stderr
    cli("remove", "--no-tombstones", "--source", "a.jsonl", "--yes")  # as the message advises
    cli("add", "a.jsonl", *both)
    assert memindex.open().count_batch(["alpha one", "bravo two"]).tolist() == [1, 1]


def test_a_file_is_known_at_another_mount_point_but_a_lookalike_is_not():
    memindex.build(write_jsonl("a/f.jsonl", ["alpha"]), tokenizer="bytes")
    Path("a").rename("b")
    memindex.add("b")
    memindex.build("b", tokenizer="bytes")
    assert texts() == ["alpha"]
    # An archive can give its files one time, and a file system can use an inode number again.
    shutil.copy2("b/f.jsonl", "times")
    shutil.copystat("times", write_jsonl("b/f.jsonl", ["bravo"]))
    memindex.add("b")
    assert texts() == ["alpha", "bravo"]


def test_rows_can_be_joined(cli):
    write_jsonl("lines.jsonl", ["the first line", "the second"])
    cli("build", "lines.jsonl", "--tokenizer", "bytes", "--join-rows")
    assert [text.strip() for text in texts()] == ["the first line\nthe second"]


@pytest.mark.parametrize(
    "option",
    [{"dtype": "u16"}, {"field": "a"}, {"exclude": "*"}, {"join_rows": True}, {"skip_bad": True}],
)
def test_an_option_for_files_is_refused_with_documents_in_memory(option):
    with pytest.raises(ValueError, match=f"{min(option)} is only for files"):
        memindex.build([[1]], **option)


def test_other_options_that_would_have_no_effect_are_refused():
    with pytest.raises(ValueError, match="eos"):
        memindex.build(texts=["a"], tokenizer="bytes", eos=0)
    memindex.build([[65]])
    with pytest.raises(memindex.Error, match="attach"):
        memindex.add([[65]], tokenizer="bytes")


def test_ids_must_bear_out_their_tokenizer_in_every_command():
    gpt2 = load_tokenizer(DEFAULT_TOKENIZER)
    own = [gpt2.encode(text) for text in Path(argparse.__file__).read_text().split("\n\n\n")]
    others = [(ids.astype(int) * 7 + 1) % 50_000 for ids in own]  # the same text, other numbers
    write_jsonl("others.jsonl", [{"input_ids": ids.tolist()} for ids in others])
    memindex.build(own, "own", tokenizer=gpt2)
    memindex.build(others, "bare")
    for command in (
        lambda: memindex.build(others, tokenizer=gpt2),
        lambda: memindex.build("others.jsonl", tokenizer=gpt2),
        lambda: memindex.build(["others.jsonl", write_jsonl("text.jsonl", ["by default"])]),
        lambda: memindex.add(others, "own"),
        lambda: memindex.add("others.jsonl", "own"),
        lambda: memindex.add(texts=["text"], index="bare", tokenizer=gpt2),
        lambda: memindex.attach(gpt2, "bare"),
    ):
        with pytest.raises(memindex.Error, match="did not make the ids"):
            command()
    memindex.build(own, "bare", overwrite=True)
    assert memindex.attach(gpt2, "bare").document(1).text == gpt2.decode(own[1])
