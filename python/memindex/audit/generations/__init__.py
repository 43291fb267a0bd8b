"""Saved generations, as people hold them.

`files` gives records, `shapes` finds the parts of each, and `unpacker` makes generations of those.
`reader` runs them over all the inputs, and keeps an `account` of the rows that gave none.
"""

from memindex.audit.generations.files import Inputs
from memindex.audit.generations.generation import EarlierTurns, Generation, Omission, Prompt
from memindex.audit.generations.reader import Reader
from memindex.audit.generations.unpacker import Layout

__all__ = ["EarlierTurns", "Generation", "Inputs", "Layout", "Omission", "Prompt", "Reader"]
