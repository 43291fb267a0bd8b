"""Reading requests.

A request is read as: its queries, with no tokens for those that are text; those texts, each with
its number; whether they came packed; and a serialized message of its other fields.
"""

from typing import TypeAlias

from memindex._core import Batch

_Request: TypeAlias = tuple[Batch, list[tuple[int, str]], bool, bytes]

def read_queries(message: bytes, most: int) -> _Request:
    """A request with `queries` or `packed`. It is refused at the first query past `most`."""

def read_generation(message: bytes) -> _Request:
    """A `VerifyRequest`."""
