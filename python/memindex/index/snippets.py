"""Occurrences with the text around them."""

import re
from bisect import bisect_left
from collections.abc import Iterable
from itertools import accumulate, groupby, islice
from typing import NamedTuple

import numpy as np

from memindex._core.strings import Strings
from memindex.index.backend import NO_LIMIT, Backend
from memindex.index.results import Snippet
from memindex.index.strings import Speller

DEFAULT_CONTEXT = 40
"""Tokens on each side."""

_BYTES_PER_CHARACTER = 4


class Spelled(NamedTuple):
    """How to find the end of a query, given the token in which it starts."""

    tokens: int
    """How many it has. For a string, the most that it can have."""
    pattern: re.Pattern[str] | None = None
    """For a string. Its first group is the string, and it finds overlapping places too."""

    @staticmethod
    def of(lengths: Iterable[int], strings: Strings | None) -> "list[Spelled]":
        found = list(map(Spelled, lengths))
        for number, text in enumerate(strings.texts if strings else ()):
            if strings and text:
                edge = r"(?:(?<!\w)|(?!\w))" if strings.words else ""
                flags = re.IGNORECASE if strings.ignore_case else 0
                pattern = re.compile(f"{edge}(?=({re.escape(text)}){edge})", flags)
                found[number] = Spelled(_BYTES_PER_CHARACTER * (len(text) + 1), pattern)
        return found


def cut_snippets(
    backend: Backend,
    speller: Speller | None,
    queries: list[Spelled],
    marks: list[tuple[int, int, int]],
    context: int,
) -> list[Snippet]:
    """A mark is a document, an offset and the number of a query. Equal marks share a token."""
    distinct = [(mark, len(list(equal))) for mark, equal in groupby(marks)]
    documents, offsets, numbers = np.array([mark for mark, _ in distinct]).T
    # A whole word is known by the character before it, so a little is read even for no context.
    margin = min(context + _BYTES_PER_CHARACTER, NO_LIMIT // 2)
    starts = np.maximum(offsets - margin, 0)
    stops = offsets + margin + np.array([query.tokens for query in queries])[numbers]
    read = backend.read(documents.copy(), starts, stops)
    slices = np.split(read.tokens, read.offsets[1:-1])
    labels = backend.document_labels(documents.tolist())
    snippets = []
    for ((document, offset, number), equal), ids, first, label in zip(
        distinct, slices, (offsets - starts).tolist(), labels, strict=True
    ):
        pieces, query = _pieces(ids.tolist(), speller), queries[number]
        ends = [0, *accumulate(map(len, pieces))]
        data = b"".join(pieces)
        for nth in range(equal):
            start, stop = _bytes_of(query, data, ends, first, nth)
            last = bisect_left(ends, stop) if query.pattern else min(first + query.tokens, len(ids))
            left, right = ends[max(first - context, 0)], ends[min(last + context, len(ids))]
            parts = data[left:start], data[start:stop], data[stop:right]
            before, match, after = (part.decode(errors="replace") for part in parts)
            # The context may begin or end inside a character.
            before, after = before.lstrip("\ufffd"), after.rstrip("\ufffd")
            if not speller:
                before, match = f"{before} ".lstrip(), match.lstrip()
            snippets.append(
                Snippet(document, offset, *label[1:], last - first, before, match, after)
            )
    return snippets


def _pieces(ids: list[int], speller: Speller | None) -> list[bytes]:
    if speller is None:
        return [b" %d" % token for token in ids]
    spellings = speller.token_bytes
    return [spellings[token] if token < len(spellings) else b"\xff" for token in ids]


def _bytes_of(
    query: Spelled, data: bytes, ends: list[int], first: int, nth: int
) -> tuple[int, int]:
    """Where the query lies in `data`. A string is the `nth` that starts in token `first`."""
    if query.pattern:
        text = data.decode(errors="surrogateescape")
        # A character that starts in an earlier token belongs to that one.
        split = _character_edge(data, ends[first], 1)
        skipped = len(data[:split].decode(errors="surrogateescape"))
        if found := next(islice(query.pattern.finditer(text, skipped), nth, None), None):
            start, stop = (len(text[:at].encode(errors="surrogateescape")) for at in found.span(1))
            return start, stop
    # Python's rules for case and words differ from the search's in a few rare characters.
    stop = ends[min(first + (1 if query.pattern else query.tokens), len(ends) - 1)]
    return _character_edge(data, ends[first], -1), _character_edge(data, stop, 1)


def _character_edge(data: bytes, at: int, step: int) -> int:
    """The nearest place in one direction that is not inside a character."""
    while 0 < at < len(data) and data[at] & 0xC0 == 0x80:
        at += step
    return at
