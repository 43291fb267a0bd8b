"""The committed state being served, and the move to the next one without dropping a call."""

import asyncio
import hashlib
import logging
import math
import time
from collections.abc import Callable
from pathlib import Path

from memindex.errors import Error
from memindex.index.api import Index
from memindex.index.local import LocalBackend, shard_group
from memindex.index.manifest import Manifest
from memindex.index.opening import commit_stamp
from memindex.service import index_pb2 as pb
from memindex.service.errors import IndexChangedError
from memindex.service.server.metrics import Metrics

log = logging.getLogger("memindex.service")

_RETRY_SECONDS = 5


class Snapshot:
    """An open index. `reachable` tells, without waiting, whether all its shards can answer."""

    def __init__(
        self,
        index: Index,
        subset: pb.Subset | None = None,
        reachable: Callable[[], bool] = lambda: True,
    ) -> None:
        self.index = index
        self.info = index.info
        self.subset = subset
        self.reachable = reachable
        self.users = 0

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
    return Snapshot(Index(backend, threads), subset)


def subset_of(manifest: Manifest, group: int, groups: int) -> pb.Subset:
    """The fingerprint does not depend on where shards are cut, so subsets need a layout too."""
    members = [shard_group(manifest, number, groups) for number in range(groups)]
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
        self._retired: list[Snapshot] = []
        self._commit = self._read_commit()
        self._retry_at = math.inf
        self._serve(open_())

    async def refresh(self) -> None:
        """Open the latest commit, if it is new, and close the snapshots that no call still uses."""
        async with self._lock:
            commit = await asyncio.to_thread(self._read_commit)
            if commit != self._commit or time.monotonic() > self._retry_at:
                await self._reload(commit)
            for snapshot in [old for old in self._retired if not old.users]:
                self._retired.remove(snapshot)
                await asyncio.to_thread(snapshot.index.close)

    def close(self) -> None:
        for snapshot in (self.current, *self._retired):
            snapshot.index.close()

    async def _reload(self, commit: object) -> None:
        is_new, self._commit = commit != self._commit, commit
        try:
            snapshot = await asyncio.to_thread(self._open)
        except (Error, OSError) as error:
            self._retry_at = time.monotonic() + _RETRY_SECONDS
            self._metrics.reloads.labels("failed").inc()
            if is_new:
                log.warning("still serving %s: %s", self.current.info.fingerprint, error)
        else:
            self._retry_at = math.inf
            self._retired.append(self.current)
            self._serve(snapshot)
            self._metrics.reloads.labels("done").inc()
            log.info("now serving %s", snapshot.info.fingerprint)

    def _serve(self, snapshot: Snapshot) -> None:
        self.current = snapshot
        info = snapshot.info
        self._metrics.index.info({"fingerprint": info.fingerprint, "tokens": str(info.tokens)})

    def _read_commit(self) -> object:
        return self._folder and commit_stamp(self._folder)
