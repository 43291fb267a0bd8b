"""`build` and `add` on an index that release 0.2.0 wrote, whose stamps cannot be computed now.

In /tmp/inputs, with every file's time set to 10^9 s, that release ran:
    build records.jsonl notes.txt latin1.txt --tokenizer bytes --field body --skip-bad
    add ids.bin --dtype u16 --eos 0
    add(texts=["held in memory"])
    remove --id r0
"""

import os
import shutil
from pathlib import Path

import pytest
from indexing.helpers import INDEX, files, info, texts, write_jsonl

import memindex
from memindex.indexing import account
from memindex.indexing.commands import recognizing

STORED = Path(__file__).parent / "format1"
TEXT = {"inputs": ["records.jsonl", "notes.txt"], "field": "body"}
IDS = {"inputs": "ids.bin", "dtype": "u16", "eos": 0}


@pytest.fixture(autouse=True)
def _as_it_was_built(_in_the_test_folder, tmp_path, monkeypatch):
    shutil.copytree(STORED / "index", INDEX)
    for path in (STORED / "inputs").iterdir():
        os.utime(shutil.copy(path, path.name), (10**9, 10**9))
    real = os.path.realpath

    def in_the_old_folder(path, **options):
        path = real(path, **options)
        is_input = os.path.dirname(path) == real(tmp_path) and os.path.isfile(path)
        return f"/tmp/inputs/{os.path.basename(path)}" if is_input else path

    monkeypatch.setattr("memindex.indexing.documents.inputs.realpath", in_the_old_folder)


def test_the_same_inputs_are_recognized():
    memindex.add(**TEXT)
    before = files()
    for options in (TEXT, IDS, {"texts": ["held in memory"]}):
        memindex.add(**options)
    assert (files(), info().format, info().documents) == (before, 1, 7)
    everything = IDS | TEXT | {"inputs": os.listdir(STORED / "inputs"), "skip_bad": True}
    with pytest.raises(memindex.Error, match="it has 1 other input"):  # the one from memory
        memindex.build(**everything, tokenizer="bytes")
    memindex.remove(sources="<memory>")
    assert memindex.build(**everything, tokenizer="bytes").info.documents == 6


@pytest.mark.parametrize("command", [memindex.add, memindex.build])
@pytest.mark.parametrize("options", [TEXT | {"field": "title"}, IDS | {"eos": ord(" ")}])
def test_another_way_of_reading_is_noticed(command, options):
    with pytest.raises(memindex.Error, match="in another way"):
        command(**options, tokenizer="bytes")


@pytest.mark.parametrize("command", [memindex.add, memindex.build])
def test_a_changed_input_is_noticed(command):
    Path("notes.txt").write_text("A plain file of votes.\n")
    with pytest.raises(memindex.Error, match=r"notes\.txt has changed"):
        command(**TEXT, tokenizer="bytes")


def test_the_next_commit_stores_new_stamps_and_an_account(monkeypatch):
    write_jsonl("more.jsonl", [{"body": "more"}])
    memindex.add([*TEXT["inputs"], "more.jsonl"], field="body")
    assert texts()[-2:] == ["held in memory", "more"]
    assert (account().documents_read, account().is_from_the_start) == (8, False)
    monkeypatch.delattr(recognizing, "_holds_first_documents")
    assert memindex.add(**TEXT).info.documents == 8


@pytest.mark.parametrize("request_", [{"ids": "r1"}, {"containing": "Jane Roe"}])
def test_an_old_loss_stays_on_record_without_the_text_that_it_quoted(request_):
    assert "Jane Roe" in info().lost[0]
    memindex.remove(**request_)
    assert "latin1.txt is not UTF-8" in info().lost[0]
    assert not any(b"Jane Roe" in path.read_bytes() for path in INDEX.iterdir())
    memindex.remove(sources="/tmp/inputs/latin1.txt")
    assert not info().incomplete
