"""The tokens that follow a query in the corpus."""

from itertools import pairwise

import numpy as np

from memindex._core import Batch, Searcher
from memindex.base.arrays import Ints, Tokens
from memindex.index.backend import Operation
from memindex.index.operations.base import Searchable, cancel, query_method
from memindex.index.queries import Queries, Query

Following = tuple[Tokens, Ints, Ints]
"""Ids, their counts, and the offsets that divide both among the queries."""


def _add_counts(answers: list[Following]) -> Following:
    # Each row gets the key `query << 32 | id`, so one sort groups equal rows of all queries.
    firsts = np.arange(len(answers[0][2]), dtype=np.int64) << 32
    pooled = [np.repeat(firsts[:-1], np.diff(offsets)) | ids for ids, _, offsets in answers]
    keys, places = np.unique(np.concatenate(pooled), return_inverse=True)
    totals = np.zeros(len(keys), np.int64)
    np.add.at(totals, places, np.concatenate([counts for _, counts, _ in answers]))
    return keys.astype(np.uint32), totals, np.searchsorted(keys, firsts)


NEXT_TOKENS: Operation[Batch, Following] = Operation(
    "NextTokens", "next_tokens_batch", Searcher.next_tokens, _add_counts, open_ended=lambda _: True
)


class NextTokenMethods(Searchable):
    @query_method
    def next_tokens(self, tokens: Query) -> tuple[Tokens, Ints]:
        """The ids that follow the query in the corpus, ascending, and how often each does."""
        if isinstance(tokens, str):
            return self.next_tokens_batch((tokens,))[0]
        return self.backend.searches[NEXT_TOKENS](self._batch_of_ids(tokens), cancel())[:2]

    @query_method
    def next_tokens_batch(self, queries: Queries) -> list[tuple[Tokens, Ints]]:
        batch = self._encode(queries).batch
        ids, counts, offsets = self.backend.searches[NEXT_TOKENS](batch, cancel())
        return [(ids[start:stop], counts[start:stop]) for start, stop in pairwise(offsets.tolist())]
