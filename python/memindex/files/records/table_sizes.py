"""Sizes that Parquet and Arrow files state, and that pyarrow tells only after decompressing."""

import re
import struct
from collections.abc import Iterator
from typing import BinaryIO

from memindex.files import read_exactly

_DICTIONARY_BATCH, _RECORD_BATCH = 2, 3
_LONGEST_HEADER = 1 << 26
_NUMBER = rb"[\x80-\xff]*[\0-\x7f]"
# Its type, its two sizes and perhaps a checksum, and then the number of entries.
_DICTIONARY_PAGE = re.compile(rb"\x15\x04(?:\x15%s){2,3}[\x3c\x4c]\x15(%s)" % (_NUMBER, _NUMBER))


def dictionary_entries(page: bytes) -> int:
    """For a Parquet page that starts this way. 0 if it is not a dictionary."""
    header = _DICTIONARY_PAGE.match(page)
    # Thrift writes twice the number, seven bits in each byte.
    return sum((byte & 0x7F) << 7 * n for n, byte in enumerate(header[1] if header else b"")) // 2


def largest_compressed_batch(stream: BinaryIO, span: range, has_footer: bool, name: str) -> int:
    """In bytes, for the Arrow data in this part of `stream`. 0 if it is not compressed.

    Each batch has a header in the FlatBuffers format, and each buffer starts with its full size.
    """

    def read(at: int, size: int) -> bytes:
        stream.seek(span.start + min(max(at, 0), len(span)))
        return read_exactly(stream, min(size, _LONGEST_HEADER), name)

    def message(at: int) -> tuple[bytes, int]:
        """Its header, and where its body starts. Old writers left out the first four bytes."""
        at += 4 if read(at, 4) == b"\xff\xff\xff\xff" else 0
        size = int.from_bytes(read(at, 4), "little")
        return read(at + 4, size), at + 4 + size

    def messages() -> Iterator[tuple[bytes, int]]:
        if has_footer:
            size = int.from_bytes(read(len(span) - 10, 4), "little")
            footer = read(len(span) - 10 - size, size)
            for kind in 2, 3:  # where the dictionaries are, and where the record batches are
                for at in _list(footer, _field(footer, _follow(footer, 0), kind), 24):
                    yield message(_number(footer, at, "<Q"))
            return
        at = 0
        while at < len(span) and (found := message(at))[0]:
            yield found
            header, body = found
            at = body + _number(header, _field(header, _follow(header, 0), 3), "<Q")

    largest = dictionaries = 0
    for header, body in messages():
        root = _follow(header, 0)
        if (kind := _number(header, _field(header, root, 1), "B")) not in (2, 3):
            continue
        batch = _follow(header, _field(header, root, 2))
        if kind == _DICTIONARY_BATCH:
            batch = _follow(header, _field(header, batch, 1))
        if not _field(header, batch, 3):
            break  # a writer compresses all of its batches or none
        buffers = (
            struct.unpack_from("<QQ", header, at)
            for at in _list(header, _field(header, batch, 2), 16)
        )
        # A size of -1 marks a buffer that is stored as it is.
        size = sum(max(0, *struct.unpack("<q", read(body + at, 8))) for at, n in buffers if n)
        if kind == _RECORD_BATCH:
            largest = max(largest, size)
        else:
            dictionaries += size
    return largest + dictionaries


def _field(data: bytes, table: int, number: int) -> int:
    """Where a field of a FlatBuffers table is, or 0 if it is left out."""
    layout = table - _number(data, table, "<i")
    if 4 + 2 * number >= _number(data, layout, "<H"):
        return 0
    offset = _number(data, layout + 4 + 2 * number, "<H")
    return table + offset if offset else 0


def _follow(data: bytes, at: int) -> int:
    return at + int(struct.unpack_from("<I", data, at)[0])


def _list(data: bytes, field: int, size: int) -> range:
    """Where each element is."""
    start = _follow(data, field) if field else 0
    return range(start + 4, start + 4 + size * _number(data, start, "<I"), size)


def _number(data: bytes, at: int, form: str) -> int:
    return int(struct.unpack_from(form, data, at)[0]) if at else 0
