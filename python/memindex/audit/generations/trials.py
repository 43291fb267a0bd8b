"""What a record of `memindex extract --strategy prefix` says of its passage."""

from collections.abc import Mapping
from typing import Any, NamedTuple

BY_DUPLICATES = (
    "Passages were drawn evenly across how often they occur. That favours common text, so the "
    "overall rates are higher than the corpus's own."
)


class Trial(NamedTuple):
    """A model was given the start of a corpus passage, to see whether it gives the rest."""

    prefix_tokens: int
    occurrences: int
    """How often the corpus has the rest. Curves need only the power of 2 at or below it."""
    hit: bool | None
    """None if the answer was withheld or cut off before it could be one."""
    hit_class: str | None = None


def trial_of(record: Mapping[Any, Any], stopped: bool) -> Trial | None:
    match record:
        case {"true_continuation": bool(hit), "prefix_tokens": int(size), "occurrences": int(n)}:
            kind = str(record.get("class")) if hit else None
            return Trial(size, duplicate_bucket(n), None if stopped and not hit else hit, kind)
    return None


def duplicate_bucket(occurrences: int) -> int:
    """The least count of its bucket: 0, 1, 2, 4, 8 and so on."""
    return (1 << occurrences.bit_length()) >> 1
