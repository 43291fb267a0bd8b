"""How the query commands show places, passages and the caveats of an index."""

import os
import re
import sys
from itertools import islice

from memindex.base.wording import printable
from memindex.cli.common import tell
from memindex.index.api import Index
from memindex.index.document import Document
from memindex.index.results import Info, Occurrence
from memindex.index.strings import StringOptions

_EDGE_CHARACTERS = 30
_MOST_SHOWN = 3 * _EDGE_CHARACTERS
_EDGE_IDS = 6
_TOKENS_PER_CHARACTER = 4  # at most, where tokens are bytes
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


def print_place(place: Occurrence, context: str | None) -> None:
    """A line for an occurrence, and with `context` a second that shows it among its neighbours."""
    print(f"document {place.document}, token {place.offset}: {origin(*place[2:])}")
    if context is not None:
        print(f"    {context}")


def tell_caveats(info: Info) -> None:
    """Say what keeps an answer from being the whole truth about the corpus."""
    for caveat in info.caveats:
        tell(f"note: {caveat}")


def readable(part: Document) -> str:
    """The text, or the ids where there is no tokenizer."""
    text = part.text
    return " ".join(map(str, part.tokens.tolist())) if text is None else text


def tokens_in_context(index: Index, place: Occurrence, length: int) -> str:
    document, stop = index.document(place.document), place.offset + length
    before, found, after = document[: place.offset], document[place.offset : stop], document[stop:]
    if (
        len(found) > _MOST_SHOWN * _TOKENS_PER_CHARACTER
        or len(shown := readable(found)) > _MOST_SHOWN
    ):
        shown = f"{_edge(found, end=False)} … {_edge(found, end=True)}"
    return _marked(_edge(before, end=True), shown, _edge(after, end=False))


def string_in_context(
    index: Index, place: Occurrence, text: str, options: StringOptions, nth: int
) -> str:
    """The `nth` occurrence, from 0, of those that start in the token at `place`."""
    tokenizer, edge = index.require_tokenizer(), _EDGE_CHARACTERS * _TOKENS_PER_CHARACTER
    first = max(place.offset - edge, 0)
    ids = index.tokens(
        place.document, first, place.offset + len(text) * _TOKENS_PER_CHARACTER + edge
    )
    around = tokenizer.decode(ids)
    # The token before may end inside a character, which decodes as U+FFFD.
    token_start = len(tokenizer.decode(ids[: place.offset - first]).rstrip("\ufffd"))
    pattern = re.escape(text)
    if options.get("words"):
        pattern = rf"(?:(?<!\w)|(?!\w)){pattern}(?:(?<!\w)|(?!\w))"
    starts = re.compile(f"(?={pattern})", re.IGNORECASE if options.get("ignore_case") else 0)
    if not (found := next(islice(starts.finditer(around, token_start), nth, None), None)):
        return tokens_in_context(index, place, 1)  # the tokenizer's decoder has changed the text
    start, stop, shown = found.start(), found.start() + len(text), _EDGE_CHARACTERS
    marked = around[start:stop]
    if len(marked) > _MOST_SHOWN:
        marked = f"{marked[:shown]} … {marked[-shown:]}"
    return _marked(around[:start][-shown:], marked, around[stop : stop + shown])


def _marked(before: str, found: str, after: str) -> str:
    return (
        _styled(one_line(before), _DIM)
        + _styled(f"«{one_line(found)}»", _BOLD)
        + _styled(one_line(after), _DIM)
    )


def _edge(part: Document, *, end: bool) -> str:
    """The first or last few characters, whether tokens are bytes or words; else a few ids."""

    def nearest(count: int) -> slice:
        return slice(-count, None) if end else slice(count)

    text = part[nearest(_EDGE_CHARACTERS * _TOKENS_PER_CHARACTER)].text
    return readable(part[nearest(_EDGE_IDS)]) if text is None else text[nearest(_EDGE_CHARACTERS)]


def _styled(text: str, style: int) -> str:
    if sys.stdout.isatty() and not os.environ.get("NO_COLOR"):
        return f"\x1b[{style}m{text}\x1b[0m"
    return text
