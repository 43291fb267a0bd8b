"""What kind of file is this? Its first bytes decide where they can, and otherwise its name."""

import codecs
import re
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum

from memindex.errors import InputError
from memindex.files import File, reading
from memindex.files.compression import codec_of, decompressed, plain_name, window_bytes
from memindex.files.plain_text import TEXT_SUFFIXES, refuse_lfs_pointer

JSON_SUFFIXES = (".json", ".jsonl", ".ndjson", ".jsonlines", ".ldjson")
CSV_SUFFIXES = (".csv", ".tsv")
TABLE_SUFFIXES = (".parquet", ".pq", ".arrow", ".arrows", ".feather")
_DATA_SUFFIXES = (
    *(JSON_SUFFIXES + CSV_SUFFIXES + TABLE_SUFFIXES + TEXT_SUFFIXES),
    *(".bin", ".npy", ".ds", ".mds", ".tar", ".tgz", ".zip", ".warc", ".wet", ".eval"),
)


class Kind(StrEnum):
    """Each value completes the sentence "the file is ..."."""

    EMPTY = "empty"
    PARQUET = "Parquet"
    ARROW = "Arrow"
    JSON_LINES = "JSON Lines"
    JSON = "JSON"
    CSV = "CSV"
    TEXT = "text"
    TAR = "a tar archive"
    ARCHIVE = "an archive"
    WARC = "a web archive"
    NUMPY = "a NumPy array"
    MEDIA = "an image, a recording, a font or a program"
    BINARY = "binary, or in UTF-16: it is not UTF-8 text, and of no known format"


_MAGICS = {
    # An Arrow stream starts with a marker, a length, and the offset of its schema.
    Kind.ARROW: rb"ARROW1\0|\xff{4}....\x10\0\0\0",
    Kind.PARQUET: rb"PAR1\x15",
    Kind.TAR: rb".{257}ustar(\0|  \0)",
    Kind.ARCHIVE: rb"PK\x03\x04|PK\x05\x06|7z\xbc\xaf\x27\x1c|Rar!\x1a\x07",
    Kind.WARC: rb"WARC/[01]\.\d+\r?\n",
    Kind.NUMPY: rb"\x93NUMPY",
    Kind.MEDIA: rb"\x89PNG|\xff\xd8\xff[\xc0-\xfe]|GIF8[79]a|RIFF....(WEBP|WAVE|AVI )|ID3[\2-\4]"
    rb"|OggS\0|fLaC[\0\x80]|\0\0..ftyp|wOF[F2](\0\1|OTTO)|\x7fELF",
}
_MAGIC = re.compile(
    b"|".join(b"(?P<%s>%s)" % (kind.name.encode(), magic) for kind, magic in _MAGICS.items()),
    re.DOTALL,
)
_ARRAY_OF_RECORDS = re.compile(rb'\s*\[\s*[\[{"\]]')
_FIRST_KEY = re.compile(rb'(\xef\xbb\xbf)?[\s\[]*+\{\s*+"[^"\n]*+"\s*+:')
_PLAIN_BYTES = 1 << 16
_COMPRESSED_BYTES = 1 << 21  # enough that read-ahead hardly skews the ratio


@dataclass(frozen=True)
class Preview:
    """The start of a file, decompressed."""

    kind: Kind
    head: bytes
    size: int
    """An estimate of the whole, decompressed."""
    codec: str | None
    memory: int
    """What decompressing it takes."""

    @classmethod
    def of(cls, file: File) -> "Preview":
        with reading(file.name), file.open() as raw:
            head = raw.read(_PLAIN_BYTES)
            refuse_lfs_pointer(head, file.name)
            size, memory = file.size, 0
            if codec := codec_of(head, file.basename):
                memory = window_bytes(head)
                raw.seek(0)
                stream = decompressed(raw, codec, file.name)
                head = stream.read(1)
                # Damage further on is for reading to report, with its row.
                with suppress(InputError), reading(file.name):
                    while len(head) < _COMPRESSED_BYTES and (chunk := stream.read1(1 << 18)):
                        head += chunk
                size = len(head) * file.size // max(1, raw.tell())
        return cls(classify(file.basename, head), head, size, codec, min(memory, 2 * size))


def kind_of(file: File) -> Kind:
    return Preview.of(file).kind


def is_named_like_data(name: str) -> bool:
    """macOS keeps the attributes of `name` in `._name`."""
    return plain_name(name).endswith(_DATA_SUFFIXES) and not name.startswith("._")


def classify(name: str, head: bytes) -> Kind:
    """The kind of a file with this name, whose decompressed content starts with `head`."""
    name = plain_name(name)
    if not head:
        return Kind.EMPTY
    if magic := _MAGIC.match(head):
        return Kind[str(magic.lastgroup)]
    if name.endswith(TABLE_SUFFIXES):
        if head.startswith((b"PAR1", b"\xff\xff\xff\xff")):
            return Kind.PARQUET if head.startswith(b"PAR1") else Kind.ARROW
        return Kind.BINARY
    if name.endswith(CSV_SUFFIXES):
        return Kind.CSV
    # Read as text, the escapes of JSON under another name would hide its matches.
    if name.endswith(JSON_SUFFIXES) or _FIRST_KEY.match(head):
        return Kind.JSON_LINES if is_json_lines(head) else Kind.JSON
    # Text from a PDF or a terminal may have a stray zero byte. UTF-16 has one in two.
    start = head[:8192]
    allowed = len(start) // 4 if name.endswith(TEXT_SUFFIXES) else 0
    return Kind.BINARY if start.count(0) > allowed or head.startswith(b"%PDF-") else Kind.TEXT


def is_json_lines(head: bytes) -> bool:
    """Whether JSON that starts this way has a record on each line."""
    head = head.removeprefix(codecs.BOM_UTF8).strip()
    lines = [line.rstrip() for line in head.split(b"\n", 8)[:8]]
    if _ARRAY_OF_RECORDS.match(head) or b"}\r{" in lines[0]:
        return False
    # The first line may be the damaged one. A pretty-printer indents any whole record inside.
    whole = (line for line in lines if line[:1] + line[-1:] in (b"{}", b'""', b"[]"))
    return len(lines) == 1 or any(whole)
