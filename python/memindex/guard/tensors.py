"""One step's contexts and scores, in NumPy or torch.

Both stay on their device. The last ids of each context and a few of the best ids come down, and
banned ids go up. Nothing here loops over rows.
"""

from collections.abc import Callable, Iterator, Sequence
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from memindex._core import Batch
from memindex.base.arrays import Ints
from memindex.errors import ArgumentError, ArgumentTypeError
from memindex.guard.corpus import Ragged

ALL = slice(None)

_LAST_RESORT = -1e4
"""The score of a forced end. It is low, so that a beam that can go on is preferred."""

_SAMPLED_COLUMNS = 8


def is_torch(value: object) -> bool:
    return hasattr(value, "detach")


def on_host(array: Any) -> NDArray[Any]:
    return np.asarray(array.cpu() if is_torch(array) else array)


def ragged(rows: Any) -> Ragged:
    batch = Batch(on_host(rows) if is_torch(rows) else rows)
    return batch.tokens, batch.offsets


def cut(sequences: Sequence[Any], count: int, rows: Any = ALL) -> Iterator[Any]:
    """The last `count` items of those rows."""
    chosen = sequences if rows is ALL else map(sequences.__getitem__, rows)
    return map(itemgetter(slice(-count, None)), chosen)


class Contexts(NamedTuple):
    """The sequences of a batch, each with its prompt."""

    lengths: Ints
    ends: Callable[[int, Any], Ragged]
    """Gives the last so many ids of some rows: a list of them, or `ALL`."""

    @staticmethod
    def of(given: Any) -> "Contexts":
        """From a table of ids, or from any number of sequences."""
        if getattr(given, "ndim", None) == 2:
            return Contexts(
                np.full(len(given), given.shape[1]),
                lambda count, rows: ragged(given[rows, -count:]),
            )
        try:
            listed = list(given)
            lengths = np.fromiter(map(len, listed), np.int64)
        except TypeError:
            raise ArgumentTypeError("contexts must be many sequences of ids") from None
        if listed and is_torch(listed[0]):
            listed = list(map(on_host, listed))
        return Contexts(lengths, lambda count, rows: ragged(cut(listed, count, rows)))


class Scores:
    """A row for each context, and a column for each id. Banning changes `table` in place."""

    def __init__(self, given: Any, *, in_place: bool, is_ranked: bool = True) -> None:
        if is_torch(given):
            is_float, table = given.is_floating_point(), given if in_place else given.clone()
        else:
            table = np.asarray(given)
            if not in_place and table.dtype.kind in "fiu":
                table = table.astype(np.result_type(table.dtype, np.float32), order="C")
            elif in_place and not (isinstance(given, np.ndarray) and given.flags.writeable):
                raise ArgumentError("in_place needs the scores as one tensor or writable array")
            is_float = table.dtype.kind == "f"
        if table.ndim != 2 or not table.shape[1] or not is_float:
            raise ArgumentError(
                "scores must be real numbers: a row for each context, a column for each id"
            )
        self.table: Any = table
        self.width, self.is_ranked = table.shape[1], is_ranked
        self._spared_rows = np.empty(0, np.int64)

    def best(self, rows: Ints, count: int) -> Ragged:
        """Of each row, the best ids that are not banned. The first is greedy decoding's."""
        table = self.table if len(rows) == len(self.table) else self.table[self._indices(rows)]
        count, first = min(count, self.width), table.argmax(1)[:, None]
        if is_torch(table):
            import torch

            if count > 1:
                first = torch.cat((first, table.topk(count, sorted=False).indices), 1)
            ids = on_host(first.masked_fill(table.gather(1, first) == -np.inf, -1))
        else:
            if count > 1:
                first = np.hstack((first, table.argpartition(-count)[:, -count:]))
            ids = np.where(np.take_along_axis(table, first, 1) == -np.inf, -1, first)
        left = ids >= 0
        return ids[left].astype(np.uint32), np.append(0, left.sum(axis=1).cumsum())

    def ban(
        self, pairs: Ints, shared: Sequence[tuple[Ints, Ints]], rows: Ints, spared: Ints
    ) -> None:
        """As Rust's `Bans`. Pairs come as all their rows, and then all their ids."""
        table, kept = self.table, None
        if len(spared):
            self._spared_rows = spared[: len(spared) // 2]
            places = tuple(self._indices(spared).reshape(2, -1))
            kept = table[places]
        if len(pairs):
            table[tuple(self._indices(pairs).reshape(2, -1))] = -np.inf
        for its_rows, ids in shared:
            table[self._indices(its_rows)[:, None], self._indices(ids)] = -np.inf
        if len(rows):
            table[self._indices(rows)] = -np.inf
        if kept is not None:
            table[places] = kept

    def exhausted(self) -> Ints:
        """The rows in which every id is banned. A look at a few columns clears most rows."""
        sample = self.table[:, self.width // 2 :][:, :_SAMPLED_COLUMNS]
        is_clear = on_host((sample != -np.inf).any(1))
        is_clear[self._spared_rows] = True
        rows = np.flatnonzero(~is_clear)
        return rows[np.diff(self.best(rows, 1)[1]) == 0] if len(rows) else rows

    def end(self, rows: Ints, end_id: int | None) -> bool:
        """Leave these rows nothing but the end of the sequence. False if there is no such id."""
        self.table[self._indices(rows)] = -np.inf
        if has_end := end_id is not None and end_id < self.width:
            self.table[self._indices(rows), end_id] = _LAST_RESORT
        return has_end

    def _indices(self, numbers: Ints) -> Any:
        if not is_torch(self.table):
            return numbers
        import torch

        return torch.from_numpy(numbers).to(self.table.device)
