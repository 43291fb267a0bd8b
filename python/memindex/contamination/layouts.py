"""Where the usual benchmarks keep a question, its passage, its choices and its answer."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from string import ascii_uppercase
from typing import Any, NamedTuple

import orjson

from memindex.corpus.records.values import strings_in
from memindex.files.records.fields import MISSING, listed, look_up, plain_key

# The usual names of each part. Of those that a record has, the first is taken.
_QUESTION = """hypothesis premise question question_stem question_content question_text stem problem
    problem_statement goal ctx sentence query prompt input inputs instruction turns messages text"""
_PASSAGE = "passage context article story paragraph premise"
_CHOICES = "choices options endings mc1_targets target_scores multiple_choice_targets"
_ANSWER = """answer answerkey answer_key answers correct_answer best_answer final_answer solution
    canonical_solution target targets ideal gold label reference output response completion
    code patch"""
_ID = "id task_id question_id instance_id unique_id qid doc_id idx"
_BENCHMARK = "benchmark eval_key"
_NESTED = {"examples", "data", "paragraphs", "qas", "questions", "instances", "items", "rows"}
_CHOICE_COLUMN = re.compile(
    r"[a-j]|(option|choice|sol|ending|answer|distractor|incorrect_answer)_?(\d|[a-j])"
)
_LABEL = re.compile(r"\(?([A-J])(?:[.):]\s*|$)")
_CALCULATION = re.compile(r"<<[^<>]*>>")
_FINAL = re.compile(r"####\s*(.+)$|\\boxed\{((?:[^{}]|\{[^{}]*\})+)\}")


class Parts(NamedTuple):
    """What is sought for one item."""

    question: str
    passage: str = ""
    choices: tuple[str, ...] = ()
    answers: tuple[str, ...] = ()
    """The ways in which the answer may be written."""


@dataclass(frozen=True)
class Layout:
    """The fields of each part."""

    questions: tuple[str, ...]
    passage: str | None
    choices: tuple[str, ...]
    answers: tuple[str, ...]
    id: str | None
    benchmark: tuple[str, ...]


@lru_cache(256)
def _layout_of(keys: tuple[str, ...]) -> Layout:
    names = {plain_key(key): key for key in reversed(keys)}

    def having(wanted: str, *but: str) -> tuple[str, ...]:
        return tuple(names[n] for n in wanted.split() if n in names and names[n] not in but)

    questions = having(_QUESTION)[:1] or (keys if len(keys) == 1 else ())
    if questions == having("input"):  # the two together are what a model is asked
        questions = having("instruction input")
    columns = tuple(key for key in keys if _CHOICE_COLUMN.fullmatch(plain_key(key)))
    return Layout(
        questions,
        next(iter(having(_PASSAGE, *questions)), None),
        having(_CHOICES)[:1] or (columns if len(columns) > 1 else ()),
        having(_ANSWER, *questions),
        next(iter(having(_ID)), None),
        having(_BENCHMARK)[:1] and (*having(_BENCHMARK)[:1], *having("split")),
    )


class Row:
    """One record of a benchmark. A `ValueError` says why it is no item."""

    def __init__(self, record: Any, fields: Sequence[str], answer_field: str | None) -> None:
        record = record if isinstance(record, dict) else {"text": record}
        layout = _layout_of(tuple(record))
        if fields:
            values = (look_up(record, name) for name in fields)
            self.questions = [_text(value) for value in values if value is not MISSING]
        elif not layout.questions:
            self.questions = []
        elif isinstance(inner := record[layout.questions[0]], dict) and "stem" in inner:
            record = record | inner  # as ARC was published
            layout, self.questions = _layout_of(tuple(record)), [_text(inner["stem"])]
        else:
            self.questions = ["\n".join(map(_text, map(record.get, layout.questions)))]
        if not self.questions:
            wanted = listed(fields) if fields else "that is known to hold a question"
            raise ValueError(
                f"it has no field {wanted}, but {listed(record)}: name one with --field"
            )
        self.passage = _text(record[layout.passage]) if layout.passage else ""
        self.id = None if layout.id is None or record[layout.id] is None else str(record[layout.id])
        self.benchmark = " ".join(map(str, map(record.get, layout.benchmark)))
        answers = (
            [look_up(record, answer_field)] if answer_field else map(record.get, layout.answers)
        )
        self.answers = [
            answer for answer in answers if answer is not MISSING and answer is not None
        ]
        self.choices: list[str] = []
        self._labels: Sequence[str] = ascii_uppercase
        if layout.choices:
            self.choices, labels, marked = _choices([record[name] for name in layout.choices])
            self._labels, self.answers = (
                labels or self._labels,
                [marked] if marked else self.answers,
            )
        self.is_correct: bool | None = record.get("is_correct")
        """Set where a question has a row for each choice, with that choice as its answer."""

    @property
    def choice_number(self) -> int | None:
        """The answer, if it may be the number of a choice."""
        answer = self.answers[0] if self.choices and self.answers else None
        return int(text) if (text := str(answer)).isdecimal() and len(text) < 3 else None

    def parts(self, first_number: int | None) -> Iterator[Parts]:
        """One for each question. `first_number` is that of the first choice, if any."""
        answers = [
            form
            for answer in self.answers
            for text in _answer_texts(answer)
            for form in _forms(text)
        ]
        if self.choices and answers:
            labels = list(self._labels[: len(self.choices)])
            label = _LABEL.fullmatch(answers[0])
            if (name := label[1] if label else answers[0]) in labels:
                number = labels.index(name)
            elif first_number is not None and self.choice_number is not None:
                number = self.choice_number - first_number
            else:
                number = self.choices.index(answers[0]) if answers[0] in self.choices else -1
            if 0 <= number < min(len(labels), len(self.choices)):
                answers = [
                    self.choices[number],
                    f"answer {labels[number]}",
                    f"answer is {labels[number]}",
                ]
        for question in self.questions:
            # A field that is too short alone can be found beside the others.
            others = "\n".join(other for other in self.questions if other is not question)
            passage = self.passage if self.passage and self.passage != question else others
            own = tuple(answer for answer in dict.fromkeys(answers) if answer != question)
            yield Parts(question, "" if passage in answers else passage, tuple(self.choices), own)


def nested_records(record: Any, fields: Sequence[str]) -> list[Any]:
    """The record, or those in its lists, as in SQuAD and BIG-bench. They inherit its fields."""
    if not isinstance(record, dict) or _NESTED.isdisjoint(record):
        return [record]
    if any(look_up(record, field) is not MISSING for field in fields):
        return [record]
    for name, inner in record.items():
        if name in _NESTED and isinstance(inner, list) and inner and isinstance(inner[0], dict):
            outer = {key: value for key, value in record.items() if key != name}
            merged = (outer | one if isinstance(one, dict) else one for one in inner)
            return [innermost for one in merged for innermost in nested_records(one, fields)]
    return [record]


def unlabelled(choice: str) -> str:
    """ "Paris" for "(B) Paris"."""
    label = _LABEL.match(choice)
    return (choice[label.end() :] if label else "") or choice


def _text(value: Any) -> str:
    """Of a conversation, only what the user says."""
    if isinstance(value, str):
        return value
    if isinstance(value, list) and all(isinstance(turn, dict) for turn in value):
        value = [turn for turn in value if turn.get("role", "user") == "user"]
    return "\n".join(map(str, strings_in(value)))


def _choices(values: list[Any]) -> tuple[list[str], list[str], str | None]:
    """The choices; their labels if they have any; and the right one if it is marked among them."""
    if not values:
        return [], [], None
    choices: Any = values if len(values) > 1 else values[0]
    if isinstance(choices, str):  # a table has a list as JSON
        with suppress(ValueError):
            choices = orjson.loads(choices)
    labels: list[Any] = []
    scores: list[Any] = []
    if isinstance(choices, dict):
        if "text" in choices:
            choices, labels = choices["text"], choices.get("label") or []
        elif "choices" in choices:
            choices, scores = choices["choices"], choices.get("labels") or []
        elif all(isinstance(score, int | float) for score in choices.values()):
            scores, choices = list(choices.values()), list(choices)
        else:
            choices, labels = list(choices.values()), list(choices)
    texts = [unlabelled(_text(c)) for c in (choices if isinstance(choices, list) else [choices])]
    marked = next((text for text, score in zip(texts, scores, strict=False) if score == 1), None)
    return texts if any(texts) else [], list(map(str, labels)), marked


def _answer_texts(answer: Any) -> list[str]:
    if isinstance(answer, bool):
        return [str(answer), "yes" if answer else "no"]
    if isinstance(answer, dict):
        return _answer_texts([answer.get(name) for name in ("text", "value", "aliases", "spans")])
    if isinstance(answer, list):
        return [text for one in answer for text in _answer_texts(one)]
    return [text] if (text := _text(answer).strip()) else []


def _forms(answer: str) -> list[str]:
    """A worked solution may be copied without its notes for a calculator, or only its result."""
    if "##" not in answer and "\\" not in answer:
        return [unlabelled(answer)]
    results = [one or other for one, other in _FINAL.findall(answer)]
    return [unlabelled(answer), unlabelled(_CALCULATION.sub("", answer)), *results[-1:]]
