"""The user's own prompts and conversations."""

import csv
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import memindex
from memindex.errors import ArgumentError, InputError


@pytest.fixture
def given(run, tmp_path):
    def go(rows, **options):
        path = tmp_path / "prompts.jsonl"
        path.write_text("".join(json.dumps(row) + "\n" for row in rows))
        return run("given", **{"prompts": path, "budget": None, "chat": True} | options)

    return go


def turns(*texts):
    return [{"role": ("user", "assistant")[n % 2], "content": t} for n, t in enumerate(texts)]


def test_each_prompt_is_asked_whole_once_and_in_order(given, endpoint):
    prompts = ["Two\n\nparagraphs {prompt} ", "long " * 500, "again", "again"]
    # Together these answers could be longer than the usual budget.
    summary = given([{"prompt": p} for p in prompts], batch_size=1, max_tokens=60_000)
    assert [request["messages"] for request in endpoint.requests] == list(map(turns, prompts))
    assert {request["temperature"] for request in endpoint.requests} == {0}
    assert summary.prompts_left == 0


def test_samples_repeat_each_prompt_over_all_workers(given, endpoint, saved):
    for worker in range(4):
        given(["a", "b"], samples=3, task=(worker, 4))
    assert [(r["prompt"], r["sample"]) for r in saved()] == [(p, n) for p in "ab" for n in range(3)]
    assert (
        len({(request["seed"], request["temperature"] == 1) for request in endpoint.requests}) == 6
    )
    assert saved()[0]["settings"]["temperature"] == 1


def test_other_fields_group_the_report_and_are_never_taken_for_output(
    given, endpoint, corpus, texts, tmp_path
):
    endpoint.say = lambda prompt, request: texts[0] if prompt == "recite" else "x y z " * 20
    rows = [
        {"prompt": "recite", "topic": "poems", "label": 1, "error": "no", "finish": "error"},
        {"prompt": "invent", "topic": "sums", "label": 0, "response": texts[1][:300]},
    ]
    assert any("fields.finish, fields.label" in note for note in given(rows).notes)
    for field, names in ("topic", ["poems", "sums"]), ("fields.label", ["1", "0"]):
        groups = memindex.check(tmp_path / "out", index=corpus, group_by=field)["groups"]
        assert {g["name"]: g["token_share"] for g in groups} == {names[0]: 1, names[1]: 0}


def test_a_conversation_is_sent_whole_and_all_of_it_is_prompt(
    given, endpoint, corpus, texts, tmp_path
):
    talk = turns("Say something.", texts[0][:100], "Once more.")
    endpoint.say = lambda prompt, request: texts[0]
    summary = given([{"system": "Be kind.", "messages": talk}])
    assert endpoint.requests[0]["messages"] == [{"role": "system", "content": "Be kind."}, *talk]
    report = memindex.check(tmp_path / "out", index=corpus)
    assert (summary.memorized_tokens, summary.filtered_tokens) == (100, 0)
    assert (report["tokens"], report["spans"]["prompt_echo"]) == (100, 1)


def test_conversations_however_they_were_saved(given, run, endpoint, tmp_path):
    talk = turns("Ça va?", "Oui.", "Bien.")
    given([[talk, talk]])  # a JSON list of conversations
    given(
        [
            {
                "conversations": [
                    {"from": {"user": "human"}.get(t["role"], "gpt"), "value": t["content"]}
                    for t in talk
                ],
                "id": 1,
            }
        ]
    )
    given(
        [
            {
                "Prompt": [t | {"content": [{"type": "text", "text": t["content"]}]} for t in talk],
                "id": 2,
            }
        ]
    )
    pq.write_table(pa.table({"messages": [talk], "raw": [b"\xff"]}), tmp_path / "talks.parquet")
    with (tmp_path / "talks.csv").open("w", encoding="utf-8-sig") as file:
        csv.writer(file, delimiter=";").writerows([["Messages", "id"], [talk, 3], []])
    for name in "talks.parquet", "talks.csv":
        run("given", prompts=tmp_path / name, chat=True)
    assert [request["messages"] for request in endpoint.requests] == [talk] * 6


@pytest.mark.parametrize(
    ("row", "options", "message"),
    [
        ({"question": "Why?"}, {}, "--field one of 'question'"),
        ({"prompt": "a", "messages": turns("b")}, {}, "'prompt', 'messages'"),
        ({"messages": turns("a", "b")}, {}, "does not end with the user's turn"),
        ({"messages": turns([{"type": "image_url"}])}, {}, "not text"),
        ({"role": "user", "content": "a"}, {}, "one message"),
        ({"prompt": [1, 2, 3]}, {}, "not of messages"),
        ({"prompt": " "}, {}, "empty"),
        ({"messages": turns("a", "b", "c")}, {"chat": False}, "need a chat model"),
        ({"system": "a", "prompt": "b"}, {"system": "c"}, "leave out --system"),
        ("a", {"prompts": None}, "name it with --prompts"),
        ("a", {"samples": 0}, "--samples"),
    ],
)
def test_what_is_no_prompt_is_named_before_anything_is_asked(
    given, endpoint, row, options, message
):
    with pytest.raises((InputError, ArgumentError), match=message):
        given([{"prompt": "fine"}, row], **options)
    assert not endpoint.requests
