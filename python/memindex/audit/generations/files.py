"""From what the user named to files, and from a file to its records."""

import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any, Literal, NamedTuple, TypeAlias

from memindex.audit import outputs
from memindex.errors import ArgumentTypeError, InputError
from memindex.files import File, is_url, natural_order, public_name, stat
from memindex.files.compression import open_decompressed, plain_name
from memindex.files.losses import OnBad
from memindex.files.plain_text import TEXT_SUFFIXES, open_text, refuse_lfs_pointer
from memindex.files.records.csv import CSV_SUFFIXES, csv_records
from memindex.files.records.json import JSON_SUFFIXES, json_records, starts_with_record
from memindex.files.records.tables import TABLE_SUFFIXES, is_table, table_records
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


def records_of(file: File, lines: bool, on_bad: OnBad) -> Iterator[tuple[int, Any]]:
    """Rows and their values. Plain text is one string, or with `lines` one for each line."""
    match _kind_of(file):
        case "empty":
            return iter(())
        case "table":
            return table_records(file)
        case "csv":
            return csv_records(file, on_bad)
        case "json":
            return json_records(file, on_bad)
        case "text":
            return _texts(file, lines)


def may_have_later(file: File, field: str) -> bool:
    """Whether a field that the first rows lack can be in others. A table's columns are fixed."""
    return "." in field or _kind_of(file) == "json"


def _kind_of(file: File) -> Literal["empty", "table", "csv", "json", "text"]:
    name = plain_name(file.basename)
    with open_decompressed(file) as stream:
        head = stream.read(1024)
    refuse_lfs_pointer(head, file.name)
    if not head:
        return "empty"
    if is_table(file):
        return "table"
    if name.endswith(CSV_SUFFIXES):
        return "csv"
    # Read as text, the escapes of JSON under another name would hide its matches.
    if name.endswith(JSON_SUFFIXES) or starts_with_record(head):
        return "json"
    if name.endswith(TABLE_SUFFIXES) or (b"\0" in head and not name.endswith(TEXT_SUFFIXES)):
        raise InputError(f"{file.name} is not JSON, CSV, Parquet, Arrow or text")
    return "text"


def _texts(file: File, lines: bool) -> Iterator[tuple[int, str]]:
    with open_text(file) as text:
        read = text.readline if lines else text.read
        for row, piece in enumerate(iter(lambda: read(LONGEST_GENERATION + 1), "")):
            if len(piece) > LONGEST_GENERATION:
                advice = "divide it" if lines else "pass --lines if each line is one"
                raise InputError(
                    f"{file.name} has a generation of over {LONGEST_GENERATION:,} characters: "
                    + advice
                )
            if piece.count("\0") > len(piece) // 4:
                raise InputError(f"{file.name} is full of zero bytes: it is UTF-16, or damaged")
            if piece.strip():
                yield row, piece.removesuffix("\n")
