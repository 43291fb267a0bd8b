"""The index folder as a writer sees it: one lock, fresh names, and sweeping what nothing names."""

import fcntl
import hashlib
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from memindex.base.atomic import write_atomically
from memindex.errors import DamagedIndexError, Error, StorageError
from memindex.index.manifest import Manifest

LOCK = "memindex.lock"
_PLANNING = f"plan-{0:016x}.lock"

# Only such names are ever deleted, so whatever else a user keeps in the folder is safe.
_OURS = re.compile(
    r"((shard|router|tokenizer|inputs|tombstones|plan|journal)-[0-9a-f]{16}|manifest\.json(?=.*tmp$))"
    r"(\..*)?"
)

_REMEDIES = {
    "inputs": "It records which inputs the index holds, so that none is added twice. Restore it "
    "from a copy, or index the inputs again with `memindex build --overwrite`",
    "tombstones": "It keeps erased documents from coming back. Restore it from a copy, or build "
    "into another --index and repeat every `memindex remove` there",
    "tokenizer": "Restore it with `memindex attach` and the same tokenizer",
}


class BusyError(Error):
    """Another process is changing the index."""


def fresh_name(kind: str) -> str:
    """Names are never reused, so no writer, however late, can touch another's file."""
    return f"{kind}-{os.urandom(8).hex()}"


def stem_of(name: str) -> str:
    return name.partition(".")[0]


def check_usable(folder: Path) -> None:
    """Refuse to build among files that are not an index's."""
    if folder.exists() and not folder.is_dir():
        raise Error(f"{folder} is a file, and an index is a folder: choose another --index")
    names = set(os.listdir(folder)) - {"lost+found"} if folder.exists() else set()
    if names and LOCK not in names and not any(map(_OURS.fullmatch, names)):
        raise Error(f"{folder} holds other files and no index: choose another --index")


@contextmanager
def locked(folder: Path, *, shared: bool = False) -> Iterator[None]:
    """Hold the writers' lock, which the system releases however the process ends.

    Those who only add files under fresh names share it. Committing and deleting need it whole.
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


def named_files(manifest: Manifest | None) -> set[str]:
    """The stems of the files that make up a committed index."""
    if manifest is None:
        return set()
    names = [shard.name for shard in manifest.shards] + [r.file for r in manifest.routers]
    names += [manifest.tokenizer.file] if manifest.tokenizer else []
    return set(map(stem_of, [*names, *manifest.upkeep.get("files", {}).values()]))


def leftovers(folder: Path, manifest: Manifest | None, keep: Iterable[str] = ()) -> list[str]:
    """Our files that belong neither to the index nor to the stems in `keep`."""
    committed, keep = named_files(manifest), set(keep)
    return sorted(
        name
        for name in filter(_OURS.fullmatch, os.listdir(folder))
        if name.endswith(".tmp")
        or (stem_of(name) not in keep and (stem_of(name) not in committed or ".keys" in name))
    )


def sweep(folder: Path, manifest: Manifest | None, keep: Iterable[str] = ()) -> None:
    """Delete the leftovers, for good. Open readers keep theirs until they close."""
    names = leftovers(folder, manifest, keep)
    for name in names:
        (folder / name).unlink(missing_ok=True)
    if names:
        sync(folder)


def sync(path: Path) -> None:
    handle = os.open(path, os.O_RDONLY)
    try:
        os.fsync(handle)
    finally:
        os.close(handle)


def discard(folder: Path, stem: str) -> None:
    """Delete a shard or a router that was not finished."""
    for path in folder.glob(f"{stem}*"):
        path.unlink(missing_ok=True)


def store(folder: Path, kind: str, data: bytes) -> str:
    """Write a small file whose name is its checksum."""
    name = f"{kind}-{_checksum(data)}"
    write_atomically(folder / name, data)
    return name


def load(folder: Path, name: str) -> bytes:
    """What `store` wrote."""
    try:
        if name.endswith(_checksum(data := (folder / name).read_bytes())):
            return data
        fault = "fails its checksum"
    except FileNotFoundError:
        fault = "is missing"
    raise DamagedIndexError(f"{folder / name} {fault}. {_REMEDIES[name.partition('-')[0]]}")


def _checksum(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]
