import gzip
import json
import os
import pty
import random
import resource
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from indexing.helpers import (
    EOS,
    INDEX,
    RAW,
    documents,
    files,
    info,
    texts,
    write_jsonl,
    write_tokens,
)

import memindex
from memindex.errors import InputError


@pytest.mark.parametrize("seed", range(12))
def test_every_document_is_stored_once_and_in_order_however_the_work_is_divided(seed):
    rng, expected = random.Random(seed), []
    Path("in").mkdir()
    for number in range(rng.randrange(1, 6)):
        rows = [
            rng.choices([0, 1, 65535, 70000], k=rng.choice([0, 3, 40, 900])) + [7] * (row == 0)
            for row in range(rng.randrange(1, 40))
        ]
        records = [{"id": f"{number}-{n}", "input_ids": row} for n, row in enumerate(rows)]
        path = write_jsonl(f"in/{number}.jsonl", records)
        if rng.random() < 0.4:  # which cannot be entered in the middle
            path.write_bytes(gzip.compress(path.read_bytes()))
        expected += [(str(path), n, f"{number}-{n}", {}, row) for n, row in enumerate(rows)]
    most = rng.choice([None, 500, 3000, 10_000])
    memindex.build("in", shard_tokens=most, threads=rng.randrange(1, 5))
    assert documents() == expected
    assert memindex.verify()
    assert info().fingerprint == memindex.build([d[-1] for d in expected], "one").info.fingerprint
    assert info().shards >= info().tokens / max(most or 10**9, 901)


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ([[1, 2], [], [3]], [[1, 2], [], [3]]),
        ([1, 2, 3], [[1, 2, 3]]),
        (np.array([4, 5], np.int8), [[4, 5]]),
        (np.arange(4).reshape(2, 2), [[0, 1], [2, 3]]),
        (iter([np.array([2_000_000]), (0, 0)]), [[2_000_000], [0, 0]]),
    ],
)
def test_documents_in_memory(given, expected):
    memindex.build(given)
    assert texts() == expected


def test_a_separator_divides_documents_in_memory_as_it_does_in_a_file():
    tokens = write_tokens("ids.bin", 100, every=30)
    in_file = memindex.build("ids.bin", "file", dtype="u16", eos=EOS).info
    assert (in_file.documents, in_file.fingerprint) == (
        4,
        memindex.build(tokens, eos=EOS).info.fingerprint,
    )


def test_texts_in_memory_keep_their_labels():
    labels = {"ids": [7, None], "metadata": [None, {"é": [1]}], "source": "notes"}
    memindex.build(texts=["one", "two"], tokenizer="bytes", **labels)
    assert documents() == [("notes", 0, "7", {}, "one"), ("notes", 1, None, {"é": [1]}, "two")]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "either inputs or texts"),
        ({"inputs": []}, "no documents"),
        ({"inputs": [[], []]}, "no tokens"),
        ({"inputs": [[1], [-1]]}, "document 1"),
        ({"inputs": [[1], [2**33]]}, "row 1"),
        ({"inputs": [[1.5]]}, "document 0"),
        ({"inputs": 7}, "paths or documents"),
        ({"inputs": [[1]], "ids": ["a", "b"]}, "ids has 2 entries"),
        ({"inputs": [[1], [2]], "ids": "ab"}, "ids must be a list"),
        ({"inputs": [[7, 7]], "eos": 7}, "nothing but the separator"),
        ({"inputs": [[1]], "metadata": [{"a": object()}]}, "JSON"),
        ({"inputs": [[1]], "shard_tokens": 0}, "shard_tokens"),
        ({"inputs": [[1]], "memory": "lots"}, "such as 8G"),
        ({"inputs": [[1]], "memroy": "1G"}, "memroy"),
        ({"inputs": [[1]], "task": "2/2"}, "I/N"),
        ({"inputs": [[1]], "task": "0/2", "ray": "auto"}, "choose one"),
        ({"inputs": [[1]], "fold": True}, "built from text"),
        ({"inputs": [[300]], "tokenizer": "bytes"}, "256"),
        ({"inputs": [[1]], "index": "grpc://localhost:1"}, "address"),
        ({"inputs": [[1]], "index": f"{os.devnull}/index"}, "cannot write an index at"),
        ({"texts": [1], "tokenizer": "bytes"}, "not str"),
        ({"inputs": "A sentence, not a file."}, "no such file"),
    ],
)
def test_a_mistake_is_named_and_leaves_no_index(options, message):
    with pytest.raises(memindex.Error, match=message):
        memindex.build(**options)
    assert not (INDEX / "manifest.json").exists()


def test_a_finished_build_is_not_repeated_and_a_different_one_needs_overwrite(cli):
    write_jsonl("in/a.jsonl", ["first"])
    build = ["build", "in", "--tokenizer", "bytes"]
    cli(*build)
    before = files()
    assert "up to date" in cli(*build).stderr
    write_jsonl("in/a.jsonl", ["other"])
    assert "in/a.jsonl has changed" in cli(*build, status=1).stderr
    assert files() == before
    with memindex.open() as reader:
        assert json.loads(cli(*build, "--overwrite", "--json").stdout)["info"]["tokens"] == 5
        assert (reader.count("first"), reader.document(0).text) == (1, "first")
    assert texts() == ["other"]
    assert not memindex.verify().leftovers


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"inputs": ["a.jsonl", "b.jsonl", "c.jsonl"]}, "lacks .*c.jsonl"),
        ({"inputs": "a.jsonl"}, "other input"),
        ({"fold": True}, "without --fold"),
        ({"field": "title"}, "another way"),
        ({"shard_tokens": 2}, "--shard-tokens"),
    ],
)
def test_an_index_is_never_silently_replaced(change, message):
    for name in "abc":
        write_jsonl(f"{name}.jsonl", [{"text": name, "title": "t"}])
    options = {"inputs": ["a.jsonl", "b.jsonl"], "tokenizer": "bytes"}
    memindex.build(**options)
    with pytest.raises(memindex.Error, match=f"{message}.*--overwrite"):
        memindex.build(**options | change)
    assert texts() == ["a", "b"]


def test_files_of_one_size_and_time_are_not_taken_for_each_other():
    for name in "abcd":
        os.utime(write_jsonl(f"{name}.jsonl", [name * 100]), (0, 0))
    options = {"tokenizer": "bytes", "shard_tokens": 100}
    memindex.build("d.jsonl", task="0/1", **options)
    for share in range(3):
        memindex.build(["a.jsonl", "b.jsonl", "c.jsonl"], task=(share, 3), **options)
    memindex.build(["a.jsonl", "b.jsonl", "c.jsonl"], **options)
    assert texts() == [name * 100 for name in "abc"]


def test_other_peoples_files_are_safe():
    thesis = write_jsonl("work/thesis.jsonl", ["years"])
    for place in ("work", thesis):
        with pytest.raises(memindex.Error, match="another --index"):
            memindex.build([[1]], place, overwrite=True)
    memindex.build([[1]])
    (INDEX / "notes.txt").write_text("mine")
    memindex.build([[2]], overwrite=True)
    assert (os.listdir("work"), (INDEX / "notes.txt").read_text()) == (["thesis.jsonl"], "mine")


def test_an_index_inside_its_input_folder_is_not_input():
    write_jsonl("a.jsonl", ["text"])
    memindex.build(".", tokenizer="bytes")
    before = files()
    memindex.build(".", tokenizer="bytes")
    assert (texts(), files()) == (["text"], before)


def test_a_bad_row_stops_the_build_unless_its_loss_is_recorded(cli):
    rows = [json.dumps({"text": f"row {n} " * 50}) for n in range(200)]
    rows[150] = "{broken"
    Path("a.jsonl").write_text("\n".join(rows))
    Path("empty.jsonl").touch()
    options = {"tokenizer": "bytes", "shard_tokens": 9000}
    with pytest.raises(InputError, match=r"a\.jsonl, row 150"):
        memindex.build("a.jsonl", **options)
    told = cli("build", ".", "--tokenizer", "bytes", "--shard-tokens", 9000, "--skip-bad").stderr
    assert all(words in told for words in ("empty.jsonl", "row 150", "incomplete"))
    assert [document[1] for document in documents()] == [n for n in range(200) if n != 150]
    assert len(info().lost) == 1


def test_a_dry_run_previews_each_source_and_estimates_well_without_writing(cli):
    write_tokens("ids.bin", 400_000)
    write_jsonl("text.jsonl", [f"sentence number {n}. " * 20 for n in range(1000)])
    shown = cli("build", "ids.bin", *RAW, "--dry-run").stdout
    assert all(words in shown for words in ("ids.bin", "u16", f"id {EOS}", "memory", "time"))
    previews = [
        (options, memindex.build(**options, dry_run=True))
        for options in (
            {"inputs": "ids.bin", "dtype": "u16", "eos": EOS},
            {"inputs": "text.jsonl", "tokenizer": "bytes"},
        )
    ]
    assert not INDEX.exists()
    assert previews[1][1].sources[0].sample.startswith("sentence number 0.")
    for options, preview in previews:
        built = memindex.build(**options, overwrite=True).info
        assert preview.estimate.tokens == pytest.approx(built.tokens, rel=0.1)
        assert preview.estimate.disk_bytes == pytest.approx(built.bytes, rel=0.15)


def test_many_tiny_inputs_and_shards_need_few_file_descriptors(cli):
    Path("in").mkdir()
    for number in range(1500):
        Path(f"in/{number}.txt").write_text(f"file {number:04}")
    cli(
        *("build", "in", "--tokenizer", "bytes", "--shard-tokens", 150),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64)),
    )
    assert (info().documents, info().shards > 64) == (1500, True)
    assert memindex.open().count("file ") == 1500


def test_a_terminal_shows_progress_bars():
    write_tokens("ids.bin", 100_000)
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "memindex", "build", "ids.bin", *map(str, RAW)]
    process = subprocess.Popen(command, stderr=theirs, env=os.environ | {"TERM": "xterm"})
    os.close(theirs)
    shown = b""
    with suppress(OSError), open(ours, "rb", buffering=0) as terminal:
        while chunk := terminal.read(4096):
            shown += chunk
    assert process.wait() == 0
    assert all(words in shown for words in (b"Reading", b"Sorting", b"%", b"Indexed 99,900 tokens"))
