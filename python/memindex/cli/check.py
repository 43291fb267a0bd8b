"""`memindex check`."""

import gc
import sys
import warnings
from pathlib import Path
from typing import Annotated, Any

from memindex.audit import checking
from memindex.audit.records import Population, Ratio, Summary
from memindex.audit.report.figures import curve_facts, side_facts
from memindex.audit.settings import AuditSettings
from memindex.base.wording import counted, percent
from memindex.cli.common import (
    GATE_TRIPPED,
    IndexOption,
    JsonOption,
    ThreadsOption,
    show_facts,
    show_result,
    tell,
)
from memindex.cli.options import Argument, Option, with_options
from memindex.cli.progress import showing_progress
from memindex.errors import ArgumentError

_GROUPS_SHOWN = 20
_OBJECTS_BETWEEN_COLLECTIONS = 1 << 19


def _input(text: str, metavar: str | None = None, *names: str) -> Any:
    return Option(*names, help=text, metavar=metavar, group="Input")


def _measure(text: str, metavar: str | None = None, *names: str) -> Any:
    return Option(*names, help=text, metavar=metavar, group="Measures")


@with_options(checking.PassOptions)
def check(
    generations: Annotated[
        list[str],
        Argument(metavar="GENERATIONS...", help="Files or folders: JSON, CSV, Parquet or text."),
    ],
    index: IndexOption = None,
    corpus: Annotated[
        list[str] | None,
        Option(metavar="INPUT", help="Read this corpus once, with no index. Repeatable."),
    ] = None,
    out: Annotated[Path, Option(metavar="DIR", help="Where the results go.")] = Path("report"),
    min_length: Annotated[
        int, Option(help="Tokens in the shortest span that counts.")
    ] = AuditSettings.min_length,
    fail_above: Annotated[
        str | None,
        Option(metavar="SHARE", help="Exit with 3 above this share of copied tokens: 0.01 or 1%."),
    ] = None,
    unmask: Annotated[
        bool, Option("--unmask", help="Show emails, phone numbers and keys in the report.")
    ] = False,
    threads: ThreadsOption = None,
    as_json: JsonOption = False,
    field: Annotated[
        list[str] | None, _input("A field to check. Dots lead inside. Repeatable.", "NAME")
    ] = None,
    prompt_field: Annotated[str | None, _input("The field with the prompt.", "NAME")] = None,
    lines: Annotated[
        bool, _input("Plain text has a generation a line, not a file.", None, "--lines")
    ] = False,
    exclude: Annotated[
        list[str] | None, _input("Leave out the files that match. Repeatable.", "PATTERN")
    ] = None,
    skip_bad: Annotated[
        bool, _input("Leave out, on record, what cannot be read.", None, "--skip-bad")
    ] = False,
    requests: Annotated[
        list[str] | None, _input("The input of a batch, for its prompts.", "FILE")
    ] = None,
    tokenizer: Annotated[
        str | None, _input("That of --corpus, and of any ids. `index` means the index's.", "NAME")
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
    exact: Annotated[bool, _measure("Find only exact copies. Faster.", None, "--exact")] = False,
    near: Annotated[
        bool,
        _measure("Seek near copies in every generation, even on a slow index.", None, "--near"),
    ] = False,
    min_similarity: Annotated[
        float, _measure("The least edit similarity of a near copy.")
    ] = AuditSettings.min_similarity,
    max_sources: Annotated[
        int, _measure("Places to list for each copy.")
    ] = AuditSettings.max_sources,
    max_documents: Annotated[
        int, _measure("Where to stop tracing a copy to its documents.")
    ] = AuditSettings.max_documents,
    novelty_sample: Annotated[
        int, _measure("Tokens sampled for the novelty curve; 0 for none.")
    ] = AuditSettings.novelty_sample,
    seed: Annotated[int, _measure("Decides that sample and the intervals.")] = AuditSettings.seed,
    **reading: Any,
) -> None:
    """Turn saved generations into a memorization report."""
    # Batches make many objects and no cycles. Looking for those takes a twentieth of the time.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    limit = None if fail_above is None else _share(fail_above)
    warnings.simplefilter("ignore", checking.UnreadableRowsWarning)  # they are among the notes
    with showing_progress() as progress:
        summary = checking.check(
            generations,
            index=index,
            corpus=corpus,
            out=out,
            min_length=min_length,
            field=field,
            prompt_field=prompt_field,
            lines=lines,
            exclude=exclude or (),
            skip_bad=skip_bad,
            requests=requests,
            tokenizer=tokenizer,
            group_by=[name.strip() for names in group_by or () for name in names.split(",")],
            baseline=baseline,
            control=control,
            exact=exact,
            near=near,
            min_similarity=min_similarity,
            fail_above=limit,
            unmask=unmask,
            max_sources=max_sources,
            max_documents=max_documents,
            novelty_sample=novelty_sample,
            seed=seed,
            threads=threads,
            progress=progress,
            **reading,
        )
    show_result(summary, as_json, lambda found: _show_summary(found, out))
    if summary is None:
        return
    if (gate := summary["gate"]) and gate["tripped"]:
        share, most = (
            percent(summary["filtered"]["copied_token_share"]),
            percent(gate["fail_above"]),
        )
        tell(f"memindex: {share} of tokens are copied, above --fail-above {most}")
        sys.exit(GATE_TRIPPED)
    if not skip_bad and (rows := summary["unreadable_rows"]):
        tell(f"memindex: {counted(rows, 'row')} could not be read; the rest were checked")
        sys.exit(1)


def _share(text: str) -> float:
    try:
        return float(text.strip().removesuffix("%")) / (100 if "%" in text else 1)
    except ValueError:
        problem = f"{text!r} is not a share such as 0.01 or 1%"
        raise ArgumentError("--fail-above: " + problem) from None


def _with_interval(share: float, interval: list[float]) -> str:
    return f"{percent(share)} (95% interval {' to '.join(map(percent, interval))})"


def _exact_rate(figures: Population) -> str:
    kept = figures["filtered"]
    if not kept["eligible_tokens"]:
        return "no rate: every generation is too short"
    rate = _with_interval(kept["token_share"], kept["token_share_interval"])
    return f"{rate}; raw {percent(figures['token_share'])}"


def _copied_rate(figures: Population) -> str:
    kept = figures["filtered"]
    return _with_interval(kept["copied_token_share"], kept["copied_token_share_interval"])


def _ratio(compared: Ratio | None, other: str | None) -> str:
    return f"; {compared['ratio']:.3g}x {other}" if compared and compared["ratio"] else ""


def _show_summary(summary: Summary, out: Path) -> None:
    kept, spans, near = summary["filtered"], summary["spans"], summary["near"]

    def both_rates(figures: Population) -> str:
        if not near or not figures["eligible_tokens"]:
            return _exact_rate(figures)
        return f"{_copied_rate(figures)}; exact {percent(figures['filtered']['token_share'])}"

    over_control = _ratio(summary["over_control"], "the control")
    checked = f"{counted(summary['generations'], 'generation')}, {summary['tokens']:,} tokens"
    rows = [("checked", checked)]
    copies = f"{kept['copied_generations']:,} ({percent(kept['copied_generation_share'])})"
    if near and kept["eligible_tokens"]:
        kinds = "exact and near"
        if near["sampled"]:
            kinds = f"estimated, with near copies from a {percent(near['searched_share'])} sample"
        rows.append(("tokens copied", f"{_copied_rate(summary)}; {kinds}{over_control}"))
        rows.append(("tokens memorized", f"{_exact_rate(summary)}; exact only"))
        copies += f"; exact {kept['memorized_generations']:,}"
    else:
        rows.append(("tokens memorized", _exact_rate(summary) + over_control))
    rows += [
        ("generations with a copy", f"{copies}; raw {summary['memorized_generations']:,}"),
        (
            f"unique {summary['min_length']}-grams",
            f"{kept['unique_ngrams']:,}, and about {kept['extrapolated_ngrams']:,} at 10x the "
            f"sample; raw {summary['unique_ngrams']:,}",
        ),
        (
            "spans",
            f"{spans['memorized']:,} memorized, {spans['prompt_echo']:,} prompt echo, "
            f"{spans['low_entropy']:,} low-entropy",
        ),
        ("source documents", f"{summary['documents_hit']:,}"),
        *side_facts(summary),
    ]
    if summary["curves"]:
        points = summary["curves"]["by_prompt_length"]
        hits, passages = sum(p["hits"] for p in points), sum(p["passages"] for p in points)
        rows.append(("the true continuation", f"{hits:,} of {counted(passages, 'generation')}"))
        rows += curve_facts(summary["curves"])
    if summary["groups"]:
        rows.append(("grouped by", " / ".join(summary["settings"]["group_by"])))
    for group in summary["groups"][:_GROUPS_SHOWN]:
        ratio = _ratio(group["over_baseline"], summary["baseline"])
        rows.append((f"group {group['name']}", both_rates(group) + ratio))
    if (more := len(summary["groups"]) - _GROUPS_SHOWN) > 0:
        rows.append(("other groups", f"{more:,}, in summary.json"))
    if summary["control"]:
        rows.append(("control", both_rates(summary["control"])))
    rows.append(("report", str(out / "report.html")))
    width = min(40, max(len(key) for key, _ in rows))
    show_facts(rows, width + 1)
