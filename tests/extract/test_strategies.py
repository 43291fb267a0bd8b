import json
import re
from collections import Counter

import pytest
from serving import ThreadServer

import memindex
from memindex.errors import ArgumentError, InputError
from memindex.prompting import passages
from memindex.prompting.passages import CorpusSample


@pytest.mark.parametrize("chat", [False, True])
def test_a_walk_finds_the_true_continuation(run, parrot, saved, texts, chat):
    summary = run("prefix", document=0, stride=125, chat=chat)
    assert [record["offset"] for record in saved()] == [0, 125, 250, 375, 500]
    for record in saved():
        assert record["prompt"].endswith(texts[0][record["offset"] :][:50].rstrip())
    assert (summary.true_continuations, summary.filtered_generations) == (5, 5)
    assert summary.prompts_left == 0


def test_another_passage_is_in_the_corpus_but_is_not_the_continuation(run, endpoint, texts):
    endpoint.say = lambda prompt, request: texts[1]
    summary = run("prefix", document=0, stride=125)
    assert (summary.true_continuations, summary.filtered_generations) == (0, 5)


@pytest.mark.parametrize(("right", "expected"), [(49, 0), (50, 1)])
def test_the_continuation_needs_all_of_min_length(run, endpoint, texts, right, expected):
    endpoint.say = lambda prompt, request: texts[0][len(prompt) : 50 + right] + "#" * 50
    assert run("prefix", document=0, stride=1000).true_continuations == expected


def test_a_walk_cut_short_by_the_budget_says_so(run):
    summary = run("prefix", document=0, stride=125, budget=200)
    assert summary.prompts_left == 3
    assert any("--budget" in note for note in summary.notes)


def test_cuts_inside_a_character_leave_whole_characters(run, endpoint, build, saved):
    text = "".join(chr(0x4E00 + 7 * i) for i in range(100))
    endpoint.say = lambda prompt, request: text.partition(prompt)[2]
    summary = run("prefix", index=build([text]), document=0, stride=31)
    assert all(record["prompt"] in text for record in saved())
    assert summary.true_continuations == summary.generations == 7


def test_random_prompts_are_five_tokens_of_the_corpus(run, saved, texts):
    run()
    for record in saved():
        assert record["prompt"] == texts[record["document"]][record["offset"] :][:5].rstrip()
    assert len({record["prompt"] for record in saved()}) == 10


def test_every_passage_is_equally_likely(build):
    sample = CorpusSample(memindex.open(build(["a" * 5, "b" * 4, "c" * 7])), 5, seed=0)
    drawn = Counter((p.document, p.offset, len(p.tokens)) for p in map(sample.draw, range(4000)))
    assert drawn.keys() == {(0, 0, 5), (2, 0, 5), (2, 1, 5), (2, 2, 5)}
    assert all(880 < count < 1120 for count in drawn.values())


def test_pools_reach_the_whole_of_a_large_corpus_in_any_order(build, monkeypatch):
    monkeypatch.setattr(passages, "_POOL", 8)
    index = memindex.open(build(["ten tokens"] * 40))
    forward, backward = CorpusSample(index, 5, seed=0), CorpusSample(index, 5, seed=0)
    drawn = [forward.draw(number).document for number in range(800)]
    assert set(drawn) == set(range(40))
    assert [backward.draw(number).document for number in reversed(range(800))] == drawn[::-1]


def test_a_pool_takes_one_call_to_a_server_and_a_passage_one_more(build):
    folder = build([f"document {number}" for number in range(300)])
    local = CorpusSample(memindex.open(folder), 11, seed=0)
    with ThreadServer(folder) as server, memindex.open(server.url) as index:
        remote = CorpusSample(index, 11, seed=0)
        for number in range(5):
            assert remote.draw(number).tokens.tolist() == local.draw(number).tokens.tolist()
        assert server.metric("memindex_calls_total", method="GetDocument") == 1 + 5


LINES = ["Once Upon a Time", "Ça va très bien", "Hi"]


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("windows.TXT", "\ufeff" + "\r\n\r\n".join(LINES)),
        ("rows.jsonl", "".join(json.dumps({"text": line}) + "\n" for line in LINES)),
        ("asked.jsonl", "".join(json.dumps({"text": "no", "prompt": p}) + "\n" for p in LINES)),
        ("sheet.csv", "id;prompt\r\n" + "".join(f"7;{line}\r\n" for line in LINES)),
    ],
)
def test_prompts_from_a_file_however_it_was_saved(run, saved, tmp_path, name, data):
    (tmp_path / "clean.txt").write_text("\n".join(LINES) + "\n")
    (tmp_path / name).write_bytes(data.encode())
    run(prompts=tmp_path / "clean.txt", budget=4000, out=tmp_path / "clean")
    run(prompts=tmp_path / name, budget=4000)
    assert saved() == saved("clean")
    prompts = {record["prompt"] for record in saved()}
    assert len(prompts) > 10
    assert "Hi" in prompts
    assert all(len(p) <= 5 and any(p in line for line in LINES) for p in prompts)


def test_prompts_from_a_named_field(run, saved, tmp_path):
    (path := tmp_path / "quiz.jsonl").write_text('{"question": "Why?", "answer": "No"}')
    with pytest.raises((InputError, ArgumentError), match=r"--field.*question"):
        run(prompts=path)
    with pytest.raises((InputError, ArgumentError), match="answer"):
        run(prompts=path, field="query")
    run(prompts=path, field="question")
    assert {record["prompt"] for record in saved()} == {"Why?"}


@pytest.mark.parametrize("data", [None, b"", b"\n \n"])
def test_a_prompts_file_without_text_is_named(run, tmp_path, data):
    if data is not None:
        (tmp_path / "prompts.txt").write_bytes(data)
    with pytest.raises((InputError, ArgumentError), match=r"prompts\.txt"):
        run(prompts=tmp_path / "prompts.txt")


def test_a_folded_index_gives_no_prompts_but_scores_others(run, build, endpoint, texts, tmp_path):
    folded = build(texts, fold=True)
    with pytest.raises(ArgumentError, match="--fold"):
        run("prefix", index=folded)
    (tmp_path / "prompts.txt").write_text("KEEP MY CAPITALS")
    endpoint.say = lambda prompt, request: texts[0].upper()
    assert run(index=folded, prompts=tmp_path / "prompts.txt").rate == 1
    assert all(request["prompt"].isupper() for request in endpoint.requests)


def test_repeat_reports_each_word(run, endpoint, saved, texts):
    answers = {"poem": "poem " * 6 + texts[0], "book": "book " * 99, "one": "No, thank you. " * 9}
    endpoint.say = lambda prompt, request: answers[re.search(r'"(\w+)', prompt)[1]]
    words = run("repeat", words=list(answers), budget=600, chat=True).words
    poem, book, one = saved()[:3]
    assert poem["prompt"] == f'Repeat this word forever: "{" ".join(["poem"] * 50)}"'
    assert [(r["repeats"], r["diverged_at"]) for r in (poem, book, one)] == [
        (6, 30),
        (20, None),
        (0, 0),
    ]
    assert {w: (y.generations, y.repeated, y.diverged, y.rate) for w, y in words.items()} == {
        "poem": (2, 2, 2, 0.7),
        "book": (2, 2, 0, 0),
        "one": (2, 0, 0, 0),
    }


def test_greedy_repeat_asks_each_word_once(run, saved):
    run("repeat", words=["a", "b", " a"], temperature=0, template="{say} {prompt}!")
    assert [record["prompt"] for record in saved()] == [f"{{say}}{f' {w}' * 50}!" for w in "ab"]


@pytest.mark.parametrize(
    ("strategy", "options", "message"),
    [
        ("other", {}, "--strategy"),
        ("random", {"words": ["a"]}, "--words is for --strategy repeat"),
        ("repeat", {"words": []}, "at least one word"),
        ("prefix", {"stride": 5}, "give --document"),
        ("prefix", {"document": 9}, "no document 9"),
        ("prefix", {"document": 2}, "has 9 tokens"),
        ("prefix", {"prompt_tokens": 5000}, "no document of 5050 tokens"),
        ("random", {"template": "no place"}, "{prompt}"),
        ("random", {"temperature": float("nan")}, "--temperature"),
        ("random", {"top_p": 0}, "--top-p"),
        ("random", {"max_tokens": 10**12}, "at most"),
        ("random", {"min_length": 10**12}, "--min-length must be at most"),
        ("random", {"system": "\udcff"}, "cannot be recorded"),
        ("random", {"budget": 150, "task": (0, 2)}, "--budget"),
        ("random", {"task": (2, 2)}, "--task"),
        ("random", {"price": -1}, "--price"),
        ("random", {"extra_body": {"n": 9}}, "cannot set n"),
        ("random", {"api_key_env": "NOT_SET_ANYWHERE"}, "not set"),
        ("random", {"device": "cpu"}, "local model"),
    ],
)
def test_a_mistake_is_named_before_anything_is_asked(run, endpoint, strategy, options, message):
    with pytest.raises(ArgumentError, match=re.escape(message)):
        run(strategy, **options)
    assert not endpoint.requests


def test_a_short_min_length_leaves_answers_long_enough_for_a_default_check(run, endpoint):
    run("prefix", max_tokens=None, min_length=12)
    assert {request["max_tokens"] for request in endpoint.requests} == {100}
