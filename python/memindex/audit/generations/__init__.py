"""Saved generations, as people hold them.

`inputs` finds the files and gives their records, and `streams` joins the chunks of one answer.
`shapes` finds the parts of a record, by the `plans` of its fields, with `messages` for
conversations, `replies` for APIs and `harnesses` for the logs of evaluation tools. `unpacker` makes
generations of the parts. `reader` runs all this, and keeps the `account` of every file and row.
"""

from memindex.audit.generations.account import AccountRecord
from memindex.audit.generations.generation import EarlierTurns, Generation, Omission, Prompt
from memindex.audit.generations.inputs import Inputs
from memindex.audit.generations.layout import Layout
from memindex.audit.generations.reader import Reader

__all__ = [
    "AccountRecord",
    "EarlierTurns",
    "Generation",
    "Inputs",
    "Layout",
    "Omission",
    "Prompt",
    "Reader",
]
