"""Files on disk or behind a URL, with what is needed to notice that one has changed."""

import io
import os
import stat as file_types
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import BinaryIO, cast

from memindex.errors import Error, InputError
from memindex.files import remote
from memindex.files.names import is_url, public_name, without_credentials


@dataclass(frozen=True, slots=True)
class File:
    """One file as it was when it was found."""

    path: str
    size: int
    version: str
    """Its modification time or entity tag."""

    @property
    def name(self) -> str:
        return public_name(self.path)

    @property
    def basename(self) -> str:
        return os.path.basename(self.name if is_url(self.path) else self.path)

    def open(self) -> BinaryIO:
        """A seekable stream whose reads are short only at the end."""
        if is_url(self.path):
            return cast(BinaryIO, io.BufferedReader(remote.open_raw(self.path, self.size)))
        return open(self.path, "rb", buffering=1 << 16)

    def head(self, size: int) -> bytes:
        with self.open() as stream:
            return stream.read(size)

    def check_unchanged(self) -> None:
        if stat(self.path) != self:
            raise InputError(f"{self.name} changed while it was being indexed")


def stat(path: str | os.PathLike[str]) -> File:
    """The file at a path or URL. An `InputError` if there is none."""
    path = os.fspath(path)
    with reading(public_name(path)):
        if is_url(path):
            return File(path, *remote.stat(path))
        status = os.stat(path)
        if not file_types.S_ISREG(status.st_mode):
            raise InputError(f"{public_name(path)} is not a regular file")
        return File(os.path.abspath(path), status.st_size, str(status.st_mtime_ns))


def read_exactly(stream: BinaryIO, size: int, name: str) -> bytes:
    """Allocates only as data arrives, so `size` may come from a damaged header."""
    parts = []
    while size > 0:
        if not (part := stream.read(min(size, 1 << 24))):
            raise InputError(f"{name} ends early: it is truncated or damaged")
        parts.append(part)
        size -= len(part)
    return b"".join(parts)


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Report whatever the system, a codec or a file system's client raises as an `InputError`."""
    try:
        yield
    except Error:
        raise
    except Exception as error:
        # Those libraries share no base class. Python's own types, I/O aside, mean a bug here.
        if type(error).__module__ == "builtins" and not isinstance(error, OSError | EOFError):
            raise
        raise InputError(f"{name} cannot be read: {_reason(error)}") from error


def _reason(error: Exception) -> str:
    if isinstance(error, FileNotFoundError):
        cause = error.__cause__  # fsspec calls every failed HTTP request a missing file
        return _reason(cause) if isinstance(cause, Exception) else "no such file"
    reason = getattr(error, "strerror", None) or str(error) or type(error).__name__
    return without_credentials(reason.strip().partition("\n")[0])
