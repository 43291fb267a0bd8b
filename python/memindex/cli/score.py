"""`memindex score`."""

from pathlib import Path
from typing import Annotated, Any

from memindex import scoring
from memindex.base.wording import counted, percent
from memindex.cli.common import IndexOption, JsonOption, one_line, show, show_facts, show_json
from memindex.cli.options import Option, with_options
from memindex.cli.progress import showing_progress
from memindex.files.outputs import REPORT
from memindex.scoring.membership import NAMES
from memindex.scoring.options import ScoreOptions
from memindex.scoring.report import decoding_words


@with_options(ScoreOptions)
def score(
    model: Annotated[str, Option(help="A Hugging Face name or folder.")],
    index: IndexOption = None,
    as_json: JsonOption = False,
    **options: Any,
) -> None:
    """Find how likely a local model is to write passages, given the text before each.

    The same command again resumes a run. The last --task to finish writes the report.
    """
    given = {name: value for name, value in options.items() if value is not None}
    if given.get("document", "").isdecimal():
        given["document"] = int(given["document"])
    with showing_progress() as progress:
        summary = scoring.score(model, index=index, progress=progress, **given)
    if as_json:
        show_json(summary)
    elif summary["waiting"]:
        left = counted(summary["waiting"], "passage")
        show(f"This task is done. The others have {left} left, and the last writes the report.")
    else:
        _show_summary(summary, Path(given.get("out", ScoreOptions.out), REPORT))


def _show_summary(summary: dict[str, Any], report: Path) -> None:
    revision = f" at {summary['revision'][:12]}" if summary["revision"] else ""
    control, document = summary["control"], summary["document"]
    rows = {
        "model": f"{summary['model']}{revision}, {decoding_words(summary['decoding'])}",
        "passages": f"{summary['passages']:,} from {summary['source']}",
        "greedy decoding gives": f"{summary['greedy']:,}, {percent(summary['greedy_share'])}",
    }
    for place, above in reversed(list(enumerate(summary["above"]))):
        shares = [f"{above['passages']:,}, {percent(above['share'])}"]
        if document:
            shares.append(f"{percent(document['above'][place]['share'])} of the text")
        if control:
            shares.append(f"{percent(control['above'][place]['share'])} of the control")
        rows[f"{percent(above['probability'])} likely or more"] = "; ".join(shares)
    if control:
        ranked = control["membership"].items()
        rows["AUROC"] = ", ".join(f"{NAMES[name]} {found['auroc']:.3f}" for name, found in ranked)
    rows["report"] = str(report)
    show_facts(rows.items())
    for note in summary["notes"]:
        show(f"\n{one_line(note)}")
