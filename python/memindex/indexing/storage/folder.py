"""The index folder as a writer sees it: its locks, and deleting what is left over."""

import fcntl
import os
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from memindex import _core
from memindex.errors import DamagedIndexError, Error, StorageError
from memindex.index.manifest import Manifest

LOCK = "memindex.lock"
_PLANNING = f"plan-{0:016x}.lock"

_REBUILD = "Restore it from a copy, or index the inputs again with `memindex build --overwrite`"
_REMEDIES = {
    "shard": f"It holds the text of a shard. {_REBUILD}",
    "inputs": f"It records which inputs the index holds, so that none is added twice. {_REBUILD}",
    "tombstones": "It keeps erased documents from coming back. Restore it from a copy, or build "
    "into another --index and repeat every `memindex remove` there",
    "tokenizer": "Restore it with `memindex attach` and the same tokenizer",
}


class BusyError(Error):
    """Another process is changing the index."""


def check_usable(folder: Path) -> None:
    """Refuse to build among files that are not an index's."""
    if folder.exists() and not folder.is_dir():
        raise Error(f"{folder} is a file, and an index is a folder: choose another --index")
    names = set(os.listdir(folder)) - {"lost+found"} if folder.exists() else set()
    if names and LOCK not in names and not any(map(_core.is_index_file, names)):
        raise Error(f"{folder} holds other files and no index: choose another --index")


@contextmanager
def locked(folder: Path, *, shared: bool = False) -> Iterator[None]:
    """Hold the writers' lock, which the system releases however the process ends.

    Those who only add files under fresh names share it. Committing and deleting need it whole.
    Either kind first completes an erasure that was interrupted after its commit.
    """
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = os.open(folder / LOCK, os.O_RDWR | os.O_CREAT, 0o666)
    except OSError as error:
        raise StorageError(f"cannot write an index at {folder}: {error.strerror}") from error
    with storage_errors(folder):
        try:
            try:
                fcntl.flock(lock, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
            except BlockingIOError:
                raise BusyError(
                    f"another memindex is writing to {folder}: try again when it has finished"
                ) from None
            try:
                _core.begin_writing(folder)
                yield
            finally:
                fcntl.flock(lock, fcntl.LOCK_UN)  # a forked child would keep it past `close`
        finally:
            os.close(lock)


def locked_index(folder: Path) -> AbstractContextManager[None]:
    """The lock of an index that must exist already."""
    Manifest.read(folder)
    return locked(folder)


@contextmanager
def planning(folder: Path) -> Iterator[None]:
    """Let one process plan while the others, who share the writers' lock, wait for its plan."""
    with (folder / _PLANNING).open("a") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


@contextmanager
def storage_errors(folder: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, StorageError) as error:
        raise StorageError(f"{error}. {reassurance(folder)}") from error


def reassurance(folder: Path) -> str:
    return f"Any index at {folder} is intact, and the same command will go on from here."


def sweep(folder: Path, manifest: Manifest | None, keep: Iterable[str] = ()) -> None:
    """Delete what writers have left that belongs neither to the index nor to a name in `keep`."""
    (manifest or Manifest()).to_core().sweep(folder, list(keep))


def delete_shards(folder: Path, names: set[str]) -> None:
    for file in os.listdir(folder) if names else ():
        if file.partition(".")[0] in names:
            (folder / file).unlink(missing_ok=True)


def load(folder: Path, name: str) -> bytes:
    """One of the small files that a manifest names, checked against its checksum."""
    try:
        return _core.load(folder, name)
    except DamagedIndexError as error:
        raise DamagedIndexError(f"{error}. {remedy(name)}") from error


def remedy(name: str) -> str:
    """What to do about a damaged file that cannot be derived again."""
    return _REMEDIES.get(name.partition("-")[0], _REBUILD)
