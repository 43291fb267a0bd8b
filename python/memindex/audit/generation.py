"""What is audited."""

from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from memindex.arrays import Tokens

Prompt: TypeAlias = str | Tokens | list[str] | None
"""A list holds the parts of a conversation, which are joined only if they are needed."""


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


class Omission(NamedTuple):
    """A row that gave no generation."""

    id: str | int | None
    file: str | None
    row: int
    verdict: str
    """`skipped` if it holds none, as for a failed request, and `unreadable` if it is damaged."""
    reason: str
