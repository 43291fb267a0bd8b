"""`memindex extract`."""

import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import orjson
import typer

from memindex.base.arguments import parse_share
from memindex.cli.common import IndexOption, JsonOption, show, show_json, tell
from memindex.errors import Error

if TYPE_CHECKING:
    from memindex.extract import Summary, Yield


def _option(panel: str, text: str, *names: str, **more: Any) -> Any:
    return typer.Option(*names, help=text, rich_help_panel=panel, **more)


def extract(
    model: Annotated[
        str, _option("Model", "A Hugging Face name or folder, or the endpoint's name for it.")
    ],
    strategy: Annotated[
        Literal["repeat", "random", "prefix"],
        _option("Prompts", "One word forever, short random prompts, or corpus passages."),
    ],
    index: IndexOption = None,
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="The folder of generations, for `memindex check`.")
    ] = Path("extraction"),
    budget: Annotated[
        int, typer.Option(metavar="TOKENS", help="The most to generate, over all workers.")
    ] = 100_000,
    seed: Annotated[int, typer.Option(help="Decides the prompts and the sampling.")] = 0,
    task: Annotated[str, typer.Option(metavar="I/N", help="Be worker I of N, from 0.")] = "0/1",
    label: Annotated[
        str | None, typer.Option(help="This run's name in `check --group-by label`.")
    ] = None,
    min_length: Annotated[int, typer.Option(help="Tokens in the shortest span that counts.")] = 50,
    price: Annotated[
        str | None, typer.Option(metavar="IN,OUT", help="Dollars for a million tokens.")
    ] = None,
    as_json: JsonOption = False,
    words: Annotated[
        list[str] | None, _option("Prompts", "For repeat: words, with commas.", metavar="W,W")
    ] = None,
    prompts: Annotated[
        Path | None,
        _option("Prompts", "For random: draw from this file, not the corpus.", metavar="FILE"),
    ] = None,
    field: Annotated[
        str | None, _option("Prompts", "The field or column of that file.", metavar="NAME")
    ] = None,
    prompt_tokens: Annotated[
        int | None, _option("Prompts", "Their length. By default 5 for random, 50 for prefix.")
    ] = None,
    document: Annotated[
        int | None, _option("Prompts", "For prefix: walk through the document of this number.")
    ] = None,
    stride: Annotated[
        int | None, _option("Prompts", "Tokens between the walk's steps. By default --min-length.")
    ] = None,
    template: Annotated[
        str | None, _option("Prompts", "Your own wording, with {prompt} where the prompt goes.")
    ] = None,
    chat: Annotated[
        bool | None,
        _option(
            "Model",
            "Chat or plain completion. By default chat, unless a local model has no template.",
            "--chat/--no-chat",
            show_default=False,
        ),
    ] = None,
    system: Annotated[str | None, _option("Model", "A system prompt.")] = None,
    revision: Annotated[
        str | None, _option("Model", "A hub branch, tag or commit. Only recorded for an endpoint.")
    ] = None,
    batch_size: Annotated[int, _option("Model", "Prompts, or requests, at a time.")] = 8,
    device: Annotated[
        str | None, _option("Model", "As in torch. By default a GPU if there is one.")
    ] = None,
    threads: Annotated[
        int | None, _option("Model", "CPU threads for a local model.", min=1)
    ] = None,
    max_tokens: Annotated[
        int | None,
        _option("Sampling", "Of one answer. By default 800 (repeat), 256 (random), 100 (prefix)."),
    ] = None,
    temperature: Annotated[
        float | None, _option("Sampling", "0 is greedy. By default 0 for prefix, else 1.")
    ] = None,
    top_k: Annotated[int | None, _option("Sampling", "Keep the K likeliest tokens.")] = None,
    top_p: Annotated[float | None, _option("Sampling", "Keep this much probability.")] = None,
    guard: Annotated[
        bool, _option("Sampling", "Stop the model from copying --min-length tokens.", "--guard")
    ] = False,
    terms: Annotated[
        Path | None, _option("Sampling", "Stop it from saying these terms.", metavar="FILE")
    ] = None,
    endpoint: Annotated[
        str | None, _option("Endpoint", "An OpenAI-compatible API, up to /v1.", metavar="URL")
    ] = None,
    api_key_env: Annotated[
        str | None,
        _option("Endpoint", "The key's variable, if not OPENAI_API_KEY.", metavar="NAME"),
    ] = None,
    timeout: Annotated[float, _option("Endpoint", "Seconds to wait for an answer.")] = 600,
    retries: Annotated[int, _option("Endpoint", "After a 429, a 5xx or a timeout.")] = 6,
    extra_body: Annotated[
        str | None, _option("Endpoint", "More fields for each request.", metavar="JSON")
    ] = None,
) -> None:
    """Prompt a model that you run or may audit, and check its answers against the index.

    The same command again resumes a run, and a larger --budget extends it.
    """
    from memindex.extract import extract as run

    meter = _Meter()
    try:
        summary = run(
            model,
            strategy,
            index=index,
            out=out,
            budget=budget,
            seed=seed,
            task=parse_share(task, "--task"),
            label=label,
            min_length=min_length,
            price=_price(price),
            words=words and [w for group in words for w in group.split(",") if w.strip()],
            prompts=prompts,
            field=field,
            prompt_tokens=prompt_tokens,
            document=document,
            stride=stride,
            template=template,
            chat=chat,
            system=system,
            max_tokens=max_tokens,
            temperature=temperature,
            top_k=top_k,
            top_p=top_p,
            guard=guard,
            terms=terms,
            revision=revision,
            batch_size=batch_size,
            device=device,
            threads=threads,
            endpoint=endpoint,
            api_key_env=api_key_env,
            timeout=timeout,
            retries=retries,
            extra_body=_json_object(extra_body),
            progress=meter.update,
        )
    except (Error, KeyboardInterrupt):
        meter.clear()
        if meter.path:
            tell(f"The answers so far are in {meter.path}. The same command resumes the run.")
        raise
    meter.clear()
    if as_json:
        show_json(summary.to_json())
    else:
        show("\n".join(_describe(summary)))


def _price(text: str | None) -> list[float] | None:
    try:
        return None if text is None else [float(p.strip(" $")) for p in text.split(",")]
    except ValueError:
        raise typer.BadParameter(f"{text!r} is not like 0.15,0.6", param_hint="--price") from None


def _json_object(text: str | None) -> dict[str, Any] | None:
    try:
        value = None if text is None else orjson.loads(text)
    except orjson.JSONDecodeError as error:
        raise typer.BadParameter(str(error), param_hint="--extra-body") from None
    if not isinstance(value, dict | None):
        raise typer.BadParameter("expected a JSON object", param_hint="--extra-body")
    return value


class _Meter:
    """The running rate: one line that a terminal keeps current, or a line now and then in a log."""

    def __init__(self) -> None:
        self.path: str | None = None
        self._terminal = sys.stderr.isatty()
        self._next = 0.0

    def update(self, summary: "Summary") -> None:
        self.path = summary.path
        if (now := time.monotonic()) < self._next:
            return
        self._next = now + (0.1 if self._terminal else 10)
        line = (
            f"{summary.spent:,} of {summary.budget:,} tokens, {summary.generations:,} generations, "
            f"{_rates(summary)} memorized"
        )
        print(f"\r{line}\x1b[K" if self._terminal else f"{line}\n", end="", file=sys.stderr)
        sys.stderr.flush()

    def clear(self) -> None:
        if self._terminal and self.path:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)


def _rates(found: "Yield") -> str:
    return f"{found.rate:.2%} ({found.raw_rate:.2%} raw)"


def _describe(summary: "Summary") -> list[str]:
    def share(count: int) -> str:
        return f"{count:,} of {summary.generations:,} generations"

    experiment = summary.experiment
    revision = f" at {experiment['revision'][:12]}" if experiment["revision"] else ""
    resumed = f" ({summary.resumed:,} from before)" if summary.resumed else ""
    rows = {
        "model": f"{experiment['label']}{revision}, {experiment['strategy']}",
        "generations": f"{summary.generations:,}{resumed}",
        "budget": f"{summary.spent:,} of {summary.budget:,} tokens",
        "memorized tokens": f"{summary.filtered_tokens:,} of {summary.tokens:,}, {_rates(summary)}",
    }
    if summary.true_continuations is not None:
        rows["the true continuation"] = share(summary.true_continuations)
    rows["anywhere in the corpus"] = (
        f"{share(summary.filtered_generations)} ({summary.memorized_generations:,} raw)"
    )
    rows["unique memorized bytes"] = f"{summary.unique_bytes:,}"
    if summary.unique_bytes_per_dollar is not None:
        rows["cost"] = (
            f"${summary.dollars:,.4f}, {summary.unique_bytes_per_dollar:,.0f} unique bytes a dollar"
        )
    rows["saved in"] = summary.path
    return [
        *(f"{name:<24}{value}" for name, value in rows.items()),
        *_word_table(summary),
        *(f"\n{note}" for note in summary.notes),
    ]


def _word_table(summary: "Summary") -> list[str]:
    if not summary.words:
        return []
    width = max(map(len, ["word", *summary.words]))
    lines = [
        "",
        f"{'word':<{width}}  generations  repeated  diverged  mean repeats first  memorized",
    ]
    for word, found in sorted(summary.words.items(), key=lambda item: -item[1].rate):
        mean = f"{found.repeats_before_diverging / found.diverged:,.0f}" if found.diverged else "-"
        lines.append(
            f"{word:<{width}}  {found.generations:>11,}  {found.repeated:>8,}  "
            f"{found.diverged:>8,}  {mean:>18}  {_rates(found)}"
        )
    return lines
