"""The backend that asks every group of shards and combines their answers."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from functools import partial
from itertools import accumulate, groupby
from operator import methodcaller
from typing import Any, Protocol, TypeVar

import numpy as np

from memindex._core import Batch, Cancellation
from memindex.base.arrays import Ints, Tokens
from memindex.errors import ArgumentError, CancelledError, DamagedIndexError, Error
from memindex.index.backend import AnyOperation, Backend, Searches
from memindex.index.manifest import Manifest
from memindex.index.operations import OPERATIONS
from memindex.index.results import DocumentRecord, Label
from memindex.service.errors import OverloadedError, UnavailableError

T = TypeVar("T")

_POLL_SECONDS = 0.05
_CALLS_PER_GROUP = 32


class Member(Protocol):
    """Whatever serves one group at present."""

    def backend(self) -> Backend:
        """Known to search that group of the front's manifest. May raise `UnavailableError`."""

    def close(self) -> None: ...


class Front:
    """`members[i]` serves group i. If any cannot answer, the whole call fails."""

    def __init__(self, manifest: Manifest, tokenizer: bytes | None, members: Sequence[Member]):
        groups = manifest.groups(len(members))
        self.info = manifest.info()
        self._tokenizer = tokenizer
        self._members = members
        sizes = (sum(manifest.shards[n].new_documents for n in group) for group in groups)
        self._document_ends = list(accumulate(sizes))
        self._pool = ThreadPoolExecutor(_CALLS_PER_GROUP * len(members), "memindex-front")
        self.searches = Searches({op: partial(self._search, op) for op in OPERATIONS})

    def close(self) -> None:
        for member in self._members:
            member.close()
        self._pool.shutdown(wait=False)

    def stored_tokenizer(self) -> bytes | None:
        return self._tokenizer

    def document(self, number: int) -> DocumentRecord:
        return self._ask(self._owner(number), lambda b: b.document(number))

    def document_labels(self, numbers: Sequence[int]) -> list[Label]:
        labels: dict[int, Label] = {}
        for group, members in groupby(sorted(set(numbers)), self._owner):
            own = list(members)
            found = self._ask(group, methodcaller("document_labels", own))
            labels.update(zip(own, found, strict=True))
        return [labels[number] for number in numbers]

    def document_tokens(self, number: int, start: int, stop: int) -> Tokens:
        return self._ask(self._owner(number), lambda b: b.document_tokens(number, start, stop))

    def read(self, documents: Ints, starts: Ints, stops: Ints) -> Batch:
        owners = np.searchsorted(self._document_ends, documents, "right")
        slices: dict[int, Tokens] = {}
        for group in np.unique(owners).tolist():
            rows = np.flatnonzero(owners == group)
            own = self._ask(group, methodcaller("read", documents[rows], starts[rows], stops[rows]))
            slices.update(zip(rows.tolist(), np.split(own.tokens, own.offsets[1:-1]), strict=True))
        return Batch(slices[row] for row in range(len(documents)))

    def _owner(self, document: int) -> int:
        return bisect_right(self._document_ends, document)

    def _ask(self, group: int, question: Callable[[Backend], T]) -> T:
        try:
            return question(self._members[group].backend())
        except (ArgumentError, CancelledError, DamagedIndexError, OverloadedError):
            raise
        except Error as error:
            raise UnavailableError(
                f"group {group}/{len(self._members)} of the shards is out of reach: {error}"
            ) from None

    def _search(self, operation: AnyOperation, queries: Any, *arguments: Any) -> Any:
        """Combine every group's answer. When one fails, the others are stopped."""
        (*settings, cancel), stop = arguments, Cancellation()

        def search(backend: Backend) -> Any:
            return backend.searches[operation](queries, *settings, stop)

        asked = [self._pool.submit(self._ask, group, search) for group in range(len(self._members))]
        try:
            while not (cancel and cancel.cancelled):
                done, pending = wait(asked, _POLL_SECONDS, FIRST_EXCEPTION)
                for answer in done:
                    answer.result()
                if not pending:
                    return operation.combine([answer.result() for answer in asked], *settings)
            raise CancelledError("the call was cancelled")
        finally:
            stop.cancel()
