"""Making an index, and changing it.

Every change is a `plan` of repeatable `tasks` that read `inputs` and write new shards, followed
by one rename (`commit`). The `journal` lets an interrupted change go on.
"""

from memindex.indexing.building import Outcome, add, build
from memindex.indexing.progress import Progress

__all__ = ["Outcome", "Progress", "add", "build"]
