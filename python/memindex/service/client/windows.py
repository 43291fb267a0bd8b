"""Scanning a query that is too long for one request, or has too many spans for one response."""

from collections.abc import Callable, Iterator

import numpy as np

from memindex._core import Batch, maximal_spans
from memindex.base.arrays import Ints, Tokens
from memindex.errors import ArgumentError
from memindex.index.queries import Encoded
from memindex.index.spellings import Columns

Scan = Callable[[Batch, int], Columns]
"""Takes queries and a `min_length`."""


def scan_in_windows(scan: Scan, batch: Batch, min_length: int, window: int) -> Columns:
    """What `scan` would give, though it is never sent a query of over `window` tokens."""
    if batch.size <= window or np.diff(batch.offsets).max() <= window:
        return scan(batch, min_length)
    queries = Encoded(batch).tokens(range(len(batch)))
    parts = [scan(Batch(ids if len(ids) <= window else () for ids in queries), min_length)]
    for number, ids in enumerate(queries):
        if len(ids) > window:
            for start, length in _windows(scan, number, ids, min(min_length, window // 2), window):
                kept = length >= min_length
                parts.append((np.full(kept.sum(), number), start[kept], length[kept]))
    # A span that a window cut short lies inside the whole one, which another window found.
    return maximal_spans(*map(np.concatenate, zip(*parts, strict=True)))


def _windows(
    scan: Scan, number: int, ids: Tokens, min_length: int, window: int
) -> Iterator[tuple[Ints, Ints]]:
    """The starts and lengths of spans, in windows that overlap so that each is whole in one."""
    first = 0
    while True:
        _, start, length = scan(Batch.of_one(ids[first : first + window]), min_length)
        yield start + first, length
        if first + window >= len(ids):
            return
        # The next window starts with the match that this one's end may have cut.
        is_cut = len(start) and start[-1] + length[-1] == window
        step = int(start[-1]) if is_cut else window - min_length + 1
        if step < window // 2:
            raise ArgumentError(
                f"query {number} has a match of over {window // 2:,} tokens, which is past the "
                "server's limit: open the index's folder instead"
            )
        first += step
