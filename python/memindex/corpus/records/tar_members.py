"""The files in a tar archive, in order, from a stream that need not seek.

Python's `tarfile` takes 80 µs for each, which is 40% of the time to index a typical document.
"""

import io
import re
from collections.abc import Iterator
from functools import partial
from itertools import chain
from typing import BinaryIO, cast

from memindex.corpus.records.shards import skip_bytes
from memindex.errors import InputError
from memindex.files import read_exactly
from memindex.files.compression import GzipDecoder, codec_of, decompressed, stream_of

_BLOCK = 512
_ZEROS = bytes(_BLOCK)
_LONGEST_EXTENSION = 1 << 20
_PAX_VALUE = re.compile(rb"^\d+ (path|size|GNU\.sparse)[^=\n]*=(.*)$", re.MULTILINE)
_PIECE = 1 << 20


class Member:
    """A file of the archive. It can be read once, and only until the next is asked for."""

    def __init__(
        self, archive: BinaryIO, archive_name: str, name: str, size: int, start: int
    ) -> None:
        self.name = name
        self.size = self.unread = size
        self.start = start
        """The offset in the archive of its first header."""
        self._archive = archive
        self._archive_name = archive_name

    def open(self) -> BinaryIO:
        """Its content, decompressed if it is compressed."""
        head = self._take(_PIECE)
        raw: BinaryIO = io.BytesIO(head)
        if self.unread:
            raw = stream_of(chain([head], iter(partial(self._take, _PIECE), b"")))
        codec = codec_of(head, self.name)
        # For a small file, a stream costs more than its data.
        if codec == "gzip" and not self.unread:
            decoder = GzipDecoder()
            data = decoder.decompress(head, _PIECE)
            if decoder.eof and not decoder.unused_data:
                return io.BytesIO(data)
        return cast(BinaryIO, decompressed(raw, codec, self._archive_name)) if codec else raw

    def _take(self, size: int) -> bytes:
        size = min(size, self.unread)
        self.unread -= size
        return read_exactly(self._archive, size, self._archive_name)


def members(archive: BinaryIO, name: str, at: int = 0) -> Iterator[Member]:
    """The regular files from offset `at`, where the stream is. Joined archives are read whole."""
    extensions: dict[bytes, bytes] = {}
    start, ended = at, False
    while len(header := archive.read(_BLOCK)) == _BLOCK:
        at += _BLOCK
        if ended := header == _ZEROS:
            start = at
            continue
        kind, size = header[156:157], _checked_size(header, name, at - _BLOCK)
        if kind in b"xXLKg":  # these describe the next member
            if size > _LONGEST_EXTENSION:
                raise InputError(f"{name} is damaged: a header before byte {at:,} is too long")
            data = read_exactly(archive, size + -size % _BLOCK, name)
            if kind == b"L":
                extensions[b"path"] = data.partition(b"\0")[0]
            elif kind in b"xX":
                extensions.update(_PAX_VALUE.findall(data))
            at += len(data)
            continue
        if kind == b"S" or b"GNU.sparse" in extensions:
            raise InputError(f"{name} holds a sparse file: unpack it")
        size = int(extensions[b"size"]) if extensions.get(b"size", b"").isdigit() else size
        unread = size = 0 if kind in b"123456" else size  # links, devices and folders have no data
        if kind in b"07\0":
            path = (extensions.get(b"path") or _path(header)).decode(errors="backslashreplace")
            yield (member := Member(archive, name, path, size, start))
            unread = member.unread
        skip_bytes(archive, unread + -size % _BLOCK, name)
        start = at = at + size + -size % _BLOCK
        extensions = {}
    if not ended or header.strip(b"\0"):
        raise InputError(f"{name} ends early: it is truncated or damaged")


def _checked_size(header: bytes, name: str, at: int) -> int:
    try:
        # The checksum counts its own eight bytes as spaces.
        if sum(header) - sum(header[148:156]) + 256 == int(header[148:156].strip(b" \0"), 8):
            if header[124] == 0x80:  # GNU's form, for 8 GiB and more
                return int.from_bytes(header[125:136])
            return abs(int(header[124:136].strip(b" \0") or b"0", 8))
    except ValueError:
        pass
    raise InputError(f"{name} is damaged: there is no tar header at byte {at:,}")


def _path(header: bytes) -> bytes:
    path = header[:100].partition(b"\0")[0]
    has_prefix = header[345] and header[257:263] == b"ustar\0"
    return header[345:500].partition(b"\0")[0] + b"/" + path if has_prefix else path
