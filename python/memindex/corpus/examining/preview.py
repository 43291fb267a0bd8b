"""The start of a file that may be compressed, and an estimate of its full size."""

from contextlib import suppress
from dataclasses import dataclass

from memindex.corpus.examining.folder import EMPTY, NotCorpusError
from memindex.errors import InputError
from memindex.files import File, reading
from memindex.files.compression import codec_of, decompressed, window_bytes
from memindex.files.plain_text import refuse_lfs_pointer

_PLAIN_BYTES = 1 << 16
_COMPRESSED_BYTES = 1 << 21  # enough that read-ahead hardly skews the ratio


@dataclass(frozen=True)
class Preview:
    head: bytes
    size: int
    codec: str | None
    memory: int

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
        if not head:
            raise NotCorpusError(EMPTY)
        return cls(head, size, codec, min(memory, 2 * size))
