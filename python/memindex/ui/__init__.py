"""The audit's view of one pasted text, served on loopback."""

from memindex.ui.server import UiServer

__all__ = ["UiServer"]
