"""What the operations have in common."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from memindex._core import Batch, Cancellation
from memindex.base.arrays import Ints
from memindex.index.queries import Packed, char_ranges
from memindex.service.limits import Limits
from memindex.service.server.decoding import Request, gather
from memindex.service.server.snapshots import Snapshot


class Search:
    """Requests of one kind, with equal settings, that are answered together."""

    def __init__(
        self, requests: Sequence[Request], snapshot: Snapshot, limits: Limits, cancel: Cancellation
    ) -> None:
        self.requests = requests
        self.snapshot = snapshot
        self.backend = snapshot.backend
        self.limits = limits
        self.cancel = cancel
        self.tokens = 0
        self._packed: Packed
        self._bounds: list[int]

    def read_queries(self) -> Batch:
        """The queries of all the requests, as one `Batch`."""
        self._packed, self._bounds = gather(self.requests, self.snapshot, self.limits)
        self.tokens = self._packed.batch.size
        return self._packed.batch

    def shares(self) -> Iterator[slice]:
        """Each request's queries in that batch."""
        return (slice(first, stop) for first, stop in pairwise(self._bounds))

    def span_shares(self, query: Ints) -> Iterator[slice]:
        """Each request's rows in a table that is ordered by `query`."""
        bounds = np.searchsorted(query, self._bounds).tolist()
        return (slice(first, stop) for first, stop in pairwise(bounds))

    def has_text(self, share: slice) -> bool:
        queries = self._packed.queries
        return bool(queries and any(isinstance(query, str) for query in queries[share]))

    def characters(self, query: Ints, start: Ints, length: Ints) -> tuple[list[int], list[int]]:
        """The character ranges of these matches, or nothing if no query was text."""
        if not self._packed.queries:
            return [], []
        tokenizer = self.snapshot.index.require_tokenizer()
        char_start, char_end = char_ranges(tokenizer, self._packed, query, start, length)
        return char_start.tolist(), char_end.tolist()


@dataclass(frozen=True, eq=False)
class Operation:
    """One method of the service."""

    name: str
    request: Any
    run: Callable[..., list[Any]]
    """Takes a `Search` and the settings, and gives a response for each request."""
    settings: Callable[[Any], tuple[int, ...]] = lambda _: ()
    open_ended: Callable[[Any], bool] = lambda _: False
    """Whether the work depends on the corpus, and so may be large even if the request is small."""
