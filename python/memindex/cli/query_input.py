"""What the query commands look for: an argument, standard input, ids or a list."""

import os
import re
import sys
from typing import Annotated, BinaryIO

from memindex.cli.options import Argument, Option
from memindex.errors import ArgumentError, InputError
from memindex.index.strings import StringOptions

TextArgument = Annotated[
    str | None,
    Argument(help="The query. Without it, or as -, standard input.", show_default=False),
]
TokensOption = Annotated[
    str | None,
    Option(metavar="1,2,3", help="Token ids instead of text; - reads standard input."),
]
QueriesOption = Annotated[
    str | None,
    Option(metavar="FILE", help="Many texts, one a line; - reads standard input."),
]
WordsOption = Annotated[bool, Option("--words", help="Not inside a longer word.")]
IgnoreCaseOption = Annotated[bool, Option("--ignore-case", help="In any letter case.")]

_MOST_BYTES = 16 << 20
_MOST_LIST_BYTES = 256 << 20


def read_query(text: str | None, tokens: str | None) -> str | list[int]:
    if text is not None and tokens is not None:
        raise ArgumentError("give text or --tokens, not both")
    query: str | list[int]
    if tokens is not None:
        query = _parse_ids(_standard_input() if tokens == "-" else tokens)
    elif text is not None and text != "-":
        query = read_term(text, is_ids=False)
    elif text is None and sys.stdin.isatty():
        raise ArgumentError("give the query as an argument, on standard input or with --tokens")
    else:
        query = _standard_input().rstrip("\r\n")
    if not query:
        raise ArgumentError("the query is empty")
    return query


def string_options(are_ids: bool, words: bool, ignore_case: bool) -> StringOptions:
    if are_ids and (words or ignore_case):
        raise ArgumentError("--words and --ignore-case are for text, not for --tokens")
    return {"words": words, "ignore_case": ignore_case}


def read_term(given: str, is_ids: bool) -> str | list[int]:
    return _parse_ids(given) if is_ids else _decode(os.fsencode(given), "the query")


def read_lines(file: str, text: str | None, tokens: str | None) -> list[str]:
    """The queries of `--queries`. Spaces count, and blank lines are left out."""
    if text is not None or tokens is not None:
        raise ArgumentError("give one query or --queries, not both")
    if file == "-":
        content = _read(sys.stdin.buffer, "standard input", _MOST_LIST_BYTES)
    else:
        with open(file, "rb") as opened:
            content = _read(opened, file, _MOST_LIST_BYTES)
    if not (lines := [line for line in re.split("\r\n?|\n", content) if line.strip()]):
        raise InputError("the list has no queries")
    return lines


def _standard_input() -> str:
    return _read(sys.stdin.buffer, "standard input", _MOST_BYTES)


def _read(file: BinaryIO, name: str, most: int) -> str:
    if len(data := file.read(most + 1)) > most:
        raise InputError(
            f"{name} is over the limit of {most >> 20} MiB: "
            "use `memindex check` for files of generations"
        )
    return _decode(data, name)


def _decode(data: bytes, name: str) -> str:
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{name} is not UTF-8 text: see byte {error.start}") from None


def _parse_ids(listed: str) -> list[int]:
    words = listed.strip().removeprefix("[").removesuffix("]").replace(",", " ").split()
    for word in words:
        if not (word.isascii() and word.isdigit() and len(word) <= 20):
            raise ArgumentError(f"--tokens takes ids from 0 up, such as 1,2,3, not {word[:40]!r}")
    return list(map(int, words))
