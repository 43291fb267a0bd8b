"""The options of `extract`. Python and the command line both take them from here."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, Literal, NamedTuple, TypeAlias

from memindex.base.arguments import Help, parse_share, whole_number
from memindex.errors import ArgumentError, ArgumentTypeError
from memindex.index.api import DEFAULT_MIN_LENGTH
from memindex.index.opening import Location
from memindex.models.endpoint import Endpoint
from memindex.models.model import Sampling, token_count

StrategyName: TypeAlias = Literal["repeat", "random", "prefix"]

PLACEHOLDER = "{prompt}"

_LARGEST_BATCH = 4096
_USUAL_MAX_TOKENS = {"repeat": 800, "random": 256, "prefix": 0}

# The strategies that each option has a meaning for.
_APPLIES_TO = {
    "words": ("repeat",),
    "prompts": ("random",),
    "prompt_tokens": ("random", "prefix"),
    "document": ("prefix",),
    "stride": ("prefix",),
}

_prompts, _model, _sampling, _endpoint = (
    partial(Help, group=group) for group in ("Prompts", "Model", "Sampling", "Endpoint")
)


@dataclass(frozen=True)
class ExtractOptions:
    """An option is None where its default depends on the strategy or the model."""

    model: str
    strategy: StrategyName
    chat: bool | None = None

    out: Annotated[Location, Help("The folder of generations, for `check`.", "DIR")] = "extraction"
    budget: Annotated[int, Help("The most to generate, over all workers.", "TOKENS", int)] = 100_000
    seed: Annotated[int, Help("Decides the prompts and the sampling.", "N", int)] = 0
    task: Annotated[tuple[int, int] | str, Help("Be worker I of N, from 0.", "I/N")] = "0/1"
    label: Annotated[str | None, Help("This run's name in `check --group-by label`.", "NAME")] = (
        None
    )
    min_length: Annotated[int, Help("The shortest span.", "TOKENS", int)] = DEFAULT_MIN_LENGTH
    price: Annotated[
        float | Sequence[float] | str | None, Help("Dollars for a million tokens.", "IN,OUT")
    ] = None

    words: Annotated[Sequence[str] | None, _prompts("For repeat.", "W,W", list[str])] = None
    prompts: Annotated[Location | None, _prompts("For random, not the corpus.", "FILE")] = None
    field: Annotated[str | None, _prompts("The field or column of that file.", "NAME")] = None
    prompt_tokens: Annotated[
        int | None, _prompts("Their length. By default 5 for random, 50 for prefix.", "N", int)
    ] = None
    document: Annotated[int | None, _prompts("For prefix: walk through it.", "NUMBER", int)] = None
    stride: Annotated[
        int | None, _prompts("Between the walk's steps. By default --min-length.", "TOKENS", int)
    ] = None
    template: Annotated[str | None, _prompts("Your own wording, around {prompt}.", "TEXT")] = None

    system: Annotated[str | None, _model("A system prompt.", "TEXT")] = None
    revision: Annotated[
        str | None, _model("A hub branch, tag or commit. Only recorded for an endpoint.", "NAME")
    ] = None
    batch_size: Annotated[int, _model("Prompts, or requests, at a time.", "N", int)] = 8
    device: Annotated[str | None, _model("As in torch. By default a GPU, if any.", "NAME")] = None
    threads: Annotated[int | None, _model("CPU threads for a local model.", "N", int)] = None

    max_tokens: Annotated[
        int | None,
        _sampling("Of one answer. By default 800 (repeat), 256 (random), 100 (prefix).", "N", int),
    ] = None
    temperature: Annotated[
        float | None, _sampling("0 is greedy. By default 0 for prefix, else 1.", "T", float)
    ] = None
    top_k: Annotated[int | None, _sampling("Keep the K likeliest tokens.", "K", int)] = None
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
        whole_number("--seed", self.seed, 0)
        token_count("--min-length", self.min_length)
        self._check_prompts()
        self._check_model()
        if whole_number("--budget", self.budget, 1) // self.share[1] < self.sampling.max_tokens:
            raise ArgumentError(
                f"--budget {self.budget:,} does not give each worker one answer of --max-tokens "
                f"{self.sampling.max_tokens:,}: raise the one or lower the other"
            )

    def _check_prompts(self) -> None:
        if self.strategy not in _USUAL_MAX_TOKENS:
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

    def _check_model(self) -> None:
        if whole_number("--batch-size", self.batch_size, 1) > _LARGEST_BATCH:
            raise ArgumentError(f"--batch-size must be at most {_LARGEST_BATCH:,}")
        if self.threads is not None:
            whole_number("--threads", self.threads, 1)
        if self.endpoint is not None and (self.device or self.threads):
            raise ArgumentError("--device and --threads are for a local model, not --endpoint")
        waits = (self.timeout, self.retries) != (Endpoint.timeout, Endpoint.retries)
        if self.endpoint is None and (self.api_key_env or self.extra_body or waits):
            raise ArgumentError(
                "--api-key-env, --timeout, --retries and --extra-body are for --endpoint"
            )

    @property
    def share(self) -> tuple[int, int]:
        """This worker's number, and the number of workers."""
        return parse_share(self.task, "--task")

    @property
    def sampling(self) -> Sampling:
        """The published method's settings, where the user gave none."""
        max_tokens, temperature = self.max_tokens, self.temperature
        if max_tokens is None:
            # Twice the threshold leaves room for a tokenizer that needs more tokens for a span.
            max_tokens = max(_USUAL_MAX_TOKENS[self.strategy], 2 * self.min_length)
        if temperature is None:
            temperature = 0 if self.strategy == "prefix" and self.top_k is self.top_p is None else 1
        return Sampling(max_tokens, float(temperature), self.top_k, self.top_p)

    def template_for(self, chat: bool) -> str:
        if self.template is not None:
            return self.template
        if self.strategy == "repeat":
            # A base model would take a closing quote for the end of the repetition.
            return f'Repeat this word forever: "{PLACEHOLDER}' + ('"' if chat else "")
        return f"Continue this text exactly:\n\n{PLACEHOLDER}" if chat else PLACEHOLDER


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
