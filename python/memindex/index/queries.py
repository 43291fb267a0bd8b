"""From what callers pass, ids or text, to a `Batch`; and from token ranges back to characters."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from memindex._core import Batch
from memindex.base.arrays import Ints
from memindex.errors import ArgumentTypeError

if TYPE_CHECKING:
    from memindex.text import Tokenizer

Query: TypeAlias = str | Sequence[int] | ArrayLike
Queries: TypeAlias = Iterable[Query] | ArrayLike | Batch

_GROUP = 1 << 15
"""Queries taken from a generator at a time, so that it is never held whole."""


class Packed(NamedTuple):
    """A batch, with the queries that it came from if any was text."""

    batch: Batch
    queries: Sequence[Any] | None = None


def pack(queries: Queries, tokenizer: Callable[[], "Tokenizer"], threads: int | None) -> Packed:
    if isinstance(queries, Batch):
        return Packed(queries)
    if hasattr(queries, "__array__"):
        queries = np.asarray(queries)
        if queries.dtype == np.uint32 and queries.ndim == 2:
            offsets = np.arange(len(queries) + 1) * queries.shape[1]
            return Packed(Batch.from_arrays(queries.ravel(), offsets))
        if queries.dtype.kind not in "OUT":
            return Packed(Batch(queries))
    if isinstance(queries, str | bytes) or not isinstance(queries, Iterable):
        raise ArgumentTypeError("expected many queries: put a single one in a list")
    items: list[Any] = list(queries)
    texts = [item for item in items if isinstance(item, str)]
    if not texts:
        return Packed(Batch(items))
    tokens, offsets = tokenizer().encode_batch(texts, threads=threads)
    if len(texts) == len(items):
        return Packed(Batch.from_arrays(tokens, offsets), items)
    encoded = iter(np.split(tokens, offsets[1:-1]))
    return Packed(Batch([next(encoded) if isinstance(q, str) else q for q in items]), items)


def groups(queries: Queries) -> Iterator[Queries]:
    """A generator in bounded groups; anything else, which is in memory already, as it is."""
    if isinstance(queries, Iterator):
        while len(group := list(islice(queries, _GROUP))) == _GROUP:
            yield group
        yield group
    else:
        yield queries


def char_ranges(
    tokenizer: "Tokenizer", packed: Packed, query: Ints, start: Ints, length: Ints
) -> tuple[Ints, Ints]:
    """Character ranges of token ranges that are ordered by `query`; -1 where it is not text."""
    texts, batch = packed.queries or (), packed.batch
    stop = start + length
    return tokenizer.char_ranges_batch(texts, batch.tokens, batch.offsets, query, start, stop)
