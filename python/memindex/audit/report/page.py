"""The whole page of `memindex check`."""

from memindex.audit.measures.exhibits import Exhibits
from memindex.audit.records import Summary
from memindex.audit.report.exhibits import gallery
from memindex.audit.report.figures import side_facts
from memindex.audit.summary import LOWER_BOUND
from memindex.index.api import Index
from memindex.pages import render


def render_report(summary: Summary, exhibits: Exhibits, index: Index) -> str:
    masked = summary["settings"]["masked"]
    return render(
        "audit/report/report.html",
        summary=summary,
        masked=masked,
        info=index.info,
        lower_bound=LOWER_BOUND,
        facts=list(side_facts(summary)),
        gallery=gallery(exhibits, index, masked),
    )
