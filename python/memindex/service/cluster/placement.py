"""Has Ray place and restart the backends, and keeps the front connected to wherever they are."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from memindex._core import Cancellation
from memindex.base.addresses import Address
from memindex.errors import Error, import_extra
from memindex.index.api import Index
from memindex.index.backend import cancelled_by
from memindex.index.manifest import Manifest
from memindex.service import index_pb2 as pb
from memindex.service.client import RemoteBackend, connect
from memindex.service.cluster.backend import GroupServer
from memindex.service.cluster.front import Front
from memindex.service.errors import OverloadedError, UnavailableError
from memindex.service.server.snapshots import Snapshot, subset_of

log = logging.getLogger("memindex.service")

_PROBE_EVERY_SECONDS = 0.5
_PROBE_SECONDS = 10
_START_SECONDS = 300


class Cluster:
    """Each `open` starts backends of its own, which die with their front."""

    def __init__(self, ray: Any, folder: Path, groups: int | None, threads: int | None) -> None:
        self._ray = ray
        import_extra("cryptography", "ray")
        from memindex.service.cluster.identity import BACKEND_NAME, backend_access

        self._folder = folder
        self._groups = groups
        self._threads = threads
        self._access = access = backend_access()
        assert access.tls
        self._dial = partial(
            connect,
            token=access.token,
            tls_ca=access.tls.certificate,
            tls_name=BACKEND_NAME,
            wait=0,
            retry_for=0,  # the front's own clients retry, and must not hold its threads meanwhile
        )

    def open(self) -> Snapshot:
        """The latest commit, once every one of its shards can answer."""
        manifest = Manifest.read(self._folder)
        tokenizer = manifest.read_tokenizer(self._folder)
        nodes = sorted(
            node["NodeID"]
            for node in self._ray.nodes()
            if node["Alive"] and node["Resources"].get("CPU")
        )
        if not nodes:
            raise Error("no node of the Ray cluster offers a CPU")
        groups = min(self._groups or len(nodes), len(manifest.shards)) or 1
        fingerprint = manifest.info().fingerprint
        members = [
            _Supervised(
                self._ray,
                self._place(nodes[group % len(nodes)], (group, groups)),
                pb.Expectation(fingerprint=fingerprint, subset=subset_of(manifest, group, groups)),
                self._dial,
            )
            for group in range(groups)
        ]
        front = Front(manifest, tokenizer, members)
        try:
            deadline = time.monotonic() + _START_SECONDS
            for member in members:
                member.start(deadline - time.monotonic())
        except BaseException:
            front.close()
            raise
        return Snapshot(
            Index(front, self._threads),
            manifest,
            reachable=lambda: all(m.is_up for m in members),
            is_local=False,
        )

    def _place(self, node: str, share: tuple[int, int]) -> Any:
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

        # A backend reserves no CPU, so that a survivor can take over a dead node's group, and the
        # backends of a new commit can start beside the old ones, where the pages are cached.
        actor = self._ray.remote(GroupServer).options(
            num_cpus=0,
            memory=1 << 20,  # Ray puts an actor that asks for nothing on a random node
            max_restarts=-1,
            max_task_retries=-1,
            scheduling_strategy=NodeAffinitySchedulingStrategy(node, soft=True),
        )
        return actor.remote(self._folder, share, self._threads, self._access)


class _Supervised:
    """One group's actor, and a checked connection to its server."""

    def __init__(
        self, ray: Any, actor: Any, expect: pb.Expectation, dial: Callable[..., RemoteBackend]
    ) -> None:
        self._ray = ray
        self._actor = actor
        self._expect = expect
        self._dial = dial
        self._share = expect.subset.group, expect.subset.groups
        self._name = "group {}/{}".format(*self._share)
        self._backend: RemoteBackend | None = None
        self._asking: Any = None
        self._closed = threading.Event()
        self.is_up = False

    def start(self, patience: float) -> None:
        try:
            self._connect(max(patience, 1))
        except Error as error:
            raise Error(f"cannot start the backend for {self._name}: {error}") from error
        threading.Thread(target=self._supervise, name="memindex-supervisor", daemon=True).start()

    def backend(self) -> RemoteBackend:
        if self._backend is None:
            raise UnavailableError("its backend has not started")
        return self._backend

    def close(self) -> None:
        self._closed.set()
        if self._backend:
            self._backend.close()
        self._ray.kill(self._actor)

    def _supervise(self) -> None:
        while not self._closed.wait(_PROBE_EVERY_SECONDS):
            try:
                self._probe()
            except Error:
                if self.is_up and not self._closed.is_set():
                    log.warning("%s is out of reach", self._name)
                self.is_up = False
                with suppress(Error):
                    self._connect(_PROBE_SECONDS)
            else:
                self.is_up = True

    def _probe(self) -> None:
        # An empty query, because the server checks that it still has what is expected.
        request = pb.CountRequest(expect=self._expect)
        with suppress(OverloadedError), cancelled_by(Cancellation(_PROBE_SECONDS)):
            self.backend().connection.call("Count", request)

    def _connect(self, patience: float) -> None:
        url = f"grpcs://{self._locate(patience)}"
        if self._closed.is_set() or (self._backend and self._backend.connection.url == url):
            return  # its channel reconnects by itself, and may have calls in flight
        backend = self._dial(url, subset=self._share)
        if backend.served.expect != self._expect:
            backend.close()
            raise Error(f"{url} has another state of the index: do all nodes share its folder?")
        previous, self._backend, self.is_up = self._backend, backend, True
        if previous:
            previous.close()
        log.info("%s is on %s", self._name, url)

    def _locate(self, patience: float) -> Address:
        errors = self._ray.exceptions
        if self._asking is None:
            self._asking = self._actor.address.remote()
        try:
            outcome: Address | Error = self._ray.get(self._asking, timeout=patience)
        except errors.GetTimeoutError:
            raise UnavailableError(f"Ray did not start it within {patience:.0f} s") from None
        except errors.RayError as error:
            outcome = UnavailableError(f"is memindex installed on every node? Ray says: {error}")
        self._asking = None
        if isinstance(outcome, Error):
            raise outcome
        return outcome
