"""Messages, as chat transcripts and the model APIs write them: who wrote what."""

import json
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any, TypeAlias

from memindex import _core
from memindex.audit.generations.generation import EarlierTurns
from memindex.audit.generations.parts import (
    ANSWER,
    REASONING,
    REFUSAL,
    TOOL_CALL,
    WITHHELD,
    AmbiguousError,
    Found,
    Part,
    RawPrompt,
    inside,
    is_long,
    is_record,
    outcome_of,
    texts_in,
)
from memindex.files.records.fields import listed

_Unread: TypeAlias = list[tuple[str, Any]]


def names(text: str) -> tuple[str, ...]:
    return tuple(text.split())


_MODEL_ROLES = frozenset(
    names("assistant gpt chatgpt model bot chatbot ai bard bing function_call tool_call")
)
_OTHER_ROLES = frozenset(
    names("""user human prompter system developer tool function observation ipython environment
        function_response tool_response""")
)
SPEAKERS = ("role", "from")
_OTHER_SPEAKERS = ("speaker", "author", "sender", "type")
"""These have other uses too, so they count only with a known role."""

_RESULT = "result"
"""The kind of what a tool returned. The model read it, and did not write it."""
_CONTENT_KEYS = names("content text value parts message answer transcript audio data")
_CALL_KEYS = names("arguments args input code action operation")
_RESULT_TYPES = names("result calloutput programoutput listtools userinput")
_BESIDE_CALL = names("output outputs result results error view")
# Keys and types are compared without underscores, since Gemini writes both ways.
_KINDS = {
    **dict.fromkeys(
        names("""reasoning reasoningcontent reasoningtext reasoningdetails thinking thinkingblocks
            thought thoughts summary summarytext"""),
        REASONING,
    ),
    **dict.fromkeys(
        names("toolcalls functioncall tooluse servertooluse mcptooluse executablecode"), TOOL_CALL
    ),
    **dict.fromkeys(names("functionresponse toolresult codeexecutionresult"), _RESULT),
    "refusal": REFUSAL,
}
_NOT_TEXT = frozenset(
    names("""citations annotations logprobs usage responsemetadata usagemetadata inlinedata source
        imageurl image error""")
)
_JSON_OBJECT = re.compile(r'\s*\{\s*["}]')
_JSON_STRING = re.compile(r'"((?:[^"\\]|\\[^u]|\\u[0-9a-fA-F]{4})*+)(?:"(\s*:)?)?')


def role_of(message: Mapping[Any, Any]) -> str | None:
    for key in SPEAKERS:
        if isinstance(role := message.get(key), str):
            return role.lower()
    for key in _OTHER_SPEAKERS:
        role = message.get(key)
        role = role.get("role") if isinstance(role, dict) else role
        if isinstance(role, str) and (role := role.lower()) in _MODEL_ROLES | _OTHER_ROLES:
            return role
    return None


def is_message(record: Mapping[Any, Any]) -> bool:
    has_content = any(key in record for key in (*_CONTENT_KEYS, "tool_calls"))
    return has_content and ((role := role_of(record)) in _MODEL_ROLES or role in _OTHER_ROLES)


def is_conversation(value: Any) -> bool:
    """Whether it is a list of messages. The Responses API mixes other items in with them."""
    return isinstance(value, list) and any(is_record(item) and role_of(item) for item in value)


def is_by_model(message: Any) -> bool:
    if not is_record(message):
        return False
    if (role := role_of(message)) is None:  # an item of the Responses API, or a part of a message
        return _kind_of(message, ANSWER) not in (ANSWER, _RESULT)
    return role in _MODEL_ROLES


def shown_text(value: Any) -> str:
    """The text of a message, of a list of parts or of a conversation, as a model is given it."""
    if isinstance(value, str):
        return value
    if is_record(value) and is_conversation(value.get("turns")):
        value = value["turns"]
    if is_conversation(value):
        return "\n".join(map(shown_text, value))
    unread: _Unread = []
    known = [text for kind, text in _pieces(value, ANSWER, "", unread) if kind != REASONING]
    others = (text for _, inner in unread for _, text in texts_in(inner))
    is_bare = not known and not (is_record(value) and "type" in value)
    return "\n".join([*(text for text in others if is_bare or is_long(text)), *known])


def add_message(
    found: Found, message: Any, prompt: RawPrompt, path: str, used: Collection[Any] = ()
) -> None:
    """Add what the model wrote in one message. Its keys in `used` have been read already."""
    since = found.mark()
    if used:
        message = {key: value for key, value in message.items() if key not in used}
    joined: dict[str, list[str]] = {}
    texts: list[tuple[str, list[str]]] = []
    for kind, text in _pieces(message, ANSWER, path, found.unread):
        # An API divides one text into blocks, at each citation for example.
        if kind == TOOL_CALL or kind not in joined:
            texts.append((kind, joined.setdefault(kind, []) if kind != TOOL_CALL else []))
        (texts[-1][1] if kind == TOOL_CALL else joined[kind]).append(text)
    found.parts += (Part("".join(t), None, prompt, kind) for kind, t in texts if kind != _RESULT)
    found.paths[path] = None
    finish = is_record(message) and (message.get("stop_reason") or message.get("finish_reason"))
    found.stop(WITHHELD if REFUSAL in joined else outcome_of(finish), since)


def add_conversation(found: Found, messages: list[Any], before: RawPrompt, path: str) -> None:
    """Add each turn of the model, with all that it had been shown.

    Messages of the model that follow each other are one turn, so none is the prompt of the next.
    Reasoning is never part of a prompt.
    """
    turns = [text for text in before or () if isinstance(text, str)]
    # Ids cannot be joined with text, but they can be the prompt until there is some.
    prompt = before if not turns else None
    counted = 0
    unseen: list[str] = []
    for message in messages:
        if is_by_model(message):
            if len(turns) > counted:
                prompt = EarlierTurns(turns, len(turns), sum(map(len, turns[counted:])))
                counted = len(turns)
            first = len(found.parts)
            add_message(found, message, prompt, path)
            unseen += (p.text or "" for p in found.parts[first:] if p.kind != REASONING)
        elif text := _others_text(found, message, path):
            turns += [*unseen, text]
            unseen = []


def _others_text(found: Found, message: Any, path: str) -> str:
    role = (role_of(message) or str(message.get("type"))) if is_record(message) else None
    if role in ("user", "human"):  # such a message may have the answer in another field
        return "\n".join(text for _, text in _pieces(message, ANSWER, path, found.unread))
    text = shown_text(message)
    is_result = is_record(message) and _kind_of(message, ANSWER) == _RESULT
    if role not in _OTHER_ROLES and not is_result and is_long(text):
        raise AmbiguousError(
            f"it is not known whether a model wrote its message with the role {listed([role])}: "
            "change the role to 'assistant' or 'user'"
        )
    return text


@lru_cache(1 << 12)
def _squeezed(name: str) -> str:
    return name.lower().replace("_", "")


def _kind_of(block: Mapping[Any, Any], outer: str) -> str:
    if block.get("thought") is True:
        return REASONING
    if not isinstance(label := block.get("type"), str) or outer == TOOL_CALL:
        return outer
    label = _squeezed(label)
    if label.endswith(_RESULT_TYPES):
        return _RESULT
    return (
        TOOL_CALL
        if label.endswith(("call", "approvalrequest", "program"))
        else _KINDS.get(label, outer)
    )


def _pieces(value: Any, kind: str, path: str, unread: _Unread) -> Iterator[tuple[str, str]]:
    """The texts in a message or in a part of one, each with its kind."""
    if isinstance(value, str):
        if value:
            yield kind, value
    elif isinstance(value, list):
        for inner in value:
            yield from _pieces(inner, kind, path, unread)
    elif is_record(value):
        kind = _kind_of(value, kind)
        if kind == _RESULT:
            yield from ((kind, text) for _, text in texts_in(value) if " " in text or is_long(text))
        elif kind == TOOL_CALL:
            if text := "\n".join(_call_texts(value)):
                yield kind, text
        else:
            yield from _fields(value, kind, path, unread)


def _fields(
    block: Mapping[Any, Any], kind: str, path: str, unread: _Unread
) -> Iterator[tuple[str, str]]:
    thoughts = set()
    for key, value in block.items():
        if not value or (name := _squeezed(str(key))) in _NOT_TEXT:
            continue
        if (name == "data" and isinstance(value, str)) or (
            name == "reasoning" and block.get("redacted")
        ):
            continue  # a recording, or reasoning that is encrypted
        if (inner := _KINDS.get(name)) == REASONING:
            # Servers give the same reasoning under an old name and a new one.
            text = "".join(text for _, text in _pieces(value, inner, inside(path, key), unread))
            if text and text not in thoughts:
                thoughts.add(text)
                yield inner, text
        elif inner or name in _CONTENT_KEYS or name == "additionalkwargs":
            yield from _pieces(value, inner or kind, inside(path, key), unread)
        elif name not in ("role", "type", "from"):
            unread.append((inside(path, key), value))


def _call_texts(call: Mapping[Any, Any]) -> Iterator[str]:
    """The strings among a call's arguments. The escapes of JSON would hide a copy."""
    for key, value in call.items():
        if key in ("arguments", "input") and isinstance(value, str) and _JSON_OBJECT.match(value):
            # It may have been cut off, so the strings are taken one by one.
            for string in _JSON_STRING.finditer(value):
                if not string[2]:
                    yield _unescaped(string[1])
        elif key in _CALL_KEYS:
            yield from (text for _, text in texts_in(value))
        elif key in ("function", "custom") and is_record(value):
            yield from _call_texts(value)
        elif key not in _BESIDE_CALL:  # a name or an id is one word
            yield from (text for _, text in texts_in(value) if " " in text or is_long(text))


def _unescaped(text: str) -> str:
    with suppress(ValueError):
        return _core.text.repair(json.loads(f'"{text}"', strict=False))
    return text
