"""What queries return."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import starmap
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from memindex.base.arrays import Ints
from memindex.index.queries import Encoded


class Match(NamedTuple):
    """A run of query tokens found in the corpus. Falsy when there is none."""

    start: int
    length: int
    char_start: int | None = None
    char_end: int | None = None

    def __bool__(self) -> bool:
        return self.length > 0


class Span(NamedTuple):
    """One row of `Spans`."""

    query: int
    start: int
    length: int
    char_start: int | None = None
    char_end: int | None = None


@dataclass(frozen=True, eq=False)
class Spans:
    """Spans as columns, ordered by query and then start.

    The character columns are None when no query was text, and -1 for token queries among texts.
    """

    query: Ints
    start: Ints
    length: Ints
    char_start: Ints | None = None
    char_end: Ints | None = None
    queries: Encoded | None = field(default=None, repr=False)
    """The ids that `start` and `length` count. None if the queries came from a generator."""

    def __reduce__(self) -> tuple[Any, ...]:
        return Spans, tuple(self.columns())

    def columns(self) -> list[Ints]:
        columns = (self.query, self.start, self.length, self.char_start, self.char_end)
        return [column for column in columns if column is not None]

    def __len__(self) -> int:
        return len(self.query)

    def __getitem__(self, row: int) -> Span:
        return Span(*(int(column[row]) for column in self.columns()))

    def __iter__(self) -> Iterator[Span]:
        return starmap(Span, zip(*(column.tolist() for column in self.columns()), strict=True))


def covered_tokens(query: Ints, start: Ints, length: Ints, queries: int) -> Ints:
    """How much of each query lies in a range. The ranges are ordered by query and then start."""
    # With each query moved far past the one before, one running maximum serves them all.
    start = start + (query << 32)
    reached = np.maximum.accumulate(start + length)
    added = reached - np.maximum(start, np.concatenate(([0], reached[:-1])))
    return np.bincount(query, added, queries).astype(np.int64)


class Occurrence(NamedTuple):
    """A place in the corpus: `offset` tokens into a document, which is `row` of file `source`."""

    document: int
    offset: int
    source: str
    row: int
    id: str | None


class Places(NamedTuple):
    """Occurrences as columns, ordered by query, document and offset."""

    query: Ints
    document: Ints
    offset: Ints


class Sources(NamedTuple):
    """How often a query occurs, and some or all of the places."""

    total: int
    places: list[Occurrence]


class Snippet(NamedTuple):
    """An occurrence of `length` tokens, with the text around it. Without a tokenizer, the ids."""

    document: int
    offset: int
    source: str
    row: int
    id: str | None
    length: int
    before: str
    match: str
    after: str
    score: float = 0.0
    """In a trace, how well the text around it fits the prompt and the answer. Higher is better."""


class SearchResults(NamedTuple):
    """The documents that match a search."""

    total: int
    documents: list[int]
    """The page that was asked for, ascending."""
    snippets: list[Snippet]
    """Of those documents, ordered by document and offset."""
    sources: dict[str, int]
    """How many of all the matching documents each input file has, the most first."""


@dataclass(frozen=True)
class TracedSpan:
    """A rare run of whole words that the corpus holds. Character places are None for ids."""

    start: int
    length: int
    char_start: int | None
    char_end: int | None
    text: str
    count: int
    """Its occurrences."""
    documents: int | None = None
    """How many documents hold it. None if no sources were asked for."""
    sources: list[Snippet] = field(default_factory=list)
    """One in each of the first of those documents, the best score first."""


@dataclass(frozen=True, eq=False)
class Scores:
    """What the corpus says of each token of a text, in columns."""

    context_length: Ints
    """The longest run before the token that the corpus has followed by any token."""
    context_count: Ints
    """How often that run is followed by a token."""
    count: Ints
    """How often by this one."""

    @property
    def probability(self) -> NDArray[np.float64]:
        return self.count / np.maximum(self.context_count, 1)

    def __len__(self) -> int:
        return len(self.count)


class Label(NamedTuple):
    """A document's length in tokens, and where it came from."""

    length: int
    source: str
    row: int
    id: str | None


class DocumentRecord(NamedTuple):
    """All that is stored about a document but its tokens."""

    length: int
    source: str
    row: int
    id: str | None
    metadata: dict[str, Any]


@dataclass(frozen=True)
class Info:
    """What an index holds."""

    tokens: int
    documents: int
    shards: int
    tokenizer: str | None
    fingerprint: str
    """Changes whenever the documents or the tokenizer do."""
    tokenizer_fingerprint: str | None = None
    fold: bool = False
    bytes: int = 0
    format: int = 1
    max_query_tokens: int | None = None
    """Set where a document is split among shards."""
    packed: bool = False
    """Some documents are packed training windows, so a match may be cut short or join texts."""
    lost: tuple[str, ...] = ()
    """What `--skip-bad` left out."""
    subset: tuple[int, int] | None = None
    """(I, N) when only group I of N is searched. The other figures are still the whole index's."""
    checked: bool = True
    """Its pages have checksums, so damage is an error and never a wrong answer."""

    @property
    def incomplete(self) -> bool:
        """Whether input was lost, so that "not found" does not cover the whole corpus."""
        return bool(self.lost)

    @property
    def caveats(self) -> list[str]:
        """What keeps this index from giving the whole truth about its corpus."""
        found = []
        if self.incomplete:
            found.append(
                "The index is incomplete: its build skipped bad input, so "
                '"not found" does not cover the whole corpus (`memindex info` lists what).'
            )
        if not self.checked:
            found.append(
                "The index is unchecked: damage could go unnoticed until "
                "`memindex verify --repair` has run."
            )
        if self.subset:
            found.append("The server searches only group {}/{} of the shards.".format(*self.subset))
        if self.packed:
            found.append("Some documents are packed windows: a match may be cut or join two texts.")
        return found
