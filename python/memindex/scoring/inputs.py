"""Reading the files that `score` is given: rows of passages, or one document."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, NamedTuple, TypeVar

from memindex.audit.generations.cells import unpacked
from memindex.audit.generations.parts import UnreadableError
from memindex.errors import ArgumentError, InputError
from memindex.files.account import Account, bad_row
from memindex.files.kinds import Kind, kind_of
from memindex.files.plain_text import open_text
from memindex.files.records import all_records
from memindex.files.records.fields import MISSING, listed, look_up
from memindex.files.walking import walk
from memindex.index.opening import Location
from memindex.scoring.options import MOST_PASSAGES

_Item = TypeVar("_Item")


class FileRow(NamedTuple):
    """Both parts are text, or both are ids. A row of one text has no `prefix`."""

    prefix: str | list[int] | None
    suffix: str | list[int]
    origin: dict[str, Any]

    def error(self, problem: str) -> InputError:
        return bad_row(self.origin["source"], self.origin["row"], problem)


def listed_within_limit(items: Iterable[_Item]) -> list[_Item]:
    if len(kept := list(islice(items, MOST_PASSAGES + 1))) > MOST_PASSAGES:
        raise ArgumentError(f"that makes over {MOST_PASSAGES:,} passages: score them in parts")
    return kept


def read_rows(path: Location) -> list[FileRow]:
    if not (rows := listed_within_limit(_rows(path))):
        raise InputError(f"{path} holds no passages")
    return rows


def read_document(path: Location) -> str:
    files = [
        listing.file(name) for listing in walk([path], Account()).values() for name in listing.paths
    ]
    if len(files) != 1 or kind_of(files[0]) is not Kind.TEXT:
        raise InputError(
            f"--document takes a number or one file of plain text, which {path} is not"
        )
    with open_text(files[0]) as text:
        return text.read()


def _rows(path: Location) -> Iterator[FileRow]:
    for source, number, record in all_records(path):
        origin: dict[str, Any] = {"source": source, "row": number}
        prefix, suffix, text, name = (
            None if (value := look_up(record, field)) is MISSING else value
            for field in ("prefix", "suffix", "text", "id")
        )
        if isinstance(name, str | int):
            origin["id"] = name
        if prefix is None and suffix is None:
            suffix = record if text is None else text
        elif prefix is None or suffix is None:
            raise bad_row(source, number, "it needs both a prefix and a suffix")
        try:
            # CSV holds ids as text. A text alone may be a list that the corpus has as it stands.
            parts = [unpacked(part, expects_ids=prefix is not None) for part in (prefix, suffix)]
        except UnreadableError as error:
            raise bad_row(source, number, str(error)) from error
        given: list[Any] = parts if all(map(_is_ids, parts)) else [prefix, suffix]
        present = [part for part in given if part is not None]
        if not (all(map(_is_ids, present)) or all(isinstance(part, str) for part in present)):
            has = f"; it has {listed(record)}" if isinstance(record, dict) else ""
            wanted = "'prefix' and 'suffix', both as text or both as ids, or else 'text'"
            raise bad_row(source, number, f"it needs {wanted}{has}")
        yield FileRow(given[0], given[1], origin)


def _is_ids(value: object) -> bool:
    return isinstance(value, list) and all(type(item) is int for item in value)
