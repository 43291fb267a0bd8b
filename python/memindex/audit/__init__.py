"""From saved generations to a memorization report.

`generations` reads them, `evidence` examines a batch at a time, `measures` keeps the totals, and
`report` draws the page. `auditor` takes one stream through the middle two, and `checking` joins
them all. `records` has the shape of the result.
"""

from memindex.audit.checking import check
from memindex.audit.evidence.scoring import LabelledSpan, Scores, score
from memindex.audit.generations import Generation
from memindex.audit.measures.ngrams import UniqueNgrams

__all__ = ["Generation", "LabelledSpan", "Scores", "UniqueNgrams", "check", "score"]
