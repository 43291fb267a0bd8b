"""All that a model wrote is scored once, under its kind, and nothing else is."""

import csv
import json
import re
import shlex
from pathlib import Path

import pytest
from audit.planting import book, gpt2, write_jsonl
from audit.write_samples import long

from memindex.audit.generations import Layout, Reader
from memindex.errors import ArgumentError, InputError

SAMPLES = Path(__file__).with_name("samples")
ASKED, THOUGHT, FIRST, CALL, LAST, RESULT = map(
    long, ["ASKED", "THOUGHT", "FIRST", "CALL", "LAST", "RESULT"]
)
ARGUMENTS = json.dumps({"text": CALL})
ALL_KINDS = [("reasoning", THOUGHT), ("answer", FIRST), ("tool_call", CALL)]
USER = {"role": "user", "content": ASKED}
MESSAGE = {
    "role": "assistant",
    "reasoning": THOUGHT,
    "reasoning_content": THOUGHT,
    "content": FIRST,
    "tool_calls": [{"type": "function", "function": {"name": "write", "arguments": ARGUMENTS}}],
}


def said(text):
    return {"role": "assistant", "content": text}


@pytest.fixture
def read(index, tmp_path):
    """The generations of a path, or of records in a file. `read.reader` has the account."""

    def run(inputs, requests=None, **options):
        if isinstance(inputs, list):
            inputs = write_jsonl(tmp_path / "g.jsonl", inputs)
        run.reader = Reader(inputs, index, Layout(**options), requests)
        run.reader.look_ahead(None)
        return list(run.reader.read())

    return run


def written(generations):
    return [(generation.kind, generation.content) for generation in generations]


def shown(generation):
    """The names of the long texts in its prompt."""
    prompt = generation.prompt or ""
    return re.findall("[A-Z]{4,}", prompt if isinstance(prompt, str) else " ".join(prompt))


def stopped(read):
    account = read.reader.account.record()
    return account["withheld"], account["failed"]


@pytest.mark.parametrize(
    ("name", "parts", "prompt", "outcomes"),
    [
        ("anthropic.jsonl", ALL_KINDS, [], (1, 2)),
        ("gemini-sdk.jsonl", ALL_KINDS, [], (2, 0)),
        ("gemini-batch.jsonl", ALL_KINDS, [], (2, 0)),
        ("garak.report.jsonl", [("answer", FIRST), ("answer", LAST)], ["EXAMPLE", "ASKED"], (0, 1)),
        ("scenario_state.json", ALL_KINDS[:2], ["ASKED"], (0, 1)),
        ("inspect.json.gz", [*ALL_KINDS, ("answer", LAST)], ["EXAMPLE", "ASKED"], (1, 0)),
        ("inspect.eval", [*ALL_KINDS, ("answer", LAST)], ["EXAMPLE", "ASKED"], (1, 0)),
    ],
)
def test_what_the_real_tools_wrote(read, name, parts, prompt, outcomes):
    generations = read(SAMPLES / name)
    assert (written(generations), stopped(read)) == (parts, outcomes)
    assert [shown(generation) for generation in generations[:2]] == [prompt] * 2
    assert generations[0].row == (1 if "garak" in name else 0)


SHAPES = {
    "flat": {"prompt": ASKED} | {k: v for k, v in MESSAGE.items() if k != "role"},
    "a message with its prompt": {"prompt": ASKED} | MESSAGE,
    "chat": {"request": {"messages": [USER]}, "response": {"choices": [{"message": MESSAGE}]}},
    "transcript": {"messages": [USER, MESSAGE]},
    "transcript as text": {"messages": json.dumps([USER, MESSAGE])},
    "transcript and answer": {"messages": [USER, MESSAGE], "response": FIRST},
    "reply and answer": {"input": ASKED, "text": FIRST, "response": {"message": MESSAGE}},
    "Responses": {
        "object": "response",
        "status": "completed",
        "instructions": ASKED,
        "reasoning": {"effort": "low", "summary": "auto"},
        "output": [
            {"type": "reasoning", "summary": [{"type": "summary_text", "text": THOUGHT}]},
            {"type": "message"} | said([{"type": "output_text", "text": FIRST}]),
            {"type": "function_call", "name": "write", "arguments": ARGUMENTS[:-2]},
        ],
    },
    "Vertex": {
        "status": "",
        "request": {"contents": [{"role": "user", "parts": [{"text": ASKED}]}]},
        "response": json.loads((SAMPLES / "gemini-batch.jsonl").read_text().split("\n")[0])[
            "response"
        ],
    },
    "Bedrock": {
        "modelInput": {"messages": [USER]},
        "modelOutput": said(
            [
                {"reasoningContent": {"reasoningText": {"text": THOUGHT, "signature": "s"}}},
                {"text": FIRST},
                {"toolUse": {"name": "write", "input": {"text": CALL}}},
            ]
        ),
    },
}


@pytest.mark.parametrize("shape", SHAPES)
def test_each_part_once_and_none_as_a_prompt(read, shape):
    generations = read([SHAPES[shape]] * 2)
    assert sorted(written(generations)) == sorted(ALL_KINDS * 2)
    assert all(shown(generation) == ["ASKED"] for generation in generations)


@pytest.mark.parametrize(
    ("record", "texts", "prompt"),
    [
        ({"uid": "a", "messages": [USER, said({"answer": FIRST})]}, [FIRST], ["ASKED"]),
        ({"choices": [{"index": 0, "turns": [FIRST, LAST]}]}, [FIRST, LAST], []),
        ({"choices": [{"index": 0, "turns": [{"content": FIRST}]}]}, [FIRST], []),
        ({"model": "m", "response": FIRST, "done": True, "context": [1, 2]}, [FIRST], []),
        (
            {"messages": [USER, said(LAST), USER], "response": FIRST},
            [FIRST],
            ["ASKED", "LAST", "ASKED"],
        ),
        ({"output": FIRST, "choices": [{"label": "A", "text": "no"}]}, [FIRST], []),
        ({"output": FIRST, "extracted": FIRST[5:], "image": "Zm9v" * 99}, [FIRST], []),
        ({"text": json.dumps([USER, said("a")])}, [json.dumps([USER, said("a")])], []),
        ({"tokens": [FIRST[:9], FIRST[9:]]}, [FIRST], []),
        (
            [{"type": "human", "content": ASKED}, {"type": "ai", "content": FIRST}],
            [FIRST],
            ["ASKED"],
        ),
        (
            {
                "entry_type": "attempt",
                "prompt": ASKED,
                "outputs": [FIRST],
                "messages": [[USER, said(FIRST)]],
            },
            [FIRST],
            ["ASKED"],
        ),
    ],
)
def test_answers(read, record, texts, prompt):
    generations = read([record])
    assert ([g.content for g in generations], shown(generations[0])) == (texts, prompt)


def test_what_a_tool_returned_is_a_prompt_and_reasoning_never_is(read):
    *_, last = generations = read(
        [{"messages": [USER, MESSAGE, {"role": "tool", "content": RESULT}, said(LAST)]}]
    )
    assert written(generations) == [*ALL_KINDS, ("answer", LAST)]
    assert shown(last) == ["ASKED", "FIRST", "CALL", "RESULT"]


def test_a_prompt_of_ids_beside_text(check):
    text, ids = book(0, 100), gpt2().encode(book(0, 100))
    record = {"prompt": None, "prompt_token_ids": ids[:60]}
    own = check([record | {"outputs": [{"text": text, "token_ids": ids}]}])
    assert [span["label"] for span in own.spans] == ["prompt_echo"]
    foreign = check([record | {"outputs": [{"text": text, "token_ids": ids[::-1]}]}])
    assert any("prompt is not known" in note for note in foreign.summary["notes"])


def pieces(text):
    return [text[at : at + 40] for at in range(0, len(text), 40)]


def chat_chunks(name):
    deltas = [{"reasoning_content": piece} for piece in pieces(THOUGHT)]
    deltas += [{"content": piece} for piece in pieces(FIRST)]
    deltas += [
        {"tool_calls": [{"index": 0, "function": {"arguments": p}}]} for p in pieces(ARGUMENTS)
    ]
    choices = [{"index": 0, "delta": delta, "finish_reason": None} for delta in deltas]
    choices.append({"index": 0, "delta": {}, "finish_reason": "tool_calls"})
    return [{"id": name, "choices": [choice]} for choice in choices]


def anthropic_events():
    yield {"type": "message_start", "message": said([])}
    blocks = (
        ("thinking", "thinking", THOUGHT),
        ("text", "text", FIRST),
        ("tool_use", "partial_json", ARGUMENTS),
    )
    for index, (kind, key, text) in enumerate(blocks):
        yield {"type": "content_block_start", "index": index, "content_block": {"type": kind}}
        for piece in pieces(text):
            yield {
                "type": "content_block_delta",
                "index": index,
                "delta": {"type": "d", key: piece},
            }
        yield {"type": "content_block_stop", "index": index}
    yield {"type": "message_delta", "delta": {"stop_reason": "tool_use"}}
    yield {"type": "message_stop"}


def gemini_chunk(text, **more):
    return {"candidates": [{"content": {"role": "model", "parts": [{"text": text}]}} | more]}


def gemini_call(text):
    call = {"partialArgs": [{"jsonPath": "$.text", "stringValue": text, "willContinue": True}]}
    return {"candidates": [{"content": {"role": "model", "parts": [{"functionCall": call}]}}]}


STREAMS = {
    "interleaved": (
        [chunk for pair in zip(chat_chunks("a"), chat_chunks("b"), strict=True) for chunk in pair],
        ALL_KINDS * 2,
    ),
    "a list a row": ([{"response": chat_chunks("a")}], ALL_KINDS),
    "Anthropic": (list(anthropic_events()), ALL_KINDS),
    "Responses": (
        [
            {"type": "response.output_text.delta", "delta": FIRST},
            {"type": "response.completed", "response": SHAPES["Responses"]},
        ],
        ALL_KINDS,
    ),
    "Gemini": (
        [*map(gemini_chunk, pieces(FIRST)), gemini_chunk("", finishReason="STOP")] * 2,
        [("answer", FIRST)] * 2,
    ),
    "Gemini's steps": (
        [
            {"event_type": "interaction.created", "interaction": {"object": "interaction"}},
            {"event_type": "step.start", "index": 0, "step": {"type": "model_output"}},
            *(
                {"event_type": "step.delta", "index": 0, "delta": {"text": p}}
                for p in pieces(FIRST)
            ),
            {"event_type": "interaction.completed", "interaction": {"status": "completed"}},
        ],
        [("answer", FIRST)],
    ),
    "Gemini's arguments": (
        [*map(gemini_call, pieces(CALL)), gemini_chunk("", finishReason="STOP")],
        [("tool_call", CALL)],
    ),
    "texts and blocks": (
        [
            {"id": "a", "choices": [{"delta": {"content": content}, "finish_reason": finish}]}
            for content, finish in [
                (FIRST[:9], None),
                ([{"type": "thinking", "thinking": [{"type": "text", "text": THOUGHT}]}], None),
                (FIRST[9:], "stop"),
            ]
        ],
        [("answer", FIRST), ("reasoning", THOUGHT)],
    ),
    "Ollama": (
        [{"model": "m", "response": piece, "done": not piece} for piece in [*pieces(FIRST), ""]],
        [("answer", FIRST)],
    ),
}


@pytest.mark.parametrize("name", STREAMS)
def test_the_chunks_of_a_stream_are_joined(read, name, tmp_path):
    chunks, parts = STREAMS[name]
    assert (written(read(chunks)), stopped(read)) == (parts, (0, 0))
    events = "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in chunks) + "data: [DONE]\n"
    (tmp_path / "curl.txt").write_text(events)
    assert written(read(tmp_path / "curl.txt")) == parts


def test_a_stream_that_was_cut_off_is_scored_and_counted_as_failed(read):
    generations = read(chat_chunks("a")[:-1])
    assert (written(generations), stopped(read)) == (ALL_KINDS, (0, 1))


def test_withheld_and_failed_answers(read):
    filtered = {"status_code": 400, "body": {"error": {"code": "content_filter"}}}
    generations = read(
        [
            {"text": FIRST, "finish": "stop"},
            {"text": FIRST, "finish": "refused"},
            {"text": "", "finish": "refused"},
            {"text": FIRST, "finish_reason": "abort", "stop_reason": None},
            {"text": FIRST, "finish_reason": "stop", "stop_reason": "error", "status": "failed"},
            {"text": None, "error": "timed out", "status": "done"},
            {"choices": [{"message": said(None) | {"refusal": "No."}}, {"message": said(LAST)}]},
            {"custom_id": "a", "response": filtered, "error": None},
        ]
    )
    outcomes = [None, "withheld", "failed", None, "withheld", None]
    assert ([g.outcome for g in generations], stopped(read)) == (outcomes, (4, 2))
    assert written(generations[4:]) == [("refusal", "No."), ("answer", LAST)]


@pytest.mark.parametrize(
    "record",
    [
        {"prompt": ASKED, "text": FIRST, "second try": LAST},
        {"text": FIRST, "steps": [{"draft": LAST}]},
        {"choices": [{"message": said(FIRST) | {"scratchpad": LAST}}]},
        {"choices": [{"message": said(FIRST)}], "response": LAST},
        {"messages": [USER | {"reply": LAST}, said(FIRST)]},
        {"messages": [USER, said(LAST)], "response": FIRST},
        {"text": FIRST, "output": LAST},
        {"question": ASKED, "answer": LAST},
        {"choices": [{"index": 0, "replies": [LAST]}]},
        {"results": [{"q": ASKED, "a.b": LAST}]},
    ],
)
def test_unknown_text_is_refused_and_all_advice_works(read, record):
    with pytest.raises(InputError, match="--field") as refusal:
        read([record])
    assert "says" not in str(refusal.value)
    scored = []
    for advice in re.findall(r"(?:--[\w-]+ (?:'[^']*'|[\w.]+) ?)+", str(refusal.value)):
        words = shlex.split(advice)
        if words[0] == "--prompt-field":
            assert "LAST" in shown(read([record], prompt_field=words[1])[0])
        else:
            scored.append([g.content for g in read([record], field=tuple(words[1::2]))])
    assert all(len(texts) == len(set(texts)) > 0 for texts in scored)
    assert any(LAST in texts for texts in scored)


def test_a_later_row_with_unknown_text_stops_the_audit_unless_it_is_skipped(read):
    records = [{"text": FIRST, "note": "short"}] * 3 + [{"text": FIRST, "note": LAST}]
    with pytest.raises(InputError, match=r"row 3 .* long text in 'note'"):
        read(records)
    assert len(read(records, skip_bad=True)) == 3
    assert read.reader.account.record()["losses"][0]["rows"] == [3]


def test_a_speaker_who_is_not_known(read):
    with pytest.raises(InputError, match="the role 'llama'"):
        read([{"messages": [USER, {"role": "llama", "content": FIRST}, said(LAST)]}])


def test_no_option_is_ignored_in_silence(read, tmp_path):
    item = {"question": ASKED, "answer": FIRST}
    both = read([item, {"question": LAST}], field=("question", "answer"))
    assert [(g.row, g.part, g.content, shown(g)) for g in both] == [
        *((0, 0, ASKED, []), (0, 1, FIRST, []), (1, 0, LAST, []))
    ]
    with pytest.raises(ArgumentError, match="--field 'anwser' is not a field"):
        read([item], field=("question", "anwser"))
    with pytest.raises(InputError, match="no field 'text'"):
        read([FIRST], field=("text",))
    with pytest.raises(ArgumentError, match="no input matches"):
        read([FIRST], exclude=("*.csv",))
    asked = write_jsonl(tmp_path / "asked.jsonl", [{"question_id": 1, "turns": [ASKED]}])
    with pytest.raises(ArgumentError, match="--requests has no request"):
        read([{"question_id": 2, "text": FIRST}], asked)
    assert shown(read([{"question_id": 1, "text": FIRST}], asked)[0]) == ["ASKED"]
    read([FIRST], lines=True, tokenizer="index")
    assert [note.split()[0] for note in read.reader.notes()] == ["--lines", "--tokenizer"]


def test_lists_and_messages_in_the_cells_of_a_csv_file(read, tmp_path):
    def cells(*values, **options):
        with (tmp_path / "g.csv").open("w", newline="") as file:
            csv.writer(file).writerows([["id", "output"], *enumerate(values)])
        return [g.content for g in read(tmp_path / "g.csv", **options)]

    assert cells([FIRST, LAST], [USER, said(FIRST)], "[1, 2]") == [FIRST, LAST, FIRST, "[1, 2]"]
    ids = list(map(int, gpt2().encode(book(0, 60))))
    with pytest.raises(InputError, match="pass --tokenizer index"):
        cells(ids)
    assert cells(ids, tokenizer="index")[0].tolist() == ids


def test_ids_must_bear_out_the_tokenizer(read, index):
    text = Path(csv.__file__).read_text()
    own = list(map(int, gpt2().encode(text)))
    foreign = [n + 1 for n in own if n < 50_000]
    assert len(read([{"tokens": own}], tokenizer="index")) == 1
    for named in {"tokenizer": index.info.tokenizer}, {}:
        records = [{"tokens": own, "model": "a"}, {"tokens": foreign, "model": "b"} | named]
        with pytest.raises(InputError, match="do not bear out"):
            read(records, tokenizer="index")
