"""Compressed files as streams that hold every frame, and fail if the last is cut short."""

import io
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, cast

from memindex.errors import InputError
from memindex.files import File, reading

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

_SUFFIXES = {
    ".gz": "gzip",
    ".gzip": "gzip",
    ".zst": "zstd",
    ".zstd": "zstd",
    ".xz": "xz",
    ".bz2": "bzip2",
    ".lz4": "lz4",
    ".br": "brotli",
}
_ZSTD = b"\x28\xb5\x2f\xfd"
_SKIPPABLE_FRAME = rb"[\x50-\x5f]\x2a\x4d\x18"
_MAGICS = {
    "gzip": re.compile(rb"\x1f\x8b\x08"),
    "zstd": re.compile(re.escape(_ZSTD) + b"|" + _SKIPPABLE_FRAME),
    "xz": re.compile(rb"\xfd7zXZ\x00"),
    "bzip2": re.compile(rb"BZh[1-9](1AY&SY|\x17rE8P\x90)"),
    "lz4": re.compile(rb"\x04\x22\x4d\x18"),
}
_LONGEST_WINDOW = 1 << 31  # what `zstd --long=31` writes
_CHUNK = 1 << 18
_INPUT_CHUNK = 1 << 16


def split_suffix(name: str) -> tuple[str, str | None]:
    """A file name without its compression suffix, and the codec that suffix names."""
    stem, dot, suffix = name.rpartition(".")
    codec = _SUFFIXES.get(dot + suffix.lower())
    return (stem, codec) if codec else (name, None)


def plain_name(name: str) -> str:
    """A file name in lower case, without its compression suffix."""
    return split_suffix(name)[0].lower()


def codec_of(head: bytes, name: str) -> str | None:
    """By magic number, since browsers unpack a download and keep its name. Brotli has none."""
    by_magic = next((codec for codec, magic in _MAGICS.items() if magic.match(head)), None)
    return by_magic or ("brotli" if split_suffix(name)[1] == "brotli" else None)


def window_bytes(head: bytes) -> int:
    """How much history the decoder of a file that starts this way keeps in memory."""
    if head.startswith(_ZSTD):
        if head[4:5] and head[4] & 0x20:  # a single segment, which is its own window
            return int(zstd_module().get_frame_info(head).decompressed_size)
        exponent, eighths = divmod(int.from_bytes(head[5:6]), 8)
        return (8 + eighths) << (exponent + 7)
    return 64 << 20 if _MAGICS["xz"].match(head) else 0


@contextmanager
def open_decompressed(file: File) -> Iterator[BinaryIO]:
    """The content of a file, compressed or not. Only the latter can seek."""
    with reading(file.name), file.open() as raw:
        codec = codec_of(raw.read(16), file.basename)
        raw.seek(0)
        yield cast(BinaryIO, decompressed(raw, codec, file.name)) if codec else raw


def open_compressing(path: Path, codec: str | None) -> BinaryIO:
    """A new file, into which what is written goes compressed."""
    if codec in ("lz4", "brotli"):
        import pyarrow

        return cast(BinaryIO, pyarrow.CompressedOutputStream(path.open("xb"), codec))
    if codec == "zstd":
        return cast(BinaryIO, zstd_module().open(path, "xb"))
    module = import_module({"gzip": "gzip", "xz": "lzma", "bzip2": "bz2", None: "io"}[codec])
    # Python's default level for gzip takes twice as long as the program's own, and gains little.
    return cast(
        BinaryIO, module.open(path, "xb", **{"compresslevel": 6} if codec == "gzip" else {})
    )


def decompressed(raw: BinaryIO, codec: str, name: str) -> io.BufferedReader:
    return io.BufferedReader(_Chunks(_DECODERS[codec](raw, name)), 1 << 16)


def stream_of(chunks: Iterator[bytes]) -> BinaryIO:
    return cast(BinaryIO, io.BufferedReader(_Chunks(chunks), 1 << 16))


class _Chunks(io.RawIOBase):
    """A stream over a generator of bytes."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks = filter(None, chunks)
        self._rest = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "WriteableBuffer") -> int:
        view = memoryview(buffer).cast("B")
        rest = self._rest or memoryview(next(self._chunks, b""))
        size = min(len(view), len(rest))
        view[:size] = rest[:size]
        self._rest = rest[size:]
        return size


def zstd_module() -> Any:
    """zstd joined Python's own library in 3.14."""
    return import_module("compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd")


def _zstd(raw: BinaryIO, name: str) -> Iterator[bytes]:
    zstd = zstd_module()
    options = {zstd.DecompressionParameter.window_log_max: _LONGEST_WINDOW.bit_length() - 1}
    return _streams(raw, name, lambda: zstd.ZstdDecompressor(options=options), padding=b"")


class GzipDecoder:
    """One member of a gzip file, with the interface of Python's other decoders.

    zlib-ng is three times as fast as zlib. Its own file reader would lose the data before a cut.
    """

    def __init__(self) -> None:
        from zlib_ng import zlib_ng

        self._inner = zlib_ng.decompressobj(wbits=31)
        self.needs_input, self.eof, self.unused_data = True, False, b""

    def decompress(self, data: bytes, most: int) -> bytes:
        inner = self._inner
        output = inner.decompress(inner.unconsumed_tail + data, most)
        self.needs_input, self.eof, self.unused_data = (
            len(output) < most,
            inner.eof,
            inner.unused_data,
        )
        return output


def _streams(
    raw: BinaryIO, name: str, new_decoder: Callable[[], Any], padding: bytes = b"\0"
) -> Iterator[bytes]:
    """Joined streams. Python's own readers stop quietly at a damaged second one."""
    data = b""
    while data or (data := raw.read(_INPUT_CHUNK)):
        if not (data := data.lstrip(padding)):
            continue
        decoder = new_decoder()
        while not decoder.eof:
            if decoder.needs_input and not data and not (data := raw.read(_INPUT_CHUNK)):
                raise InputError(f"{name} ends early: it is truncated or damaged")
            yield decoder.decompress(data, _CHUNK)
            data = b""
        data = decoder.unused_data


def _xz(raw: BinaryIO, name: str) -> Iterator[bytes]:
    import lzma

    return _streams(raw, name, lambda: lzma.LZMADecompressor(memlimit=_LONGEST_WINDOW))


def _bzip2(raw: BinaryIO, name: str) -> Iterator[bytes]:
    import bz2

    return _streams(raw, name, bz2.BZ2Decompressor)


def _by_arrow(raw: BinaryIO, codec: str) -> Iterator[bytes]:
    import pyarrow

    # Arrow closes the file that it is given.
    borrowed = _Chunks(iter(lambda: raw.read(1 << 16), b""))
    with pyarrow.CompressedInputStream(borrowed, codec) as stream:
        yield from iter(lambda: stream.read(_CHUNK), b"")


_DECODERS: dict[str, Callable[[BinaryIO, str], Iterator[bytes]]] = {
    "gzip": lambda raw, name: _streams(raw, name, GzipDecoder),
    "zstd": _zstd,
    "xz": _xz,
    "bzip2": _bzip2,
    "lz4": lambda raw, _: _by_arrow(raw, "lz4"),
    "brotli": lambda raw, _: _by_arrow(raw, "brotli"),
}
