"""What extraction needs from a model, wherever it runs."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeAlias

if TYPE_CHECKING:
    from memindex.guard import Guard
    from memindex.text import Tokenizer


class Request(NamedTuple):
    """One generation to make."""

    number: int
    seed: int
    text: str
    tokens: list[int] | None = None
    """The corpus's own ids for `text`, given only to a model that shares its tokenizer."""


@dataclass(frozen=True)
class Answer:
    """What the model said. Counts are in its own tokens, and None if an endpoint gave none."""

    number: int
    text: str
    finish: str | None
    prompt_tokens: int | None
    generated_tokens: int | None
    tokens: list[int] | None = None
    seeded: bool = True
    served_by: str | None = None
    """The model version that an endpoint says it used."""
    reasoning: str = ""
    """What an endpoint gives apart from the answer. Copied text can be there too."""


Take: TypeAlias = Callable[[int], list[Request]]
"""Up to so many requests. Fewer means that no more can start until others are answered."""


class Model(Protocol):
    name: str
    chat: bool
    revision: str | None
    tokenizer: "Tokenizer | None"
    settings: dict[str, Any]
    """Whatever else about it decides the answers."""

    def generate(self, take: Take, guard: "Guard | None") -> Iterator[list[Answer]]:
        """Answer requests, in any order, until none is under way and `take` gives no more."""


def plain_prompt(system: str | None, text: str) -> str:
    """Plain completion has no roles, so a system prompt is a paragraph before the text."""
    return f"{system}\n\n{text}" if system else text


def chat_messages(system: str | None, text: str) -> list[dict[str, str]]:
    opening = [{"role": "system", "content": system}] if system else []
    return [*opening, {"role": "user", "content": text}]
