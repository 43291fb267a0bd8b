"""llm.c: a 1 KiB header, then ids with a separator before each document. Documents span files."""

import re
import struct
from collections.abc import Iterator
from functools import partial

from memindex.corpus.examining.folder import EMPTY, Claim, Folder, NotCorpusError
from memindex.corpus.formats.raw import cuts, read, stream_source
from memindex.corpus.ids.stream import Extent, TokenStream
from memindex.corpus.ids.vocabularies import GPT2, LLAMA3
from memindex.corpus.source import Evidence, Source
from memindex.errors import InputError
from memindex.files import File

__all__ = ["claim", "cuts", "read"]

_HEADER = 1024
_KINDS = {20240520: (1, "<u2", GPT2.name, 50256), 20240801: (7, "<u4", LLAMA3.name, 128000)}
_OTHER_FILES = {
    20240522: "an evaluation set",
    20240326: "model weights",
    20240328: "a tokenizer",
    20240527: "a training state",
}
_SHARD = re.compile(r"(.*?)(train|val)_(\d+)\.bin")


def claim(folder: Folder) -> Iterator[Claim]:
    names = []
    for match in folder.unclaimed(r".*\.bin"):
        magic = int.from_bytes(folder.head(match.string)[:4], "little")
        if magic in _OTHER_FILES:
            folder.skip(match.string, f"{_OTHER_FILES[magic]} of llm.c")
        elif magic in _KINDS:
            names.append(match.string)
    following = _following(names, folder)
    continued = set(following.values())
    for name in names:
        yield folder.claim([name], partial(_examine, folder, name, name in continued, following))


def _following(names: list[str], folder: Folder) -> dict[str, str]:
    """The shard that each runs on into. The first is named `val`, and the rest `train`."""
    shards = {
        (match[1], match[2], int(match[3])): match.string
        for match in map(_SHARD.fullmatch, names)
        if match and _is_sound(folder, match.string)
    }
    following = {}
    for (prefix, split, number), name in shards.items():
        after = shards.get((prefix, split, number + 1))
        if not after and (prefix, "train", number) not in shards:
            after = shards.get((prefix, "train", number + 1))
        if after and folder.head(after)[:4] == folder.head(name)[:4]:
            following[name] = after
    return following


def _is_sound(folder: Folder, name: str) -> bool:
    try:
        _check_header(folder.file(name), folder.head(name))
    except InputError:
        return False
    return True


def _check_header(file: File, head: bytes) -> tuple[str, str, int]:
    """The file's type of id, tokenizer and separator."""
    magic, version, tokens = struct.unpack("<3i", head[:12].ljust(12, b"\0"))
    expected, dtype, tokenizer, separator = _KINDS[magic]
    if version != expected:
        raise InputError(f"{file.name} has llm.c version {version}, and only {expected} is known")
    if file.size != _HEADER + tokens * int(dtype[-1]) or tokens < 0:
        raise InputError(
            f"{file.name} has {file.size:,} bytes, but its header describes {tokens:,} tokens: "
            "it is truncated or damaged"
        )
    return dtype, tokenizer, separator


def _examine(folder: Folder, name: str, continued: bool, following: dict[str, str]) -> list[Source]:
    """The documents that start in this file, the last with its end from the files that follow."""
    file = folder.file(name)
    dtype, tokenizer, separator = _check_header(file, folder.head(name))
    if file.size == _HEADER:
        raise NotCorpusError(EMPTY)
    evidence = Evidence(tokenizer, "its llm.c header says so", stated=True)
    if folder.options.eos not in (None, separator):  # the format, with another vocabulary
        evidence, separator = Evidence(), folder.options.eos or 0
    start = _first_separator(file, dtype, separator) if continued else _HEADER
    if start == file.size:
        return []
    extents: list[Extent] = [(file, start, file.size)]
    while extents[-1][2] == extents[-1][0].size and (name := following.get(name, "")):
        after = folder.file(name)
        extents.append((after, _HEADER, _first_separator(after, dtype, separator)))
    return [stream_source("llm.c", extents, dtype, folder, evidence, separator)]


def _first_separator(file: File, dtype: str, separator: int) -> int:
    """Its byte offset, or the file's size."""
    with TokenStream([(file, _HEADER, file.size)], dtype) as stream:
        for found in filter(len, stream.find(separator, 0, len(stream))):
            return _HEADER + int(found[0]) * stream.dtype.itemsize
    return file.size
