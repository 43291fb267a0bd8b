"""Files behind fsspec URLs."""

import io
import tempfile
from functools import cache
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, unquote, urlsplit

import fsspec

from memindex.corpus.files import File, public_name
from memindex.errors import InputError

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

_BLOCK = 1 << 20
_VERSION_KEYS = ("ETag", "etag", "mtime", "LastModified", "last_modified", "updated", "blob_id")
_PATH_CHARACTERS = "/%:@!$&'()+,;=~"


def stat(url: str) -> File:
    system, path = _resolve(url)
    system.invalidate_cache(path)
    info = system.info(path)
    size = info.get("size")
    if size is None:
        with system.open(path, block_size=0) as stream:
            size = sum(map(len, iter(lambda: stream.read(_BLOCK), b"")))
    version = next((str(info[key]) for key in _VERSION_KEYS if info.get(key)), "")
    return File(url, size, version)


def is_folder(url: str) -> bool:
    system, path = _resolve(url)
    if not _is_http(url):
        return bool(system.isdir(path))
    # To fsspec any page with links is a folder, and it would download a corpus to look for them.
    info = system.info(path)
    return url.endswith("/") or (
        info.get("mimetype") == "text/html" and str(info.get("url")).endswith("/")
    )


def list_folder(url: str) -> tuple[list[str], list[str]]:
    """The URLs of the files, and of the folders, directly inside a folder."""
    if _is_http(url):
        return _list_page(url.rstrip("/") + "/")
    system, path = _resolve(url)
    files: list[str] = []
    folders: list[str] = []
    for info in system.ls(path, detail=True):
        if (name := info["name"].strip("/")) != path.strip("/"):
            kind = folders if info["type"] == "directory" else files
            kind.append(child(url, name.rpartition("/")[2]))
    return files, folders


def expand(pattern: str) -> list[str]:
    system, path = _resolve(pattern)
    _, chain, outer = pattern.partition("::")
    return [system.unstrip_protocol(found) + chain + outer for found in sorted(system.glob(path))]


def parent(url: str) -> str:
    inner, chain, outer = url.partition("::") if not _is_http(url) else (url, "", "")
    if _is_http(url):
        inner = inner.partition("?")[0]
    folder = inner.rpartition("/")[0]
    return (folder + "/" if folder.endswith(":/") else folder) + chain + outer


def child(url: str, name: str) -> str:
    inner, chain, outer = url.partition("::") if not _is_http(url) else (url, "", "")
    return f"{inner if inner.endswith('://') else inner.rstrip('/') + '/'}{name}{chain}{outer}"


def open_raw(file: File) -> io.RawIOBase:
    system, path = _resolve(file.path)
    if _is_http(file.path) and file.size > 1 and not _serves_ranges(file):
        return _Spooled(file, system, system.open(path, block_size=0, size=file.size))
    sized = {"size": file.size} if _is_http(file.path) else {}
    return _Seekable(file, system, system.open(path, block_size=_BLOCK, **sized))


def _is_http(url: str) -> bool:
    return url.startswith(("http://", "https://"))


def _resolve(url: str) -> tuple[Any, str]:
    # A server that compresses on the fly would report sizes that are not the file's.
    options = {"headers": {"Accept-Encoding": "identity"}} if _is_http(url) else {}
    try:
        system, path = fsspec.core.url_to_fs(url, **options)
    except (ImportError, ValueError) as error:
        raise InputError(f"{public_name(url)} cannot be opened: {error}") from error
    return system, path


def _list_page(url: str) -> tuple[list[str], list[str]]:
    """The links of an index page that lead one level down. Others are navigation."""
    system, _ = _resolve(url)
    links = {link for link in system.ls(url, detail=False) if link.startswith(url)}
    names = {
        quote(unquote(link[len(url) :]), _PATH_CHARACTERS) for link in links if "?" not in link
    }
    inside = sorted(n for n in names if n.strip("./") and "/" not in n.rstrip("/"))
    return [url + n for n in inside if n[-1] != "/"], [url + n for n in inside if n[-1] == "/"]


@cache
def _range_support(server: str) -> list[bool]:
    """Holds what is known of one server, once a file on it has been tried."""
    return []


def _serves_ranges(file: File) -> bool:
    known = _range_support(urlsplit(file.path).netloc)
    if not known:
        system, path = _resolve(file.path)
        with system.open(path, cache_type="none", size=file.size) as stream:
            stream.seek(1)
            try:
                known.append(len(stream.read(1)) == 1)
            except ValueError:
                known.append(False)
    return known[0]


class _Seekable(io.RawIOBase):
    """A remote stream that never ends short of the file's size."""

    def __init__(self, file: File, system: Any, stream: Any) -> None:
        self._file = file
        self._system = system  # that of an archive closes it once it is dropped
        self._stream = stream
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._file.size)[whence]
        return self._position

    def readinto(self, buffer: "WriteableBuffer") -> int:
        view = memoryview(buffer).cast("B")
        size = min(len(view), self._file.size - self._position, 16 * _BLOCK)
        if size <= 0:
            return 0
        if not (data := self._fetch(size)[:size]):
            raise InputError(f"{self._file.name} ends early: the transfer was cut short")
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

    def __init__(self, file: File, system: Any, stream: Any) -> None:
        super().__init__(file, system, stream)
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
