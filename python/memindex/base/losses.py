"""Input that was left out although it may hold text that the user wanted read."""

from dataclasses import dataclass
from enum import StrEnum

ROWS_NAMED = 10
"""How many row numbers a loss keeps."""


class Reason(StrEnum):
    """Why input was left out. The values are stored, so they never change."""

    EXCLUDED = "excluded"
    """The user left it out by name."""
    UNREADABLE = "unreadable"
    """It is missing, damaged or cut short, or the system refused to read it."""
    UNKNOWN_FORMAT = "unknown_format"
    """Its layout is not known, or it can be read in more than one way."""
    MALFORMED = "malformed"
    """A row cannot be parsed, or has a value of the wrong type."""
    MISSING_FIELD = "missing_field"
    """A row has no text in the fields that are read, but may have some in another."""
    TOO_LARGE = "too_large"
    """It is over a stated limit."""
    NOT_TEXT = "not_text"
    """It holds images or other data that is not text."""
    UNRECORDED = "unrecorded"
    """An index of format 1 stored only a sentence, which is in `detail`."""


@dataclass(frozen=True, slots=True)
class Loss:
    """A whole file that was left out, or those of its rows that were left out for one reason."""

    source: str
    """The public name of the file."""
    reason: Reason
    rows: tuple[int, ...] = ()
    """The first few row numbers, from 0. Empty for a whole file."""
    count: int = 0
    """How many rows."""
    detail: str = ""
    """For people. It is never parsed, and never quotes the input."""

    def __post_init__(self) -> None:
        # So that `Loss(**record)` undoes `asdict`, also after a trip through JSON.
        object.__setattr__(self, "reason", Reason(self.reason))
        object.__setattr__(self, "rows", tuple(self.rows))

    def __str__(self) -> str:
        detail = self.detail or self.reason.replace("_", " ")
        if self.reason is Reason.UNRECORDED:
            return detail
        if not self.rows:
            return f"{self.source}: {detail}"
        if self.count <= 1:
            return f"{self.source}, row {self.rows[0]}: {detail}"
        rows = ", ".join(map(str, self.rows)) + (", ..." if self.count > len(self.rows) else "")
        return f"{self.source}, {self.count:,} rows ({rows}); the first: {detail}"
