"""The backend that asks every group of shards and combines their answers."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from functools import reduce
from itertools import accumulate, chain, groupby, islice
from operator import methodcaller
from typing import Protocol, TypeVar

import numpy as np

from memindex._core import Batch, Cancellation, maximal_spans
from memindex.base.arrays import Ints, Tokens
from memindex.errors import ArgumentError, CancelledError, DamagedIndexError, Error
from memindex.index.backend import Backend
from memindex.index.local import shard_group
from memindex.index.manifest import Manifest
from memindex.index.results import DocumentLabel, DocumentRecord, Occurrence
from memindex.service.errors import OverloadedError, UnavailableError

T = TypeVar("T")

_POLL_SECONDS = 0.05
_CALLS_A_GROUP = 32


class Member(Protocol):
    """Whatever serves one group at present."""

    def backend(self) -> Backend:
        """Known to search that group of the front's manifest. May raise `UnavailableError`."""

    def close(self) -> None: ...


class Front:
    """`members[i]` serves group i. If any cannot answer, the whole call fails."""

    def __init__(self, manifest: Manifest, tokenizer: bytes | None, members: Sequence[Member]):
        groups = [shard_group(manifest, group, len(members)) for group in range(len(members))]
        if list(chain.from_iterable(groups)) != list(range(len(manifest.shards))):
            raise Error("the groups do not cover every shard once")
        self.info = manifest.info()
        self._tokenizer = tokenizer
        self._members = members
        sizes = (sum(manifest.shards[n].new_documents for n in group) for group in groups)
        self._document_ends = list(accumulate(sizes))
        self._pool = ThreadPoolExecutor(_CALLS_A_GROUP * len(members), "memindex-front")

    def close(self) -> None:
        for member in self._members:
            member.close()
        self._pool.shutdown(wait=False)

    def stored_tokenizer(self) -> bytes | None:
        return self._tokenizer

    def longest_match(
        self, batch: Batch, min_length: int, cancel: Cancellation | None = None
    ) -> tuple[Ints, Ints]:
        answers = self._ask_all(lambda b, stop: b.longest_match(batch, min_length, stop), cancel)
        starts, lengths = map(np.stack, zip(*answers, strict=True))
        longest = lengths.max(axis=0)
        return np.where(lengths == longest, starts, batch.size).min(axis=0), longest

    def match_lengths(self, batch: Batch, cancel: Cancellation | None = None) -> Ints:
        return reduce(
            np.maximum, self._ask_all(lambda b, stop: b.match_lengths(batch, stop), cancel)
        )

    def scan(
        self, batch: Batch, min_length: int, cancel: Cancellation | None = None
    ) -> tuple[Ints, Ints, Ints]:
        answers = self._ask_all(lambda b, stop: b.scan(batch, min_length, stop), cancel)
        return maximal_spans(*map(np.concatenate, zip(*answers, strict=True)))

    def count(self, batch: Batch, cancel: Cancellation | None = None) -> Ints:
        return reduce(np.add, self._ask_all(lambda b, stop: b.count(batch, stop), cancel))

    def count_documents(
        self, batch: Batch, limit: int | None, cancel: Cancellation | None = None
    ) -> Ints:
        answers = self._ask_all(lambda b, stop: b.count_documents(batch, limit, stop), cancel)
        total = reduce(np.add, answers)
        return total if limit is None else np.minimum(total, limit)

    def locate(
        self, batch: Batch, limit: int | None, cancel: Cancellation | None = None
    ) -> list[list[Occurrence]]:
        answers = self._ask_all(lambda b, stop: b.locate(batch, limit, stop), cancel)
        # Groups hold consecutive documents, so joining them keeps the order.
        return [list(islice(chain(*found), limit)) for found in zip(*answers, strict=True)]

    def next_tokens(
        self, batch: Batch, cancel: Cancellation | None = None
    ) -> tuple[Tokens, Ints, Ints]:
        answers = self._ask_all(lambda b, stop: b.next_tokens(batch, stop), cancel)
        firsts = np.arange(len(batch) + 1, dtype=np.int64) << 32
        pooled = [np.repeat(firsts[:-1], np.diff(offsets)) | ids for ids, _, offsets in answers]
        keys, places = np.unique(np.concatenate(pooled), return_inverse=True)
        totals = np.zeros(len(keys), np.int64)
        np.add.at(totals, places, np.concatenate([counts for _, counts, _ in answers]))
        return keys.astype(np.uint32), totals, np.searchsorted(keys, firsts)

    def document(self, number: int) -> DocumentRecord:
        return self._ask(self._owner(number), lambda b: b.document(number))

    def document_labels(self, numbers: Sequence[int]) -> list[DocumentLabel]:
        labels: dict[int, DocumentLabel] = {}
        for group, members in groupby(sorted(set(numbers)), self._owner):
            own = list(members)
            found = self._ask(group, methodcaller("document_labels", own))
            labels.update(zip(own, found, strict=True))
        return [labels[number] for number in numbers]

    def document_tokens(self, number: int, start: int, stop: int) -> Tokens:
        return self._ask(self._owner(number), lambda b: b.document_tokens(number, start, stop))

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

    def _ask_all(
        self, question: Callable[[Backend, Cancellation], T], cancel: Cancellation | None
    ) -> list[T]:
        stop = Cancellation()
        asked = [
            self._pool.submit(self._ask, group, lambda backend: question(backend, stop))
            for group in range(len(self._members))
        ]
        try:
            while not (cancel and cancel.cancelled):
                done, pending = wait(asked, _POLL_SECONDS, FIRST_EXCEPTION)
                for answer in done:
                    answer.result()
                if not pending:
                    return [answer.result() for answer in asked]
            raise CancelledError("the call was cancelled")
        finally:
            stop.cancel()
