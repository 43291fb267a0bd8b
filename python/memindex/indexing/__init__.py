"""Making an index, and changing it.

Every change is a plan of repeatable tasks that write new shards, followed by one rename. A journal
lets an interrupted change go on. Each package uses only those after it:
`commands`, `execution`, `storage`, `resources`, `documents`.
"""

from memindex.base.progress import Progress, Stage
from memindex.indexing.commands.attaching import attach
from memindex.indexing.commands.building import add, build
from memindex.indexing.commands.change import Outcome
from memindex.indexing.commands.compacting import Compaction, compact
from memindex.indexing.commands.receipt import Receipt
from memindex.indexing.commands.removing import remove
from memindex.indexing.commands.verifying import Verification, verify
from memindex.indexing.storage.account import Account, account

__all__ = [
    "Account",
    "Compaction",
    "Outcome",
    "Progress",
    "Receipt",
    "Stage",
    "Verification",
    "account",
    "add",
    "attach",
    "build",
    "compact",
    "remove",
    "verify",
]
