"""Prove, trace and stop verbatim memorization in language models."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from memindex._core import __version__
from memindex.errors import Error

if TYPE_CHECKING:
    from memindex import guard
    from memindex.audit import check
    from memindex.contamination import find_contamination
    from memindex.index.api import Index
    from memindex.index.document import Document
    from memindex.index.results import (
        Info,
        Match,
        Occurrence,
        Scores,
        SearchResults,
        Snippet,
        Span,
        Spans,
        TracedSpan,
    )
    from memindex.indexing import add, attach, build, compact, remove, verify
    from memindex.opening import longest_match, open
    from memindex.scoring import score

__all__ = [
    "Document",
    "Error",
    "Index",
    "Info",
    "Match",
    "Occurrence",
    "Scores",
    "SearchResults",
    "Snippet",
    "Span",
    "Spans",
    "TracedSpan",
    "__version__",
    "add",
    "attach",
    "build",
    "check",
    "compact",
    "find_contamination",
    "guard",
    "longest_match",
    "open",
    "remove",
    "score",
    "verify",
]

# All is loaded on first use, so that a worker or a command pays only for what it does.
_PACKAGES = ("audit", "extract", "guard", "service", "text")
_EXPORTS = {
    "audit": ("check",),
    "contamination": ("find_contamination",),
    "index.api": ("Index",),
    "index.document": ("Document",),
    "index.results": (
        "Info",
        "Match",
        "Occurrence",
        "Scores",
        "SearchResults",
        "Snippet",
        "Span",
        "Spans",
        "TracedSpan",
    ),
    "indexing": ("add", "attach", "build", "compact", "remove", "verify"),
    "opening": ("longest_match", "open"),
    "scoring": ("score",),
}


def __getattr__(name: str) -> Any:
    if name in _PACKAGES:
        return import_module(f"memindex.{name}")
    for module, names in _EXPORTS.items():
        if name in names:
            return globals().setdefault(name, getattr(import_module(f"memindex.{module}"), name))
    raise AttributeError(f"module 'memindex' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
