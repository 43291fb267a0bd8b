"""Tokens that servers make for themselves, and that other programs of the same user can find.

A server keeps its token in a file that only its owner can read, and holds a lock on that file for
as long as it holds the address. So a client can tell that whoever listens there wrote the token.
"""

import fcntl
import hashlib
import hmac
import os
import secrets
import socket
import stat
import tempfile
import weakref
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from memindex.base.addresses import Address
from memindex.errors import StorageError


def new_token() -> str:
    return secrets.token_hex(32)


def same_token(given: str, token: str) -> bool:
    """Compares digests, so that the time taken tells nothing about the token or its length."""
    digests = (hashlib.sha256(text.encode(errors="replace")).digest() for text in (given, token))
    return hmac.compare_digest(*digests)


@contextmanager
def published(token: str, addresses: Sequence[Address]) -> Iterator[Path]:
    """Offer the token for these IP addresses, and give the first one's file.

    Enter this after binding the addresses, and leave it before closing them.
    """
    folder = _folder()
    with ExitStack() as stack:
        try:
            folder.mkdir(0o700, parents=True, exist_ok=True)
            if not _is_own(folder):
                raise PermissionError(0, "it is not a folder that only you can write to")
            for address in addresses:
                descriptor, temporary = tempfile.mkstemp(dir=folder)
                stack.callback(os.close, descriptor)
                os.write(descriptor, token.encode())
                fcntl.flock(descriptor, fcntl.LOCK_EX)
                stack.callback(Path(temporary).replace(_file(address)).unlink, missing_ok=True)
        except OSError as error:
            raise StorageError(
                f"cannot keep the token in {folder}: {error.strerror}. "
                "Name another folder in $MEMINDEX_RUNTIME_DIR"
            ) from error
        yield _file(addresses[0])


class PublishedToken:
    """The token of a server that this user runs at `address`, which is an IP address."""

    def __init__(self, address: Address) -> None:
        self.address = address
        self._descriptor = os.open(_file(address), os.O_RDONLY)
        weakref.finalize(self, os.close, self._descriptor)
        self.token = os.read(self._descriptor, 4096).decode(errors="replace")

    @classmethod
    def find(cls, address: Address) -> "PublishedToken | None":
        """Send the token only to the `address` of the result: a name may mean several servers."""
        if address.is_loopback:
            for own in address.resolve():
                with suppress(OSError):
                    if _is_own(_folder()) and (found := cls(own)).is_live():
                        return found
        return None

    def is_live(self) -> bool:
        """Whether the server that wrote it still holds the address."""
        try:
            fcntl.flock(self._descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        return False


def _folder() -> Path:
    # Not $TMPDIR or $XDG_RUNTIME_DIR, which differ between one user's jobs and logins.
    return Path(os.environ.get("MEMINDEX_RUNTIME_DIR") or f"/tmp/memindex-{os.geteuid()}")


def _is_own(folder: Path) -> bool:
    status = folder.lstat()
    is_shared = status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)
    return stat.S_ISDIR(status.st_mode) and status.st_uid == os.geteuid() and not is_shared


def _file(address: Address) -> Path:
    # Machines and containers can share a folder, and each has loopback addresses of its own.
    network = socket.gethostname()
    with suppress(OSError):
        network += f".{os.stat('/proc/self/ns/net').st_ino}"
    return _folder() / f"{address}.{network}.token"
