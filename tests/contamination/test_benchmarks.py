"""The layouts in which benchmarks are published."""

import json

import pytest

from memindex.contamination.benchmarks import read_benchmarks
from memindex.errors import InputError

Q, CHOICES = "Which is it?", ["red", "green", "blue"]
PICKED = Q, "", tuple(CHOICES), ("green", "answer B", "answer is B")
PLAIN = Q, "", (), ("green",)
IN_PASSAGE = Q, "Some text.", (), ("green",)
LETTERED = dict(zip("ABC", CHOICES, strict=True))

LAYOUTS = {
    "GSM8K": (
        {"question": Q, "answer": "So <<1+1=2>>2\n#### 2"},
        (Q, "", (), ("So <<1+1=2>>2\n#### 2", "So 2\n#### 2", "2")),
    ),
    "MATH": (
        {"problem": Q, "solution": r"\boxed{\frac{1}{2}}"},
        (Q, "", (), (r"\boxed{\frac{1}{2}}", r"\frac{1}{2}")),
    ),
    "MMLU": ({"question": Q, "subject": "art", "choices": CHOICES, "answer": 1}, PICKED),
    "MMLU-Pro": ({"question": Q, "options": CHOICES, "answer": "B"}, PICKED),
    "columns": ({"Question": Q, **LETTERED, "Answer": "B"}, PICKED),
    "MedQA": ({"question": Q, "options": LETTERED, "answer": "green"}, PICKED),
    "ARC": (
        {"question": Q, "choices": {"text": CHOICES, "label": list("ABC")}, "answerKey": "B"},
        PICKED,
    ),
    "ARC as published": (
        {
            "question": {
                "stem": Q,
                "choices": [{"text": t, "label": n} for n, t in LETTERED.items()],
            },
            "answerKey": "B",
        },
        PICKED,
    ),
    "HellaSwag": ({"ctx": Q, "endings": CHOICES, "label": "1"}, PICKED),
    "AGIEval": (
        {
            "question": Q,
            "passage": None,
            "options": [f"({n}){t}" for n, t in LETTERED.items()],
            "label": "B",
        },
        PICKED,
    ),
    "TruthfulQA": (
        {"question": Q, "mc1_targets": {"choices": CHOICES, "labels": [0, 1, 0]}},
        PICKED,
    ),
    "BIG-bench": (
        {
            "name": "x",
            "examples": [{"input": Q, "target_scores": {"red": 0, "green": 1, "blue": 0}}],
        },
        PICKED,
    ),
    "WinoGrande": (
        {"sentence": Q, "option1": "red", "option2": "green", "answer": "2"},
        (Q, "", ("red", "green"), PICKED[3]),
    ),
    "PIQA": (
        {"goal": Q, "sol1": "red", "sol2": "green", "label": 1},
        (Q, "", ("red", "green"), PICKED[3]),
    ),
    "BoolQ": (
        {"question": Q, "passage": "Some text.", "answer": False},
        (Q, "Some text.", (), ("False", "no")),
    ),
    "SQuAD": (
        {
            "context": "Some text.",
            "question": Q,
            "answers": {"text": ["green"], "answer_start": [3]},
        },
        IN_PASSAGE,
    ),
    "SQuAD as published": (
        {
            "data": [
                {
                    "paragraphs": [
                        {
                            "context": "Some text.",
                            "qas": [{"question": Q, "answers": [{"text": "green"}]}],
                        }
                    ]
                }
            ]
        },
        IN_PASSAGE,
    ),
    "HumanEval": (
        {"task_id": "a/0", "prompt": Q, "canonical_solution": "green", "test": "x"},
        PLAIN,
    ),
    "MBPP": ({"text": Q, "code": "green"}, PLAIN),
    "Alpaca": ({"instruction": "Say.", "input": Q, "output": "green"}, (f"Say.\n{Q}", *PLAIN[1:])),
    "a conversation": (
        {
            "input": [{"role": "system", "content": "Be brief."}, {"role": "user", "content": Q}],
            "ideal": "green",
        },
        PLAIN,
    ),
}


def read(*paths, fields=(), answer_field=None, skip_bad=False):
    return read_benchmarks(list(map(str, paths)), fields, answer_field, skip_bad)


@pytest.mark.parametrize("name", LAYOUTS)
def test_the_parts_of_an_item_are_found(name, jsonl):
    record, parts = LAYOUTS[name]
    assert read(jsonl("test.jsonl", [record])).sought == [("test", parts)]


def test_a_row_for_each_choice(jsonl):
    rows = [
        {"eval_key": "quiz", "question": Q, "answer": c, "is_correct": c == "green"}
        for c in CHOICES
    ]
    found = read(jsonl("part-1.jsonl", rows))
    assert found.sought == [("quiz", PICKED)]
    assert [(item.row, item.sought) for item in found.items] == [(0, [0]), (1, [0]), (2, [0])]


def test_a_folder_as_it_is_downloaded(tmp_path, jsonl):
    for part in range(2):
        jsonl(f"maths/test-0000{part}-of-00002.jsonl", [{"question": f"{Q} {part}"}])
    (tmp_path / "README.md").write_text("# Two benchmarks\n")
    (tmp_path / "art.csv").write_text(f'"{Q}\nSay.",red,green,blue,blue,B\nAnd this?,1,2,3,4,D\n')
    (tmp_path / "lines.txt").write_text(f"{Q}\n\nAnd this?\n")
    (tmp_path / "table.csv").write_text(
        "\ufeffQUESTION;Choices;Answer\r\n" + f"{Q};{json.dumps(CHOICES)};1\r\n"
    )
    found = read(tmp_path)
    assert [(item.benchmark, item.row) for item in found.items] == [
        *[("art", 0), ("art", 1), ("lines", 0), ("lines", 2)],
        *[("table", 0), ("maths/test", 0), ("maths/test", 0)],
    ]
    assert found.sought[1][1].answers[0] == "4"
    assert found.sought[4][1] == PICKED


def test_unknown_fields_are_refused_until_they_are_named(jsonl, search, words):
    rows = [{"frage": words(20), "hinweis": words(20), "loesung": words(3)} for _ in range(3)]
    with pytest.raises(InputError, match=r"row 0.*'frage', 'hinweis', 'loesung'.*--field"):
        read(jsonl("de.jsonl", rows))
    with pytest.raises(InputError, match="has the field 'hinwies'"):
        read(jsonl("de.jsonl", rows), fields=["frage", "hinwies"])
    texts = [f"{rows[0]['frage']} {rows[0]['loesung']}", rows[1]["hinweis"]]
    found = search(rows, texts, field=["frage", "hinweis"], answer_field="loesung")
    assert (found.pairs, found.answers) == ({(0, 0), (1, 1)}, [True, False, False])


def test_a_bad_row_stops_the_run_or_is_on_record(tmp_path, search):
    (path := tmp_path / "bad.jsonl").write_text(
        '{"question": "a"}\n{"question": \n{"a": 1, "b": 2}\n'
    )
    with pytest.raises(InputError, match="row 1"):
        read(path)
    summary = search(path, ["Some text."], skip_bad=True).summary
    assert (summary["items"], len(summary["notes"])) == (1, 2)
