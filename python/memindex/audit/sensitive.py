"""Email addresses, phone numbers and key-like strings."""

from memindex._core import audit as loops

KINDS = ("email", "phone", "key")


def find_sensitive(text: str) -> list[tuple[int, int, str]]:
    """The start, end and kind of each, ordered by start. They may overlap."""
    return [(start, end, KINDS[kind]) for start, end, kind in loops.find_sensitive(text)]


def flags_of(text: str | None) -> list[str]:
    """The kinds that a text holds."""
    found = loops.find_sensitive(text) if text else None
    return [KINDS[kind] for kind in sorted({kind for _, _, kind in found})] if found else []
