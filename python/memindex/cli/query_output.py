"""How the query commands show places, passages and the caveats of an index."""

import os
import sys

from memindex.base.wording import printable
from memindex.cli.common import one_line, tell
from memindex.index.api import Index
from memindex.index.document import Document
from memindex.index.queries import Query
from memindex.index.results import Occurrence, Snippet
from memindex.index.strings import StringOptions
from memindex.opening import open_index

_EDGE_CHARACTERS = 30
_EDGE_IDS = 6
_TOKENS_PER_CHARACTER = 4  # at most, where tokens are bytes
_BOLD, _DIM = 1, 2


def quoted(text: str, most: int = 60) -> str:
    return f'"{one_line(text[:most])}{"…" if len(text) > most else ""}"'


def indented(text: str) -> str:
    return "\n".join(f"  │ {line}" for line in printable(text.replace("\r\n", "\n")).split("\n"))


def origin(source: str, row: int, id_: str | None) -> str:
    return one_line(f"{source}, row {row}" + ("" if id_ is None else f", id {id_}"))


def print_place(place: Occurrence | Snippet, indent: str = "") -> None:
    print(f"{indent}document {place.document}, token {place.offset}: {origin(*place[2:5])}")


def open_and_tell(location: str | None) -> Index:
    """Open an index, and say what keeps its answers from being the whole truth about the corpus."""
    index = open_index(location)
    for caveat in index.info.caveats:
        tell(f"note: {caveat}")
    return index


def readable(part: Document) -> str:
    """The text, or the ids where there is no tokenizer."""
    text = part.text
    return " ".join(map(str, part.tokens.tolist())) if text is None else text


def print_places(
    index: Index, query: Query, places: list[Occurrence], options: StringOptions
) -> None:
    context = _EDGE_CHARACTERS * _TOKENS_PER_CHARACTER if index.info.tokenizer else _EDGE_IDS
    for snippet in index.snippets(query, places, context, **options):
        print_place(snippet)
        print(f"    {marked(index, snippet)}")


def marked(index: Index, snippet: Snippet) -> str:
    """On one line: the match, or its two ends, between a few characters of its neighbours."""
    before, found, after, edge = snippet.before, snippet.match, snippet.after, _EDGE_CHARACTERS
    if index.info.tokenizer:
        before, after = before[-edge:], after[:edge]
        ends = found[:edge], found[-edge:]
    else:
        ids = found.split()
        before, after = " ".join(before.split()[-_EDGE_IDS:]), " ".join(after.split()[:_EDGE_IDS])
        ends = " ".join(ids[:_EDGE_IDS]), " ".join(ids[-_EDGE_IDS:])
    if len(found) > max(3 * edge, len(short := " … ".join(ends))):
        found = short
    return (
        _styled(one_line(before), _DIM)
        + _styled(f"«{one_line(found)}»", _BOLD)
        + _styled(one_line(after), _DIM)
    )


def _styled(text: str, style: int) -> str:
    if sys.stdout.isatty() and not os.environ.get("NO_COLOR"):
        return f"\x1b[{style}m{text}\x1b[0m"
    return text
