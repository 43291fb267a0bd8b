"""Every option that an error suggests works, and none is ignored in silence."""

import json
import pickle
import re
import shlex
import zipfile
from pathlib import Path

import numpy as np
import pyarrow
import pyarrow.json
import pyarrow.parquet
import pytest
from corpus.reader import (
    documents,
    documents_of,
    found_in,
    lines,
    prose,
    random_documents,
    sources,
    texts,
    tokens,
)

import memindex
from memindex.corpus.formats import text as plain_text
from memindex.errors import InputError
from testkit import writers

TEXT = prose(1)[0]
IDS = list("".join(prose(8)).encode())
GOOD = {"good.jsonl": lines({"text": "good"})}
SUGGESTED = re.compile(
    r"(?:--field (?:'[^']*'|[\w.]+) ?)+|--dtype \w+|--exclude (?!or\b)\S+|--skip-bad"
)


def _save(name, data):
    if callable(data):
        data(name)
    else:
        Path(name).write_bytes(data)


def _table(*records):
    return lambda name: pyarrow.parquet.write_table(pyarrow.Table.from_pylist(records), name)


def _ids(ids, dtype="<u2", header=b""):
    return header + np.array(ids, dtype).tobytes()


def _zip(name):
    with zipfile.ZipFile(name, "w") as archive:
        archive.writestr("a.txt", TEXT)


REFUSED = {
    "unknown fields": {"a.jsonl": lines({"n": 1, "the question": "Why is it so?", "answer": TEXT})},
    "nested": {"a.jsonl": lines({"page": {"prose": TEXT, "n": 1}})},
    "unknown column": {"a.parquet": _table({"key": "k1", "n": 1, "story": TEXT})},
    "unknown column of ids": {"a.parquet": _table({"key": "k1", "mine": list(TEXT.encode())})},
    "unknown cell": {"a.csv": b'n,story\n1,"%s"\n' % TEXT.replace('"', '""').encode()},
    "a list in an object": {"a.json": json.dumps({"v": 1, "data": [{"context": TEXT}]}).encode()},
    "in an archive": {"a.tar": lambda n: writers.tar(n, [("a.jsonl", lines({"story": TEXT}))])},
    "two texts": {"a.jsonl": lines({"text": "a", "summary": TEXT})},
    "preferences": {
        "a.jsonl": lines({"messages": [{"content": "a"}], "chosen": "b " * 30, "rejected": TEXT})
    },
    "another field later": {"a.jsonl": lines(*[{"text": "a"}] * 99, {"content": TEXT})},
    "a null column": {
        "a.parquet": _table({"text": None, "body": TEXT}, {"text": "a", "body": None})
    },
    "ids and text": {
        "a.jsonl": lines({"input_ids": [5], "text": "a"}, {"input_ids": None, "text": TEXT})
    },
    "a header": {"a.bin": _ids(IDS, header=bytes(64))},
    "a companion": {"a.bin": _ids(IDS), "a.json": b'{"dtype": "uint16"}'},
    "an archive": GOOD | {"b.zip": _zip},
    "a pickle": GOOD | {"b c.pkl": pickle.dumps([TEXT])},
    "a download": GOOD | {"b.jsonl.part": lines({"text": TEXT})},
    "a bad row": {"a.jsonl": lines({"text": TEXT}) + b"{"},
    "half a pair": GOOD | {"b.bin": _ids(IDS), "b.idx": b"MMIDIDX"},
    "a missing file": GOOD | {"b.ds.index": _ids([9], "<u8")},
    "a missing shard": GOOD
    | {"x": lambda _: (writers.mds(Path("in"), [IDS] * 2, 1), Path("in/shard.00001.mds").unlink())},
}


@pytest.mark.parametrize("case", REFUSED)
def test_advice_works(case, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in").mkdir()
    for name, data in REFUSED[case].items():
        _save(f"in/{name}", data)
    build = "build", "in", "--tokenizer", "bytes", "--overwrite"
    message = cli(*build, status=1).stderr.partition("memindex: ")[2]
    suggestions = re.findall(
        SUGGESTED, re.sub(r"(--exclude )'([^' ]*) ([^']*)'", r"\1'\2?\3'", message)
    )
    assert suggestions, message
    for number, suggestion in enumerate(suggestions):
        cli(*build, *shlex.split(suggestion.rstrip(". ")))
        with memindex.open() as index:
            if suggestion == "--skip-bad":
                assert index.info.incomplete
            elif number == 0 and not suggestion.startswith("--exclude"):
                assert index.count(list(TEXT.encode())) == 1


@pytest.mark.parametrize(
    ("name", "option", "cause"),
    [
        ("a.txt", {"field": "text"}, "--field has no use"),
        ("a.txt", {"dtype": "u16"}, "--dtype has no use"),
        ("a.txt", {"join_rows": True}, "--join-rows has no use"),
        ("a.txt", {"eos": 10**6}, "--eos 1000000 stands for no text"),
        ("a.jsonl", {"eos": 0}, "--eos has no use"),
        ("a.jsonl", {"field": ("text", "txet")}, "no input has the field 'txet'"),
        ("a.jsonl", {"exclude": ("*.zip",)}, "no input matches"),
        ("train.npy", {"dtype": "u32"}, "its ids are u16"),
        ("train.npy", {"field": "text"}, "--field has no use"),
    ],
)
def test_an_option_with_no_use_is_refused(name, option, cause, tmp_path):
    (tmp_path / "a.txt").write_text("a")
    (tmp_path / "a.jsonl").write_bytes(lines({"text": "a"}))
    writers.npy(tmp_path, random_documents(0))
    with pytest.raises(memindex.Error, match=cause):
        sources(tmp_path / name, **option)


@pytest.mark.parametrize(
    "write", [writers.raw, writers.megatron, lambda f, _: (f / "a.txt").write_text("a")]
)
def test_a_separator_that_is_not_there_is_mentioned(write, tmp_path):
    write(tmp_path, random_documents(0))
    assert "--eos" in found_in(tmp_path, eos=1).notes[0]


class TestFields:
    def test_several_are_joined_in_the_order_given(self, tmp_path):
        rows = {"A": "a", "q": "q", "z": TEXT}, {"q": "only"}, {"A": None, "q": ["p", "q"]}
        (tmp_path / "a.jsonl").write_bytes(lines(*rows))
        assert texts(tmp_path, field=("q", "a")) == ["q\n\na", "only", "p\n\nq"]

    def test_one_that_is_too_long_to_hold(self, tmp_path):
        (tmp_path / "a.jsonl").write_bytes(lines({"q": "q", "a": (long := "é a" * 500_000)}))
        assert texts(tmp_path, field=("q", "a")) == [f"q\n\n{long}"]

    def test_ids_are_not_joined_with_text(self, tmp_path):
        (tmp_path / "a.jsonl").write_bytes(lines({"q": "q", "a": [1]}))
        with pytest.raises(InputError, match="pass only --field a"):
            texts(tmp_path, field=("q", "a"))

    @pytest.mark.parametrize(
        "other",
        [
            {"prompt": TEXT[:220]},
            {"author": "Jane Q. Roe"},
            {"hash": "f" * 300},
            {"meta": TEXT[::-1]},
        ],
    )
    def test_copies_names_and_metadata_are_not_other_text(self, other, tmp_path):
        (tmp_path / "a.jsonl").write_bytes(lines({"text": TEXT} | other))
        assert texts(tmp_path) == [TEXT]


CALL = {"id": "c1", "type": "function", "function": {"name": "f", "arguments": "b"}}
CHATS = [
    {"messages": [{"role": "user", "content": "a"}, {"role": "assistant", "content": "b"}]},
    {"conversations": [{"from": "human", "value": "a"}, {"from": "gpt", "value": "b"}]},
    {"conversations": [{"from": "gpt", "value": "b"}], "system": "a"},
    {"conversation": [{"content": t, "language": "English", "toxic": False} for t in "ab"]},
    {"messages": [{"role": "assistant", "reasoning_content": "a", "content": "b"}]},
    {"messages": [{"content": "a", "tool_calls": None}, {"content": None, "tool_calls": [CALL]}]},
    {
        "messages": [
            {
                "content": [
                    {"type": k, "text": t}
                    for k, t in [("text", "a"), ("image", "x.png"), ("text", "b")]
                ]
            }
        ]
    },
    {"messages": json.dumps([{"role": "user", "content": "a"}, {"role": "tool", "content": "b"}])},
]


@pytest.mark.parametrize("name", ["a.jsonl", "a.parquet"])
@pytest.mark.parametrize("chat", CHATS)
def test_a_conversation_is_a_document(chat, name, tmp_path):
    rows = lines(chat, chat)
    # `from_pylist` would sort the keys of a turn in older versions of pyarrow.
    table = pyarrow.json.read_json(pyarrow.BufferReader(rows))
    _save(
        tmp_path / name,
        rows if name == "a.jsonl" else lambda to: pyarrow.parquet.write_table(table, to),
    )
    assert texts(tmp_path) == ["a\n\nb"] * 2


@pytest.mark.parametrize("name", ["a.jsonl", "a.parquet"])
def test_one_turn_can_be_named(name, tmp_path):
    _save(tmp_path / name, lines(CHATS[0]) if name == "a.jsonl" else _table(CHATS[0]))
    assert texts(tmp_path, field="messages.1.content") == ["b"]


class TestJoiningRows:
    def test_rows_of_text_become_the_lines_of_one_document(self, tmp_path):
        rows = ["", " = Title = \n", "a", "b\n", "c" * 2_000_000, "d"]
        (tmp_path / "a.jsonl").write_bytes(lines(*({"text": row} for row in rows)))
        (source,) = sources(tmp_path, join_rows=True)
        (found,) = documents_of(memindex.corpus.split(source, 9), batch_tokens=1 << 18)
        assert found.text == f"\n = Title = \na\nb\n{rows[4]}\nd\n"

    def test_rows_of_ids_are_joined_without_their_separators(self, tmp_path):
        writers.megatron(tmp_path, written := random_documents(0))
        found = documents_of(sources(tmp_path, join_rows=True), batch_tokens=500)
        assert [d.tokens for d in found] == [[token for row in written for token in row]]

    def test_windows_are_joined_and_then_cut_at_separators(self, tmp_path):
        written = random_documents(0)
        stream = [token for document in written for token in [*document, writers.EOS]]
        stream += [writers.EOS] * (-len(stream) % 256)
        np.save(tmp_path / "a.npy", np.reshape(stream, (-1, 256)))
        assert tokens(tmp_path, join_rows=True) == written


@pytest.mark.parametrize("piece", [5, 13, 14, 1 << 21])
def test_eos_divides_plain_text_at_the_text_of_its_token(piece, tmp_path, monkeypatch):
    monkeypatch.setattr(plain_text, "_PIECE", piece)
    stories = ["One <|end.\n", "\nTwo is a much longer story than that.\n", "3"]
    (tmp_path / "a.txt").write_text("<|endoftext|>".join(stories) + "<|endoftext|>\n")
    assert "pass --eos" in found_in(tmp_path).notes[0]
    assert [(d.row, d.text) for d in documents(tmp_path, eos=50256)] == list(enumerate(stories))
    assert [d.text for d in documents_of(sources(tmp_path, eos=50256), from_row=2)] == ["3"]


def test_many_files_of_one_kind_are_excluded_by_one_pattern(cli, tmp_path):
    (folder := tmp_path / "in").mkdir()
    for name in "a.dat", "b.dat", "c.dat", "d.txt", "e.txt":
        (folder / name).write_bytes(b"%PDF-1.4" + bytes(range(256)))
    (folder / "good.txt").write_text("Some ordinary text.")
    build = "build", folder, "--index", tmp_path / "index", "--tokenizer", "bytes"
    advice = re.search(r"these files, pass (.*?)\. To", cli(*build, status=1).stderr)[1]
    assert shlex.split(advice)[1::2] == ["*.dat", str(folder / "d.txt"), str(folder / "e.txt")]
    cli(*build, *shlex.split(advice))


def test_messages_name_the_callers_flags_and_leave_file_names_alone(tmp_path):
    (path := tmp_path / "a--field.jsonl").write_text('{"question": "What is it, do you think?"}\n')
    with pytest.raises(InputError, match=r"a--field\.jsonl.*--corpus-field question"):
        found_in(path, flag_prefix="--corpus-")
