"""Looking up the fields of a record."""

from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any

MISSING: Any = object()

LONGEST_NAME = 60


def plain_key(key: object) -> str:
    """A name without the differences that typing it by hand makes."""
    return str(key).strip().lower().replace(" ", "_").replace("-", "_")


def look_up(record: Any, path: str) -> Any:
    """The value of a field in any letter case, or `MISSING`. Dots lead into objects and lists."""
    if type(record) is dict or isinstance(record, Mapping):
        if path in record:
            return record[path]
        wanted = plain_key(path)
        for key, value in record.items():
            if plain_key(key) == wanted:
                return value
    elif isinstance(record, list) and path.isdecimal() and int(path) < len(record):
        return record[int(path)]
    outer, dot, inner = path.partition(".")
    if dot and (value := look_up(record, outer)) is not MISSING:
        return look_up(value, inner)
    return MISSING


def listed(names: Iterable[Any]) -> str:
    """Names for a message. A long one is not shown, since it is likely to be someone's text."""
    shown = (repr(n) if len(str(n)) <= LONGEST_NAME else "a long name" for n in islice(names, 20))
    return ", ".join(shown) or "no fields"
