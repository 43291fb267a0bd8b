"""The backend for an index folder on this machine."""

import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

from memindex import _core
from memindex.base.arrays import Ints, Tokens
from memindex.base.machine import available_cpus
from memindex.errors import DamagedIndexError, Error
from memindex.index.backend import AnyOperation, Searches, cancellation
from memindex.index.manifest import Manifest
from memindex.index.operations import OPERATIONS
from memindex.index.results import DocumentRecord, Label


class LocalBackend:
    """A snapshot: later commits to the folder do not change its answers.

    `subset=(I, N)` searches group I, counted from 0, of N. The pieces of a split document stay in
    one group, so counts of documents add up across groups.
    """

    def __init__(
        self, folder: Path, threads: int | None = None, subset: tuple[int, int] | None = None
    ) -> None:
        self.folder = folder.absolute()
        self._threads = threads
        self._subset = subset
        searcher = _core.Searcher.open(self.folder, threads or available_cpus(), subset)
        self._searcher: _core.Searcher | None = searcher
        self._tokenizer = searcher.tokenizer
        self.manifest = Manifest.parse(searcher.manifest)
        self.info = replace(self.manifest.info(), subset=subset)
        searches: dict[AnyOperation, Callable[..., Any]] = {op: op.search for op in OPERATIONS}
        self.searches = Searches({op: partial(searches[op], searcher) for op in searches})

    def __reduce__(self) -> tuple[Any, ...]:
        return _reopen, (self.folder, self._threads, self._subset, self.info.fingerprint)

    def close(self) -> None:
        self._searcher = None
        self.searches.clear()

    def stored_tokenizer(self) -> bytes | None:
        return self._tokenizer

    def document(self, number: int) -> DocumentRecord:
        length, (source, row, id_, metadata) = (self._searcher or _closed()).document(number)
        try:
            return DocumentRecord(length, source, row, id_, json.loads(metadata or b"{}"))
        except ValueError as error:
            raise DamagedIndexError(
                f"the metadata of document {number} is damaged: run `memindex verify`"
            ) from error

    def document_labels(self, numbers: Sequence[int]) -> list[Label]:
        found = map((self._searcher or _closed()).document, numbers)
        return [Label(length, source, row, id_) for length, (source, row, id_, _) in found]

    def document_tokens(self, number: int, start: int, stop: int) -> Tokens:
        return (self._searcher or _closed()).document_tokens(number, start, stop)

    def read(self, documents: Ints, starts: Ints, stops: Ints) -> _core.Batch:
        return (self._searcher or _closed()).read(documents, starts, stops, cancellation.get())


def _closed() -> NoReturn:
    raise Error("this index is closed")


def _reopen(
    folder: Path, threads: int | None, subset: tuple[int, int] | None, fingerprint: str
) -> LocalBackend:
    backend = LocalBackend(folder, threads, subset)
    if backend.info.fingerprint != fingerprint:
        raise Error(f"the index at {folder} has changed since it was pickled: open it again")
    return backend
