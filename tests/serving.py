"""Real servers on free loopback ports, and a bare client for them."""

import asyncio
import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import Future
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import grpc
import uvloop
from prometheus_client.parser import text_string_to_metric_families

from memindex.base.addresses import Address
from memindex.index.api import Index
from memindex.service import index_pb2 as pb
from memindex.service.server.access import Access
from memindex.service.server.running import ServerSettings, serve
from memindex.service.server.snapshots import Snapshot, open_local
from memindex.service.wire import SERVICE


class _Observed:
    def metrics(self):
        return (
            build_opener(ProxyHandler({})).open(f"http://{self._metrics}/metrics").read().decode()
        )

    def metric(self, name, **labels):
        """The sum of the samples with that name and those labels."""
        return sum(
            sample.value
            for family in text_string_to_metric_families(self.metrics())
            for sample in family.samples
            if sample.name == name and labels.items() <= sample.labels.items()
        )


class Server(_Observed):
    """`with Server(folder) as server: memindex.open(server.url)`. A process, with these options."""

    def __init__(self, folder, *options, env=None, program=None):
        """`program` is the fixture `memindex_program`, for tests that do not kill the server."""
        self._command = [program] if program else [sys.executable, "-m", "memindex"]
        self._command += ["serve", "--json"]
        self._command += ["--index", str(folder), "--metrics", "127.0.0.1:0", *map(str, options)]
        self._scheme = "grpcs" if "--tls-cert" in options else "grpc"
        self._env = os.environ | (env or {})
        self._log = tempfile.TemporaryFile("a+")  # noqa: SIM115
        self.port = 0
        self.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
        log = self.log
        self._log.close()
        assert "Traceback" not in log, log

    def start(self):
        """Start it, or start it again on the same port."""
        listen = [] if "--listen" in self._command else ["--listen", f"127.0.0.1:{self.port}"]
        self.process = subprocess.Popen(
            self._command + listen, stdout=subprocess.PIPE, stderr=self._log, env=self._env
        )
        with self.process.stdout as output:
            line = output.readline()
        assert line, f"the server ended with status {self.process.wait()}: {self.log}"
        ready = json.loads(line)
        self.address, self._metrics = ready["listening"], ready["metrics"]
        self.port = int(self.address.rpartition(":")[2])
        self.url = f"{self._scheme}://{self.address}"

    def stop(self):
        """Stop it gracefully, and give its exit status."""
        self.process.send_signal(signal.SIGTERM)
        return self.process.wait(60)

    def kill(self):
        self.process.kill()
        self.process.wait()

    @property
    def log(self):
        self._log.seek(0)
        return self._log.read()


class ThreadServer(_Observed):
    """A server in this process, which starts at once, on a folder, index, backend or snapshot.

    It needs no token, unless `access` is given.
    """

    def __init__(self, served, port=0, **settings):
        def open_():
            if isinstance(served, Path):
                return open_local(served, None, None)
            if isinstance(served, Snapshot):
                return served
            return Snapshot(served if isinstance(served, Index) else Index(served), is_local=False)

        listen, metrics = Address("127.0.0.1", port), Address("127.0.0.1", 0)
        defaults = {"grace": 5, "access": Access(waive_token=True)}
        settings = ServerSettings(listen, metrics=metrics, **defaults | settings)
        started = Future()

        async def main():
            loop, stop = asyncio.get_running_loop(), asyncio.Event()
            self._stop = lambda: loop.call_soon_threadsafe(stop.set)
            await serve(open_, settings, lambda *at: started.set_result(at), stop)

        self._thread = threading.Thread(target=uvloop.run, args=(main(),), daemon=True)
        self._thread.start()
        self.address, self._metrics = map(str, started.result(60))
        self.port = Address.parse(self.address).port
        self.url = f"grpc://{self.address}"

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._stop()
        self._thread.join(60)
        assert not self._thread.is_alive()


class Stub:
    """The methods as another language sees them: `stub.Scan(queries=[{"text": "..."}])`."""

    def __init__(self, server, *options):
        options += ("grpc.enable_http_proxy", 0), ("grpc.max_receive_message_length", -1)
        self.channel = grpc.insecure_channel(server.address, options)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.channel.close()

    def method(self, name):
        """It takes messages or raw bytes."""
        kind = self.channel.stream_stream if name == "Verify" else self.channel.unary_unary
        return kind(f"/{SERVICE}/{name}", _serialize, getattr(pb, f"{name}Response").FromString)

    def __getattr__(self, name):
        return lambda **fields: self.method(name)(getattr(pb, f"{name}Request")(**fields), 60)


def _serialize(message):
    return message if isinstance(message, bytes) else message.SerializeToString()


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited too long"
        time.sleep(0.02)
