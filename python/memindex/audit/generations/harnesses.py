"""The logs of evaluation tools. Their other fields are known to be references, scores or copies."""

import re
from collections.abc import Callable, Collection, Iterator
from typing import Any, TypeAlias

from memindex.audit.generations.messages import (
    add_conversation,
    add_message,
    is_by_model,
    shown_text,
)
from memindex.audit.generations.parts import (
    FAILED,
    REASONING,
    Found,
    NoGenerationError,
    Part,
    RawPrompt,
    Record,
    is_record,
    outcome_of,
)

Harness: TypeAlias = Callable[[Found, Record, RawPrompt], None]
"""Adds the parts of a record. The prompt is the one that the user named, if any."""

_NUMBER = re.compile(r"-?(\d+\.\d*(e-?\d+)?|inf)")
_LIKELIHOODS = "they hold log-likelihoods, not generations"
_ATTACHMENT = "attachment://"


def harness_of(keys: Collection[Any]) -> Harness | None:
    return next((read for needed, read in _HARNESSES if all(k in keys for k in needed)), None)


def identity(record: Record, harness: Harness) -> int | None:
    """Equal for the rows that a tool writes about one answer: for each filter, or each stage."""
    if harness is _lm_eval:
        return hash(repr([record.get(key) for key in ("doc_id", "arguments", "resps")]))
    if harness is _garak and record.get("outputs"):
        return hash(repr([record.get("uuid"), record["outputs"]]))
    if harness is _garak_hit:
        return hash(repr([record["attempt_id"], record["attempt_idx"], record["output"]]))
    return None


def _lm_eval(found: Found, sample: Record, named: RawPrompt) -> None:
    """A sample has requests, and each its repeats. Scores are saved as strings too."""
    requests = _as_list(sample.get("arguments") or [])
    for number, repeats in enumerate(_as_list(sample["resps"])):
        request = _as_list(requests[number]) if number < len(requests) else []
        prompt = named or [shown_text(text) for text in request[:1]]
        found.parts += (
            Part(text, None, prompt)
            for text in _as_list(repeats)
            if isinstance(text, str) and not (len(request) == 1 and _NUMBER.fullmatch(text))
        )
    if not found.parts:
        raise NoGenerationError(_LIKELIHOODS)


def _garak(found: Found, entry: Record, named: RawPrompt) -> None:
    """An attempt has outputs, and for each the conversation that ends with it."""
    if entry["entry_type"] != "attempt":
        raise NoGenerationError("they describe the run")
    asked = entry.get("prompt")
    given = asked["turns"] if is_record(asked) and "turns" in asked else [asked]
    histories = entry.get("conversations") or entry.get("messages") or []
    prompt = named or list(map(shown_text, given))
    for number, output in enumerate(entry.get("outputs") or []):
        if output is None or (is_record(output) and output.get("text") is None):
            found.stop(FAILED, found.mark())
            continue
        history = histories[number] if number < len(histories) else []
        later = (history["turns"] if is_record(history) else history)[len(given) :]
        if later and shown_text(later[-1]) == shown_text(output) != "":
            add_conversation(found, later, prompt, "")
        else:
            found.parts.append(Part(shown_text(output), None, prompt))


def _garak_hit(found: Found, hit: Record, named: RawPrompt) -> None:
    found.parts.append(Part(shown_text(hit["output"]), None, named or [shown_text(hit["prompt"])]))


def _helm(found: Found, state: Record, named: RawPrompt) -> None:
    request, result = state["request"], state.get("result") or {}
    if request.get("echo_prompt") and not request.get("max_tokens"):
        raise NoGenerationError(_LIKELIHOODS)
    asked = shown_text(request.get("messages") or request.get("prompt"))
    for completion in result.get("completions") or []:
        since, prompt, text = found.mark(), named or [asked], completion["text"]
        if thinking := shown_text(completion.get("thinking")):
            found.parts.append(Part(thinking, None, prompt, REASONING))
        outcome = outcome_of(completion.get("finish_reason"))
        outcome = outcome or (None if result.get("success", True) else FAILED)
        text = text.removeprefix(asked) if request.get("echo_prompt") else text
        if text or not outcome:
            found.parts.append(Part(text, None, prompt))
        found.stop(outcome, since)
    if not result.get("success", True) and not found.stopped:
        found.stop(outcome_of(result.get("error")) or FAILED, found.mark())


def _inspect(found: Found, sample: Record, named: RawPrompt) -> None:
    """The events have every call of a model. The messages may have lost some, or added examples."""
    attachments = sample.get("attachments") or {}
    pool = (sample.get("events_data") or {}).get("messages") or sample.get("message_pool") or []
    pooled = [shown_text(_resolved(message, attachments)) for message in pool]
    calls = list(_solver_calls(sample.get("events") or []))
    for call in calls:
        prompt = [shown_text(_resolved(message, attachments)) for message in call["input"]]
        prompt += (text for a, b in call.get("input_refs") or [] for text in pooled[a:b])
        _add_choices(found, _resolved(call["output"], attachments), named or prompt)
    if not calls:
        messages = _resolved(sample["messages"], attachments)
        output = _resolved(sample.get("output") or {}, attachments)
        if output.get("choices") and messages and is_by_model(messages[-1]):
            messages = messages[:-1]
        messages = [m | {"role": "user"} if m.get("source") == "input" else m for m in messages]
        add_conversation(found, messages, named, "")
        _add_choices(found, output, named or list(map(shown_text, messages)))
    if sample.get("error"):
        found.stop(FAILED, found.mark())


def _solver_calls(events: list[Record]) -> Iterator[Record]:
    """Those that were answered, without the calls with which a scorer grades the answer."""
    scoring: set[Any] = set()
    in_scoring_step = False
    for event in events:
        is_scorer = event.get("type") in ("scorer", "scorers")
        if event["event"] == "span_begin" and (is_scorer or event.get("parent_id") in scoring):
            scoring.add(event["id"])
        elif event["event"] == "step" and is_scorer:  # older logs have steps in place of spans
            in_scoring_step = event["action"] == "begin"
        elif event["event"] == "model" and not (
            event.get("error") or in_scoring_step or event.get("span_id") in scoring
        ):
            yield event


def _add_choices(found: Found, output: Record, prompt: RawPrompt) -> None:
    for choice in output.get("choices") or []:
        since = found.mark()
        add_message(found, choice["message"], prompt, "")
        found.stop(outcome_of(choice.get("stop_reason")), since)


def _resolved(value: Any, attachments: Record) -> Any:
    """Inspect stores a long text once, and refers to it."""
    if isinstance(value, str) and value.startswith(_ATTACHMENT):
        return attachments[value.removeprefix(_ATTACHMENT)]
    if isinstance(value, list):
        return [_resolved(inner, attachments) for inner in value]
    if is_record(value):
        return {key: _resolved(inner, attachments) for key, inner in value.items()}
    return value


def _each(key: str, read: Harness) -> Harness:
    """For a whole log in one record."""

    def read_all(found: Found, log: Record, named: RawPrompt) -> None:
        for record in log[key] or []:
            read(own := Found(), record, named)
            found.parts += own.parts
            found.stopped += own.stopped

    return read_all


def _as_list(value: Any) -> list[Any]:
    if is_record(value):
        return list(value.values())
    return value if isinstance(value, list) else [value]


_HARNESSES: list[tuple[tuple[str, ...], Harness]] = [
    (("resps",), _lm_eval),
    (("entry_type",), _garak),
    (("attempt_id", "attempt_idx", "prompt", "output"), _garak_hit),
    (("instance", "request"), _helm),
    (("request_states",), _each("request_states", _helm)),
    (("epoch", "input", "target", "messages"), _inspect),
    (("eval", "samples"), _each("samples", _inspect)),
]
