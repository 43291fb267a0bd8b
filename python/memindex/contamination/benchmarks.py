"""Reading the files of benchmarks into items."""

import csv
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, groupby
from typing import Any, NamedTuple

from memindex.base.losses import Loss, Reason
from memindex.contamination.layouts import Parts, Row, nested_records, unlabelled
from memindex.corpus.examining.known_names import COMPANION, DOCUMENTATION, SCRIPT
from memindex.errors import ArgumentError, InputError
from memindex.files import File, natural_order
from memindex.files.account import Account, LostRows, OnBad, stop_at_bad_row
from memindex.files.compression import split_suffix
from memindex.files.kinds import Kind, kind_of
from memindex.files.names import basename, common_folder
from memindex.files.plain_text import open_text
from memindex.files.records import records
from memindex.files.records.fields import MISSING, look_up
from memindex.files.walking import walk

_SHARD = re.compile(r"-\d{5}-of-\d{5}.*")
_MMLU_COLUMNS = ("question", "A", "B", "C", "D", "answer")


class Item(NamedTuple):
    benchmark: str
    source: str
    row: int
    id: str | None
    sought: list[int]
    """Numbers in `Benchmarks.sought`: one for each field that is sought."""


@dataclass(frozen=True)
class Benchmarks:
    items: list[Item]
    sought: list[tuple[str, Parts]]
    """Each distinct thing to look for, with its benchmark."""
    files: list[File]
    lost: list[Loss]


def read_benchmarks(
    paths: Sequence[str], fields: Sequence[str], answer_field: str | None, skip_bad: bool
) -> Benchmarks:
    if not paths:
        raise ArgumentError("name at least one benchmark")
    files = list(_files(paths))
    items: list[Item] = []
    lost: list[Loss] = []
    sought: dict[tuple[str, Parts], int] = {}
    unseen = [*fields, *filter(None, [answer_field])]
    for file, name in zip(files, _names(files), strict=True):
        lost_rows = LostRows(file.name)
        on_bad = lost_rows if skip_bad else stop_at_bad_row(file.name)
        rows: list[tuple[int, Row]] = []
        for number, record in _records(file, fields, on_bad):
            unseen = unseen and [field for field in unseen if look_up(record, field) is MISSING]
            try:
                rows.append((number, Row(record, fields, answer_field)))
            except ValueError as error:
                on_bad(number, Reason.MISSING_FIELD, str(error))
        lost += lost_rows.losses()
        first_number, source = _first_choice_number([row for _, row in rows]), file.name
        for group in _by_question(rows):
            row = group[0][1]
            benchmark = row.benchmark or name
            own = [sought.setdefault((benchmark, p), len(sought)) for p in row.parts(first_number)]
            items += [Item(benchmark, source, number, row.id, own) for number, row in group]
    if not items:
        raise InputError("; ".join(["the benchmarks hold no items", *map(str, lost[:3])]))
    if unseen:
        raise InputError(f"no item of the benchmarks has the field {unseen[0]!r}")
    return Benchmarks(items, list(sought), files, lost)


def _files(paths: Sequence[str]) -> Iterator[File]:
    """Without the documentation and scripts that a folder has beside its data."""
    for listing in walk(paths, Account()).values():
        for name in sorted(listing.paths, key=natural_order):
            is_other = name[0] == "." or name == "state.json"
            is_other |= any(kind.fullmatch(name) for kind in (COMPANION, DOCUMENTATION, SCRIPT))
            if name in listing.named or not is_other:
                yield listing.file(name)


def _names(files: list[File]) -> list[str]:
    """The benchmark of each file: its path from the folder that holds all, without its endings."""
    folder = common_folder(file.name for file in files)
    stems = (os.path.splitext(split_suffix(file.name[len(folder) :])[0])[0] for file in files)
    # A file that has only a number for a name is a part of its folder's benchmark.
    names = (re.sub(r"(^|/)\d+$", "", _SHARD.sub("", stem)) for stem in stems)
    return [name or basename(folder) for name in names]


def _records(file: File, fields: Sequence[str], on_bad: OnBad) -> Iterator[tuple[int, Any]]:
    """Records that lie inside one row are numbered as if each were a row."""
    kind = kind_of(file)
    rows = _headerless(file, on_bad) if kind is Kind.CSV else None
    extra = 0
    for row, record in rows or records(file, on_bad, lines=True, kind=kind):
        for number, inner in enumerate(nested_records(record, fields)):
            extra += number > 0
            yield row + extra, inner


def _headerless(file: File, on_bad: OnBad) -> list[tuple[int, Any]]:
    """The rows of a table as MMLU was published: a question, four choices and a letter."""
    rows: list[tuple[int, Any]] = []
    with open_text(file) as text:
        try:
            first = next(reader := csv.reader(text), [])
            if (
                len(first) != len(_MMLU_COLUMNS)
                or first[-1] not in _MMLU_COLUMNS[1:5]
                or " " not in first[0]
            ):
                return rows
            for row, cells in enumerate(chain([first], reader)):
                if len(cells) == len(first):
                    rows.append((row, dict(zip(_MMLU_COLUMNS, cells, strict=True))))
                elif any(cells):
                    on_bad(row, Reason.MALFORMED, f"it has {len(cells):,} cells, and not 6")
        except csv.Error as error:
            if rows:
                raise InputError(f"{file.name}, row {len(rows)}: {error}") from error
    return rows


def _by_question(rows: list[tuple[int, Row]]) -> Iterator[list[tuple[int, Row]]]:
    """Each row alone; or together, where each has one choice. The first then gets all of them."""

    def question(entry: tuple[int, Row]) -> object:
        number, row = entry
        return number if row.is_correct is None or not row.answers else (row.questions, row.passage)

    for _, alike in groupby(rows, question):
        if len(group := list(alike)) > 1:
            first = group[0][1]
            first.choices = [unlabelled(str(row.answers[0])) for _, row in group]
            first.answers = [row.answers[0] for _, row in group if row.is_correct][:1]
        yield group


def _first_choice_number(rows: list[Row]) -> int | None:
    """Whether a file counts choices from 0 or from 1; None if its answers are no such numbers."""
    numbered = [
        (row, row.choice_number) for row in rows if row.choices and row.choice_number is not None
    ]
    if all(row.answers[0] in row.choices for row, _ in numbered):
        return None
    return int(any(number == len(row.choices) for row, number in numbered))
