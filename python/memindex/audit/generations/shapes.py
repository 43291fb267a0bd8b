"""What a record holds: its generations, each with its prompt."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache, partial
from itertools import islice
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import orjson

from memindex.audit.generations.conversations import (
    SPEAKERS,
    answers,
    is_conversation,
    is_message,
    prompt_of,
    text_of,
)
from memindex.audit.generations.generation import EarlierTurns
from memindex.files.records.fields import MISSING, look_up, plain_key

RawPrompt: TypeAlias = list[str] | list[int] | EarlierTurns | None

Part: TypeAlias = tuple[str | None, Any, RawPrompt]
"""A generation's text and its ids, of which one may be missing, and its prompt."""

_TEXT_FIELDS = """text generation generations generated_text generated completion completions
    response responses output outputs output_text continuation prediction content message""".split()  # noqa: SIM905
_ID_FIELDS = ("output_ids", "output_token_ids", "generated_ids", "token_ids", "tokens", "ids")
_PROMPT_ID_FIELDS = ("prompt_token_ids", "prompt_ids", "input_ids")
_CONVERSATION_FIELDS = ("messages", "conversations", "conversation")
_PROMPT_FIELDS = ("system", "system_prompt", "instructions", "instruction", "prefix", "input")
_QUESTION_FIELDS = ("context", "question", "query")
"""Prompts too, except beside --field, where they are more likely the rest of a benchmark item."""
_NAME_FIELDS = ("custom_id", "id", "doc_id", "request_id", "task_id", "question_id", "uuid", "_id")

_IDS_AS_TEXT = re.compile(r"\s*\[\s*\d+(?:[,\s]+\d+)*\s*\]\s*")
_NUMBER = re.compile(r"-?(\d+\.\d*(e-?\d+)?|inf)")
_MOST_PLANS = 1 << 12
_LONGEST_WAIT = 16
"""Messages, each a row, that are kept as the prompt of the next answer."""


class UnreadableError(Exception):
    """A record should hold a generation, and none can be read from it."""


class AmbiguousError(Exception):
    """A record could be read in several ways, and so could the others of its file."""


class NoGenerationError(Exception):
    """A sound record holds no generation. The message says why, in the same words each time."""


class Plan(NamedTuple):
    """The keys at which records of one layout keep things."""

    keys: dict[str, Any]
    """Each key, under its plain name."""
    texts: list[Any]
    ids: Any
    prompts: list[Any]
    prompt_ids: Any
    name: Any
    is_flat: bool
    """One field of `texts`, and at most one of `prompts`, is all there is to read."""


class Shapes:
    """Takes records apart. With `lenient`, one that lacks `field` is read as usual."""

    def __init__(
        self, field: str | None, prompt_field: str | None, *, lenient: bool, has_tokenizer: bool
    ) -> None:
        self._field, self._prompt_field = field, prompt_field
        self._lenient, self._has_tokenizer = lenient, has_tokenizer
        self.plan = lru_cache(_MOST_PLANS)(partial(self._new_plan, field=field))
        """The plan of records with these keys."""
        self._inner_plan = lru_cache(_MOST_PLANS)(partial(self._new_plan, field=None))
        self._unanswered: list[Mapping[Any, Any]] = []
        self._samples: set[int] = set()
        self.saw_prompt_field = False

    def start_input(self) -> None:
        """Forget the rows of the one before."""
        self._unanswered, self._samples = [], set()

    def is_repeat(self, record: Mapping[Any, Any], plan: Plan) -> bool:
        """lm-eval writes each sample once for each of its filters."""
        if "resps" not in plan.keys:
            return False
        key = hash(repr([record.get(field) for field in ("doc_id", "arguments", "resps")]))
        repeated = key in self._samples
        self._samples.add(key)
        return repeated

    def parts(self, record: Mapping[Any, Any], plan: Plan) -> list[Part]:
        prompt = self._prompt(record, plan)
        if self._field is not None:
            if (value := look_up(record, self._field)) is not MISSING:
                is_ids = plain_key(self._field) in _ID_FIELDS + _PROMPT_ID_FIELDS
                return self._value(_parsed(value, is_ids), prompt)
            if not self._lenient:
                raise UnreadableError(f"it has no field {self._field!r}, only {listed(record)}")
        if len(plan.texts) <= 1 and is_message(record):  # a conversation with a message a row
            found = self._value([*self._unanswered, record], prompt)
            self._unanswered = [] if found else [*self._unanswered[-_LONGEST_WAIT:], record]
            return found
        return self._record(record, plan, prompt)

    def bare_parts(self, value: Any) -> list[Part]:
        """For a record with no fields: text, ids or a conversation."""
        if isinstance(value, int | float):
            raise UnreadableError("it is a number, and not a record, text or a list of ids")
        return self._value(value, None)

    def _new_plan(self, layout: tuple[Any, ...], field: str | None) -> Plan:
        keys = {plain_key(key): key for key in reversed(layout)}
        named = plain_key(field).partition(".")[0] if field else None

        def present(*names: str) -> list[Any]:
            return [keys[name] for name in names if name in keys and name != named]

        texts = present(*_TEXT_FIELDS)
        if "output" in keys and "status" in keys:  # the Responses API, where `text` is a setting
            texts = [keys["output"]]
        ids, prompt_ids = present(*_ID_FIELDS), present(*_PROMPT_ID_FIELDS)
        if not (texts or ids or named) and "input_ids" in keys:
            ids, prompt_ids = [keys["input_ids"]], prompt_ids[:-1]
        prompts = present(*_PROMPT_FIELDS, *(() if named else _QUESTION_FIELDS), "prompt")
        if texts or named:
            prompts += present(*_CONVERSATION_FIELDS)
        special = keys.keys() & {"custom_id", "resps", "choices", *SPEAKERS}
        is_plain = self._has_tokenizer and not (special or self._prompt_field or prompt_ids)
        return Plan(
            keys,
            texts,
            next(iter(ids), None),
            prompts,
            next(iter(prompt_ids), None),
            next(iter(present(*_NAME_FIELDS)), None),
            len(texts) == 1 and len(prompts) <= 1 and is_plain and not field,
        )

    def _prompt(self, record: Mapping[Any, Any], plan: Plan) -> RawPrompt:
        if self._prompt_field is None:
            values = [record[key] for key in plan.prompts]
        elif (value := look_up(record, self._prompt_field)) is MISSING:
            return None
        else:
            values, self.saw_prompt_field = [value], True
        if values and self._has_tokenizer and not _is_ids(values[-1]):
            return list(map(prompt_of, values))
        if plan.prompt_ids is not None:
            values.append(record[plan.prompt_ids])
        return next((list(ids) for value in values if _is_ids(ids := _parsed(value, True))), None)

    def _record(self, record: Mapping[Any, Any], plan: Plan, prompt: RawPrompt) -> list[Part]:
        def get(name: str) -> Any:
            return record[plan.keys[name]] if name in plan.keys else None

        if "custom_id" in plan.keys and ("error" in plan.keys or _has(get("response"), "body")):
            response = get("response")
            if not _has(response, "body") or response.get("status_code", 200) != 200:
                raise NoGenerationError("their requests failed")
            return self._value(response["body"], prompt)
        if "resps" in plan.keys:
            return _harness_parts(get("resps"), get("arguments"))
        if isinstance(choices := get("choices"), list) and choices and _has(choices[0]):
            return self._value(choices, prompt)

        ids = None if plan.ids is None else _parsed(record[plan.ids], True)
        ids = ids if _is_ids(ids) else None
        filled = [key for key in plan.texts if record[key] is not None]
        if len(filled) > 1:
            names = " or ".join(map(repr, filled))
            raise AmbiguousError(f"the generation may be in {names}: name one with --field")
        if filled and isinstance(text := record[filled[0]], str):
            return [(text, ids, prompt)]
        if filled and (ids is None or self._has_tokenizer):
            return self._value(record[filled[0]], prompt)
        if ids is not None:
            return [(None, ids, prompt)]
        if plan.texts:
            return []
        for name in _CONVERSATION_FIELDS:
            if isinstance(messages := get(name), str) and messages.startswith("["):
                messages = _json(messages)
            if isinstance(messages, list):
                return self._value(messages, prompt)
        if plan.ids is not None and record[plan.ids] == []:
            return [(None, [], prompt)]
        raise UnreadableError(f"it has no usual field: name one of {listed(record)} with --field")

    def _value(self, value: Any, prompt: RawPrompt) -> list[Part]:
        if isinstance(value, str):
            return [(value, None, prompt)]
        if _is_ids(value):
            return [(None, value, prompt)]
        if is_conversation(value):
            shown = [part for part in prompt or () if isinstance(part, str)]
            return [(text, None, seen) for text, seen in answers(value, shown)]
        if isinstance(value, list | tuple | np.ndarray):
            if len(value) and all(_has(part, "type") for part in value):  # one message's parts
                return [(text, None, prompt)] if (text := text_of(list(value))) else []
            return [part for inner in value for part in self._value(inner, prompt)]
        if isinstance(value, Mapping):
            plan = self._inner_plan(tuple(value))
            return self._record(value, plan, prompt or self._prompt(value, plan))
        if value is None:
            return []
        if isinstance(value, int | float):
            return [(str(value), None, prompt)]
        raise UnreadableError(f"it holds {type(value).__name__}, and not text or ids")


def _harness_parts(responses: Any, arguments: Any) -> list[Part]:
    """An lm-eval sample has requests, and each its repeats. Scores are saved as strings too."""
    requests = list(arguments.values()) if isinstance(arguments, Mapping) else arguments or []
    if not isinstance(responses, list) or not isinstance(requests, list):
        raise UnreadableError("its `resps` and `arguments` are not as lm-eval writes them")
    parts: list[Part] = []
    for number, repeats in enumerate(responses):
        request = requests[number] if number < len(requests) else []
        request = list(request.values()) if isinstance(request, Mapping) else request
        request = request if isinstance(request, list) else [request]
        prompt = [text_of(request[0])] if request else None
        parts += [
            (text, None, prompt)
            for text in (repeats if isinstance(repeats, list) else [repeats])
            if isinstance(text, str) and not (len(request) == 1 and _NUMBER.fullmatch(text))
        ]
    if not parts:
        raise NoGenerationError("they hold log-likelihoods, not generations")
    return parts


def _has(value: Any, *keys: str) -> bool:
    return isinstance(value, Mapping) and all(value.get(key) is not None for key in keys)


def _is_ids(value: Any) -> bool:
    """By its first element. Whether all are sound is checked if they are used."""
    if isinstance(value, np.ndarray):
        return value.ndim == 1 and value.dtype.kind in "iuf"
    return isinstance(value, list | tuple) and bool(value) and isinstance(value[0], int | float)


def _parsed(value: Any, expects_ids: bool) -> Any:
    """A list of ids from the text that a CSV cell holds it as, which would match nothing."""
    if isinstance(value, str) and _IDS_AS_TEXT.fullmatch(value):
        numbers = re.findall(r"\d{1,18}", value)
        if expects_ids or len(numbers) >= 32:
            return list(map(int, numbers))
    return value


def _json(text: str) -> Any:
    try:
        return orjson.loads(text)
    except ValueError:
        raise UnreadableError("its messages are not valid JSON") from None


def listed(names: Iterable[Any]) -> str:
    return ", ".join(map(repr, islice(names, 20))) or "no fields"
