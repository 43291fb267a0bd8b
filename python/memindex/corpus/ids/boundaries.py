"""Dropping separators and padding from batches, with whole-array operations."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from memindex.base.arrays import Ints
from memindex.corpus.batch import DocumentBatch, Ids
from memindex.errors import InputError


def continuing(batches: Iterable[DocumentBatch]) -> Iterator[tuple[DocumentBatch, bool]]:
    """Each batch, and whether its first document began in the batch before."""
    continues = False
    for batch in batches:
        yield batch, continues
        continues = batch.unfinished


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


def edge_runs(
    batch: DocumentBatch, token: int, continues: bool = False
) -> tuple[Ints, NDArray[np.bool_]]:
    """The positions of `token`, and which lie in a run that starts or ends a document."""
    positions = np.flatnonzero(batch.tokens == token)
    before = np.searchsorted(positions, batch.offsets)
    document = np.repeat(np.arange(len(batch.rows)), np.diff(before))
    # Along a run, position minus rank is constant; so it is enough to compare with the edges.
    others = positions - np.arange(len(positions))
    others_before = batch.offsets - before
    leading = others == others_before[document]
    trailing = others == others_before[document + 1]
    if continues:
        leading &= document > 0
    if batch.unfinished:
        trailing &= document < len(batch.rows) - 1
    return positions, leading | trailing


def trim(batch: DocumentBatch, token: int, continues: bool = False) -> DocumentBatch:
    """Drop runs of `token` from both ends of every document."""
    positions, at_edge = edge_runs(batch, token, continues)
    return drop(batch, positions[at_edge])


def without_headers(batches: Iterable[DocumentBatch], size: int) -> Iterator[DocumentBatch]:
    """Drop the first `size` values of every document. The first must have all its bits set."""
    for batch, continues in continuing(batches):
        starts = batch.offsets[continues:-1]
        wrong = np.diff(batch.offsets[continues:]) < size
        if not wrong.any():
            wrong = batch.tokens[starts] != np.iinfo(batch.tokens.dtype).max
        if wrong.any():
            row = batch.rows[continues + wrong.argmax()]
            raise InputError(f"{batch.source}, row {row}: its offset does not point at a separator")
        yield drop(batch, (starts[:, None] + np.arange(size)).ravel())


class Divider:
    """Cuts rows at marked tokens, which are dropped. Each piece keeps the label of its row."""

    def __init__(self) -> None:
        self._row_goes_on = False
        self._piece_goes_on = False

    def divide(self, batch: DocumentBatch, marks: Ints) -> Iterator[DocumentBatch]:
        continues, self._row_goes_on = self._row_goes_on, batch.unfinished
        if not len(marks) and self._piece_goes_on == continues:
            self._piece_goes_on = batch.unfinished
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
        if continues:
            keep[0] = self._piece_goes_on or offsets[1] > 0
        self._piece_goes_on = batch.unfinished and bool(keep[-1])
        if keep.any():
            kept = np.append(offsets[:-1][keep], offsets[-1])
            divided = batch.relabel(rows[keep], without(batch.tokens, marks), kept)
            yield replace(divided, unfinished=self._piece_goes_on)
