"""Rows of a CSV or TSV file that has a header."""

import csv
import re
from collections.abc import Iterator

from memindex.files import File
from memindex.files.losses import OnBad, bad_row, stop_at_bad_row
from memindex.files.plain_text import open_text

CSV_SUFFIXES = (".csv", ".tsv")
LONGEST_CELL = 1 << 28


def csv_records(file: File, on_bad: OnBad | None = None) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row under the header, numbered from 0. The header's commonest separator is used."""
    on_bad = on_bad or stop_at_bad_row(file.name)
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_CELL))
    with open_text(file) as text:
        header = ""
        while not header.strip(",;\t| \n") or header.lower().startswith("sep="):
            if not (header := text.readline(1 << 20)):
                return
        separator = max(",\t;|", key=re.sub('"[^"]*"', "", header).count)
        if separator not in header and ".tsv" in file.basename.lower():
            separator = "\t"
        row = 0
        try:
            names = next(csv.reader([header], delimiter=separator, skipinitialspace=True))
            names = [name.strip() for name in names]
            spaced = separator + " " in header
            for cells in csv.reader(
                text, delimiter=separator, skipinitialspace=spaced, strict=True
            ):
                if any(cells[len(names) :]):
                    on_bad(row, f"it has {len(cells)} cells, and the header has {len(names)}")
                elif any(cell.strip() for cell in cells):
                    yield row, dict(zip(names, cells, strict=False))
                row += 1
        except csv.Error as error:
            reason = f"{error}; a cell that opens a quote must close it, and double those inside"
            raise bad_row(file.name, row, reason) from error
