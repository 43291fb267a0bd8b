"""Files behind fsspec URLs."""

import io
import tempfile
from functools import lru_cache
from typing import TYPE_CHECKING, Any, TypeAlias
from urllib.parse import quote, unquote

from memindex.errors import InputError
from memindex.files.names import child, is_http, public_name

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

_BLOCK = 1 << 20
_HUB = "hf://"
_VERSION_KEYS = ("ETag", "etag", "mtime", "LastModified", "last_modified", "updated", "blob_id")
_PATH_CHARACTERS = "/%:@!$&'()+,;=~"


Status: TypeAlias = tuple[int, str]
"""The size of a file, and its entity tag or modification time."""


def stat(url: str) -> Status:
    system, path = _resolve(url)
    if url.startswith(_HUB):  # without its cache, the hub's client would list the whole folder
        info = system.info(path, refresh=True, expand_info=True)  # only that has the version
    else:
        system.invalidate_cache(path)
        info = system.info(path)
    size = info.get("size")
    if size is None:
        with system.open(path, block_size=0) as stream:
            size = sum(map(len, iter(lambda: stream.read(_BLOCK), b"")))
    return size, _version(info)


def is_folder(url: str) -> bool:
    system, path = _resolve(url)
    if not is_http(url):
        return bool(system.isdir(path))
    # To fsspec any page with links is a folder, and it would download a corpus to look for them.
    info = system.info(path)
    return url.endswith("/") or (
        info.get("mimetype") == "text/html" and str(info.get("url")).endswith("/")
    )


def list_folder(url: str) -> tuple[dict[str, Status | None], list[str]]:
    """The URLs of the files, and of the folders, directly inside a folder."""
    if is_http(url):
        return _list_page(url.rstrip("/") + "/")
    system, path = _resolve(url)
    files: dict[str, Status | None] = {}
    folders: list[str] = []
    system.invalidate_cache(path)
    for info in system.ls(path, detail=True):
        if (name := info["name"].strip("/")) == path.strip("/"):
            continue
        inner = child(url, name.rpartition("/")[2])
        if info["type"] == "directory":
            folders.append(inner)
        else:
            # Other systems may word a version differently in a listing, or give a link's size.
            files[inner] = (info["size"], _version(info)) if url.startswith(_HUB) else None
    return files, folders


def expand(pattern: str) -> list[str]:
    system, path = _resolve(pattern)
    _, chain, outer = pattern.partition("::")
    return [system.unstrip_protocol(found) + chain + outer for found in sorted(system.glob(path))]


def open_raw(url: str, size: int) -> io.RawIOBase:
    system, path = _resolve(url)
    if is_http(url) and size > 1 and not _serves_ranges(url, size):
        return _Spooled(url, size, system, system.open(path, block_size=0, size=size))
    sized = {"size": size} if is_http(url) or url.startswith(_HUB) else {}
    return _Seekable(url, size, system, system.open(path, block_size=_BLOCK, **sized))


def _version(info: dict[str, Any]) -> str:
    return next((str(info[key]) for key in _VERSION_KEYS if info.get(key)), "")


def _resolve(url: str) -> tuple[Any, str]:
    import fsspec

    # A server that compresses on the fly would report sizes that are not the file's.
    options = {"headers": {"Accept-Encoding": "identity"}} if is_http(url) else {}
    try:
        system, path = fsspec.core.url_to_fs(url, **options)
    except (ImportError, ValueError) as error:
        raise InputError(f"{public_name(url)} cannot be opened: {error}") from error
    return system, path


def _list_page(url: str) -> tuple[dict[str, Status | None], list[str]]:
    """The links of an index page that lead one level down. Others are navigation."""
    system, _ = _resolve(url)
    links = {link for link in system.ls(url, detail=False) if link.startswith(url)}
    names = {
        quote(unquote(link[len(url) :]), _PATH_CHARACTERS) for link in links if "?" not in link
    }
    inside = sorted(n for n in names if n.strip("./") and "/" not in n.rstrip("/"))
    files = dict.fromkeys(url + n for n in inside if n[-1] != "/")
    return files, [url + n for n in inside if n[-1] == "/"]


@lru_cache(maxsize=1024)
def _serves_ranges(url: str, size: int) -> bool:
    """Asked of each file, since one server may store some files and generate others."""
    system, path = _resolve(url)
    with system.open(path, cache_type="none", size=size) as stream:
        stream.seek(1)
        try:
            return len(stream.read(1)) == 1
        except ValueError:
            return False


class _Seekable(io.RawIOBase):
    """A remote stream that never ends short of the file's size."""

    def __init__(self, url: str, size: int, system: Any, stream: Any) -> None:
        self._name = public_name(url)
        self._size = size
        self._system = system  # that of an archive closes it once it is dropped
        self._stream = stream
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def readinto(self, buffer: "WriteableBuffer") -> int:
        view = memoryview(buffer).cast("B")
        size = min(len(view), self._size - self._position, 16 * _BLOCK)
        if size <= 0:
            return 0
        if not (data := self._fetch(size)[:size]):
            raise InputError(f"{self._name} ends early: the transfer was cut short")
        view[: len(data)] = data
        self._position += len(data)
        return len(data)

    def close(self) -> None:
        self._stream.close()
        super().close()

    def _fetch(self, size: int) -> bytes:
        self._stream.seek(self._position)
        return bytes(self._stream.read(size))


class _Spooled(_Seekable):
    """For a server that only sends whole files: what has arrived is kept in a temporary one."""

    def __init__(self, url: str, size: int, system: Any, stream: Any) -> None:
        super().__init__(url, size, system, stream)
        self._spool = tempfile.TemporaryFile()  # noqa: SIM115

    def close(self) -> None:
        self._spool.close()
        super().close()

    def _fetch(self, size: int) -> bytes:
        self._spool.seek(0, io.SEEK_END)
        while self._spool.tell() < self._position + size and (data := self._stream.read(_BLOCK)):
            self._spool.write(data)
        self._spool.seek(self._position)
        return self._spool.read(size)
