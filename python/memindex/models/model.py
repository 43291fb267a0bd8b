"""What every model offers, wherever it runs."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeAlias

from memindex.base.arguments import whole_number
from memindex.errors import ArgumentError

if TYPE_CHECKING:
    from memindex.text import Tokenizer

_MOST_TOKENS = 1 << 20
"""The longest prompt, generation or span that can be asked for."""


REFUSED, RECITATION, CUT_OFF = "refused", "recitation", "cut_off"
"""The `finish` of an answer that a filter stopped; that it stopped as a copy of known text; or
that the server ended for a reason of its own."""


def token_count(option: str, value: int) -> int:
    if (tokens := whole_number(option, value, 1)) > _MOST_TOKENS:
        raise ArgumentError(f"{option} must be at most {_MOST_TOKENS:,}, not {value:,}")
    return tokens


@dataclass(frozen=True)
class Sampling:
    """How a model picks its tokens. A temperature of 0 is greedy, and a top-k of 0 is off."""

    max_tokens: int
    temperature: float
    top_k: int | None = None
    top_p: float | None = None

    def __post_init__(self) -> None:
        token_count("--max-tokens", self.max_tokens)
        if not 0 <= self.temperature < math.inf:
            raise ArgumentError(f"--temperature must be 0 or more, not {self.temperature}")
        if self.top_k is not None:
            whole_number("--top-k", self.top_k, 0)
        if self.top_p is not None and not 0 < self.top_p <= 1:
            raise ArgumentError(f"--top-p must be above 0 and at most 1, not {self.top_p}")


Message: TypeAlias = dict[str, str]
"""A turn of a conversation: its `role` and its `content`."""


class ModelRequest(NamedTuple):
    """One generation to make."""

    number: int
    seed: int
    text: str
    tokens: list[int] | None = None
    """The corpus's own ids for `text`, given only to a model that shares its tokenizer."""
    earlier: Sequence[Message] = ()
    """The turns of a conversation before `text`."""

    def messages(self, system: str | None) -> list[Message]:
        opening = [{"role": "system", "content": system}] if system else []
        return [*opening, *self.earlier, {"role": "user", "content": self.text}]

    def plain(self, system: str | None) -> str:
        """Plain completion has no roles, so a system prompt is a paragraph before the text."""
        return "\n\n".join(message["content"] for message in self.messages(system))


@dataclass(frozen=True)
class Completion:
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
    finish_detail: str | None = None
    """The endpoint's own words, if it withheld the answer or cut it off."""


NextRequests: TypeAlias = Callable[[int], list[ModelRequest]]
"""Up to so many requests. Fewer means that no more can start until others are answered."""


class OutputGuard(Protocol):
    """Keeps text out of the output, as `memindex.guard.Guard` does."""

    def processor(self, prompt_length: int, *, terms: bool) -> Callable[[Any, Any], Any]:
        """A logits processor, for a local model."""

    def decline(self, text: str, prompt: str) -> str:
        """What may be shown of a finished text."""


def guarded(answer: Completion, prompt: str, guard: OutputGuard | None) -> Completion:
    if guard is None:
        return answer
    text, reasoning = (guard.decline(said, prompt) for said in (answer.text, answer.reasoning))
    # The ids would still spell what was cut out.
    tokens = answer.tokens if text == answer.text else None
    return replace(answer, text=text, reasoning=reasoning, tokens=tokens)


class Model(Protocol):
    name: str
    chat: bool
    revision: str | None
    tokenizer: "Tokenizer | None"
    settings: dict[str, Any]
    """Whatever else about it decides the answers."""

    def generate(self, take: NextRequests, guard: OutputGuard | None) -> Iterator[list[Completion]]:
        """Answer requests, in any order, until none is under way and `take` gives no more."""
