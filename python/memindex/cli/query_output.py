"""How the query commands show places, passages and the caveats of an index."""

import os
import sys

from memindex.base.wording import printable
from memindex.cli.common import tell
from memindex.index.api import Index
from memindex.index.document import Document
from memindex.index.results import Info, Occurrence

_EDGE_CHARACTERS = 30
_EDGE_IDS = 6
_TOKENS_A_CHARACTER = 4  # at most, where tokens are bytes
_BOLD, _DIM = 1, 2


def one_line(text: str) -> str:
    """Safe to print, and unable to pass for another line of the output."""
    return printable(text).replace("\n", "\\n").replace("\t", "\\t")


def quoted(text: str, most: int = 60) -> str:
    return f'"{one_line(text[:most])}{"…" if len(text) > most else ""}"'


def indented(text: str) -> str:
    return "\n".join(f"  │ {line}" for line in printable(text.replace("\r\n", "\n")).split("\n"))


def origin(source: str, row: int, id_: str | None) -> str:
    return one_line(f"{source}, row {row}" + ("" if id_ is None else f", id {id_}"))


def print_places(index: Index, places: list[tuple[Occurrence, int]], *, context: bool) -> None:
    """A line for each (occurrence, length), and with `context` a second that shows it in place."""
    for (number, offset, source, row, id_), length in places:
        print(f"document {number}, token {offset}: {origin(source, row, id_)}")
        if context:
            print(f"    {_in_place(index.document(number), offset, offset + length)}")


def tell_caveats(info: Info) -> None:
    """Say what keeps an answer from being the whole truth about the corpus."""
    for caveat in info.caveats:
        tell(f"note: {caveat}")


def readable(part: Document) -> str:
    """The text, or the ids where there is no tokenizer."""
    text = part.text
    return " ".join(map(str, part.tokens.tolist())) if text is None else text


def _in_place(document: Document, start: int, stop: int) -> str:
    before, found, after = document[:start], document[start:stop], document[stop:]
    most = 3 * _EDGE_CHARACTERS
    if len(found) > most * _TOKENS_A_CHARACTER or len(shown := readable(found)) > most:
        shown = f"{_edge(found, end=False)} … {_edge(found, end=True)}"
    return (
        _styled(one_line(_edge(before, end=True)), _DIM)
        + _styled(f"«{one_line(shown)}»", _BOLD)
        + _styled(one_line(_edge(after, end=False)), _DIM)
    )


def _edge(part: Document, *, end: bool) -> str:
    """The first or last few characters, whether tokens are bytes or words; else a few ids."""

    def nearest(count: int) -> slice:
        return slice(-count, None) if end else slice(count)

    text = part[nearest(_EDGE_CHARACTERS * _TOKENS_A_CHARACTER)].text
    return readable(part[nearest(_EDGE_IDS)]) if text is None else text[nearest(_EDGE_CHARACTERS)]


def _styled(text: str, style: int) -> str:
    if sys.stdout.isatty() and not os.environ.get("NO_COLOR"):
        return f"\x1b[{style}m{text}\x1b[0m"
    return text
