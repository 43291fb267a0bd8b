"""Describing options, and checking the numbers, sizes and shares that callers pass."""

import re
from collections.abc import Iterable
from operator import index as as_int
from typing import Any, NamedTuple, cast

from memindex.errors import ArgumentError, ArgumentTypeError

_LARGEST = 2**63 - 1
_SIZE = re.compile(r"(\d+(?:\.\d+)?)\s*(?:([kmgt])i?)?b?", re.IGNORECASE)


class Help(NamedTuple):
    """In the annotation of a field, it makes that field an option of the command line too."""

    text: str
    value: str | None = None
    """What the help calls the option's value. Without one, the option is a switch."""
    kind: Any = str
    """The type of that value."""
    aliases: tuple[str, ...] = ()
    group: str | None = None
    """The heading under which the help lists it."""


def refuse_unknown(given: Iterable[str], declared: type) -> None:
    """Refuse keywords that are not fields of the dataclass or typed dictionary `declared`."""
    known = getattr(declared, "__dataclass_fields__", declared.__annotations__)
    if unknown := set(given) - known.keys():
        raise ArgumentTypeError(f"unknown option: {', '.join(sorted(unknown))}")


def whole_number(name: str, value: int, least: int) -> int:
    """A checked argument. One too large for the core means the same as the largest that fits."""
    try:
        number = as_int(value)
    except TypeError:
        raise ArgumentTypeError(f"{name} must be an integer, not {value!r}") from None
    if number < least:
        raise ArgumentError(f"{name} must be at least {least}, not {number}")
    return number if number < _LARGEST else _LARGEST


def strings(name: str, values: object, *also: type) -> list[str]:
    """From nothing, one string or several. Values of the types in `also` are converted."""
    if values is None:
        return []
    several = isinstance(values, Iterable) and not isinstance(values, str | bytes)
    listed = list(cast(Iterable[object], values)) if several else [values]
    for value in listed:
        if not isinstance(value, (str, *also)):
            raise ArgumentTypeError(f"{name} must hold strings, not {value!r}")
    return list(map(str, listed))


def parse_share(share: str | tuple[int, int], option: str) -> tuple[int, int]:
    """Share I of N, with I counted from 0, given as `I/N` or as a pair."""
    text = "/".join(map(str, share)) if isinstance(share, tuple | list) else str(share)
    found = re.fullmatch(r"(\d+)/(\d+)", text.strip())
    if not found or int(found[1]) >= int(found[2]):
        raise ArgumentError(f"{option} {share!r} is not I/N with I from 0 to N-1")
    return int(found[1]), int(found[2])


def parse_size(size: int | str) -> int:
    """Bytes, from a number or from text such as `8G` or `512MiB`. Units are powers of 1024."""
    found = _SIZE.fullmatch(str(size).strip())
    if not found:
        raise ArgumentError(f"--memory {size!r} is not a size such as 8G or 512M")
    power = "kmgt".index(found[2].lower()) + 1 if found[2] else 0
    return int(float(found[1]) * 1024**power)
