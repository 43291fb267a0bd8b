"""`--queries`: a row of results for each line of a list."""

from collections.abc import Callable
from typing import Any

from memindex.cli.common import show_json
from memindex.cli.query_output import quoted
from memindex.errors import ArgumentError, InputError
from memindex.index.api import Index

Row = dict[str, Any]
"""The results of one query, as `--json` prints them."""

_LINES_AT_ONCE = 1024


def answer_list(
    index: Index,
    lines: list[str],
    search: Callable[[list[Any]], list[Row]],
    on_one_line: Callable[[Row], str],
    as_json: bool,
) -> None:
    """Print a row for each line. One that cannot be searched does not stop the others."""

    def rows_of(asked: list[str]) -> list[Row]:
        try:
            return search(asked)
        except ArgumentError as error:
            if len(asked) == 1:
                return [{"error": str(error)}]
        return rows_of(asked[: len(asked) // 2]) + rows_of(asked[len(asked) // 2 :])

    index.require_tokenizer()
    failed = 0
    for first in range(0, len(lines), _LINES_AT_ONCE):
        asked = lines[first : first + _LINES_AT_ONCE]
        for query, row in zip(asked, rows_of(asked), strict=True):
            failed += "error" in row
            if as_json:
                show_json({"query": query} | row)
            else:
                print(f"{quoted(query)}: {row.get('error') or on_one_line(row)}")
    if failed:
        raise InputError(f"{failed:,} of the {len(lines):,} queries could not be searched")
