"""Runs each `memindex` command of the tests in a fork of one interpreter that has its imports done.

Importing takes most of a short command's time, and the tests run hundreds. `client.py` stands in
for the command. As a script, this file is the server, and its argument is a listening socket.
"""

import atexit
import gc
import importlib
import io
import marshal
import os
import pkgutil
import select
import shlex
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from contextlib import contextmanager, redirect_stdout, suppress
from pathlib import Path

_IMPORTED_ON_DEMAND = ["huggingface_hub.file_download", "pyarrow.parquet"]


@contextmanager
def warm_command():
    """The path of a program that acts as `memindex` does."""
    # The path of a socket must be short.
    with tempfile.TemporaryDirectory(prefix="warm", dir="/tmp") as folder:
        address, environment, program = (Path(folder, n) for n in ("socket", "env", "memindex"))
        environment.write_bytes(marshal.dumps(dict(os.environ)))
        client = [sys.executable, "-IS", str(Path(__file__).with_name("client.py")), folder]
        program.write_text(f'#!/bin/sh\nexec {shlex.join(client)} "$@"\n')
        program.chmod(0o700)
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(str(address))
            listener.listen()
            command = [sys.executable, "-P", __file__, str(listener.fileno())]
            server = subprocess.Popen(command, stdin=subprocess.PIPE, pass_fds=[listener.fileno()])
        with server:
            yield program


def _import_everything():
    # A first command also loads what the option parser imports only when it runs.
    sys.argv = ["memindex", "--version"]
    with suppress(SystemExit), redirect_stdout(io.StringIO()):
        importlib.import_module("memindex.cli").main()
    modules = pkgutil.walk_packages(importlib.import_module("memindex").__path__, "memindex.")
    for name in [*(module.name for module in modules), *_IMPORTED_ON_DEMAND]:
        if name != "memindex.__main__":
            with suppress(ImportError):  # the command reports it, if it needs the module
                importlib.import_module(name)


def _load_the_default_tokenizer():
    """Into memindex's own caches. A download would leave threads, which a fork does not copy."""
    from huggingface_hub import try_to_load_from_cache

    from memindex.text import DEFAULT_TOKENIZER, Tokenizer, load_tokenizer

    files = "tokenizer.json", "tokenizer_config.json"
    if all(try_to_load_from_cache(DEFAULT_TOKENIZER, file) for file in files):
        stored = Tokenizer.from_bytes(load_tokenizer().to_bytes())
        stored.encode_batch(["enough texts to compile the whole vocabulary"] * 100, threads=1)


def _accept_in_a_fork(listener):
    """Returns a client's connection, in a new process. The server ends when its stdin does."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while listener in select.select([listener, sys.stdin], [], [])[0]:
        connection, _ = listener.accept()
        if os.fork() == 0:
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            listener.close()
            return connection
        connection.close()
    os._exit(0)


def _supervise(pid, connection):
    """Pass on the client's signals, kill the command if the client dies, and report its end."""

    def pass_on_signals():
        with suppress(OSError):
            while number := connection.recv(1):
                os.kill(pid, number[0])
            os.kill(pid, signal.SIGKILL)

    threading.Thread(target=pass_on_signals, daemon=True).start()
    with suppress(OSError):
        connection.sendall(b"%d" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
    os._exit(0)


def _take_the_place_of_the_client(connection):
    _, streams, _, _ = socket.recv_fds(connection, 1, 3)
    with connection.makefile("rb", buffering=0) as request:
        arguments, folder, environment = marshal.load(request)
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    # Python chose their buffering for the server's own streams.
    for number, name in enumerate(("stdin", "stdout", "stderr")):
        stream = os.fdopen(
            number,
            "w" if number else "r",
            buffering=1 if name == "stderr" else -1,
            errors=getattr(sys, name).errors,
            newline="\n",
            closefd=False,
        )
        setattr(sys, name, stream)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    sys.argv = ["memindex", *arguments]


def _run_the_command():
    """Ends as Python does, but does not free every module, which takes longer than the command."""
    try:
        importlib.import_module("memindex.cli").main()
        status = 0
    except SystemExit as stop:
        if not isinstance(stop.code, int | None):
            raise
        status = stop.code or 0
    threading._shutdown()
    atexit._run_exitfuncs()
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)


if __name__ == "__main__":
    listener = socket.socket(fileno=int(sys.argv[1]))
    _import_everything()
    _load_the_default_tokenizer()
    gc.freeze()
    connection = _accept_in_a_fork(listener)
    _take_the_place_of_the_client(connection)
    if pid := os.fork():
        _supervise(pid, connection)
    connection.close()
    _run_the_command()
