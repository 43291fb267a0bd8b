"""What `remove` tells its caller."""

import json
import zlib
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, Literal, NamedTuple


class Selected(NamedTuple):
    document: int
    source: str
    row: int
    id: str | None


class Chunk(NamedTuple):
    """Some selected documents, compressed."""

    size: int
    data: bytes

    @classmethod
    def of(cls, documents: list[Selected]) -> "Chunk":
        return cls(len(documents), zlib.compress(json.dumps(documents).encode(), 1))


class SelectedDocuments(Sequence[Selected]):
    """A read-only list that takes a few bytes a document, since a request may select millions."""

    def __init__(self, chunks: Iterable[Chunk]) -> None:
        self._chunks = list(chunks)
        self._starts = [0, *accumulate(chunk.size for chunk in self._chunks)]
        self._latest: tuple[int, list[Selected]] = -1, []

    def __len__(self) -> int:
        return self._starts[-1]

    def __iter__(self) -> Iterator[Selected]:
        for number in range(len(self._chunks)):
            yield from self._expanded(number)

    def __getitem__(self, which: Any) -> Any:
        places = range(len(self))[which]
        return list(map(self._at, places)) if isinstance(places, range) else self._at(places)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)

    def __repr__(self) -> str:
        return repr(list(self))

    def _at(self, place: int) -> Selected:
        number = bisect_right(self._starts, place) - 1
        return self._expanded(number)[place - self._starts[number]]

    def _expanded(self, number: int) -> list[Selected]:
        if (latest := self._latest)[0] != number:
            rows = json.loads(zlib.decompress(self._chunks[number].data))
            latest = self._latest = number, list(map(Selected._make, rows))
        return latest[1]


@dataclass(frozen=True)
class Receipt:
    """What `remove` erased, or would erase."""

    status: Literal["removed", "nothing matched", "dry run", "declined"]
    documents: Sequence[Selected]
    """With the numbers that they had. Later documents move down to fill the gaps."""
    shards: int
    """How many are rewritten."""
    fingerprint_before: str
    time: str
    fingerprint_after: str | None = None
    tokens: int | None = None
    still_present: int | None = None
    """Erased documents whose whole text also occurs in one that stays."""
    not_found: int = 0
    """Rows of the file `documents` that name no document of the index."""
