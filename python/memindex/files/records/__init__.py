"""Files of records: JSON, CSV, tables, and text with a record a line."""

import os
from collections.abc import Iterator, Sequence
from typing import Any

from memindex.base.losses import Loss, Reason
from memindex.files import File, natural_order
from memindex.files.account import Account, LeftOutError, OnBad, bad_row, stop_at_bad_row
from memindex.files.compression import open_decompressed
from memindex.files.kinds import Kind, is_named_like_data, kind_of
from memindex.files.limits import GENERATION_ROWS
from memindex.files.plain_text import open_text
from memindex.files.records.csv import csv_records
from memindex.files.records.fields import MISSING, listed, look_up
from memindex.files.records.json import stream_records
from memindex.files.records.tables import table_records
from memindex.files.walking import walk

MAX_TEXT = 1 << 25
"""Characters in a record of plain text."""


def records(
    file: File, on_bad: OnBad | None = None, lines: bool = False, kind: Kind | None = None
) -> Iterator[tuple[int, Any]]:
    """Rows and their values. Plain text is one string, or with `lines` one for each line."""
    on_bad = on_bad or stop_at_bad_row(file.name)
    match kind := kind or kind_of(file):
        case Kind.EMPTY:
            return
        case Kind.PARQUET | Kind.ARROW:
            yield from table_records(file, on_bad, GENERATION_ROWS)
        case Kind.CSV:
            yield from csv_records(file, on_bad, GENERATION_ROWS)
        case Kind.JSON | Kind.JSON_LINES:
            with open_decompressed(file) as stream:
                yield from stream_records(
                    stream, file.name, on_bad, lines=kind is Kind.JSON_LINES, limits=GENERATION_ROWS
                )
        case Kind.TEXT:
            yield from _texts(file, lines)
        case _:
            detail = f"it is not JSON, CSV, Parquet, Arrow or text, but {kind}"
            raise LeftOutError(Loss(file.name, Reason.UNKNOWN_FORMAT, detail=detail))


def all_records(path: str | os.PathLike[str]) -> Iterator[tuple[str, int, Any]]:
    """The file, the number and the value of each row of a file or folder.

    Each line of plain text is a row. Anything that cannot be read is an `InputError`.
    """
    for listing in walk([path], Account()).values():
        for name in sorted(listing.paths, key=natural_order):
            if listing.whole and name.startswith(".") and not is_named_like_data(name):
                continue
            file = listing.file(name)
            for row, record in records(file, lines=True):
                yield file.name, row, record


def text_records(
    path: str | os.PathLike[str], fields: Sequence[str] = ("prompt", "text")
) -> Iterator[str]:
    """The text of each of `all_records`, from the first of `fields` that the row has."""
    for name, row, record in all_records(path):
        values = (look_up(record, field) for field in fields)
        text = next((v for v in values if v is not MISSING and v is not None), record)
        if not isinstance(text, str):
            has = f"; it has {listed(record)}" if isinstance(record, dict) else ""
            wanted = " or ".join(map(repr, fields))
            raise bad_row(name, row, f"it has no text in {wanted}{has}", Reason.MISSING_FIELD)
        yield text


def _texts(file: File, lines: bool) -> Iterator[tuple[int, str]]:
    with open_text(file, newline="") as text:
        read = text.readline if lines else text.read
        for row, piece in enumerate(iter(lambda: read(MAX_TEXT + 1), "")):
            if len(piece) > MAX_TEXT:
                what = "a line" if lines else "a file that is read as one text"
                detail = f"it is over the limit of {MAX_TEXT:,} characters for {what}"
                raise bad_row(file.name, row, detail, Reason.TOO_LARGE)
            if not piece.isspace():
                yield row, piece.removesuffix("\n").removesuffix("\r")
