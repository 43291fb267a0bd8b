"""From what callers pass, ids or text, to a `Batch`; and from token ranges back to characters."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from memindex._core import Batch
from memindex.base.arrays import Ints, Tokens
from memindex.errors import ArgumentTypeError

if TYPE_CHECKING:
    from memindex.text import Tokenizer


class Encoded(NamedTuple):
    """Queries as ids, with what is needed to find those ids in the caller's texts again."""

    batch: Batch
    given: Sequence[Any] = ()
    """The queries as the caller gave them. Empty if none was text."""
    tokenizer: "Tokenizer | None" = None
    respelled: Mapping[int, str] = {}
    """By query, the texts that were tokenized with other line ends or after a space."""

    def tokens(self, numbers: Iterable[int]) -> list[Tokens]:
        """The ids of each of these queries."""
        tokens, offsets = self.batch.tokens, self.batch.offsets
        return [tokens[offsets[number] : offsets[number + 1]] for number in numbers]

    def char_ranges(self, query: Ints, start: Ints, length: Ints) -> tuple[Ints, Ints]:
        """Where token ranges, ordered by `query`, lie in the caller's texts; -1 if not in text."""
        if self.tokenizer is None or not len(query):
            return np.full_like(query, -1), np.full_like(query, -1)
        texts, batch, stop = self.given, self.batch, start + length
        if self.respelled:
            texts = [self.respelled.get(number, text) for number, text in enumerate(texts)]
        ranges = (
            self.tokenizer.char_ranges(texts[0], start, stop, batch.tokens)
            if len(texts) == 1
            else self.tokenizer.char_ranges_batch(
                texts, batch.tokens, batch.offsets, query, start, stop
            )
        )
        for number, spelling in self.respelled.items():
            rows = slice(*np.searchsorted(query, (number, number + 1)))
            for column in ranges:
                column[rows] = _in_original(column[rows], self.given[number], spelling)
        return ranges


Query: TypeAlias = str | Sequence[int] | ArrayLike
Queries: TypeAlias = Iterable[Query] | ArrayLike | Batch | Encoded


def listed(queries: Queries) -> Batch | list[Any]:
    """An array of ids as a `Batch`, and any other collection of queries as a list."""
    if type(queries) is list or isinstance(queries, Batch):
        return queries
    if isinstance(queries, Encoded):
        return queries.batch
    if hasattr(queries, "__array__"):
        queries = np.asarray(queries)
        if queries.dtype == np.uint32 and queries.ndim == 2:
            offsets = np.arange(len(queries) + 1) * queries.shape[1]
            return Batch.from_arrays(queries.ravel(), offsets)
        if queries.dtype.kind not in "OUT":
            return Batch(queries)
    if isinstance(queries, str | bytes) or not isinstance(queries, Iterable):
        raise ArgumentTypeError("expected many queries: put a single one in a list")
    return list(queries)


def pack(queries: Queries, tokenizer: Callable[[], "Tokenizer"], threads: int | None) -> Encoded:
    if isinstance(items := listed(queries), Batch):
        return Encoded(items)
    texts = [item for item in items if isinstance(item, str)]
    if not texts:
        return Encoded(Batch(items))
    tokens, offsets = tokenizer().encode_batch(texts, threads=threads)
    if len(texts) == len(items):
        return Encoded(Batch.from_arrays(tokens, offsets), items, tokenizer())
    ids = iter(np.split(tokens, offsets[1:-1]))
    return Encoded(
        Batch([next(ids) if isinstance(q, str) else q for q in items]), items, tokenizer()
    )


def _in_original(places: Ints, original: str, spelling: str) -> Ints:
    """Character positions in another spelling of a text, as positions in the text itself."""
    if spelling[0] == " " != original[0]:
        places = np.maximum(places - 1, 0)
    if "\r" not in spelling:
        pairs = np.array([pair.start() for pair in re.finditer("\r\n", original)], np.int64)
        # Each "\r\n" before a position became one character.
        places = places + np.searchsorted(pairs - np.arange(len(pairs)), places)
    return places
