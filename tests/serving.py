"""A real `memindex serve` process on a free loopback port."""

import json
import os
import signal
import subprocess
import sys
import tempfile
from urllib.request import ProxyHandler, build_opener

from prometheus_client.parser import text_string_to_metric_families


class Server:
    """`with Server(folder) as server: memindex.open(server.url)`. Options go to the command.

    `prefix` goes before the command, to run it in a network namespace.
    """

    def __init__(self, folder, *options, port=0, env=None, prefix=()):
        self._command = [*prefix, sys.executable, "-m", "memindex", "serve", "--json"]
        self._command += ["--index", str(folder), "--metrics", "127.0.0.1:0", *map(str, options)]
        self._scheme = "grpcs" if "--tls-cert" in options else "grpc"
        self._env = os.environ | (env or {})
        self._log = tempfile.TemporaryFile("a+")  # noqa: SIM115
        self.port = port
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
