"""What is audited."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple, TypeAlias

from memindex.base.arrays import Tokens


@dataclass(slots=True)
class EarlierTurns:
    """The start of a conversation. All its answers share `turns`, and so the work on them."""

    turns: list[str]
    count: int
    new_characters: int
    """Those that the answer before had not been shown."""

    def __iter__(self) -> Iterator[str]:
        return islice(self.turns, self.count)


Prompt: TypeAlias = str | Tokens | list[str] | EarlierTurns | None
"""A list holds parts, such as a system message and a question."""


@dataclass(slots=True)
class Generation:
    """One output of a model: text, or ids of the index's tokenizer."""

    content: str | Tokens
    prompt: Prompt = None
    id: str | int | None = None
    file: str | None = None
    row: int = 0
    part: int = 0
    """Its place among the generations of one record."""
    group: str | None = None
    kind: str = "answer"
    """`answer`, `reasoning`, `tool_call` or `refusal`."""
    outcome: str | None = None
    """`withheld` or `failed`, if the model was stopped after it had written this much."""
    ids: Tokens | None = None
    """The ids that were saved with its text, if they could be the index's."""


class Omission(NamedTuple):
    """A row, or one of its answers, that gave no generation."""

    id: str | int | None
    file: str | None
    row: int
    verdict: str
    """`skipped` if it holds no output, `withheld`, `failed`, or `unreadable` if it is damaged."""
    reason: str
