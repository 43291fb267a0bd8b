"""Generations as people save them."""

import csv
import gzip
import io
import json
import random
from contextlib import suppress
from dataclasses import replace

import pyarrow
import pyarrow.parquet
import pytest
from audit.planting import book, gpt2, novel, write_jsonl

import memindex
from memindex.audit import score
from memindex.audit.checking import UnreadableRowsWarning
from memindex.audit.generations import Layout, Reader
from memindex.errors import ArgumentError, InputError

# The first 20 tokens are echo, wherever the prompt is known.
PROMPT, TEXT = book(0, 20), book(0, 100) + novel(1, 10)
USER, ASSISTANT = {"role": "user", "content": PROMPT}, {"role": "assistant", "content": TEXT}
CHAT = {"model": "m", "choices": [{"index": 0, "message": ASSISTANT | {"refusal": None}}]}
RESPONSE = {
    "status": "completed",
    "text": {"format": {"type": "text"}},
    "output": [
        {"type": "reasoning", "summary": []},
        ASSISTANT | {"type": "message", "content": [{"type": "output_text", "text": TEXT}]},
    ],
}
SAMPLE = {
    "doc_id": 0,
    "arguments": {"gen_args_0": {"arg_0": PROMPT, "arg_1": {"until": ["\n"]}}},
    "resps": [[TEXT]],
    "filtered_resps": ["42"],
}


def batch_row(body, name="r1", status=200):
    response = {"status_code": status, "body": body}
    return {"id": "batch_req_1", "custom_id": name, "response": response, "error": None}


def found(result):
    return [(item["tokens"], item["filtered_tokens"]) for item in result.items if "tokens" in item]


WITH_PROMPT = {
    "flat": {"prompt": PROMPT, "text": TEXT, "tokens": 110},
    "other names": {"Instruction": PROMPT, " Generated Text ": TEXT},
    "text beside foreign ids": {"prompt": PROMPT, "completion": TEXT, "token_ids": [1, 2, 3]},
    "a list of samples": {"question": PROMPT, "responses": [TEXT]},
    "transcript": {"messages": [USER, {"role": "assistant", "content": None}, ASSISTANT]},
    "parts": {"messages": [USER, ASSISTANT | {"content": [{"type": "text", "text": TEXT}]}]},
    "messages as the prompt": {"messages": [USER], "response": TEXT},
    "the answer twice": {"messages": [USER, ASSISTANT], "response": TEXT},
    "bare conversation": [USER, ASSISTANT],
    "ShareGPT": {
        "conversations": [{"from": "human", "value": PROMPT}, {"from": "gpt", "value": TEXT}]
    },
    "lm-eval": SAMPLE,
    "older lm-eval": SAMPLE | {"arguments": [[PROMPT, {"until": []}]]},
    "vLLM": {"prompt": PROMPT, "outputs": [{"index": 0, "text": TEXT, "token_ids": [1]}]},
}
WITHOUT_PROMPT = {
    "string": TEXT,
    "chat completion": CHAT,
    "batch of chats": batch_row(CHAT),
    "batch of completions": batch_row({"choices": [{"text": TEXT, "logprobs": None}]}),
    "batch of responses": batch_row(RESPONSE),
}


@pytest.mark.parametrize("shape", [*WITH_PROMPT, *WITHOUT_PROMPT])
def test_shapes(check, tmp_path, shape):
    record = (WITH_PROMPT | WITHOUT_PROMPT)[shape]
    result = check(write_jsonl(tmp_path / "g.jsonl", [record]))
    assert found(result) == [(110, 80 if shape in WITH_PROMPT else 100)]
    told = any("prompt is not known" in note for note in result.summary["notes"])
    assert told == (shape in WITHOUT_PROMPT)


def as_csv(delimiter):
    text = io.StringIO()
    rows = [["Prompt", "Response"], [PROMPT, TEXT], [], ["", ""], [PROMPT, TEXT]]
    csv.writer(text, delimiter=delimiter).writerows(rows)
    return text.getvalue().encode("utf-8-sig")


def as_parquet(records):
    data = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(records), data)
    return data.getvalue()


LINE = json.dumps(WITH_PROMPT["flat"]).encode()
FILES = {
    "windows.JSONL": b"\xef\xbb\xbf" + LINE + b"\r\n\r\n" + LINE,
    "joined.jsonl.gz": gzip.compress(LINE + b"\n") * 2,
    "array.json": json.dumps([WITH_PROMPT["ShareGPT"]] * 2, indent=2).encode(),
    "json.txt": LINE + b"\n" + LINE,
    "excel.csv": as_csv(";"),
    "tabs.tsv": as_csv("\t"),
    "chats.parquet": as_parquet([WITH_PROMPT["transcript"]] * 2),
}


@pytest.mark.parametrize("name", FILES)
def test_files(check, tmp_path, name):
    (tmp_path / name).write_bytes(FILES[name])
    assert found(check(tmp_path / name)) == [(110, 80)] * 2


def test_plain_text(check, tmp_path):
    path = tmp_path / "g.txt"
    path.write_bytes(f"{TEXT}\r\n\r\n{TEXT}\r\n".encode("utf-8-sig"))
    assert found(check(path)) == [(221, 200)]
    result = check(path, lines=True)
    assert (found(result), [item["row"] for item in result.items]) == ([(110, 100)] * 2, [0, 2])


def test_a_later_turn_that_repeats_an_earlier_one_is_echo(check):
    result = check(
        [{"messages": [USER, ASSISTANT, {"role": "user", "content": "Again"}, ASSISTANT]}]
    )
    assert [(item["part"], item["filtered_tokens"]) for item in result.items] == [(0, 80), (1, 0)]


def test_a_batch_is_joined_to_its_requests_and_failures_are_counted(check, tmp_path):
    requests = [{"custom_id": "r1", "body": {"messages": [USER]}}]
    failed = {"custom_id": "r3", "response": None, "error": {"code": "batch_expired"}}
    result = check(
        [batch_row({"error": {}}, "r2", 429), failed, batch_row(CHAT)],
        requests=write_jsonl(tmp_path / "requests.jsonl", requests),
        group_by="model",
    )
    assert found(result) == [(110, 80)]
    verdicts = [(item["id"], item["verdict"]) for item in result.items]
    assert verdicts == [("r2", "failed"), ("r3", "failed"), ("r1", "memorized")]
    assert (result.summary["skipped_rows"], result.summary["groups"][0]["name"]) == (2, "m")


def test_lm_eval_filters_and_likelihoods_are_not_generations(check):
    choice = SAMPLE | {"doc_id": 1, "resps": [[["-3.5", "False"]]]}
    rolling = {"doc_id": 2, "arguments": {"gen_args_0": {"arg_0": TEXT}}, "resps": [["-310.25"]]}
    result = check([SAMPLE | {"filter": "strict"}, choice, SAMPLE | {"filter": "loose"}, rolling])
    assert found(result) == [(110, 80)]
    with pytest.raises(InputError, match=r"no generations.*log-likelihoods"):
        check([choice])


def test_doubts_are_errors_that_a_field_settles(check):
    both = [{"text": novel(1, 60), "output": TEXT, "asked": {"first": PROMPT}}]
    with pytest.raises(InputError, match="one or more of --field text, --field output"):
        check(both)
    assert found(check(both, field="Output", prompt_field="asked.first")) == [(110, 80)]
    with pytest.raises(InputError, match="no field 'outptu'"):
        check(both, field="outptu")
    with pytest.raises(ArgumentError, match="--prompt-field 'promt'"):
        check(both, field="output", prompt_field="promt")
    with pytest.raises(InputError, match="one of --field question, --field choices"):
        check([{"question": TEXT, "choices": ["a", "b"]}])


def test_ids_must_be_known_to_be_the_indexs(check, index, folded, tmp_path):
    record = {"prompt_token_ids": gpt2().encode(PROMPT), "token_ids": gpt2().encode(TEXT)}
    known = {"tokenizer_fingerprint": index.info.tokenizer_fingerprint}
    assert found(check([record | known])) == [(110, 80)]
    assert check([record], tokenizer="index").spans[0]["text"] == book(0, 100)
    assert found(check([record], tokenizer="distilbert/distilgpt2")) == [(110, 80)]
    assert found(check([record], tokenizer="index", index=folded)) == [(110, 80)]

    shouted = {key: gpt2().encode(gpt2().decode(ids).upper()) for key, ids in record.items()}
    assert found(check([shouted], tokenizer="index", index=folded)) == [(110, 80)]

    foreign = {"token_ids": list(TEXT.encode())}
    (tmp_path / "ids.csv").write_text(f'tokens\n"{foreign["token_ids"]}"\n')
    for unknown in [foreign], [foreign | {"tokenizer_fingerprint": "other"}], tmp_path / "ids.csv":
        with pytest.raises(InputError, match="would score 0%"):
            check(unknown)
    with pytest.raises(ArgumentError, match="not those of the index's tokenizer"):
        check([foreign], tokenizer="bytes")
    with pytest.raises(InputError, match="has id 128000"):
        check([{"token_ids": [128_000, 5]}], tokenizer="index")


def test_damaged_rows_are_named_and_the_rest_are_checked(check, tmp_path):
    path = tmp_path / "g.jsonl"
    path.write_bytes(b"\n".join([LINE, b'{"other": 1}', b'{"ids": [1, -2]}', LINE, LINE[:50]]))
    with pytest.warns(UnreadableRowsWarning, match="row 1: it has no usual field"):
        result = check(path, tokenizer="index")
    assert found(result) == [(110, 80)] * 2
    assert [item["row"] for item in result.items if item["verdict"] == "unreadable"] == [1, 2, 4]
    assert "3 rows could not be read" in result.page.read_text()


def test_a_generation_that_the_index_would_refuse_costs_only_its_row(
    check, index, tmp_path, monkeypatch
):
    monkeypatch.setattr(index.backend, "info", replace(index.info, max_query_tokens=110))
    path = write_jsonl(tmp_path / "g.jsonl", [{"text": t} for t in (TEXT, TEXT + " more", TEXT)])
    with pytest.warns(UnreadableRowsWarning, match="row 1: it has 111 tokens.*takes 110"):
        assert found(check(path)) == [(110, 100)] * 2


def test_a_message_a_row_is_a_conversation_that_ends_with_its_file(check, tmp_path):
    assert found(check(write_jsonl(tmp_path / "a.jsonl", [USER, ASSISTANT, USER]))) == [(110, 80)]
    write_jsonl(tmp_path / "b.jsonl", [ASSISTANT])
    assert found(check(tmp_path)) == [(110, 80), (110, 100)]


def test_the_control_and_the_requests_may_lie_beside_the_generations(check, tmp_path):
    write_jsonl(tmp_path / "output.jsonl", [batch_row(CHAT)])
    asked = write_jsonl(tmp_path / "input.jsonl", [{"custom_id": "r1", "body": {"prompt": PROMPT}}])
    human = write_jsonl(tmp_path / "human.jsonl", [{"text": novel(2, 60)}])
    assert found(check(tmp_path, requests=asked, control=human)) == [(110, 80)]


def test_any_record_is_read_or_refused_with_a_reason(index):
    keys = """text prompt id tokens input_ids messages role from content value type choices message
        custom_id response body error resps arguments output status same_tokenizer""".split()  # noqa: SIM905
    leaves = [None, True, -1, 7, 2**70, 0.5, "", "assistant", "user", "[1, 2]", "[", book(0, 4)]
    draw = random.Random(0)

    def value(depth):
        kind = draw.randrange(3) if depth else 0
        if kind == 1:
            return [value(depth - 1) for _ in range(draw.randrange(4))]
        return record(depth - 1) if kind else draw.choice(leaves)

    def record(depth):
        return {key: value(depth) for key in draw.sample(keys, draw.randrange(5))}

    read = 0
    for _ in range(5000):
        layout = Layout.of(
            *draw.choices([None, None, "text", "body.0"], k=2), False, "index", (), (), False
        )
        with suppress(InputError, ArgumentError):
            generations = list(Reader([record(3)], index, layout).read())
            read += len(score(index, generations, 2).sizes)
    assert read > 200


def test_lone_surrogates_are_repaired(check):
    result = check([{"id": "\ud800", "text": book(0, 60) + "\udc00"}])
    assert (result.items[0]["id"], result.items[0]["filtered_tokens"]) == ("\ufffd", 60)


def test_a_folder_that_also_holds_summaries_and_an_earlier_report(index, tmp_path):
    write_jsonl(tmp_path / "run.0-of-1.jsonl", [{"text": TEXT}])
    (tmp_path / "run.0-of-1.summary.json").write_text('{"tokens": 5}')
    (tmp_path / "empty.jsonl").touch()
    (tmp_path / "plot.png").write_bytes(b"\x89PNG\0")
    for out in tmp_path / "report", tmp_path, tmp_path:
        summary = memindex.check([tmp_path, tmp_path / "run.0-of-1.jsonl"], index=index, out=out)
        assert summary["generations"] == 1
    assert "empty.jsonl" in summary["notes"][0]
    assert "plot.png" in summary["notes"][0]
    assert "run.0-of-1.summary.json" not in summary["notes"][0]
    assert any("1.summary.json" in one["file"] for one in summary["account"]["ignored"])


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("g.jsonl", b"", "no generations"),
        ("g.jsonl.gz", gzip.compress(LINE)[:-10], "g.jsonl.gz"),
        ("g.csv", "text\nhello".encode("utf-16"), "UTF-8"),
        ("g.txt", "hello".encode("utf-16-le"), "UTF-16"),
        ("g.npy", b"\x93NUMPY\x01\0", "is not JSON, CSV"),
    ],
)
def test_bad_files_name_their_cause_and_write_nothing(check, tmp_path, name, data, cause):
    (tmp_path / name).write_bytes(data)
    with pytest.raises(InputError, match=cause):
        check(tmp_path / name)
    assert not (tmp_path / "report").exists()


def test_no_file_of_the_users_is_overwritten(check, tmp_path):
    earlier = check([TEXT]).page
    before = {path: path.read_bytes() for path in earlier.parent.iterdir()}
    with pytest.raises(InputError):
        check([{"unknown": 1}])
    with pytest.raises(ArgumentError, match="both read and written"):
        check(earlier.with_name("spans.jsonl"))
    assert {path: path.read_bytes() for path in earlier.parent.iterdir()} == before
    write_jsonl(tmp_path / "items.jsonl", [{"text": TEXT}])
    with pytest.raises(ArgumentError, match="not from an earlier audit"):
        check([TEXT], out=tmp_path)
    with pytest.raises(ArgumentError, match="is a file"):
        check([TEXT], out=tmp_path / "items.jsonl")
