"""Parsing for corpus readers."""

from collections.abc import Sequence

from memindex.base.arrays import Tokens

def lift_ids(lines: bytes, keys: Sequence[str]) -> list[tuple[bytes, dict[str, Tokens]]]:
    """Each JSON line with `null` for those of the keys that list plain ids, and the lists."""
