"""Looking up the fields of a record."""

from collections.abc import Mapping
from typing import Any

MISSING: Any = object()


def plain(key: object) -> str:
    """A name without the differences that typing it by hand makes."""
    return str(key).strip().lower().replace(" ", "_").replace("-", "_")


def look_up(record: Any, path: str) -> Any:
    """The value of a field in any letter case, or `MISSING`. Dots lead into objects and lists."""
    if isinstance(record, Mapping):
        if path in record:
            return record[path]
        wanted = plain(path)
        for key, value in record.items():
            if plain(key) == wanted:
                return value
    elif isinstance(record, list) and path.isdecimal() and int(path) < len(record):
        return record[int(path)]
    outer, dot, inner = path.partition(".")
    if dot and (value := look_up(record, outer)) is not MISSING:
        return look_up(value, inner)
    return MISSING
