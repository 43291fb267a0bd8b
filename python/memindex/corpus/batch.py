"""What every reader yields and every shard writer takes."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from memindex.base.arrays import Ints

Ids = NDArray[np.integer[Any]]
"""Token ids in whatever width the file has."""

_Label = TypeVar("_Label")


@dataclass(frozen=True)
class DocumentBatch:
    """Consecutive documents of one source: number i is `tokens[offsets[i]:offsets[i + 1]]`.

    A batch has a bounded size, so a long document arrives in several.
    """

    tokens: Ids
    offsets: Ints
    source: str
    rows: Ints
    ids: list[str | None] | None = None
    metadata: list[bytes | None] | None = None
    """A JSON object for each document."""
    unfinished: bool = False
    """The last document goes on as the first of the next batch, if the stream has another.

    That part has the same label, and may be empty.
    """

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, documents: slice) -> "DocumentBatch":
        """Some consecutive documents. Their tokens are not copied."""
        first, last, _ = documents.indices(len(self))
        if last - first == len(self) and not self.offsets[0]:
            return self
        start = self.offsets[first]
        return replace(
            self,
            tokens=self.tokens[start : self.offsets[last]],
            offsets=self.offsets[first : last + 1] - start,
            rows=self.rows[documents],
            ids=self.ids and self.ids[documents],
            metadata=self.metadata and self.metadata[documents],
            unfinished=self.unfinished and last == len(self),
        )

    def document(self, number: int) -> Ids:
        return self.tokens[self.offsets[number] : self.offsets[number + 1]]

    def with_tokens(self, tokens: Ids, *, unfinished: bool) -> "DocumentBatch":
        """A batch of one document, with other tokens under the same label."""
        offsets = np.array([0, len(tokens)])
        return replace(self, tokens=tokens, offsets=offsets, unfinished=unfinished)

    def relabel(self, documents: Ints, tokens: Ids, offsets: Ints) -> "DocumentBatch":
        """A batch of other tokens, in which document i has the label of `documents[i]` here."""
        return replace(
            self,
            tokens=tokens,
            offsets=offsets,
            rows=self.rows[documents],
            ids=_take(self.ids, documents),
            metadata=_take(self.metadata, documents),
        )

    def cut(
        self, size: int, read: Callable[[int, int], Ids] | None = None
    ) -> Iterator["DocumentBatch"]:
        """The same documents in batches of at most `size` tokens. Only longer ones are divided.

        With `read`, `tokens` is not used: `offsets` are places in a file, and `read(start, stop)`
        gives the tokens there.
        """
        if read is None and len(self) and len(self.tokens) <= size:
            yield self
            return
        read = read or (lambda start, stop: self.tokens[start:stop])
        first = 0
        while first < len(self):
            start = int(self.offsets[first])
            fitting = int(np.searchsorted(self.offsets, start + size, side="right")) - 1
            last = max(fitting, first + 1)
            batch, stop = self[first:last], int(self.offsets[last])
            while stop - start > size:
                yield batch.with_tokens(read(start, start + size), unfinished=True)
                start += size
                batch = replace(batch, offsets=np.array([0, stop - start]))
            yield replace(batch, tokens=read(start, stop))
            first = last


def offsets_of(lengths: Ids | list[int]) -> Ints:
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, dtype=np.int64, out=offsets[1:])
    return offsets


def _take(labels: list[_Label] | None, documents: Ints) -> list[_Label] | None:
    return None if labels is None else [labels[i] for i in documents.tolist()]
