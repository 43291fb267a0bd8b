"""A real two-node Ray cluster that can reach nothing but itself.

Ray contacts outside addresses even with usage statistics off. So each node has a network namespace
whose only link leads to the other node, and everything that imports Ray runs inside one. Each also
has a process namespace, which the kernel empties when its first process dies: that is how a node
is killed, and why nothing outlives the tests. The nodes share the file system.
"""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path

import pytest

_AS_ROOT = os.geteuid() == 0
_JOIN_USER = [] if _AS_ROOT else ["--user", "--preserve-credentials"]
_RAY_SETTINGS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_AUTH_MODE": "token",
    "RAY_AUTH_TOKEN": os.urandom(32).hex(),
}
_TIMEOUT = 180


class Node:
    """A host. Commands run on it see its network and its processes."""

    def __init__(self, ip, peer=None):
        self.ip = ip
        if _AS_ROOT:
            user = ["unshare"]
        elif peer:  # one user namespace owns both networks, so that it may link them
            user = ["nsenter", f"--target={peer.pid}", *_JOIN_USER, "unshare"]
        else:
            user = ["unshare", "--map-root-user"]
        # The first process waits on our pipe, so it ends with this process however that ends.
        self._holder = subprocess.Popen(
            [*user, "--net", "--pid", "--fork", "--mount-proc", "sh", "-c", "echo up; read end"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        if not self._holder.stdout.readline():
            pytest.skip(f"cannot make a network namespace: {self._holder.communicate()[1].strip()}")
        holder = self._holder.pid
        self.pid = int(Path(f"/proc/{holder}/task/{holder}/children").read_text())

    def popen(self, *command, cwd=None, env=None, **options):
        """Start a command, with its output piped as text. `signal_command` reaches it."""
        inherited = {k: v for k, v in os.environ.items() if not k.lower().endswith("_proxy")}
        enter = ["nsenter", f"--target={self.pid}", *_JOIN_USER, "--net", "--pid", "--mount"]
        return subprocess.Popen(
            [*enter, f"--wd={cwd or os.getcwd()}", *map(str, command)],
            env=inherited | _RAY_SETTINGS | (env or {}),
            **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options,
        )

    def run(self, *command, status=0, timeout=_TIMEOUT, **options):
        """Run a command to its end, and check its exit status."""
        process = self.popen(*command, **options)
        stdout, stderr = process.communicate(timeout=timeout)
        assert process.returncode == status, stderr
        return subprocess.CompletedProcess(command, status, stdout, stderr)

    def memindex(self, *arguments, **options):
        return self.run(sys.executable, "-m", "memindex", *arguments, **options)

    def python(self, script, *arguments, **options):
        return self.run(sys.executable, "-c", script, *arguments, **options)

    def is_writing(self, folder):
        """Whether a process of this node has a file in `folder` open just now."""
        inside = f"{Path(folder).resolve()}/"
        for process in Path(f"/proc/{self.pid}/root/proc").glob("[0-9]*"):
            with suppress(OSError):  # it has ended, or closed the file
                if any(os.readlink(link).startswith(inside) for link in process.glob("fd/*")):
                    return True
        return False

    def kill(self):
        """Every process on the node dies at once."""
        if self._holder.poll() is None:
            os.kill(self.pid, signal.SIGKILL)
            self._holder.communicate()


def signal_command(process, number):
    """Signal what `Node.popen` started. `process` itself is only the nsenter that waits for it."""
    os.kill(int(Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text()), number)


class Cluster:
    """Run drivers on `head`, and give them `address`."""

    def __init__(self, head, worker):
        self.head = head
        self.worker = worker
        self.address = f"{head.ip}:6379"


@contextmanager
def ray_cluster(cpus=1, memory=2**30):
    """Two nodes, each offering Ray that many CPUs and bytes. Skips the test where it cannot."""
    if find_spec("ray") is None:
        pytest.skip("Ray is not installed")
    if missing := [tool for tool in ("unshare", "nsenter", "ip") if not shutil.which(tool)]:
        pytest.skip(f"cannot make a network namespace without {', '.join(missing)}")
    with ExitStack() as stack:
        # Ray keeps sockets here, and their paths must be short.
        scratch = stack.enter_context(
            tempfile.TemporaryDirectory(prefix="ray", dir="/tmp", ignore_cleanup_errors=True)
        )
        head = Node("10.77.0.1")
        stack.callback(head.kill)
        worker = Node("10.77.0.2", head)
        stack.callback(worker.kill)
        _link(head, worker)
        cluster = Cluster(head, worker)
        start = [sys.executable, "-m", "ray.scripts.scripts", "start", f"--num-cpus={cpus}"]
        start += [f"--memory={memory}", f"--object-store-memory={80 * 2**20}"]
        head.run(
            *start,
            "--head",
            f"--node-ip-address={head.ip}",
            f"--temp-dir={scratch}",
            "--no-monitor",  # the autoscaler
            "--include-dashboard=false",
            "--disable-usage-stats",
            env=_NOTICE_DEATH_SOON,
        )
        worker.run(*start, f"--address={cluster.address}", f"--node-ip-address={worker.ip}")
        yield cluster


_NOTICE_DEATH_SOON = {
    "RAY_health_check_initial_delay_ms": "1000",
    "RAY_health_check_period_ms": "500",
    "RAY_health_check_timeout_ms": "3000",
    "RAY_health_check_failure_threshold": "4",
}


def _link(head, worker):
    # From outside the head's process namespace, where the worker's pid means something.
    add = ["nsenter", f"--target={head.pid}", *_JOIN_USER, "--net", "ip", "link", "add", "wire"]
    add += ["type", "veth", "peer", "name", "wire", "netns", str(worker.pid)]
    made = subprocess.run(add, capture_output=True, text=True)
    if made.returncode:
        pytest.skip(f"cannot link two network namespaces: {made.stderr.strip()}")
    for node in (head, worker):
        node.run("ip", "address", "add", f"{node.ip}/30", "dev", "wire")
        node.run("ip", "link", "set", "wire", "up")
        node.run("ip", "link", "set", "lo", "up")
        # The link is removed when either node dies, and the other must still reach itself.
        node.run("ip", "address", "add", f"{node.ip}/32", "dev", "lo")
        routes = node.run("ip", "route").stdout.splitlines()
        assert [route.split()[0] for route in routes] == ["10.77.0.0/30"], routes
