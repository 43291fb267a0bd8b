"""Measure what a model gives away: prompt it, save what it says, and check that against the index.

`run` joins the parts. `strategies` makes prompts, `schedule` hands them out within the budget, a
`local` or `endpoint` model answers, `journal` saves the answers, and `verifier` scores them on
another thread, where `tally` adds them up into a `summary`.
"""

from memindex.extract.run import extract
from memindex.extract.summary import Summary, WordYield, Yield

__all__ = ["Summary", "WordYield", "Yield", "extract"]
