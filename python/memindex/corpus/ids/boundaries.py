"""Dropping separators and padding from batches, with whole-array operations."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from memindex.base.arrays import Ints
from memindex.corpus.batch import DocumentBatch, Ids


def without(tokens: Ids, positions: Ints) -> Ids:
    if not len(positions):
        return tokens
    if len(positions) < len(tokens) // 512:  # copying stretches beats testing each token
        edges = pairwise([-1, *positions.tolist(), len(tokens)])
        return np.concatenate([tokens[before + 1 : after] for before, after in edges])
    keep = np.ones(len(tokens), bool)
    keep[positions] = False
    return tokens[keep]


def drop(batch: DocumentBatch, positions: Ints) -> DocumentBatch:
    """The batch without the tokens at these ascending positions."""
    offsets = batch.offsets - np.searchsorted(positions, batch.offsets)
    return replace(batch, tokens=without(batch.tokens, positions), offsets=offsets)


def edge_runs(batch: DocumentBatch, token: int) -> tuple[Ints, NDArray[np.bool_]]:
    """The positions of `token`, and which lie in a run that starts or ends a document."""
    positions = np.flatnonzero(batch.tokens == token)
    before = np.searchsorted(positions, batch.offsets)
    document = np.repeat(np.arange(len(batch.rows)), np.diff(before))
    # Along a run, position minus rank is constant; so it is enough to compare with the edges.
    others = positions - np.arange(len(positions))
    others_before = batch.offsets - before
    leading = others == others_before[document]
    trailing = others == others_before[document + 1]
    if batch.continues:
        leading &= document > 0
    if batch.unfinished:
        trailing &= document < len(batch.rows) - 1
    return positions, leading | trailing


def trim(batch: DocumentBatch, token: int) -> DocumentBatch:
    """Drop runs of `token` from both ends of every document."""
    positions, at_edge = edge_runs(batch, token)
    return drop(batch, positions[at_edge])


def drop_headers(batch: DocumentBatch, size: int) -> DocumentBatch:
    """Drop the first `size` tokens of every document, each of which has at least that many."""
    starts = batch.offsets[int(batch.continues) : -1]
    return drop(batch, (starts[:, None] + np.arange(size)).ravel())


class Divider:
    """Cuts rows at marked tokens, which are dropped. Each piece keeps the label of its row."""

    def __init__(self) -> None:
        self._open = False  # whether the last piece ran to the end of its batch

    def divide(self, batch: DocumentBatch, marks: Ints) -> Iterator[DocumentBatch]:
        if not len(marks) and (self._open or not batch.continues):
            self._open = True
            yield batch
            return
        starts = np.concatenate([batch.offsets[:-1], marks + 1])
        rows = np.concatenate(
            [np.arange(len(batch.rows)), np.searchsorted(batch.offsets, marks, side="right") - 1]
        )
        order = np.lexsort((starts, rows))
        starts, rows = starts[order], rows[order]
        offsets = np.append(starts, batch.offsets[-1])
        offsets -= np.searchsorted(marks, offsets)
        # Runs of marks are padding, not empty documents; a row that was empty stays one.
        keep = (np.diff(offsets) > 0) | (np.diff(batch.offsets) == 0)[rows]
        continues = batch.continues and self._open and bool(keep[0])
        self._open = bool(keep[-1])
        if keep.any():
            kept = np.append(offsets[:-1][keep], offsets[-1])
            divided = batch.relabel(rows[keep], without(batch.tokens, marks), kept)
            yield replace(divided, continues=continues)
