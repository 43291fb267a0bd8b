"""Seeded queries, as 2-D arrays with a query a row."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from bench.data import TokenFile, heldout_file, token_file

WORKLOADS = ("generated", "held-out", "copied")
QUERY_TOKENS = 512

_PIECE = 12
_PLANTED = 150
_PLANTED_EVERY = 10


def passages(
    source: TokenFile, count: int, length: int, random: np.random.Generator
) -> NDArray[np.uint32]:
    """Windows drawn evenly from all those that lie inside a document."""
    room = np.maximum(np.diff(source.offsets) - length, 0)
    ends = room.cumsum()
    drawn = random.integers(ends[-1], size=count)
    document = np.searchsorted(ends, drawn, side="right")
    starts = source.offsets[document] + drawn - (ends - room)[document]
    return np.asarray(sliding_window_view(source.flat, length)[starts], np.uint32)


def workload(
    kind: str,
    corpus: str,
    count: int,
    seed: int = 0,
    length: int = QUERY_TOKENS,
    tokenizer: str = "gpt2",
) -> NDArray[np.uint32]:
    """`count` queries of one of three kinds.

    generated: held-out 12-token pieces spliced together, with a 150-token passage of the corpus
        planted in every tenth query. As in a model's output, only short runs match.
    held-out: passages of documents that the corpus lacks, though it shares boilerplate with them.
    copied: passages of the corpus.
    """
    random = np.random.default_rng([seed, WORKLOADS.index(kind)])
    indexed, heldout = token_file(corpus, tokenizer), heldout_file(corpus, tokenizer)
    if kind != "generated":
        return passages(indexed if kind == "copied" else heldout, count, length, random)
    pieces = passages(heldout, count * -(-length // _PIECE), _PIECE, random)
    queries = np.ascontiguousarray(pieces.reshape(count, -1)[:, :length])
    targets, size = queries[::_PLANTED_EVERY], min(_PLANTED, length)
    places = random.integers(length - size + 1, size=(len(targets), 1)) + np.arange(size)
    np.put_along_axis(targets, places, passages(indexed, len(targets), size, random), axis=1)
    return queries
