"""The guard: given what has been written, which tokens may not come next."""

from collections.abc import Iterable
from functools import cached_property, partial
from itertools import pairwise
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike

from memindex._core import Batch
from memindex._core import guard as native
from memindex.base.arguments import whole_number
from memindex.base.arrays import Ints, Tokens
from memindex.errors import ArgumentError, Error
from memindex.guard.copies import CopyFinder
from memindex.guard.history import History
from memindex.guard.lookahead import Logits, Lookahead
from memindex.guard.spellings import compile_terms, visible_bytes
from memindex.guard.stream import StreamFilter
from memindex.guard.terms import TermSource, as_terms
from memindex.index.api import DEFAULT_MIN_LENGTH, Index
from memindex.index.opening import Location
from memindex.opening import shared_index
from memindex.text import load_tokenizer

Tensor = TypeVar("Tensor")

_LAST_RESORT = -1e4
"""The score of a forced end. It is low, so that a beam that can go on is preferred."""


class Guard:
    """Keeps `terms`, and copies of more than `max_copy` tokens of `index`, out of a model's output.

    It is a transformers logits processor; other engines call `apply` or `banned`. One guard serves
    any number of batches and threads. The prompt counts as part of the text.

    `tokenizer` is the model's. `allow` lists words that hold a term and are wanted all the
    same. Text that the corpus holds fewer than `min_count` times may be copied. Near the limit,
    the `candidates` best tokens are checked and the rest are banned.
    """

    def __init__(
        self,
        tokenizer: object,
        index: Index | Location | None = None,
        max_copy: int = DEFAULT_MIN_LENGTH - 1,
        terms: TermSource | None = None,
        *,
        allow: Iterable[str] = (),
        min_count: int = 1,
        candidates: int = 32,
    ) -> None:
        self.terms = as_terms(() if terms is None else terms, allow)
        self.max_copy = whole_number("max_copy", max_copy, 1)
        self.min_count = whole_number("min_count", min_count, 1)
        self._candidates = whole_number("candidates", candidates, 1)
        if index is None and not self.terms.banned:
            raise ArgumentError("a guard needs an index or at least one term")
        self.index = None if index is None else shared_index(index)
        self.tokenizer = load_tokenizer(tokenizer)
        self._tokens = visible_bytes(self.tokenizer)
        self._vocabulary = native.ModelVocabulary(self._tokens)
        self._matcher = None
        if self.terms.banned:
            self._matcher = compile_terms(self.terms, self._tokens, self._vocabulary)
        self._history = History()
        self._finder = None
        if self.index is not None:
            self._finder = CopyFinder(self.index, self.tokenizer, self.max_copy, self.min_count)

    def __reduce__(self) -> tuple[Any, ...]:
        make = partial(Guard, min_count=self.min_count, candidates=self._candidates)
        return make, (self.tokenizer, self.index, self.max_copy, self.terms)

    def __call__(self, input_ids: Any, scores: Tensor) -> Tensor:
        """`apply`, for torch tensors on any device."""
        tensor: Any = scores
        if not hasattr(tensor, "detach"):
            return cast(Tensor, self.apply(input_ids, tensor))
        import torch

        masked = self.apply(input_ids.cpu().numpy(), tensor.detach().float().cpu().numpy())
        return cast(Tensor, torch.from_numpy(masked).to(tensor))

    def apply(self, contexts: Iterable[ArrayLike] | ArrayLike, scores: ArrayLike) -> Logits:
        """A copy of `scores`, one row a context, with minus infinity for each banned token.

        A row in which nothing is left gets the end-of-sequence token.
        """
        masked = _copy_of(scores)
        self._mask(contexts, masked, ranked=True)
        for row in np.flatnonzero(masked.max(axis=1) == -np.inf):
            end = self.tokenizer.eos_id
            if end is None or end >= masked.shape[1]:
                raise Error(
                    f"every token is banned, and {self.tokenizer.name} has no end-of-sequence token"
                )
            masked[row, end] = _LAST_RESORT
        return masked

    def banned(self, context: ArrayLike, scores: ArrayLike | None = None) -> Ints:
        """The ids that may not follow `context`, ascending. If that is all of them, stop.

        With no `scores` to rank them, every token is checked near the limit of a copy, which is
        slow and takes a second call to the index.
        """
        if scores is None:
            masked = np.zeros((1, len(self._tokens)), np.float32)
        else:
            masked = _copy_of(np.asarray(scores)[None])
        self._mask([context], masked, ranked=scores is not None)
        return np.flatnonzero(masked[0] == -np.inf)

    def filter(self, prompt: str = "", *, redact: bool = False) -> StreamFilter:
        """A filter for one stream of text, where there is no hook into decoding."""
        return StreamFilter(self._matcher, self._finder, prompt, redact)

    def redact(self, text: str, prompt: str = "") -> str:
        """A finished text, with a mark in place of each term and of the rest of each copy."""
        return "".join(self.filter(prompt, redact=True).run([text]))

    def _mask(self, contexts: Any, scores: Logits, ranked: bool) -> None:
        rows = _rows(contexts)
        if len(rows) != len(scores):
            raise ArgumentError(f"{len(rows)} contexts came with {len(scores)} rows of scores")
        states = self._history.states(rows)
        if self._matcher is not None:
            for ids, state, line in zip(rows, states, scores, strict=True):
                banned = self._matcher.banned(ids, state.prompt)
                if len(line) < len(self._tokens):
                    banned = banned[banned < len(line)]
                line[banned] = -np.inf
        if self._lookahead is not None and rows:
            self._lookahead.mask(rows, states, scores, ranked)

    @cached_property
    def _lookahead(self) -> Lookahead | None:
        """Made on first use, since it tokenizes the vocabulary and a filter has no need of it."""
        if self._finder is None:
            return None
        return Lookahead(self._finder, self._tokens, self._vocabulary, self._candidates)


def _rows(contexts: Any) -> list[Tokens]:
    batch = Batch(np.asarray(contexts) if hasattr(contexts, "__array__") else contexts)
    tokens = batch.tokens
    return [tokens[start:stop] for start, stop in pairwise(batch.offsets.tolist())]


def _copy_of(scores: ArrayLike) -> Logits:
    scores = np.asarray(scores)
    if scores.ndim != 2 or not scores.shape[1] or scores.dtype.kind not in "fiu":
        raise ArgumentError("scores must be numbers: a row for each context, a column for each id")
    return scores.astype(np.result_type(scores.dtype, np.float32), order="C")
