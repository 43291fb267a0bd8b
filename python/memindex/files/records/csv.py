"""Rows of a CSV or TSV file that has a header."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import chain, pairwise
from typing import TextIO

from memindex.base.losses import Loss, Reason
from memindex.files import File
from memindex.files.account import LeftOutError, OnBad, bad_row, stop_at_bad_row
from memindex.files.limits import CORPUS_ROWS, MAX_COLUMNS, RowLimits
from memindex.files.plain_text import open_text

_SEPARATORS = ",\t;|"
_BLOCK = 1 << 16
_MAX_LINES_ABOVE = 100
_LONGEST_TITLE = 2000
_ABOVE_HEADER = re.compile(r'[\s,;|"]*$|sep=.$|"?#+( [^,;|\t]|$)|#{2}', re.IGNORECASE)
_NAME = re.compile(r"[\w .#%()/:-]{0,40}")
_IDENTIFIER = re.compile(r'"?[a-z_]+"?[\s,;|]*')


def csv_records(
    file: File, on_bad: OnBad | None = None, limits: RowLimits = CORPUS_ROWS
) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row under the header, numbered from 0."""
    on_bad = on_bad or stop_at_bad_row(file.name)
    rows = _rows(file, limits)
    names = _distinct(next(rows)[0])
    for row, (cells, _) in enumerate(rows):
        if not any(map(str.strip, cells)):
            pass
        elif len(cells) < len(names) or any(cells[len(names) :]):
            on_bad(row, Reason.MALFORMED, _wrong_width(len(cells), len(names), row))
        else:
            yield row, dict(zip(names, cells, strict=False))


def csv_line_counts(file: File) -> Iterator[int]:
    """How many lines the header takes with all that is above it, and then each row."""
    ends = chain([0], (end for _, end in _rows(file, CORPUS_ROWS)))
    return (end - start for start, end in pairwise(ends))


def _rows(file: File, limits: RowLimits) -> Iterator[tuple[list[str], int]]:
    """The cells of the header and of each row, with the number of lines up to its end."""
    csv.field_size_limit(max(csv.field_size_limit(), limits.bytes))
    longest = limits.bytes // 2  # in characters, for each of which the parser takes four bytes
    row = 0

    def blocks(text: TextIO, block: str, separator: str) -> Iterator[io.StringIO]:
        """Whole lines. The blocks in which no row ends are all one row, and are measured."""
        size = cells = 0
        while block := block or text.read(_BLOCK) + text.readline(longest):
            size, cells = size + len(block), cells + block.count(separator)
            if size > longest or cells > limits.values:
                limit = f"{longest:,} characters or {limits.values:,} separators"
                raise bad_row(file.name, row, f"it is over {limit}", Reason.TOO_LARGE)
            before = row
            yield io.StringIO(block)
            block = ""
            if row != before:
                size = cells = 0

    with open_text(file) as text:
        try:
            header, below, above = _find_header(text, file.name, longest)
            separator = _separator_of(header, "\t" if ".tsv" in file.basename.lower() else ",")
            yield _cells(header, separator), above
            lines = chain.from_iterable(blocks(text, below, separator))
            spaced = separator + " " in header
            reader = csv.reader(lines, delimiter=separator, skipinitialspace=spaced, strict=True)
            for cells in reader:
                yield cells, above + reader.line_num
                row += 1
        except csv.Error as error:
            detail = f"{error}; a cell that opens a quote must close it, and double those inside"
            raise bad_row(file.name, row, detail) from error


def _find_header(text: TextIO, name: str, longest: int) -> tuple[str, str, int]:
    """The header, the text below it that was read in looking for it, and its line, from 1.

    Blank lines and comments may come above it. So may titles: lines of one cell, where they are
    followed by a line of several names. A lower-case word by itself is a header, not a title.
    """
    header, below, place = "", "", 0
    for number in range(1, _MAX_LINES_ABOVE + 1):
        line = text.readline(longest + 1)
        if header:
            below += line
            if not line or len(line) > _LONGEST_TITLE:
                return header, below, place
        if not line:
            return "", "", number
        separator = _separator_of(line)
        if len(line) > longest or line.count(separator) >= MAX_COLUMNS:
            detail = f"its header is over the limit of {MAX_COLUMNS:,} columns"
            raise LeftOutError(Loss(name, Reason.TOO_LARGE, detail=detail))
        if _ABOVE_HEADER.match(line):
            continue
        filled = list(filter(None, _cells(line, separator)))
        if len(filled) > 1 and (not header or all(map(_NAME.fullmatch, filled))):
            return line, "", number
        header, place = header or line, place or number
        if len(filled) > 1 or line.count('"') % 2 or _IDENTIFIER.fullmatch(header):
            break
    if not header:
        raise bad_row(name, 0, f"there is no header in its first {_MAX_LINES_ABOVE} lines")
    return header, below, place


def _separator_of(line: str, default: str = ",") -> str:
    """The most frequent one outside quotes."""
    return max(default + _SEPARATORS, key=re.sub('"[^"]*"', "", line).count)


def _cells(line: str, separator: str) -> list[str]:
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def _distinct(names: list[str]) -> list[str]:
    """Without empty names at the end. A repeated name is numbered, or it would hide a column."""
    while names and not names[-1]:
        names.pop()
    taken: dict[str, None] = {}
    for number, name in enumerate(names):
        taken[f"{name}_{number}" if name in taken else name] = None
    return list(taken)


def _wrong_width(cells: int, names: int, row: int) -> str:
    advice = "a cell with a separator or a line end must be in quotes"
    if row == 0:
        advice += ", and a title above the header must be deleted"
    return f"it has {cells:,} cells, and the header has {names:,}: {advice}"
