"""Which tokens of generations their prompts supply."""

from collections.abc import Sequence
from typing import cast

import numpy as np
from numpy.typing import NDArray

from memindex._core import Batch
from memindex._core import audit as loops
from memindex.audit.evidence.exact import Searched
from memindex.audit.evidence.vocabulary import vocabulary_of
from memindex.audit.generations import EarlierTurns, Prompt
from memindex.base.arrays import Ints, Tokens
from memindex.index.api import Index

_JOINED_TOKENS = 12
"""The tokens of a prompt's end, and of its generation's start, that are looked up together."""


def find_echo(
    index: Index, searched: Searched, numbers: Ints, min_length: int
) -> NDArray[np.bool_]:
    """A flag for each token of the batch. Only the generations with these numbers are examined."""
    batch = searched.encoded.batch
    echo = np.zeros(batch.size, np.bool_)
    if not len(numbers):
        return echo
    given = [searched.generations[number].prompt for number in numbers.tolist()]
    tokens, starts, stops = _encoded(index, given)

    def mark(rows: Ints, continue_prompts: bool) -> Ints:
        prompts, generations = (tokens, starts[rows], stops[rows]), (batch.tokens, batch.offsets)
        vocabulary = vocabulary_of(index.tokenizer)
        has_echo = loops.mark_echo(
            vocabulary, generations, numbers[rows], prompts, min_length, continue_prompts, echo
        )
        return rows[has_echo]

    if len(rows := mark(np.flatnonzero(stops > starts), False)):
        tails = np.maximum(starts, stops - _JOINED_TOKENS)[rows].tolist(), stops[rows].tolist()
        heads = searched.encoded.tokens(numbers[rows].tolist())
        joined = [
            np.concatenate((tokens[start:stop], head[:_JOINED_TOKENS]))
            for start, stop, head in zip(*tails, heads, strict=True)
        ]
        mark(rows[_occur(index, joined)], True)
    return echo


def _occur(index: Index, joined: list[Tokens]) -> NDArray[np.bool_]:
    """Whether each generation follows its prompt in the corpus too."""
    found = index.count_batch(Batch(joined)) > 0
    if tokenizer := index.tokenizer:
        # The two were tokenized apart, so the corpus may have other tokens where they meet.
        respelled = [tokenizer.encode(tokenizer.decode(ids))[1:-1] for ids in joined]
        found |= index.count_batch(respelled) > 0
    return found


def _encoded(index: Index, prompts: list[Prompt]) -> tuple[Tokens, Ints, Ints]:
    """Tokens, and where each prompt starts and stops in them.

    A conversation is there once, or a long one would take quadratic time.
    """
    tokenizer = index.tokenizer
    if tokenizer and set(map(type, prompts)) == {str}:  # the usual case, with no loop in Python
        batch = index.encode(cast("list[str]", prompts)).batch
        return batch.tokens, batch.offsets[:-1], batch.offsets[1:]
    pieces: list[str | Tokens] = []
    firsts, stops = [], []
    shared: object = None
    first = done = 0
    for prompt in prompts:
        parts: Sequence[str | Tokens]
        if isinstance(prompt, EarlierTurns):
            parts, count = prompt.turns, prompt.count
        else:
            parts = prompt if isinstance(prompt, list) else () if prompt is None else (prompt,)
            count = len(parts)
        if parts is not shared or count < done:
            shared, first, done = parts, len(pieces), 0
        for part in parts[done:count]:
            if not isinstance(part, str):
                pieces.append(tokenizer.decode(part) if tokenizer and tokenizer.fold else part)
            elif part and tokenizer:
                pieces += ("\n", part) if len(pieces) > first else (part,)
        done = count
        firsts.append(first)
        stops.append(len(pieces))
    batch = index.encode(pieces).batch
    offsets = batch.offsets
    return batch.tokens, offsets[firsts], offsets[stops]
