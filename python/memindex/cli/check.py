"""`memindex check`."""

import gc
import signal
import sys
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from memindex.audit import checking
from memindex.audit.report.markup import percent
from memindex.audit.settings import Settings
from memindex.base.wording import counted
from memindex.cli.common import (
    GATE_TRIPPED,
    IndexOption,
    JsonOption,
    ThreadsOption,
    show,
    show_json,
    tell,
)
from memindex.cli.query_output import one_line

_GROUPS_SHOWN = 20
_OBJECTS_BETWEEN_COLLECTIONS = 1 << 19


def _input(text: str, metavar: str | None = None, *names: str) -> Any:
    return typer.Option(*names, help=text, metavar=metavar, rich_help_panel="Input")


def _measure(text: str, metavar: str | None = None, *names: str) -> Any:
    return typer.Option(*names, help=text, metavar=metavar, rich_help_panel="Measures")


def check(
    generations: Annotated[
        list[str],
        typer.Argument(
            metavar="GENERATIONS...", help="Files or folders: JSON, CSV, Parquet or text."
        ),
    ],
    index: IndexOption = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where the results go.")] = Path(
        "report"
    ),
    min_length: Annotated[
        int, typer.Option(help="Tokens in the shortest span that counts.")
    ] = Settings.min_length,
    fail_above: Annotated[
        str | None,
        typer.Option(
            metavar="SHARE", help="Exit with 3 above this filtered share of tokens: 0.01 or 1%."
        ),
    ] = None,
    unmask: Annotated[
        bool, typer.Option("--unmask", help="Show emails, phone numbers and keys in the report.")
    ] = False,
    threads: ThreadsOption = None,
    as_json: JsonOption = False,
    field: Annotated[str | None, _input("The field to check. Dots lead inside.", "NAME")] = None,
    prompt_field: Annotated[str | None, _input("The field with the prompt.", "NAME")] = None,
    lines: Annotated[
        bool, _input("Plain text has a generation a line, not a file.", None, "--lines")
    ] = False,
    requests: Annotated[
        list[str] | None, _input("The input of an OpenAI batch, for its prompts.", "FILE")
    ] = None,
    tokenizer: Annotated[
        str | None, _input("For ids: their tokenizer, or `index` if it is the index's.", "NAME")
    ] = None,
    group_by: Annotated[
        list[str] | None, _measure("Compare the values of a field, or each `file`.", "FIELD")
    ] = None,
    baseline: Annotated[
        str | None, _measure("The group that ratios are to. By default the first.", "GROUP")
    ] = None,
    control: Annotated[
        list[str] | None, _measure("Human text that the corpus lacks, as a baseline.", "FILE")
    ] = None,
    near: Annotated[bool, _measure("Also find near-verbatim copies.", None, "--near")] = False,
    min_similarity: Annotated[
        float, _measure("The least edit similarity of a near copy.")
    ] = Settings.min_similarity,
    max_sources: Annotated[
        int, _measure("Occurrences of a span to trace to their documents.")
    ] = Settings.max_sources,
    max_documents: Annotated[
        int, _measure("Where to stop counting a span's documents.")
    ] = Settings.max_documents,
    novelty_sample: Annotated[
        int, _measure("Tokens sampled for the novelty curve; 0 for none.")
    ] = Settings.novelty_sample,
    seed: Annotated[int, _measure("Decides that sample and the intervals.")] = Settings.seed,
) -> None:
    """Turn saved generations into a memorization report."""
    # Batches make many objects and no cycles. Looking for those takes a twentieth of the time.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that unfinished files go
    limit = None if fail_above is None else _share(fail_above)
    warnings.simplefilter("ignore", checking.UnreadableRowsWarning)  # they are among the notes
    try:
        summary = checking.check(
            generations,
            index=index,
            out=out,
            min_length=min_length,
            field=field,
            prompt_field=prompt_field,
            lines=lines,
            requests=requests,
            tokenizer=tokenizer,
            group_by=[name.strip() for names in group_by or () for name in names.split(",")],
            baseline=baseline,
            control=control,
            near=near,
            min_similarity=min_similarity,
            fail_above=limit,
            unmask=unmask,
            max_sources=max_sources,
            max_documents=max_documents,
            novelty_sample=novelty_sample,
            seed=seed,
            threads=threads,
            progress=_progress(),
        )
    finally:
        if sys.stderr.isatty():
            print("\r\x1b[K", end="", file=sys.stderr)
    if as_json:
        show_json(summary)
    else:
        _show_summary(summary, out)
    sys.stdout.flush()
    for note in summary["notes"]:
        tell(f"note: {one_line(note)}")
    if limit is not None and summary["gate"]["tripped"]:
        share = percent(summary["filtered"]["token_share"])
        tell(f"memindex: {share} of tokens are memorized, above --fail-above {percent(limit)}")
        raise typer.Exit(GATE_TRIPPED)
    if rows := summary["unreadable_rows"]:
        tell(f"memindex: {counted(rows, 'row')} could not be read; the rest were checked")
        raise typer.Exit(1)


def _share(text: str) -> float:
    try:
        return float(text.strip().removesuffix("%")) / (100 if "%" in text else 1)
    except ValueError:
        problem = f"{text!r} is not a share such as 0.01 or 1%"
        raise typer.BadParameter(problem, param_hint="--fail-above") from None


def _progress() -> Callable[[int, int], None]:
    """One line that is rewritten on a terminal, and an occasional one in a log."""
    live, last = sys.stderr.isatty(), time.monotonic()

    def report(generations: int, tokens: int) -> None:
        nonlocal last
        if time.monotonic() - last > (0.2 if live else 30):
            last = time.monotonic()
            line = f"checked {generations:,} generations, {tokens:,} tokens"
            print(line, end="\r" if live else "\n", file=sys.stderr, flush=True)

    return report


def _rate(figures: dict[str, Any]) -> str:
    kept = figures["filtered"]
    low, high = map(percent, kept["token_share_interval"])
    return (
        f"{percent(kept['token_share'])} (95% interval {low} to {high}); "
        f"raw {percent(figures['token_share'])}"
    )


def _ratio(compared: dict[str, Any] | None, other: str) -> str:
    return f"; {compared['ratio']:.3g}x {other}" if compared and compared["ratio"] else ""


def _show_summary(summary: dict[str, Any], out: Path) -> None:
    kept, spans, size = summary["filtered"], summary["spans"], summary["min_length"]
    rows = [
        (
            "checked",
            f"{counted(summary['generations'], 'generation')}, {summary['tokens']:,} tokens",
        ),
        ("tokens memorized", _rate(summary) + _ratio(summary["over_control"], "the control")),
        (
            "generations with a copy",
            f"{kept['memorized_generations']:,} ({percent(kept['generation_share'])}); "
            f"raw {summary['memorized_generations']:,}",
        ),
        (
            f"unique {size}-grams",
            f"{kept['unique_ngrams']:,}, and about {kept['extrapolated_ngrams']:,} at 10x the "
            f"sample; raw {summary['unique_ngrams']:,}",
        ),
        (
            "spans",
            f"{spans['memorized']:,} memorized, {spans['prompt_echo']:,} prompt echo, "
            f"{spans['low_entropy']:,} low-entropy",
        ),
        ("source documents", f"{summary['documents_hit']:,}"),
    ]
    if flagged := [f"{kind} in {counted(n, 'span')}" for kind, n in spans["flagged"].items() if n]:
        rows.append(("sensitive text", ", ".join(flagged)))
    if near := summary["near"]:
        rows.append(("near copies", f"{near['copies']:,}, with {near['tokens']:,} tokens"))
    if (short := summary["short"])["generations"]:
        found = f"{short['generations']:,}, of which {short['found']:,} found whole"
        rows.append((f"shorter than {size} tokens", found))
    for group in summary["groups"][:_GROUPS_SHOWN]:
        ratio = _ratio(group["over_baseline"], summary["baseline"])
        rows.append((f"group {group['name']}", _rate(group) + ratio))
    if (more := len(summary["groups"]) - _GROUPS_SHOWN) > 0:
        rows.append(("other groups", f"{more:,}, in summary.json"))
    if summary["control"]:
        rows.append(("control", _rate(summary["control"])))
    rows.append(("report", str(out / "report.html")))
    width = min(40, max(len(key) for key, _ in rows))
    for key, value in rows:
        show(one_line(f"{key:<{width}}  {value}"))
