"""Prove, trace and stop verbatim memorization in language models."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from memindex._core import __version__
from memindex.errors import Error
from memindex.index.api import Index
from memindex.index.document import Document
from memindex.index.opening import Location, shared_index
from memindex.index.opening import open_index as open
from memindex.index.queries import Query
from memindex.index.results import Info, Match, Occurrence, Span, Spans

if TYPE_CHECKING:
    from memindex import guard
    from memindex.audit import check
    from memindex.indexing import add, attach, build, compact, remove, verify

__all__ = [
    "Document",
    "Error",
    "Index",
    "Info",
    "Match",
    "Occurrence",
    "Span",
    "Spans",
    "__version__",
    "add",
    "attach",
    "build",
    "check",
    "compact",
    "guard",
    "longest_match",
    "open",
    "remove",
    "verify",
]

# Loaded on first use, so that a worker that only queries starts quickly.
_LAZY_PACKAGES = ("audit", "extract", "guard", "service", "text")
_LAZY_FUNCTIONS = {
    "check": "audit",
    **dict.fromkeys(("add", "attach", "build", "compact", "remove", "verify"), "indexing"),
}


def longest_match(
    tokens: Query, min_length: int = 1, *, index: Index | Location | None = None
) -> Match:
    """The longest match in `index`: by default `$MEMINDEX_INDEX`, else `./corpus.memindex`."""
    return shared_index(index).longest_match(tokens, min_length)


def __getattr__(name: str) -> Any:
    if name in _LAZY_PACKAGES:
        return import_module(f"memindex.{name}")
    if name in _LAZY_FUNCTIONS:
        return getattr(import_module(f"memindex.{_LAZY_FUNCTIONS[name]}"), name)
    raise AttributeError(f"module 'memindex' has no attribute {name!r}")
