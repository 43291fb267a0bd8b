"""Making an index, and changing it.

Every change is a `plan` of repeatable `tasks` that read `inputs` and write new shards, followed
by one rename (`commit`). The `journal` lets an interrupted change go on.
"""

from memindex.indexing.attaching import attach
from memindex.indexing.building import add, build
from memindex.indexing.change import Outcome
from memindex.indexing.compacting import Compaction, compact
from memindex.indexing.progress import Progress, Stage
from memindex.indexing.removing import Receipt, remove
from memindex.indexing.verifying import Verification, verify

__all__ = [
    "Compaction",
    "Outcome",
    "Progress",
    "Receipt",
    "Stage",
    "Verification",
    "add",
    "attach",
    "build",
    "compact",
    "remove",
    "verify",
]
