"""`client.py FOLDER ARGUMENTS` acts as `memindex ARGUMENTS`, which `server.py` runs for it.

It uses the C modules behind `socket` and `signal`, which load in a fraction of the time.
"""

import _signal
import _socket
import marshal
import os
import sys

# Python and libraries read other variables as they load, so a change needs a new interpreter.
_READ_LATER = ("MEMINDEX_", "PYTEST_", "PATH", "PWD", "OLDPWD", "SHLVL", "LINES", "COLUMNS", "_")


def _read_while_loading(environment):
    return {name: value for name, value in environment.items() if not name.startswith(_READ_LATER)}


def main(folder, *arguments):
    with open(f"{folder}/env", "rb") as file:
        if _read_while_loading(marshal.load(file)) != _read_while_loading(os.environ):
            os.execv(sys.executable, [sys.executable, "-m", "memindex", *arguments])
    server = _socket.socket(_socket.AF_UNIX)
    server.connect(f"{folder}/socket")
    streams = b"".join(number.to_bytes(4, sys.byteorder) for number in range(3))
    server.sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, streams)])
    server.sendall(marshal.dumps((arguments, os.getcwd(), dict(os.environ))))
    for number in _signal.SIGINT, _signal.SIGTERM, _signal.SIGHUP:
        _signal.signal(number, lambda number, _: server.send(bytes([number])))
    status = int(server.recv(8))
    if status < 0:  # a signal ended the command, so the same one ends this process
        if -status != _signal.SIGKILL:
            _signal.signal(-status, _signal.SIG_DFL)
        os.kill(os.getpid(), -status)
    os._exit(status)


if __name__ == "__main__":
    main(*sys.argv[1:])
