"""Saved generations, as people hold them: `files` gives records, and `shapes` what is in each."""

from memindex.audit.generations.files import Inputs
from memindex.audit.generations.reader import Layout, Reader

__all__ = ["Inputs", "Layout", "Reader"]
