import json
import os
import pty
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import memindex
from memindex.base.losses import Loss, Reason
from memindex.index.manifest import Manifest

FOX = "The quick brown fox jumps over the lazy dog."
HOSTILE = "before \x1b]0;title\x07\x1b[2J marker [bold]red[/bold] \u202e\x9b after"
RECORDS = [
    {"id": "fox", "text": f"A pangram. {FOX} It has every letter."},
    {"id": "jane", "text": "Jane Doe wrote to Jane Doe, and then to Jane Doe again."},
    {"id": "unix", "text": "first line here\nsecond line here\nthird line here"},
    {"id": "dos", "text": "alpha row one\r\nbeta row two\r\ngamma row three"},
    {"id": "evil\x1b[31m\ndocument 9, token 9: forged", "text": HOSTILE},
    {"id": "wide", "text": "Она сказала 🦊 привет всем, café"},
    *({"id": f"copy-{n}", "text": f"Copy {n}: all rights reserved"} for n in range(25)),
]


@pytest.fixture(scope="module")
def text_index(tmp_path_factory):
    folder = tmp_path_factory.mktemp("text")
    (folder / "corpus.jsonl").write_text("".join(json.dumps(r) + "\n" for r in RECORDS))
    memindex.build(folder / "corpus.jsonl", folder / "index").close()
    return folder / "index"


@pytest.fixture
def ask(cli, text_index):
    return lambda *arguments, **options: cli(
        *arguments, **{"env": {"MEMINDEX_INDEX": str(text_index)}} | options
    )


@pytest.fixture
def ids_index(tmp_path):
    """An index of bare ids, at the default place of the `cli` fixture."""
    np.save(tmp_path / "ids.npy", np.array([[5, 5, 5, 5, 70000], [1, 2, 3, 5, 5]], np.uint32))
    memindex.build(tmp_path / "ids.npy", tmp_path / "corpus.memindex").close()
    return tmp_path / "corpus.memindex"


def parsed(done):
    return json.loads(done.stdout)


def test_match_traces_a_passage_to_its_file_and_row(ask):
    query = f"Zebras recite: {FOX} Nobody knows why."
    found = parsed(ask("match", query, "--json"))
    assert found["text"] == query[found["char_start"] : found["char_end"]] == f" {FOX}"
    assert (found["length"], found["count"], found["capped"]) == (10, 1, False)
    [place] = found["occurrences"]
    assert (place["document"], place["row"], place["id"]) == (0, 0, "fox")
    shown = ask("match", query).stdout
    assert "Longest match: 10 of" in shown
    assert "corpus.jsonl, row 0, id fox" in shown
    assert f"A pangram.« {FOX}» It has" in shown


def test_match_slices_whole_characters(ask):
    assert parsed(ask("match", "Он: 🦊 привет!", "--json"))["text"] == " 🦊 привет"


def test_no_match_is_an_answer_and_not_a_failure(ask):
    assert ask("match", FOX, "--min-length", 50).stdout == "No match of 50 tokens or more.\n"
    found = parsed(ask("match", FOX, "--min-length", 50, "--json"))
    assert (found["length"], found["count"], found["occurrences"]) == (0, 0, [])


def test_a_name_is_found_however_it_is_tokenized(ask):
    found = parsed(ask("count", "Jane Doe", "--documents", "--json"))
    assert found == {"count": 3, "documents": 1, "incomplete": False}
    assert ask("locate", "Jane Doe").stdout.count("«Jane Doe»") == 3


def test_a_string_may_start_and_end_inside_tokens(ask):
    assert ask("count", "uick brown fox jum").stdout == "1 occurrence\n"
    assert "The q«uick brown fox jum»ps over" in ask("locate", "uick brown fox jum").stdout
    assert "сказала «🦊 прив»ет" in ask("locate", "🦊 прив").stdout
    shown = ask("locate", "t", "--limit", 1000).stdout
    assert "every le«t»ter" in shown
    assert "every let«t»er" in shown


def test_whole_words_and_any_case(ask):
    assert ask("count", "the").stdout == "2 occurrences\n"
    assert ask("count", "the", "--words").stdout == "1 occurrence\n"
    shown = ask("locate", "THE", "--words", "--ignore-case").stdout
    assert re.findall("«(.*)»", shown) == ["The", "the"]


def test_a_list_of_queries_as_people_save_it(ask, tmp_path):
    lines = ["Jane Doe", "absent\x1b[2J", " row t", "привет"]
    (tmp_path / "list").write_bytes(("\ufeff" + "\r\n\r\n".join(lines)).encode())
    rows = [
        json.loads(line)
        for line in ask("locate", "--queries", "list", "--json").stdout.splitlines()
    ]
    assert [(row["query"], row["count"]) for row in rows] == list(
        zip(lines, [3, 0, 2, 1], strict=True)
    )
    assert [place["id"] for place in rows[2]["occurrences"]] == ["dos", "dos"]
    shown = ask("count", "--documents", "--queries", "-", input="\n".join(lines)).stdout
    jane, absent, _, _ = shown.splitlines()
    assert re.fullmatch('"Jane Doe": 3 occurrences in 1 document; .*row 1, id jane; …', jane)
    assert absent == '"absent\\x1b[2J": 0 occurrences in 0 documents'
    shown = ask("match", "--queries", "-", input="So the lazy dog ran").stdout
    assert '3 of 5 tokens, " the lazy dog"; 1 occurrence;' in shown


def test_one_bad_line_does_not_stop_a_list(ask):
    lines = ["Jane", "a" * (17 << 20), "Copy"]
    done = ask("count", "--queries", "-", "--json", input="\n".join(lines), status=1)
    first, bad, last = map(json.loads, done.stdout.splitlines())
    assert (first["count"], last["count"], "count" in bad) == (3, 25, False)
    assert "1 of the 3" in done.stderr


def test_offsets_in_bytes(cli, tmp_path):
    (tmp_path / "a.jsonl").write_text(json.dumps(RECORDS[1]))
    cli("build", "a.jsonl", "--tokenizer", "bytes")
    found = parsed(cli("locate", "Jane Doe", "--json"))
    assert [place["offset"] for place in found["occurrences"]] == [0, 18, 40]


def test_context_is_whole_characters_and_a_long_match_shows_its_ends(cli, tmp_path):
    passage = "START" + "-" * 500 + "STOP"
    (tmp_path / "a.jsonl").write_text(json.dumps({"text": "я" * 99 + passage + "🦊" * 99}))
    cli("build", "a.jsonl", "--tokenizer", "bytes")
    line = cli("locate", passage).stdout.splitlines()[1].strip()
    assert line == f"{'я' * 30}«{passage[:30]} … {passage[-30:]}»{'🦊' * 30}"


def test_a_text_that_is_not_found_names_the_part_that_occurs(ask):
    done = ask("count", " quick brown fox runs")
    assert done.stdout == "0 occurrences\n"
    assert '" quick brown fox"' in done.stderr


def test_locate_says_when_it_is_capped(ask):
    done = ask("locate", "all rights reserved")
    assert done.stdout.count("document ") == 10
    assert "25 occurrences, 10 listed; --all" in done.stderr
    assert parsed(ask("locate", "all rights reserved", "--json"))["capped"]
    lines = ask("locate", "all rights reserved", "--all").stdout.splitlines()
    assert [line.split("id ")[-1] for line in lines] == [f"copy-{n}" for n in range(25)]


@pytest.mark.parametrize("text", ["first line here\nsecond line", "alpha row one\r\nbeta row"])
def test_standard_input_with_a_mark_and_either_line_end(ask, text):
    saved = "\ufeff" + text.replace("\r\n", "\n").replace("\n", "\r\n") + "\r\n\r\n"
    assert ask("count", input=saved).stdout == "1 occurrence\n"


def test_standard_input_that_is_not_utf8_or_is_too_long_is_refused(ask, tmp_path):
    for data, cause in ((FOX.encode("utf-16"), "not UTF-8"), (b"a" * (17 << 20), "16 MiB")):
        (tmp_path / "query").write_bytes(data)
        with (tmp_path / "query").open() as file:
            assert cause in ask("match", stdin=file, status=1).stderr


def test_a_terminal_is_not_waited_on(ask):
    controller, terminal = pty.openpty()
    with open(controller), open(terminal) as stdin:
        assert "give the query" in ask("match", stdin=stdin, status=2).stderr


@pytest.mark.parametrize(
    "arguments", [("match", " marker"), ("locate", " marker"), ("match", HOSTILE), ("show", 4)]
)
def test_corpus_text_cannot_drive_the_terminal_or_forge_a_line(ask, arguments):
    shown = ask(*arguments).stdout
    assert not set(shown) & set("\x1b\x07\x9b\u202e")
    assert "\\x1b[2J" in shown
    assert "\ndocument 9" not in shown


def test_show_gives_exact_text_as_json_and_says_when_it_is_a_part(ask):
    assert parsed(ask("show", 4, "--json"))["text"] == HOSTILE
    header, _, text = ask("show", 1, "--start", 2, "--length", 2).stdout.splitlines()
    assert header.startswith("document 1 (2 of 14 tokens, from token 2)")
    assert text == " wrote to"


def test_an_index_of_bare_ids(cli, ids_index):
    assert cli("count", "--tokens", "5,5", "--documents").stdout == "4 occurrences in 2 documents\n"
    assert cli("count", "--tokens", "-", input="[5, 70000]\n").stdout == "1 occurrence\n"
    assert cli("count", "--tokens", 2**32 + 5).stdout == "0 occurrences\n"
    assert "1«2 3»5 5" in cli("match", "--tokens", "9 2 3 9").stdout
    assert cli("show", 0).stdout.endswith("\n5 5 5 5 70000\n")
    assert "--tokenizer" in cli("match", "text", status=2).stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("count", "--tokens", "1,-2"), "'-2'"),
        (("count", "--tokens", "1.5"), "'1.5'"),
        (("count", "--tokens", ""), "empty"),
        (("count", "text", "--tokens", "1"), "not both"),
        (("count", "--tokens", "1", "--words"), "for text"),
        (("locate", "text", "--queries", "list"), "not both"),
        (("show", 2), "no document 2"),
        (("show", 0, "--start", 5), "past the end"),
    ],
)
def test_wrong_usage_names_its_cause(cli, ids_index, arguments, cause):
    done = cli(*arguments, status=2)
    assert cause in done.stderr
    assert not done.stdout


def test_a_missing_index_says_how_to_get_one(cli):
    assert "memindex build" in cli("info", status=1).stderr


def test_info(cli, ids_index):
    facts = parsed(cli("info", "--json"))
    assert (facts["tokens"], facts["documents"], facts["incomplete"]) == (10, 2, False)
    shown = cli("info").stdout
    assert facts["fingerprint"] in shown
    assert "note" not in shown


def test_an_incomplete_or_packed_index_says_so(cli, ids_index):
    lost = [Loss("b.jsonl", Reason.MALFORMED, detail="row 7")]
    replace(Manifest.read(ids_index), lost=lost, packed=True).commit(ids_index)
    shown = cli("info").stdout
    assert all(word in shown for word in ("incomplete", "packed", "b.jsonl: row 7"))
    for command in ("match", "count", "locate"):
        done = cli(command, "--tokens", 9, "--json")
        assert parsed(done)["incomplete"]
        assert "incomplete" in done.stderr


def test_an_unchecked_index_says_so(cli):
    released = Path(__file__).parents[1] / "index" / "format1" / "ids"
    assert "unchecked" in cli("count", "--tokens", 1, "--index", released).stderr


def test_a_server_gives_the_same_output(ask, text_index):
    serve = [sys.executable, "-m", "memindex", "serve", "--index", text_index]
    with subprocess.Popen([*serve, "--listen", "127.0.0.1:0"], stdout=subprocess.PIPE) as server:
        try:
            address = f"grpc://{server.stdout.readline().split()[-1].decode()}"
            for arguments in (("match", FOX), ("locate", "Jane Doe"), ("show", 5)):
                assert ask(*arguments, "--index", address).stdout == ask(*arguments).stdout
        finally:
            server.terminate()


def test_a_reader_that_leaves_early_causes_no_complaint(cli, ids_index):
    read, write = os.pipe()
    os.close(read)
    with open(write, "w") as closed:
        done = cli("info", stdout=closed, stderr=subprocess.PIPE, capture_output=False, status=1)
    assert not done.stderr


def test_a_terminal_that_lacks_a_character_gets_an_escape(cli, text_index):
    done = cli("show", 5, "--index", text_index, env={"PYTHONIOENCODING": "ascii"})
    assert "caf\\xe9" in done.stdout


def test_a_query_by_ids_imports_nothing_heavy(cli, ids_index):
    done = cli("count", "--tokens", 5, env={"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "numpy" in imported
    assert not imported & {"grpc", "pyarrow", "tokenizers", "rich", "fsspec", "huggingface_hub"}
