"""llm.c: a 1 KiB header, then ids with a separator before each document. Documents span files.

Other projects use the header with vocabularies of their own, so it gives only the width.
"""

import re
import struct
from collections.abc import Iterator
from functools import cache, partial

from memindex.corpus.examining.folder import Claim, Folder
from memindex.corpus.examining.sampling import separated_source
from memindex.corpus.examining.survey import Survey
from memindex.corpus.ids.stream import Extent, TokenStream
from memindex.corpus.outcomes import NoDocumentsError, Skip
from memindex.corpus.source import Source
from memindex.errors import InputError

_HEADER = 1024
_VERSIONS_AND_TYPES = {20240520: (1, "<u2"), 20240801: (7, "<u4")}
_OTHER_FILES = {20240326: "model weights", 20240328: "a tokenizer", 20240527: "a training state"}
_SHARD = re.compile(r"(.*?)(train|val)_(\d+)\.bin")


def claim(folder: Folder) -> Iterator[Claim]:
    names = []
    for match in folder.unclaimed(r".*\.bin"):
        magic = int.from_bytes(folder.head(match.string)[:4], "little")
        if magic in _OTHER_FILES:
            folder.skip(re.escape(match.string), f"{_OTHER_FILES[magic]} of llm.c", Skip.NOT_TEXT)
        elif magic in _VERSIONS_AND_TYPES:
            names.append(match.string)
    following = _following(names, folder)
    firsts = {}  # of each run of shards, since only the first starts with a whole document
    for first in set(names) - set(following.values()):
        name: str | None = first
        while name:
            firsts[name], name = first, following.get(name)
    separator_of = cache(partial(_separator, folder))

    def examine(name: str) -> Source | None:
        return _examine(folder, name, name != firsts[name], following, separator_of(firsts[name]))

    for name in names:
        yield folder.claim([name], partial(examine, name))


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
        _stream(folder, name)
    except InputError:
        return False
    return True


def _stream(folder: Folder, name: str) -> TokenStream:
    """The file's ids, if its header is sound."""
    file = folder.file(name)
    magic, version, tokens = struct.unpack("<3i", folder.head(name)[:12].ljust(12, b"\0"))
    expected, dtype = _VERSIONS_AND_TYPES[magic]
    if version != expected:
        raise InputError(f"{file.name} has llm.c version {version}, and only {expected} is known")
    if file.size != _HEADER + tokens * int(dtype[-1]) or tokens < 0:
        raise InputError(
            f"{file.name} has {file.size:,} bytes, but its header describes {tokens:,} tokens: "
            "it is truncated or damaged"
        )
    return TokenStream([(file, _HEADER, file.size)], dtype)


def _separator(folder: Folder, name: str) -> int | None:
    numbered = _SHARD.fullmatch(name)
    with _stream(folder, name) as stream:
        if not len(stream):
            return folder.options.eos
        survey = Survey(folder, stream.sample())
    return survey.stream_separator(opens_with_one=not numbered or int(numbered[3]) == 0)


def _examine(
    folder: Folder, name: str, continued: bool, following: dict[str, str], separator: int | None
) -> Source | None:
    """The documents that start in this file, the last with its end from the files that follow."""
    file, dtype = folder.file(name), _stream(folder, name).dtype.str
    if file.size == _HEADER:
        raise NoDocumentsError
    extents: list[Extent] = [(file, _HEADER, file.size)]
    if separator is not None:
        if continued and (start := _first_separator(folder, name, separator)) == file.size:
            return None
        extents = [(file, start if continued else _HEADER, file.size)]
        while extents[-1][2] == extents[-1][0].size and (name := following.get(name, "")):
            extents.append((folder.file(name), _HEADER, _first_separator(folder, name, separator)))
    return separated_source("llm.c", extents, dtype, folder, separator=separator)


def _first_separator(folder: Folder, name: str, separator: int) -> int:
    """Its byte offset, or the file's size."""
    with _stream(folder, name) as stream:
        for found in filter(len, stream.find(separator, 0, len(stream))):
            return _HEADER + int(found[0]) * stream.dtype.itemsize
        return _HEADER + stream.size
