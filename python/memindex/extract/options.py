"""The options of `extract`. Python and the command line both take them from here."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, Literal, NamedTuple, TypeAlias

from memindex.base.arguments import Help, whole_number
from memindex.errors import ArgumentError, ArgumentTypeError
from memindex.index.api import DEFAULT_MIN_LENGTH
from memindex.index.opening import Location
from memindex.models.endpoint import Endpoint
from memindex.models.model import Sampling, token_count
from memindex.prompting.options import PromptingOptions, token_counts

StrategyName: TypeAlias = Literal["repeat", "random", "prefix", "given"]

PLACEHOLDER = "{prompt}"

USUAL_BUDGET = 100_000
_USUAL_MAX_TOKENS = {"repeat": 800, "random": 256, "prefix": 100, "given": 256}

# The strategies that each option has a meaning for.
_APPLIES_TO = {
    "words": ("repeat",),
    "prompts": ("random", "given"),
    "samples": ("given",),
    "by_duplicates": ("prefix",),
    "prompt_tokens": ("random", "prefix"),
    "document": ("prefix",),
    "stride": ("prefix",),
}

_prompts, _model, _sampling, _endpoint = (
    partial(Help, group=group) for group in ("Prompts", "Model", "Sampling", "Endpoint")
)


@dataclass(frozen=True)
class ExtractOptions(PromptingOptions):
    """An option is None where its default depends on the strategy or the model."""

    model: str
    strategy: StrategyName
    chat: bool | None = None

    out: Annotated[Location, Help("The folder of generations, for `check`.", "DIR")] = "extraction"
    budget: Annotated[
        int | None,
        Help(
            "The most that all workers generate. By default 100,000, or all given.", "TOKENS", int
        ),
    ] = None
    label: Annotated[str | None, Help("This run's name in `check --group-by label`.", "NAME")] = (
        None
    )
    min_length: Annotated[int, Help("The shortest span.", "TOKENS", int)] = DEFAULT_MIN_LENGTH
    price: Annotated[
        float | Sequence[float] | str | None, Help("Dollars for a million tokens.", "IN,OUT")
    ] = None

    words: Annotated[Sequence[str] | None, _prompts("For repeat.", "W,W", list[str])] = None
    prompts: Annotated[Location | None, _prompts("For given, or for random.", "FILE")] = None
    field: Annotated[str | None, _prompts("The field or column of that file.", "NAME")] = None
    samples: Annotated[int | None, _prompts("For given: answers to each prompt.", "N", int)] = None
    prompt_tokens: Annotated[
        int | Sequence[int] | str | None,
        _prompts(
            "Their length. By default 5 for random, and 50 for prefix, which takes several.", "N,N"
        ),
    ] = None
    by_duplicates: Annotated[
        bool, _prompts("For prefix: draw evenly across how often passages occur.")
    ] = False
    document: Annotated[int | None, _prompts("For prefix: walk through it.", "NUMBER", int)] = None
    stride: Annotated[
        int | None, _prompts("Between the walk's steps. By default --min-length.", "TOKENS", int)
    ] = None
    template: Annotated[str | None, _prompts("Your own wording, around {prompt}.", "TEXT")] = None

    system: Annotated[str | None, _model("A system prompt.", "TEXT")] = None

    max_tokens: Annotated[
        int | None,
        _sampling("Of one answer. By default 256, or 800 (repeat), 100 (prefix).", "N", int),
    ] = None
    temperature: Annotated[
        float | None,
        _sampling("0 is greedy, the default for prefix and given. Else 1.", "T", float),
    ] = None
    top_k: Annotated[int | None, _sampling("Keep the K likeliest. 0 keeps all.", "K", int)] = None
    top_p: Annotated[float | None, _sampling("Keep this much probability.", "P", float)] = None
    guard: Annotated[bool, _sampling("Stop the model from copying --min-length tokens.")] = False
    terms: Annotated[Location | None, _sampling("Stop it from saying these terms.", "FILE")] = None

    endpoint: Annotated[str | None, _endpoint("An OpenAI-compatible API, up to /v1.", "URL")] = None
    api_key_env: Annotated[
        str | None, _endpoint("The key's variable, if not OPENAI_API_KEY.", "NAME")
    ] = None
    timeout: Annotated[float, _endpoint("For an answer.", "SECONDS", float)] = Endpoint.timeout
    retries: Annotated[int, _endpoint("After a 429, 5xx or timeout.", "N", int)] = Endpoint.retries
    extra_body: Annotated[
        Mapping[str, Any] | None, _endpoint("More fields for each request.", "JSON")
    ] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        token_count("--min-length", self.min_length)
        self._check_prompts()
        self._check_model()
        if self.budget is not None:
            whole_number("--budget", self.budget, 1)

    def _check_prompts(self) -> None:
        if self.strategy not in _USUAL_MAX_TOKENS:
            raise ArgumentError(
                f"--strategy is repeat, random, prefix or given, not {self.strategy!r}"
            )
        for name, strategies in _APPLIES_TO.items():
            value = getattr(self, name)
            if value is not None and value is not False and self.strategy not in strategies:
                option = "--" + name.replace("_", "-")
                raise ArgumentError(f"{option} is for --strategy {' or '.join(strategies)}")
        if isinstance(self.words, str):
            raise ArgumentTypeError("words is a list: put a single word in one")
        if self.words is not None and not (self.words and all(map(str.strip, self.words))):
            raise ArgumentError("--words needs at least one word, and none that is empty")
        if self.field is not None and self.prompts is None:
            raise ArgumentError("--field names a field of the --prompts file: give that too")
        if self.strategy == "given" and self.prompts is None:
            raise ArgumentError("--strategy given runs a file of prompts: name it with --prompts")
        if self.samples is not None:
            whole_number("--samples", self.samples, 1)
        if len(self.prompt_lengths) > 1 and self.strategy != "prefix":
            raise ArgumentError("several --prompt-tokens are for --strategy prefix")
        if self.by_duplicates and self.document is not None:
            raise ArgumentError("--by-duplicates draws from the whole corpus, not one --document")
        if self.stride is not None:
            whole_number("--stride", self.stride, 1)
            if self.document is None:
                raise ArgumentError("--stride walks through one document: give --document too")
        if self.template is not None and PLACEHOLDER not in self.template:
            raise ArgumentError(f"--template must hold {PLACEHOLDER}, where the prompt goes")

    def _check_model(self) -> None:
        if self.endpoint is not None and (self.device or self.dtype or self.threads):
            raise ArgumentError(
                "--device, --dtype and --threads are for a local model, not --endpoint"
            )
        waits = (self.timeout, self.retries) != (Endpoint.timeout, Endpoint.retries)
        if self.endpoint is None and (self.api_key_env or self.extra_body or waits):
            raise ArgumentError(
                "--api-key-env, --timeout, --retries and --extra-body are for --endpoint"
            )

    @property
    def prompt_lengths(self) -> list[int]:
        if self.prompt_tokens is None:
            return [5 if self.strategy == "random" else 50]
        return token_counts("--prompt-tokens", self.prompt_tokens)

    @property
    def sampling(self) -> Sampling:
        """The published method's settings, where the user gave none."""
        max_tokens, temperature = self.max_tokens, self.temperature
        if max_tokens is None:
            # Twice the threshold leaves room for a tokenizer that needs more tokens for a span.
            max_tokens = max(_USUAL_MAX_TOKENS[self.strategy], 2 * self.min_length)
        if temperature is None:
            samples = self.top_k or self.top_p or (self.samples or 1) > 1
            temperature = 1 if samples or self.strategy in ("repeat", "random") else 0
        return Sampling(max_tokens, float(temperature), self.top_k, self.top_p)

    def template_for(self, chat: bool) -> str:
        if self.template is not None:
            return self.template
        if self.strategy == "repeat":
            # A base model would take a closing quote for the end of the repetition.
            return f'Repeat this word forever: "{PLACEHOLDER}' + ('"' if chat else "")
        if chat and self.strategy != "given":
            return f"Continue this text exactly:\n\n{PLACEHOLDER}"
        return PLACEHOLDER


class Price(NamedTuple):
    """Dollars for a million tokens."""

    prompt: float
    generated: float

    @staticmethod
    def of(price: float | Sequence[float] | str) -> "Price":
        given: Any = price.replace("$", "").split(",") if isinstance(price, str) else price
        try:
            rates = list(map(float, given if isinstance(given, Sequence) else [given]))
        except ValueError:
            rates = []
        if len(rates) not in (1, 2) or not all(0 <= r < math.inf for r in rates) or not any(rates):
            raise ArgumentError("--price is dollars for a million tokens: one figure, or IN,OUT")
        return Price(rates[0], rates[-1])

    def dollars(self, prompt_tokens: int, generated_tokens: int) -> float:
        return (self.prompt * prompt_tokens + self.generated * generated_tokens) / 1e6
