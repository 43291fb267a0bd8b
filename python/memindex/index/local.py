"""The backend for an index folder on this machine."""

import hashlib
import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

from memindex import _core
from memindex.base.arrays import Tokens
from memindex.base.machine import available_cpus
from memindex.errors import ArgumentError, DamagedIndexError, Error
from memindex.index.backend import AnyOperation, Searches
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
        self.manifest = Manifest.read(folder)
        while True:
            try:
                self._open_files()
                break
            except DamagedIndexError:
                # A commit may have swept these files away since the manifest was read.
                latest = Manifest.read(folder)
                if latest == self.manifest:
                    raise
                self.manifest = latest
        self.info = replace(self.manifest.info(), subset=subset)

    def _open_files(self) -> None:
        manifest = self.manifest
        first_documents = manifest.first_documents()
        self.shard_numbers = shard_group(manifest, *(self._subset or (0, 1)))
        self._searcher: _core.Searcher | None = _core.Searcher(
            [
                (self.folder / manifest.shards[n].name, first_documents[n])
                for n in self.shard_numbers
            ],
            [self.folder / router.file for router in manifest.routers],
            self._threads or available_cpus(),
            manifest.max_query_tokens,
        )
        searches: dict[AnyOperation, Callable[..., Any]] = {op: op.search for op in OPERATIONS}
        self.searches = Searches({op: partial(searches[op], self._searcher) for op in searches})
        self._tokenizer = read_tokenizer_file(self.folder, manifest)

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


def shard_group(manifest: Manifest, group: int, groups: int) -> list[int]:
    """The shards of one of `groups` consecutive groups of about equal size. It may be empty."""
    if not 0 <= group < groups:
        raise ArgumentError(f"there is no group {group} of {groups}: groups count from 0")
    total = sum(shard.tokens for shard in manifest.shards) or 1
    numbers, before, owner = [], 0, 0
    for number, shard in enumerate(manifest.shards):
        if not shard.continues_at:
            owner = min((before + shard.tokens // 2) * groups // total, groups - 1)
        if owner == group:
            numbers.append(number)
        before += shard.tokens
    return numbers


def read_tokenizer_file(folder: Path, manifest: Manifest) -> bytes | None:
    """The stored tokenizer, checked against the manifest."""
    if manifest.tokenizer is None:
        return None
    path = folder / manifest.tokenizer.file
    try:
        stored = path.read_bytes()
    except OSError as error:
        raise DamagedIndexError(f"{path}: {error.strerror}") from error
    if hashlib.sha256(stored).hexdigest() != manifest.tokenizer.sha256:
        raise DamagedIndexError(f"{path}: truncated or damaged, as its checksum is wrong")
    return stored


def _closed() -> NoReturn:
    raise Error("this index is closed")


def _reopen(
    folder: Path, threads: int | None, subset: tuple[int, int] | None, fingerprint: str
) -> LocalBackend:
    backend = LocalBackend(folder, threads, subset)
    if backend.info.fingerprint != fingerprint:
        raise Error(f"the index at {folder} has changed since it was pickled: open it again")
    return backend
