"""Keeping an index or a report from users who could not read what it was made from."""

import os
import stat
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import reduce
from pathlib import Path

from memindex.errors import StorageError


@dataclass(frozen=True)
class Readers:
    """Who may read something, besides this user. By default nobody."""

    everyone: bool = False
    group: int | None = None
    """The id of a group whose members may, if not everyone."""

    @classmethod
    def of(cls, inputs: Iterable[str | os.PathLike[str] | None]) -> "Readers":
        """Those who can reach and read all of these files and folders.

        Whatever is not on disk is taken as private: a URL, a pipe, or `None` for data in memory.
        """
        readers, folders = cls(everyone=True), set[str]()
        for given in inputs:
            if given is None or not os.path.exists(given):
                return cls()
            path = os.path.realpath(given) if os.path.islink(given) else given
            folders.add(os.fspath(path) if os.path.isdir(path) else os.path.dirname(path))
            if (readers := readers & cls._allowed_by(path)) == cls():
                return readers
        for folder in map(Path, map(os.path.realpath, folders)):
            readers = reduce(cls.__and__, map(cls._allowed_by, (folder, *folder.parents)), readers)
        return readers

    @classmethod
    def _allowed_by(cls, path: str | os.PathLike[str]) -> "Readers":
        """Those whom its own mode lets read a file, or enter a folder."""
        status = os.stat(path)
        access = {stat.S_IFREG: os.R_OK, stat.S_IFDIR: os.X_OK}.get(stat.S_IFMT(status.st_mode), 0)
        # An access control list can exclude anyone, whatever the mode says.
        if not status.st_mode & access << 3 or _has_access_list(path):
            return cls()
        return cls(everyone=True) if status.st_mode & access else cls(group=status.st_gid)

    def __and__(self, other: "Readers") -> "Readers":
        if self.everyone or other.everyone:
            return other if self.everyone else self
        return self if self == other else Readers()

    def make_folder(self, folder: Path) -> bool:
        """False if it was there already. It then keeps its permissions."""
        if folder.is_dir():
            return False
        folder.mkdir(parents=True, exist_ok=True)
        self.restrict(folder)
        return True

    def restrict(self, path: Path) -> bool:
        """Take all access to a file or folder from other users. Says whether its mode changed.

        Call it before anything is written there.
        """
        if self.everyone:
            return False
        status = path.stat()
        keeps_group = status.st_gid == self.group and not _has_access_list(path)
        barred = stat.S_IRWXO if keeps_group else stat.S_IRWXO | stat.S_IRWXG
        if not status.st_mode & barred:
            return False
        try:
            path.chmod(stat.S_IMODE(status.st_mode) & ~barred)
        except OSError as error:
            raise StorageError(
                f"{path} is open to users who cannot read the inputs, and its mode cannot be "
                f"changed ({error.strerror}): write to a folder of your own"
            ) from error
        return True

    def create(self, path: Path) -> Path:
        """Make an empty file that only these users can open, or restrict the one that is there."""
        with suppress(FileExistsError):
            path.touch(0o666 if self.everyone else 0o600, exist_ok=False)
            if path.stat().st_gid == self.group and not _has_access_list(path):
                path.chmod(0o600 | path.parent.stat().st_mode & stat.S_IRGRP)
        self.restrict(path)
        return path


def _has_access_list(path: str | os.PathLike[str]) -> bool:
    with suppress(OSError, AttributeError):  # the system has no such lists
        return "system.posix_acl_access" in os.listxattr(path)
    return False
