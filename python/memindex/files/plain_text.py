"""Text files, which must be UTF-8."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TextIO

from memindex.errors import InputError
from memindex.files import File
from memindex.files.compression import open_decompressed

TEXT_SUFFIXES = (".txt", ".text", ".md", ".rst")
NOT_UTF8 = "is not UTF-8: convert the file, for example with iconv"


@contextmanager
def open_text(file: File, newline: str | None = None) -> Iterator[TextIO]:
    """The text of a file, compressed or not, without a BOM. `newline` is as for `open`."""
    with open_decompressed(file) as stream:
        try:
            yield io.TextIOWrapper(stream, encoding="utf-8-sig", newline=newline)
        except UnicodeDecodeError as error:
            raise InputError(f"{file.name} {NOT_UTF8}") from error


def refuse_lfs_pointer(head: bytes, name: str) -> None:
    if head.startswith(b"version https://git-lfs."):
        raise InputError(f"{name} is a Git LFS pointer, not the data: run `git lfs pull`")
