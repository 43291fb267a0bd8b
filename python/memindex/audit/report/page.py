"""The whole page of `memindex check`."""

from memindex.audit.measures.exhibits import Exhibits
from memindex.audit.records import Summary
from memindex.audit.report.exhibits import gallery
from memindex.audit.report.figures import side_facts
from memindex.audit.summary import LOWER_BOUND
from memindex.index.api import Index
from memindex.pages import render
from memindex.pages.highlighting import masked_name

_GROUP_COLOURS = ("copy", "near", "third", "fourth", "fifth")


def render_report(summary: Summary, exhibits: Exhibits, index: Index) -> str:
    masked = summary["settings"]["masked"]
    return render(
        "audit/report/report.html",
        summary=summary,
        masked=masked,
        info=index.info,
        lower_bound=LOWER_BOUND,
        drawn_groups=_drawn_groups(summary, masked),
        facts=list(side_facts(summary)),
        gallery=gallery(exhibits, index, masked),
    )


def _drawn_groups(summary: Summary, masked: bool) -> list[tuple[str, str, str]]:
    """The name, label and colour of each group that has its own lines: those that copy most."""
    groups = summary["groups"]
    if len(groups) < 2:
        return []
    if len(groups) > len(_GROUP_COLOURS):
        groups = sorted(groups, key=lambda group: -group["filtered"]["copied_token_share"])
    drawn = []
    for group, colour in zip(groups, _GROUP_COLOURS, strict=False):
        label = masked_name(group["name"]) if masked else group["name"]
        drawn.append((group["name"], label if len(label) <= 56 else f"…{label[-55:]}", colour))
    return drawn
