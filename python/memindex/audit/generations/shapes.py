"""What a record holds: all that the model wrote, each part with its prompt."""

from functools import lru_cache, partial
from typing import Any

import numpy as np

from memindex.audit.generations.cells import is_ids, unpacked
from memindex.audit.generations.layout import Layout
from memindex.audit.generations.messages import (
    add_conversation,
    add_message,
    is_by_model,
    is_conversation,
    is_message,
    shown_text,
)
from memindex.audit.generations.parts import (
    ANSWER,
    TOOL_CALL,
    AmbiguousError,
    Found,
    Part,
    RawPrompt,
    Record,
    UnreadableError,
    inside,
    is_record,
)
from memindex.audit.generations.paths import (
    follow,
    no_usual_field,
    options,
    refuse_unread,
    text_paths,
)
from memindex.audit.generations.plans import (
    REQUESTS,
    Plan,
    holds_ids,
    holds_messages,
    kind_of_field,
    new_plan,
)
from memindex.audit.generations.replies import answers_key, failed_request, outcome_of_record
from memindex.audit.generations.streams import joined_list
from memindex.base.losses import Reason
from memindex.files.records.fields import plain_key

_MAX_PLANS = 1 << 12
_MAX_WAITING = 64
"""Messages, each a row, that are kept as the prompt of the next answer."""


class Shapes:
    """Takes records apart. With `lenient`, one that lacks the named fields is read as usual."""

    def __init__(
        self, layout: Layout, *, lenient: bool = False, has_tokenizer: bool = True
    ) -> None:
        self._fields, self._prompt_field = layout.field, layout.prompt_field
        self._lenient, self._has_tokenizer = lenient, has_tokenizer
        self.plan = lru_cache(_MAX_PLANS)(new_plan)
        """The plan of records with these keys."""
        named = {plain_key(name) for field in self._fields for name in field.split(".")}
        self._plan_beside_fields = lru_cache(_MAX_PLANS)(partial(new_plan, named=named))
        self.met: set[str] = set()
        """The fields that the user named, and that some record has."""
        self.start_input(is_csv=False)

    def start_input(self, is_csv: bool) -> None:
        """Forget the rows of the one before."""
        self._is_csv = is_csv
        self._waiting: list[Record] = []
        self._answered = False

    def parts(self, record: Any, plan: Plan | None) -> Found:
        """`plan` is None for a record with no fields: text, ids or a conversation."""
        found, named = Found(), self._named_prompt(record)
        if self._fields and self._add_named(found, record, named):
            return found
        if self._fields and not self._lenient:
            has = f": name one of {options(text_paths(record))}" if plan else ""
            wanted = " or ".join(map(repr, self._fields))
            raise UnreadableError(f"it has no field {wanted}{has}", Reason.MISSING_FIELD)
        if plan is None:
            if isinstance(record, int | float):
                raise UnreadableError("it is a number, and not a record, text or a list of ids")
            self._add(found, record, named, "")
        elif plan.harness:
            try:
                plan.harness(found, record, named)
            except (KeyError, TypeError, AttributeError, ValueError):
                raise UnreadableError("it is not laid out as its evaluation tool writes") from None
            found.unread.clear()
        elif len(plan.texts) <= 1 and is_message(record):
            self._add_row_of_conversation(found, record, plan, named)
        elif not self._add_record(found, record, plan, named, ""):
            raise no_usual_field(record, "")
        refuse_unread(found, offer_prompt=not self._prompt_field)
        return found

    def prompt(self, record: Record, plan: Plan, outer: RawPrompt = None) -> RawPrompt:
        """What the record's own fields add to the prompt of the record around it."""
        if self._prompt_field or (outer and not isinstance(next(iter(outer)), str)):
            return outer
        texts: list[Any] = list(outer or ())
        for key in plan.prompts + plan.conversations:
            value = unpacked(record[key], False, self._is_csv)
            if plain_key(key) in REQUESTS and is_record(value):
                texts += self.prompt(value, self.plan(tuple(value))) or ()
            elif not is_ids(value):
                texts.append(shown_text(_split_at_answer(value)[0]))
            elif plain_key(key) != "context":  # Ollama's `context` ends with its own answer
                return list(value)
        if plan.prompt_ids is not None and not (self._has_tokenizer and any(texts)):
            ids = unpacked(record[plan.prompt_ids], True)
            return list(ids) if is_ids(ids) else outer
        return [text for text in texts if text and isinstance(text, str)] or outer

    def _named_prompt(self, record: Any) -> RawPrompt:
        if (field := self._prompt_field) is None:
            return None
        values = [unpacked(v, holds_ids(field), self._is_csv) for v, _ in follow(record, field)]
        if values:
            self.met.add(field)
        if values and is_ids(values[0]):
            return list(values[0])
        return [shown_text(_split_at_answer(value)[0]) for value in values]

    def _add_named(self, found: Found, record: Any, named: RawPrompt) -> bool:
        """False if the record has none of the fields that the user named."""
        has_any = False
        for field in self._fields:
            for value, around in follow(record, field):
                has_any, since, prompt, outcome = True, found.mark(), named, None
                self.met.add(field)
                for outer in around:
                    plan = self._plan_beside_fields(tuple(outer))
                    prompt = self.prompt(outer, plan, prompt)
                    outcome = outcome_of_record(outer, plan, has_text=bool(_size(value))) or outcome
                if not (outcome and value == ""):
                    self._add(found, value, prompt, field)
                found.stop(outcome, since)
        return has_any

    def _add_row_of_conversation(
        self, found: Found, message: Record, plan: Plan, named: RawPrompt
    ) -> None:
        own = {key: message[key] for key in message if key not in plan.prompts}
        if not is_by_model(message):
            add_conversation(found, [own], None, "")
            self._waiting = [own] if self._answered else [*self._waiting[-_MAX_WAITING:], own]
            self._answered = False
            return
        add_conversation(found, [*self._waiting, own], self.prompt(message, plan, named), "")
        found.stop(outcome_of_record(message, plan, has_text=bool(found.parts)), (0, 0))
        found.paths = dict.fromkeys(map(str, plan.texts + plan.beside))
        self._answered = True

    def _add_record(
        self, found: Found, record: Record, plan: Plan, outer: RawPrompt, path: str
    ) -> bool:
        """False if the record has no usual field."""
        since = found.mark()
        if outcome := failed_request(record, plan):
            found.stop(outcome, since)
            return True
        replies = answers_key(record, plan, path)
        ids: Any = None if plan.ids is None else unpacked(record[plan.ids], True)
        has_ids = _are_tokens(ids, plan.ids)
        has_output = bool(plan.texts) or has_ids or replies is not None
        conversations = {
            key: unpacked(record[key]) for key in plan.conversations if record[key] is not None
        }
        if not has_output:
            return self._add_transcripts(found, record, plan, conversations, outer, path)

        prompt = self.prompt(record, plan, outer)
        _add_beside(found, record, plan, prompt, path)
        found.unread += ((inside(path, k), record[k]) for k in plan.others if k != replies)
        keys = [key for key in plan.texts if record[key] is not None]
        if replies is not None:
            found.unread += ((inside(path, key), record[key]) for key in keys)
            keys = [replies]
        first = len(found.parts)
        if keys:
            self._add_one_of(found, record, keys, prompt, path)
        added = found.parts[first:]
        if has_ids and len(added) == 1 and added[0].ids is None and is_ids(ids):
            found.parts[first] = added[0]._replace(ids=ids)
        elif has_ids and not (added and self._has_tokenizer):
            del found.parts[first:]
            self._add(found, ids if len(ids) else np.empty(0, int), prompt, inside(path, plan.ids))
        for key in plan.conversations + plan.prompts:
            self._add_earlier_answers(found, record, key, first, path)
        self._finish(found, record, plan, since)
        return True

    def _add_transcripts(
        self,
        found: Found,
        record: Record,
        plan: Plan,
        conversations: dict[Any, Any],
        outer: RawPrompt,
        path: str,
    ) -> bool:
        """For a record whose output is in no field but its conversation."""
        since = found.mark()
        transcripts = {key: value for key, value in conversations.items() if is_conversation(value)}
        prompt = self.prompt(record, plan._replace(conversations=[]), outer)
        for key, messages in conversations.items():
            if key in transcripts and not found.parts[since[0] :]:
                add_conversation(found, messages, prompt, inside(path, key))
            else:
                found.unread.append((inside(path, key), messages))
        if transcripts:
            _add_beside(found, record, plan, found.parts[-1].prompt if found.parts else None, path)
        found.unread += ((inside(path, key), record[key]) for key in plan.others)
        self._finish(found, record, plan, since)
        return bool(transcripts or found.stopped[since[1] :]) or record.get("choices") == []

    def _add_one_of(
        self, found: Found, record: Record, keys: list[Any], prompt: RawPrompt, path: str
    ) -> None:
        """Several usual fields are read if one has all that the others have."""
        if len(keys) > 1:
            texts = {}
            for key in keys:
                self._add(own := Found(), record[key], prompt, inside(path, key))
                texts[key] = {(part.text or "").strip() for part in own.parts} - {""}
            fullest = max(keys, key=lambda key: len(texts[key]))
            if any(own - texts[fullest] for own in texts.values()):
                several = options(inside(path, key) for key in keys)
                raise AmbiguousError(
                    f"the generation may be in several fields: name one or more of {several}"
                )
            keys = [fullest]
        self._add(found, record[keys[0]], prompt, inside(path, keys[0]))

    def _add_earlier_answers(
        self, found: Found, record: Record, key: Any, first: int, path: str
    ) -> None:
        """A conversation beside an answer is its prompt, unless it ends with a turn of the model.

        If that turn is the same answer, the conversation is a transcript, and is read in its place.
        """
        if not (last_turn := _split_at_answer(messages := unpacked(record[key]))[1]):
            return
        transcript = Found()
        add_conversation(transcript, last_turn, None, "")
        answers = {(part.text or "").strip() for part in found.parts[first:]}
        if len(answers) == 1 and answers <= {(p.text or "").strip() for p in transcript.parts}:
            del found.parts[first:]
            plan = self.plan(tuple(record))
            others = [other for other in plan.prompts if other != key]
            plan = plan._replace(prompts=others, conversations=[])
            prompt = self.prompt(record, plan, self._named_prompt(record))
            add_conversation(found, messages, prompt, inside(path, key))
        elif plain_key(self._prompt_field) == plain_key(inside(path, key)):
            # The user says that the model was given this turn, to go on from it.
            given = [shown_text(messages)]
            found.parts[first:] = (part._replace(prompt=given) for part in found.parts[first:])
        else:
            found.unread += ((inside(path, key), part.text) for part in transcript.parts)

    def _finish(self, found: Found, record: Record, plan: Plan, since: tuple[int, int]) -> None:
        """Record how the answer ended. An empty text counts only if there is nothing else."""
        written = [p for p in found.parts[since[0] :] if p.text or _size(p.ids)]
        outcome = outcome_of_record(record, plan, has_text=bool(written))
        if outcome or (plan.beside and written):
            found.parts[since[0] :] = written
        found.stop(outcome, since)

    def _add(self, found: Found, value: Any, prompt: RawPrompt, path: str) -> None:
        """Add a value that the model wrote, of any form."""
        name = path.rpartition(".")[2]
        if isinstance(value, str):
            inner = unpacked(value, holds_ids(name), self._is_csv)
            # A model can be asked to write a conversation, and all of that is then its answer.
            if self._is_csv or holds_messages(name) or not is_conversation(inner):
                value = inner
        if value is None:
            return
        if isinstance(value, list) and value and is_record(value[0]):
            value = joined_list(value)
        if (kind := kind_of_field(name)) == TOOL_CALL:
            add_message(found, {"tool_calls": value}, prompt, path)
        elif isinstance(value, str | int | float):
            found.parts.append(Part(str(value) if value == value else "", None, prompt, kind))
        elif is_ids(value):
            found.parts.append(Part(None, value, prompt, kind))
        elif is_conversation(value):
            add_conversation(found, value, prompt, path)
        elif isinstance(value, list | tuple | np.ndarray):
            if len(value) and all(is_record(block) and "type" in block for block in value):
                add_message(found, list(value), prompt, path)
            elif len(value) and holds_ids(name) and all(isinstance(t, str) for t in value):
                found.parts.append(Part("".join(value), None, prompt))
            else:
                for inner in value:
                    self._add(found, inner, prompt, path)
                return
        elif is_record(value):
            return self._add_inner_record(found, value, prompt, path)
        else:
            raise UnreadableError(f"it holds {type(value).__name__}, and not text or ids")
        found.paths[path] = None

    def _add_inner_record(self, found: Found, record: Record, prompt: RawPrompt, path: str) -> None:
        plan, since = self.plan(tuple(record)), found.mark()
        if is_message(record) or "parts" in record or path.endswith("delta"):
            if is_message(record) and not is_by_model(record):
                found.unread.append((path, record))
                return
            add_message(found, record, self.prompt(record, plan, prompt), path, plan.prompts)
            if found.mark() == since and record.get("content") == "":
                found.parts.append(Part("", None, prompt, ANSWER))
        elif not self._add_record(found, record, plan, prompt, path):
            raise no_usual_field(record, path)


def _split_at_answer(value: Any) -> tuple[Any, list[Any]]:
    """A conversation without the turn of the model that it ends with, and that turn."""
    if not is_conversation(value):
        return value, []
    end = len(value)
    while end and is_by_model(value[end - 1]):
        end -= 1
    return value[:end], value[end:]


def _are_tokens(value: Any, key: Any) -> bool:
    """Ids, several lists of them, or the strings of tokens."""
    if not isinstance(value, list) or not value:
        return isinstance(value, list | np.ndarray)
    return is_ids(value) or is_ids(value[0]) or (key == "tokens" and isinstance(value[0], str))


def _add_beside(found: Found, record: Record, plan: Plan, prompt: RawPrompt, path: str) -> None:
    """Add reasoning, tool calls and a refusal. One word in such a field is a setting or a label."""
    for key in plan.beside:
        value = record[key]
        if isinstance(value, str) and value.isascii() and value.isidentifier():
            continue
        if not any(part.text == value for part in found.parts[-1:] if isinstance(value, str)):
            add_message(own := Found(), {plain_key(key): value}, prompt, path)
            found.parts += own.parts
            found.stopped += own.stopped
            found.unread += own.unread
            found.paths |= {inside(path, key): None} if own.parts else {}


def _size(value: Any) -> int:
    return 0 if value is None else len(value) if hasattr(value, "__len__") else 1
