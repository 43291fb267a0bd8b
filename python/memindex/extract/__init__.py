"""Measure what a model gives away: prompt it, save what it says, and check that against the index.

`run` joins the parts. `strategies` makes prompts, `schedule` hands them out within the budget, a
model answers, and the answers are saved. In the `background`, `tally` scores them into a
`summary`. `bias_trial` is apart from these: it shows what `memindex forget` does to one answer.
"""

from memindex.extract.run import extract
from memindex.extract.summary import ExtractionSummary, WordYield, Yield

__all__ = ["ExtractionSummary", "WordYield", "Yield", "extract"]
