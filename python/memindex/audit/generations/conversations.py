"""Messages, as chat transcripts, ShareGPT and the OpenAI APIs write them."""

from collections.abc import Iterator, Mapping
from typing import Any

from memindex.audit.generations.generation import EarlierTurns

_MODEL_ROLES = frozenset({"assistant", "gpt", "chatgpt", "model", "bot", "ai", "bard", "bing"})
_OTHER_ROLES = frozenset({"user", "human", "system", "developer", "tool", "function"})
SPEAKERS = ("role", "from")


def is_conversation(value: Any) -> bool:
    """Whether it is a list of messages. The Responses API mixes other items in with them."""
    return isinstance(value, list) and any(
        isinstance(item, Mapping) and any(key in item for key in SPEAKERS) for item in value
    )


def text_of(value: Any) -> str:
    """All the text of a message, of a list of parts or of a whole conversation."""
    if isinstance(value, Mapping):
        return text_of(value.get("content") or value.get("value") or value.get("text"))
    if isinstance(value, list):
        between = "\n" if is_conversation(value) else ""
        return between.join(map(text_of, value))
    return value if isinstance(value, str) else ""


def prompt_of(value: Any) -> str:
    """Its text, without the answer that a conversation saved beside it may end with."""
    if is_conversation(value) and isinstance(value[-1], Mapping):
        value = value[:-1] if _role(value[-1]) in _MODEL_ROLES else value
    return text_of(value)


def answers(messages: list[Any], before: list[str]) -> Iterator[tuple[str, EarlierTurns]]:
    """Each turn of the model, with everything that it had been shown."""
    turns, new_characters = list(before), sum(map(len, before))
    for message in messages:
        if isinstance(message, Mapping) and (text := text_of(message)):
            if _role(message) in _MODEL_ROLES:
                yield text, EarlierTurns(turns, len(turns), new_characters)
                new_characters = 0
            turns.append(text)
            new_characters += len(text)


def is_message(record: Mapping[str, Any]) -> bool:
    return _role(record) in _MODEL_ROLES | _OTHER_ROLES and bool(text_of(record))


def _role(message: Mapping[str, Any]) -> str:
    return str(message.get("role") or message.get("from")).lower()
