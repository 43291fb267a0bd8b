"""The corpus as an n-gram model: which tokens follow a query, and how often."""

from functools import reduce
from itertools import pairwise

import numpy as np

from memindex._core import Batch, Searcher
from memindex.base.arrays import Ints, Tokens
from memindex.index.backend import Operation
from memindex.index.operations.base import Searchable, cancel, query_method
from memindex.index.queries import Queries, Query
from memindex.index.results import Scores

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
CONTEXT_LENGTH: Operation[Batch, Ints] = Operation(
    "ContextLength",
    "context_lengths",
    Searcher.context_lengths,
    lambda answers: reduce(np.maximum, answers),
    columns=("lengths",),
)


def _of_longest_contexts(answers: list[tuple[Ints, Ints, Ints]]) -> tuple[Ints, Ints, Ints]:
    lengths, context_counts, counts = map(np.stack, zip(*answers, strict=True))
    longest = lengths.max(axis=0)
    has_it = lengths == longest
    return longest, context_counts.sum(axis=0, where=has_it), counts.sum(axis=0, where=has_it)


INFINIGRAM: Operation[Batch, tuple[Ints, Ints, Ints]] = Operation(
    "Infinigram",
    "infinigram_batch",
    Searcher.infinigram,
    _of_longest_contexts,
    columns=("context_length", "context_count", "count"),
)


class NextTokenMethods(Searchable):
    @query_method
    def infinigram(self, tokens: Query) -> Scores:
        """For each token, how often it follows the longest run before it that has a next token."""
        if isinstance(tokens, str):
            return self.infinigram_batch((tokens,))[0]
        return Scores(*self.backend.searches[INFINIGRAM](self._batch_of_ids(tokens), cancel()))

    @query_method
    def infinigram_batch(self, queries: Queries) -> list[Scores]:
        batch = self._encode(queries).batch
        columns = self.backend.searches[INFINIGRAM](batch, cancel())
        bounds = pairwise(batch.offsets.tolist())
        return [Scores(*(column[start:stop] for column in columns)) for start, stop in bounds]

    @query_method
    def context_lengths(self, queries: Queries) -> Ints:
        """For each query, the length of its longest suffix that has a next token."""
        return self.backend.searches[CONTEXT_LENGTH](self._encode(queries).batch, cancel())

    @query_method
    def next_tokens(self, tokens: Query, *, backoff: bool = False) -> tuple[Tokens, Ints]:
        """The ids that follow the query in the corpus, ascending, and how often each does.

        With `backoff`, those that follow its longest suffix that has a next token.
        """
        if backoff or isinstance(tokens, str):
            return self.next_tokens_batch((tokens,), backoff=backoff)[0]
        return self.backend.searches[NEXT_TOKENS](self._batch_of_ids(tokens), cancel())[:2]

    @query_method
    def next_tokens_batch(
        self, queries: Queries, *, backoff: bool = False
    ) -> list[tuple[Tokens, Ints]]:
        batch = self._encode(queries).batch
        if backoff:
            tokens, lengths = batch.tokens, self.backend.searches[CONTEXT_LENGTH](batch, cancel())
            ends = zip(batch.offsets[1:].tolist(), lengths.tolist(), strict=True)
            batch = Batch(tokens[end - length : end] for end, length in ends)
        ids, counts, offsets = self.backend.searches[NEXT_TOKENS](batch, cancel())
        return [(ids[start:stop], counts[start:stop]) for start, stop in pairwise(offsets.tolist())]
