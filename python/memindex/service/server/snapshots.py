"""The committed state being served, and the move to the next one without dropping a call."""

import asyncio
import hashlib
import logging
import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from memindex.errors import DamagedIndexError, Error, IndexNotFoundError
from memindex.index.api import Index
from memindex.index.local import LocalBackend
from memindex.index.manifest import Manifest
from memindex.index.opening import commit_stamp
from memindex.index.results import Info
from memindex.service import index_pb2 as pb
from memindex.service.errors import Failure, IndexChangedError, UnavailableError
from memindex.service.server.metrics import Metrics

log = logging.getLogger("memindex.service")

_RETRY_SECONDS = 0.1
_CLUSTER_RETRY_SECONDS = 5  # each attempt starts a set of processes
_EXAMINE_SECONDS = 0.002


@dataclass(eq=False)
class Snapshot:
    """An open index, as the server uses it."""

    index: Index
    manifest: Manifest | None = None
    subset: pb.Subset | None = None
    reachable: Callable[[], bool] = lambda: True
    """Tells, without waiting, whether all its shards can answer."""
    is_local: bool = True
    """Whether opening it again may mend damage. A cluster's backends do that for themselves."""
    users: int = 0
    withdrawn: Failure | None = None
    """Why it may answer no more: it is damaged, or holds text that has been erased."""
    holds_erased_text: bool = False

    @property
    def info(self) -> Info:
        return self.index.info

    def check(self, expect: pb.Expectation) -> None:
        info, subset = self.info, self.subset
        if (wanted := expect.fingerprint) and wanted != info.fingerprint:
            raise IndexChangedError(
                f"the index has changed, and its fingerprint is now {info.fingerprint}"
            )
        if (wanted := expect.tokenizer_fingerprint) and wanted != info.tokenizer_fingerprint:
            raise IndexChangedError(f"the index has another tokenizer: {info.tokenizer}")
        if subset is None:
            if expect.HasField("subset"):
                raise IndexChangedError("this server searches the whole index, not a subset")
        elif expect.subset != subset:
            raise IndexChangedError(
                f"this server searches only group {subset.group}/{subset.groups} of the shards, so "
                "it answers only requests whose expect.subset is the one that GetInfo gives"
            )


def open_local(folder: Path, threads: int | None, share: tuple[int, int] | None) -> Snapshot:
    backend = LocalBackend(folder, threads, share)
    subset = subset_of(backend.manifest, *share) if share else None
    return Snapshot(Index(backend, threads), backend.manifest, subset)


def subset_of(manifest: Manifest, group: int, groups: int) -> pb.Subset:
    """The fingerprint does not depend on where shards are cut, so subsets need a layout too."""
    members = list(map(list, manifest.groups(groups)))
    shards = [(shard.content_hash, shard.tokens, shard.documents) for shard in manifest.shards]
    layout = hashlib.sha256(repr((members, shards)).encode()).hexdigest()[:32]
    return pb.Subset(group=group, groups=groups, layout=layout)


class Snapshots:
    """Holds `current`. With a `folder` to watch, `refresh` follows its commits."""

    def __init__(
        self, open_: Callable[[], Snapshot], folder: Path | None, metrics: Metrics
    ) -> None:
        self._open = open_
        self._folder = folder
        self._metrics = metrics
        self._lock = asyncio.Lock()
        self._open_snapshots: list[Snapshot] = []
        self._examined = self._read_commit()
        """The commit up to which it is known which snapshots are withdrawn."""
        self._retry_at = math.inf
        self._refreshing: asyncio.Task[None] | None = None
        self._serve(open_())

    def may_answer(self, snapshot: Snapshot) -> bool:
        """From any thread: whether it is certain that the snapshot gives no erased text."""
        return self._read_commit() == self._examined and not snapshot.withdrawn

    async def examine(self, snapshot: Snapshot) -> None:
        """Wait until `snapshot.withdrawn` is up to date and, if it is set, `current` too."""
        while self._read_commit() != self._examined:
            # Not `await refresh()`: a cluster takes long to open, and may serve the old meanwhile.
            if self._refreshing is None or self._refreshing.done():
                self._refreshing = asyncio.create_task(self.refresh())
            await asyncio.sleep(_EXAMINE_SECONDS)
        if snapshot.withdrawn:
            await self.refresh()

    def report_damage(self, snapshot: Snapshot, failure: Failure) -> None:
        if snapshot.is_local and not snapshot.withdrawn:
            log.warning("opening the index again: %s", failure.message)
            snapshot.withdrawn, self._retry_at = failure, 0

    async def refresh(self) -> None:
        """Open the latest commit, if it is new, and close the snapshots that no call still uses."""
        async with self._lock:
            commit = await asyncio.to_thread(self._read_commit)
            if is_new := commit != self._examined:
                await asyncio.to_thread(self._withdraw_erased)
                self._examined = commit
            if is_new or time.monotonic() > self._retry_at:
                await self._reload(is_new)
            for snapshot in list(self._open_snapshots):
                if not snapshot.users and (snapshot.withdrawn or snapshot is not self.current):
                    self._open_snapshots.remove(snapshot)
                    await asyncio.to_thread(snapshot.index.close)

    def close(self) -> None:
        for snapshot in self._open_snapshots:
            snapshot.index.close()

    def _withdraw_erased(self) -> None:
        """Withdraw each snapshot, unless the latest commit is known to keep all its text."""
        assert self._folder
        try:
            latest = Manifest.read(self._folder)
        except IndexNotFoundError:
            return  # as during a rebuild. An erasure always leaves a manifest
        except Error:
            latest = None
        for snapshot in self._open_snapshots:
            if not (latest and snapshot.manifest and _keeps_all(latest, snapshot.manifest)):
                snapshot.holds_erased_text = True
                snapshot.withdrawn = Failure(UnavailableError, "the index is being opened again")

    async def _reload(self, is_new: bool) -> None:
        is_first_try = is_new or not self._retry_at
        try:
            snapshot = await asyncio.to_thread(self._open)
        except (Error, OSError) as error:
            pause = _RETRY_SECONDS if self.current.is_local else _CLUSTER_RETRY_SECONDS
            self._retry_at = time.monotonic() + pause
            self._metrics.reloads.labels("failed").inc()
            state = f"still serving {self.current.info.fingerprint}"
            if self.current.withdrawn:
                state = "not serving"
                kind = (
                    DamagedIndexError if isinstance(error, DamagedIndexError) else UnavailableError
                )
                self.current.withdrawn = Failure.of(
                    kind(f"the server cannot open its index: {error}")
                )
            if is_first_try:
                log.warning("%s: %s", state, error)
        else:
            self._retry_at = math.inf
            self._serve(snapshot)
            self._metrics.reloads.labels("done").inc()
            log.info("now serving %s", snapshot.info.fingerprint)

    def _serve(self, snapshot: Snapshot) -> None:
        self.current = snapshot
        self._open_snapshots.append(snapshot)
        info = snapshot.info
        for caveat in info.caveats:
            log.warning("note: %s", caveat)
        self._metrics.index.info({"fingerprint": info.fingerprint, "tokens": str(info.tokens)})

    def _read_commit(self) -> object:
        return self._folder and commit_stamp(self._folder)


def _keeps_all(new: Manifest, old: Manifest) -> bool:
    kept = {shard.name for shard in new.shards}
    is_extended = all(shard.name in kept for shard in old.shards)
    return is_extended or new.info().fingerprint == old.info().fingerprint
