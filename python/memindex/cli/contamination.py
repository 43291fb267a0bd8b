"""`memindex contamination`."""

import gc
from pathlib import Path
from typing import Annotated, Any

from memindex.base.wording import counted, percent
from memindex.cli.common import (
    IndexOption,
    JsonOption,
    one_line,
    show,
    show_result,
    show_table,
)
from memindex.cli.options import Argument, Option, with_options
from memindex.cli.progress import showing_progress
from memindex.contamination import find_contamination
from memindex.contamination.findings import Rates, Summary
from memindex.files.outputs import REPORT
from memindex.onepass import CorpusOptions

_BENCHMARKS_SHOWN = 30
_HEAD = (
    "benchmark",
    "items",
    "too short",
    "contaminated",
    "rate",
    "with answer",
    "13 words",
    "8 words",
)


@with_options(CorpusOptions)
def contamination(
    benchmarks: Annotated[
        list[str],
        Argument(metavar="BENCHMARK...", help="Files or folders: JSON, CSV, Parquet or text."),
    ],
    corpus: Annotated[
        list[str] | None,
        Option(metavar="INPUT", help="A file or folder to search, with no index. Repeatable."),
    ] = None,
    index: IndexOption = None,
    out: Annotated[Path, Option(metavar="DIR", help="Where the results go.")] = Path(
        "contamination"
    ),
    clean: Annotated[
        Path | None,
        Option(metavar="DIR", help="Write the corpus here, without the documents that hold items."),
    ] = None,
    field: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="A field to seek. By default the question. Repeatable."),
    ] = None,
    answer_field: Annotated[
        str | None,
        Option(metavar="NAME", help="The field with the answer, if its name is unusual."),
    ] = None,
    as_json: JsonOption = False,
    **options: Any,
) -> None:
    """Find the items of benchmarks in a corpus, and write it without them."""
    gc.set_threshold(1 << 20)  # items are many objects, and have no cycles to look for
    with showing_progress() as progress:
        summary = find_contamination(
            benchmarks,
            corpus=corpus,
            index=index,
            out=out,
            clean=clean,
            field=field,
            answer_field=answer_field,
            progress=progress,
            **options,
        )
    show_result(summary, as_json, lambda found: _show_summary(found, out))


def _row(name: str, rates: Rates) -> tuple[str, ...]:
    share, rules = rates["contaminated_share"], rates["rules"]
    before = rates["items"], rates["too_short"], rates["contaminated"]
    after = rates["with_answer"], rules["any_13_words"], rules["any_8_words"]
    rate = "none" if share is None else percent(share)
    return one_line(name), *map("{:,}".format, before), rate, *map("{:,}".format, after)


def _show_summary(summary: Summary, out: Path) -> None:
    benchmarks = summary["benchmarks"]
    worst = sorted(benchmarks, key=lambda one: -(one["contaminated_share"] or 0))
    rows = [_HEAD, *(_row(one["name"], one) for one in worst[:_BENCHMARKS_SHOWN])]
    if len(benchmarks) > 1:
        rows.append(_row(f"all {len(benchmarks):,}", summary))
    show_table(rows)
    documents = counted(summary["documents"], "document")
    show(f"\nItems are in {summary['contaminated_documents']:,} of {documents}.")
    show(f"The report: {out / REPORT}")
    if summary["clean_corpus"]:
        show(f"The corpus without them: {summary['clean_corpus']}")
