"""The query of `match`, `count` and `locate`: an argument, standard input or `--tokens`."""

import os
import re
import sys
from typing import Annotated

import typer

from memindex.errors import ArgumentError, InputError
from memindex.index.api import Index

TextArgument = Annotated[
    str | None,
    typer.Argument(help="The query. Without it, or as -, standard input.", show_default=False),
]
TokensOption = Annotated[
    str | None,
    typer.Option(metavar="1,2,3", help="Token ids instead of text; - reads standard input."),
]

_MOST_BYTES = 16 << 20


def read_query(index: Index, text: str | None, tokens: str | None) -> str | list[int]:
    if text is not None and tokens is not None:
        raise ArgumentError("give text or --tokens, not both")
    query: str | list[int]
    if tokens is not None:
        query = _parse_ids(_standard_input() if tokens == "-" else tokens)
    elif text is not None and text != "-":
        query = _decode(os.fsencode(text), "the query")
    elif text is None and sys.stdin.isatty():
        raise ArgumentError("give the query as an argument, on standard input or with --tokens")
    else:
        query = _with_line_ends_of_corpus(index, _standard_input().rstrip("\r\n"))
    if not query:
        raise ArgumentError("the query is empty")
    return query


def spelling_after_space(index: Index, query: str | list[int]) -> str | None:
    """The text with a space before it, if that makes other tokens of its first word.

    Most tokenizers join a space to the next word, so `Jane` is not a token of `said Jane`.
    """
    if not isinstance(query, str) or query[0].isspace():
        return None
    encode = index.require_tokenizer().encode
    bare, spaced = encode(query).tolist(), encode(f" {query}").tolist()
    return None if spaced[len(spaced) - len(bare) :] == bare else f" {query}"


def _standard_input() -> str:
    data = sys.stdin.buffer.read(_MOST_BYTES + 1)
    if len(data) > _MOST_BYTES:
        raise InputError(
            f"standard input is over {_MOST_BYTES >> 20} MiB, the limit for one query: "
            "use `memindex check` for files of generations"
        )
    return _decode(data, "standard input")


def _decode(data: bytes, name: str) -> str:
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{name} is not UTF-8 text: see byte {error.start}") from None


def _with_line_ends_of_corpus(index: Index, text: str) -> str:
    """A file's carriage returns may be its editor's or its source's, so the corpus decides."""
    if "\r" not in text:
        return text

    def matched_characters(form: str) -> int:
        found = index.longest_match(form)
        return len(form[found.char_start : found.char_end].replace("\r\n", "\n"))

    return max(re.sub("\r\n?", "\n", text), text, key=matched_characters)


def _parse_ids(listed: str) -> list[int]:
    words = listed.strip().removeprefix("[").removesuffix("]").replace(",", " ").split()
    for word in words:
        if not (word.isascii() and word.isdigit() and len(word) <= 20):
            raise ArgumentError(f"--tokens takes ids from 0 up, such as 1,2,3, not {word[:40]!r}")
    return list(map(int, words))
