"""Email addresses, phone numbers and key-like strings."""

from memindex._core import audit as loops

KINDS = ("email", "phone", "key")


def find_sensitive(text: str) -> list[tuple[int, int, str]]:
    """The start, end and kind of each, ordered by start. They may overlap."""
    return [(start, end, KINDS[kind]) for start, end, kind in loops.find_sensitive(text)]


FLAGS = [
    tuple(kind for bit, kind in enumerate(KINDS) if bits >> bit & 1)
    for bits in range(1 << len(KINDS))
]
"""The kinds that each set of bits from `inspect_texts` stands for."""
