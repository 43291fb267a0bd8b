"""What runs on a node: the ordinary server, on one group of the shards."""

import asyncio
import threading
from concurrent.futures import Future
from functools import partial
from pathlib import Path

import uvloop

from memindex.base.addresses import Address
from memindex.errors import Error, import_extra
from memindex.service.server.access import Access
from memindex.service.server.running import ServerSettings, serve
from memindex.service.server.snapshots import open_local


class GroupServer:
    """A Ray actor. It keeps the commit that it opens, since all groups must change together."""

    def __init__(
        self, folder: Path, share: tuple[int, int], threads: int | None, access: Access
    ) -> None:
        self._open = partial(open_local, folder, threads, share)
        self._threads = threads
        self._access = access
        self._running: tuple[threading.Thread, Address] | None = None

    def address(self) -> Address | Error:
        """Where the server listens, or why it cannot start. Starts it if it is not running."""
        ray = import_extra("ray", "ray")

        if self._running is None or not self._running[0].is_alive():
            started: Future[Address | Error] = Future()
            settings = ServerSettings(
                Address(ray.util.get_node_ip_address(), 0), self._access, threads=self._threads
            )
            thread = threading.Thread(target=self._serve, args=(settings, started), daemon=True)
            thread.start()
            if isinstance(outcome := started.result(), Error):
                return outcome
            self._running = thread, outcome
        return self._running[1]

    def _serve(self, settings: ServerSettings, started: Future[Address | Error]) -> None:
        def ready(address: Address, _: object) -> None:
            started.set_result(address)

        try:
            uvloop.run(serve(self._open, settings, ready, asyncio.Event()))
        except BaseException as error:
            if started.done():
                raise
            started.set_result(Error(f"on {settings.listen.host}: {error}"))
