"""From what the user named to files, and from a file to its records."""

import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple, TypeAlias

from memindex.audit import outputs
from memindex.errors import ArgumentTypeError
from memindex.files import File, is_url, natural_order, public_name, stat
from memindex.files.compression import plain_name
from memindex.files.kinds import CSV_SUFFIXES, JSON_SUFFIXES, TABLE_SUFFIXES, Kind, kind_of
from memindex.files.plain_text import TEXT_SUFFIXES
from memindex.files.walking import Walk
from memindex.index.opening import Location

Inputs: TypeAlias = Location | Iterable[Location] | Iterable[Mapping[str, Any]]

LONGEST_GENERATION = 1 << 25
"""In characters or ids."""

_KNOWN = JSON_SUFFIXES + CSV_SUFFIXES + TABLE_SUFFIXES + TEXT_SUFFIXES
_BESIDE_GENERATIONS = re.compile(
    r"\..*|readme.*|.*\.summary\.json|results(_.*)?\.json|(state|dataset_(info|dict))\.json"
)
"""Hidden files, and what `memindex extract`, lm-eval and datasets write beside their rows."""


class Listed(NamedTuple):
    files: list[File]
    passed_over: list[str]
    """Files of unknown kinds in the folders."""
    records: Iterable[Any] = ()


def list_inputs(inputs: Inputs, others: Collection[str] = ()) -> Listed:
    """The files, in the order given and each once; or the records, if that is what was given.

    A folder is listed without the `others`, which are files that have another use in this audit.
    """
    if isinstance(inputs, str | os.PathLike):
        inputs = [inputs]
    if isinstance(inputs, Mapping | bytes) or not isinstance(inputs, Iterable):
        raise ArgumentTypeError(
            "generations are a path, a list of paths, or a list of dictionaries"
        )
    rest: Iterator[Any] = iter(inputs)
    first = next(rest, None)
    if not isinstance(first, str | os.PathLike):
        if isinstance(inputs, Sequence):  # it can be read again
            return Listed([], [], inputs)
        return Listed([], [], () if first is None else chain([first], rest))
    wanted: dict[str, str] = {}
    passed_over, taken = [], set(map(_identity, others))
    for given in chain([first], rest):
        if not isinstance(given, str | os.PathLike):
            raise ArgumentTypeError("generations are either paths or dictionaries, not both")
        for path, is_wanted in _walk(os.fspath(given), taken):
            if is_wanted:
                wanted.setdefault(_identity(path), path)
            else:
                passed_over.append(short_name(path))
    return Listed(list(map(stat, wanted.values())), passed_over)


def _walk(given: str, others: set[str]) -> Iterator[tuple[str, bool]]:
    walk = Walk(exclude=())
    walk.add(given)
    if walk.problems:
        raise walk.problems[0]
    for folder, listing in walk.listings.items():
        results = outputs.NAMES if listing.whole and outputs.holds_results(folder) else ()
        for name in sorted(listing.paths, key=natural_order):
            path = listing.paths[name]
            if not listing.whole:
                yield path, True
            elif name in results or _BESIDE_GENERATIONS.fullmatch(name.lower()):
                continue
            elif _identity(path) not in others:
                yield path, plain_name(name).endswith(_KNOWN)


def _identity(path: str) -> str:
    return path if is_url(path) else os.path.realpath(path)


def short_name(path: str) -> str:
    """As it is shown: from the working folder, if it is in there."""
    return public_name(path.removeprefix(os.path.join(os.getcwd(), "")))


def may_have_later(file: File, field: str) -> bool:
    return "." in field or kind_of(file) in (Kind.JSON, Kind.JSON_LINES)
