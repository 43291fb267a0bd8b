"""From saved generations to a memorization report.

`generations` reads them, `scoring` finds and labels their spans, `tracing` and `near` lead back to
the corpus, `measures` keeps the totals, and `report` draws the page. `auditor` runs these in turn.
"""

from memindex.audit.checking import check
from memindex.audit.generation import Generation
from memindex.audit.scoring import LabelledSpan, Scores, score

__all__ = ["Generation", "LabelledSpan", "Scores", "check", "score"]
