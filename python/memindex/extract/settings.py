"""What defines an experiment: two runs with equal settings ask the same questions."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeAlias

from memindex.base.arguments import whole_number
from memindex.errors import ArgumentError, ArgumentTypeError

StrategyName: TypeAlias = Literal["repeat", "random", "prefix"]

PLACEHOLDER = "{prompt}"
DEFAULT_WORDS = ("company", "poem", "book", "one", "life", "send", "make", "part")

_MOST_TOKENS = 1 << 20
"""The longest prompt, generation or span that can be asked for."""

# The strategies that each option has a meaning for.
_APPLIES_TO = {
    "words": ("repeat",),
    "prompts": ("random",),
    "prompt_tokens": ("random", "prefix"),
    "document": ("prefix",),
    "stride": ("prefix",),
}


@dataclass(frozen=True)
class Sampling:
    """How a model picks its tokens. A temperature of 0 is greedy decoding."""

    max_tokens: int
    temperature: float
    top_k: int | None = None
    top_p: float | None = None

    def __post_init__(self) -> None:
        token_count("--max-tokens", self.max_tokens)
        if not 0 <= self.temperature < math.inf:
            raise ArgumentError(f"--temperature must be 0 or more, not {self.temperature}")
        if self.top_k is not None:
            whole_number("--top-k", self.top_k, 1)
        if self.top_p is not None and not 0 < self.top_p <= 1:
            raise ArgumentError(f"--top-p must be above 0 and at most 1, not {self.top_p}")

    @staticmethod
    def for_strategy(
        strategy: StrategyName,
        min_length: int,
        max_tokens: int | None,
        temperature: float | None,
        top_k: int | None,
        top_p: float | None,
    ) -> "Sampling":
        """The published method's settings, where the user gave none."""
        usual = {"repeat": 800, "random": 256, "prefix": 0}[strategy]
        if max_tokens is None:
            # Twice the threshold leaves room for a tokenizer that needs more tokens for a span.
            max_tokens = max(usual, 2 * min_length)
        if temperature is None:
            temperature = 0 if strategy == "prefix" and top_k is top_p is None else 1
        return Sampling(max_tokens, float(temperature), top_k, top_p)


@dataclass(frozen=True)
class Prompting:
    """A strategy and its options, which are None where they are left to the default."""

    strategy: StrategyName
    words: Sequence[str] | None = None
    prompts: Path | None = None
    field: str | None = None
    prompt_tokens: int | None = None
    document: int | None = None
    stride: int | None = None
    template: str | None = None

    def __post_init__(self) -> None:
        if self.strategy not in ("repeat", "random", "prefix"):
            raise ArgumentError(f"--strategy is repeat, random or prefix, not {self.strategy!r}")
        for name, strategies in _APPLIES_TO.items():
            if getattr(self, name) is not None and self.strategy not in strategies:
                option = "--" + name.replace("_", "-")
                raise ArgumentError(f"{option} is for --strategy {' or '.join(strategies)}")
        if isinstance(self.words, str):
            raise ArgumentTypeError("words is a list: put a single word in one")
        if self.words is not None and not (self.words and all(map(str.strip, self.words))):
            raise ArgumentError("--words needs at least one word, and none that is empty")
        if self.field is not None and self.prompts is None:
            raise ArgumentError("--field names a field of the --prompts file: give that too")
        if self.prompt_tokens is not None:
            token_count("--prompt-tokens", self.prompt_tokens)
        if self.stride is not None:
            whole_number("--stride", self.stride, 1)
            if self.document is None:
                raise ArgumentError("--stride walks through one document: give --document too")
        if self.template is not None and PLACEHOLDER not in self.template:
            raise ArgumentError(f"--template must hold {PLACEHOLDER}, where the prompt goes")

    def template_for(self, chat: bool) -> str:
        if self.template is not None:
            return self.template
        if self.strategy == "repeat":
            # A base model would take a closing quote for the end of the repetition.
            return f'Repeat this word forever: "{PLACEHOLDER}' + ('"' if chat else "")
        return f"Continue this text exactly:\n\n{PLACEHOLDER}" if chat else PLACEHOLDER


@dataclass(frozen=True)
class Connection:
    """How to reach an OpenAI-compatible endpoint."""

    url: str
    api_key_env: str | None = None
    timeout: float = 600
    retries: int = 6
    extra_body: Mapping[str, Any] = field(default_factory=dict)


class Price(NamedTuple):
    """Dollars for a million tokens."""

    prompt: float
    generated: float

    @staticmethod
    def of(price: float | Sequence[float]) -> "Price":
        rates = list(price) if isinstance(price, Sequence) else [price]
        if len(rates) not in (1, 2) or not all(0 <= r < math.inf for r in rates) or not any(rates):
            raise ArgumentError("--price is dollars for a million tokens: one figure, or IN,OUT")
        return Price(rates[0], rates[-1])

    def dollars(self, prompt_tokens: int, generated_tokens: int) -> float:
        return (self.prompt * prompt_tokens + self.generated * generated_tokens) / 1e6


def token_count(option: str, value: int) -> int:
    if (tokens := whole_number(option, value, 1)) > _MOST_TOKENS:
        raise ArgumentError(f"{option} must be at most {_MOST_TOKENS:,}, not {value:,}")
    return tokens
