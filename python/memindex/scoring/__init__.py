"""How likely is a model to write a passage, given the text before it?

`run` joins the parts. A `source`, which `inputs` reads if it is a file, is cut into `passages`.
`likelihood` puts them through the model, with `feed_forward` to save work, and `saved` keeps the
results for other tasks and later runs. `rows` adds what the index knows. From the rows, `summary`,
`membership` and `heat` make the figures, and `report` makes the page.
"""

from memindex.scoring.run import score

__all__ = ["score"]
