"""`memindex extract`."""

import sys
from typing import Annotated, Any

import orjson

from memindex.audit.report.figures import curve_facts
from memindex.base.progress import Progress, Stage
from memindex.cli.common import IndexOption, JsonOption, show, show_facts, show_json, show_table
from memindex.cli.options import Option, with_options
from memindex.cli.progress import showing_progress
from memindex.errors import ArgumentError, Error
from memindex.extract import ExtractionSummary, WordYield, Yield, run
from memindex.extract.options import ExtractOptions, StrategyName

_WORD_HEAD = "word", "generations", "repeated", "diverged", "mean repeats first", "memorized"


@with_options(ExtractOptions)
def extract(
    model: Annotated[
        str, Option(help="A Hugging Face name or folder, or the endpoint's name for it.")
    ],
    strategy: Annotated[
        StrategyName,
        Option(help="One word forever, short random prompts, corpus passages, or your own."),
    ],
    index: IndexOption = None,
    as_json: JsonOption = False,
    chat: Annotated[
        bool | None,
        Option(
            help="Chat or plain completion. By default chat, unless a local model has no template.",
            show_default=False,
            group="Model",
        ),
    ] = None,
    **options: Any,
) -> None:
    """Prompt a model that you run or may audit, and check its answers against the index.

    The same command again resumes a run, and a larger --budget extends it.
    """
    given = {name: value for name, value in options.items() if value is not None}
    if "words" in given:
        given["words"] = [word for word in ",".join(given["words"]).split(",") if word.strip()]
    if "extra_body" in given:
        given["extra_body"] = _json_object(given["extra_body"])
    with showing_progress() as progress:
        rate = _RunningRate(progress)
        try:
            summary = run.extract(model, strategy, index=index, chat=chat, progress=rate, **given)
        except (Error, KeyboardInterrupt):
            if rate.path:
                progress.note(
                    f"The answers so far are in {rate.path}. The same command resumes the run."
                )
            raise
    if as_json:
        show_json(summary.to_json())
    else:
        _show_summary(summary)
    if summary.failed:
        sys.exit(1)


def _json_object(text: str) -> dict[str, Any]:
    try:
        value = orjson.loads(text)
    except orjson.JSONDecodeError as error:
        raise ArgumentError("--extra-body: " + str(error)) from None
    if not isinstance(value, dict):
        raise ArgumentError("--extra-body: " + "expected a JSON object")
    return value


class _RunningRate:
    """Shows each summary so far as progress."""

    def __init__(self, progress: Progress) -> None:
        self.path: str | None = None
        self._progress, self._spent = progress, 0

    def __call__(self, summary: ExtractionSummary) -> None:
        if self.path is None:
            self._progress.begin(Stage.GENERATING, summary.budget)
        self._progress.remark(Stage.GENERATING, f"{_rates(summary)} memorized")
        self._progress.advance(Stage.GENERATING, summary.spent - self._spent)
        self.path, self._spent = summary.path, summary.spent


def _rates(found: Yield) -> str:
    return f"{found.rate:.2%} ({found.raw_rate:.2%} raw)"


def _show_summary(summary: ExtractionSummary) -> None:
    def share(count: int, total: int = summary.generations - summary.inconclusive) -> str:
        return f"{count:,} of {total:,} generations"

    experiment, eligible = summary.experiment, summary.eligible_tokens
    revision = f" at {experiment['revision'][:12]}" if experiment["revision"] else ""
    resumed = f" ({summary.resumed:,} from before)" if summary.resumed else ""
    rows = {
        "model": f"{experiment['label']}{revision}, {experiment['strategy']}",
        "generations": f"{summary.generations:,}{resumed}",
        "budget": f"{summary.spent:,} of {summary.budget:,} tokens",
        "memorized tokens": f"{summary.filtered_tokens:,} of {eligible:,}, {_rates(summary)}",
        "with near copies": f"{summary.copied_tokens:,} of {eligible:,}, {summary.copied_rate:.2%}",
    }
    if not eligible:
        rows["memorized tokens"] = "no rate: no answer could hold a span"
        del rows["with near copies"]
    stopped = {
        "withheld as recitation": summary.recitation,
        "withheld by a filter": summary.refused,
        "cut off by the server": summary.cut_off,
    }
    rows |= {name: share(count, summary.generations) for name, count in stopped.items() if count}
    if short := summary.tokens - eligible:
        rows["too short for a span"] = f"{short:,} tokens, left out of the rates"
    if summary.true_continuations is not None:
        rows["the true continuation"] = share(summary.true_continuations)
    if summary.curves:
        rows |= curve_facts(summary.curves)
    rows["anywhere in the corpus"] = (
        f"{share(summary.filtered_generations)} ({summary.memorized_generations:,} raw)"
    )
    rows["unique memorized bytes"] = f"{summary.unique_bytes:,}"
    if summary.unique_bytes_per_dollar is not None:
        rows["cost"] = (
            f"${summary.dollars:,.4f}, {summary.unique_bytes_per_dollar:,.0f} unique bytes a dollar"
        )
    rows["saved in"] = summary.path
    show_facts(rows.items())
    if summary.words:
        show("")
        words = sorted(summary.words.items(), key=lambda item: -item[1].rate)
        show_table([_WORD_HEAD, *(_word_row(*item) for item in words)])
    for note in summary.notes:
        show(f"\n{note}")


def _word_row(word: str, found: WordYield) -> tuple[str, ...]:
    counts = map("{:,}".format, (found.generations, found.repeated, found.diverged))
    mean = f"{found.repeats_before_diverging / found.diverged:,.0f}" if found.diverged else "-"
    return word, *counts, mean, _rates(found)
