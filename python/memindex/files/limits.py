"""How large a row may be. A few compressed kilobytes can hold a row that fills any memory."""

from typing import NamedTuple

from memindex.base.wording import format_size

MAX_DEPTH = 200
"""Lists and objects inside each other."""
MAX_COLUMNS = 1 << 16
MAX_LONG_TEXT = 1 << 33
"""Bytes in the strings of one JSON record that are kept on disk."""
MAX_BATCH = 1 << 31
"""Bytes in a part of a Parquet or Arrow file that must be decompressed at once."""


class RowLimits(NamedTuple):
    bytes: int
    values: int
    """Cells, elements of lists, and fields."""


CORPUS_ROWS = RowLimits(32 << 20, 1 << 20)
GENERATION_ROWS = RowLimits(128 << 20, 1 << 23)
"""Higher, since an answer may come with twenty log-probabilities for each of its tokens."""


def over_limit(excess: str, limits: RowLimits) -> str:
    """Why a row is refused, given the name of the limit that it is over."""
    return {
        "bytes": f"it is over the limit of {format_size(limits.bytes)} for a row",
        "values": f"it is over the limit of {limits.values:,} values for a row",
        "depth": f"it is nested more than {MAX_DEPTH} deep",
        "long_bytes": f"its text is over the limit of {format_size(MAX_LONG_TEXT)}",
    }[excess]
