"""MosaicML MDS: an `index.json`, and shards of samples whose columns it describes."""

import io
import json
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, BinaryIO

import numpy as np

from memindex.base.arrays import Ints
from memindex.corpus.examining.folder import Claim, Folder
from memindex.corpus.examining.sampling import first_records, shard_source, surveyed
from memindex.corpus.ids.widths import dtype_shown
from memindex.corpus.options import DTYPES
from memindex.corpus.outcomes import NoDocumentsError, Skip
from memindex.corpus.records.fields import TOKEN_FIELDS
from memindex.corpus.records.shards import Column, Decoder, SampleShard
from memindex.corpus.source import Source
from memindex.errors import InputError
from memindex.files import File, reading
from memindex.files.compression import open_decompressed
from memindex.files.limits import CORPUS_ROWS

_INDEX = "index.json"
_SHARD = r"shard\.\d+\.mds(\.\w+)?"
# By name, and by code.
_ARRAY_TYPES: dict[str | int, np.dtype[Any]] = {
    key: np.dtype(name)
    for bits in (8, 16, 32, 64)
    for name, code in [(f"uint{bits}", bits), (f"int{bits}", bits + 1)]
    for key in (name, code)
}
_INTEGERS = {f"{sign}int{bits}" for sign in ("", "u") for bits in ("", 8, 16, 32, 64)}
_SNAPPY_RATIO = 32  # above what the format can reach


def claim(folder: Folder) -> Iterator[Claim]:
    wanted = {match.string for match in folder.unclaimed(rf"{_SHARD}|index\.json")}
    if not wanted:
        return
    shards = _read_index(folder)
    for shard in shards or []:
        names = _names(shard)
        # An index may gather those of subfolders, where the shards are claimed.
        if "/" not in names[0] and (_INDEX in wanted or wanted.intersection(names)):
            yield folder.claim([*names, _INDEX], partial(_examine, folder, shard, names))
        elif "/" in names[0] and _INDEX in wanted:
            yield folder.claim([_INDEX], partial(_check_present, folder, names))
    if shards is not None:
        folder.skip(r"index\.json", "the index of MDS")
    for match in folder.unclaimed(_SHARD):
        yield folder.claim([match.string], partial(_refuse_unlisted, folder, match.string))


@dataclass(frozen=True)
class _Mds(SampleShard):
    size: int
    """In bytes, once it is decompressed."""

    MEDIA = r"pil|png|jpeg(_?array)?|list\[(pil|png|jpeg)\]"
    NUMBERS = r"float\d*"

    @contextmanager
    def open(self, source: Source) -> Iterator[tuple[BinaryIO, Ints]]:
        with reading(source.name), self._open_decompressed(source.files[0]) as stream:
            offsets = self.enter(stream, source)
            if offsets[-1] != self.size:
                raise InputError(f"{source.name} is damaged: its offsets do not end where it does")
            yield stream, offsets

    def decoder(self, encoding: str) -> Decoder | None:
        kind, _, details = encoding.partition(":")
        if kind == "ndarray":
            dtype, _, shape = details.partition(":")
            return partial(_array, _ARRAY_TYPES.get(dtype), bool(dtype), bool(shape))
        if kind in _INTEGERS:
            return partial(int.from_bytes, byteorder="little", signed=kind[0] == "i")
        if kind in ("str", "str_int", "str_float", "str_decimal"):
            return bytes.decode
        if kind == "json":
            return _json
        return bytes if kind == "bytes" else None

    def _open_decompressed(self, file: File) -> AbstractContextManager[BinaryIO]:
        if not self.compression:  # it starts with a count, which may look like any magic number
            return file.open()
        if self.compression != "snappy":
            return open_decompressed(file)
        import pyarrow

        if not 0 <= self.size <= _SNAPPY_RATIO * file.size:
            raise InputError(f"{file.name} cannot hold the bytes that {_INDEX} says")
        block = file.head(file.size)  # there is only one, so it cannot be streamed
        return io.BytesIO(pyarrow.decompress(block, self.size, "snappy", asbytes=True))


def _read_index(folder: Folder) -> list[dict[str, Any]] | None:
    """The shards, or `None` if this folder has no MDS index."""
    try:
        shards: list[dict[str, Any]] = folder.json(_INDEX)["shards"]
        for shard in shards:
            names = _names(shard)
            if shard["format"] != "mds" or not names or not all(type(n) is str for n in names):
                return None
    except (KeyError, TypeError, AttributeError):
        return None
    return shards


def _names(shard: dict[str, Any]) -> list[str]:
    """Its file, then perhaps its compressed one."""
    return [shard[kind]["basename"] for kind in ("raw_data", "zip_data") if shard.get(kind)]


def _check_present(folder: Folder, names: list[str]) -> Source:
    faults = []
    for name in names:
        try:
            folder.file(name)
        except InputError as error:
            faults.append(error)
    if len(faults) == len(names):
        raise faults[-1]
    raise NoDocumentsError(Skip.COMPANION, "the index of MDS shards in other folders")


def _refuse_unlisted(folder: Folder, name: str) -> Source:
    raise InputError(f"{folder.name_of(name)} needs a sound {_INDEX} that lists it")


def _examine(folder: Folder, shard: dict[str, Any], names: list[str]) -> Source:
    name = next(filter(folder.has, names), None)
    if name is None:
        raise InputError(f"{folder.name_of(names[-1])} is missing, though {_INDEX} lists it")
    file, compressed = folder.file(name), name != names[0]
    try:
        described = shard["zip_data" if compressed else "raw_data"]["bytes"]
        keys = ("column_names", "column_encodings", "column_sizes")
        columns = zip(*(shard[key] for key in keys), strict=True)
        layout = _Mds(
            int(shard["samples"]),
            tuple(Column(str(n), str(e), s if s is None else abs(int(s))) for n, e, s in columns),
            str(shard["compression"]) if compressed else None,
            int(shard["raw_data"]["bytes"]),
        )
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{folder.name_of(_INDEX)} describes {name} incompletely") from error
    if file.size != described:
        raise InputError(f"{file.name} has {file.size:,} bytes, but {_INDEX} says {described}")
    source = shard_source(folder, file, "MDS", _with_bare_ids(layout, file, folder))
    if layout.compression == "snappy":
        source = replace(source, memory=source.memory + 2 * layout.size)
    return surveyed(source, folder)


def _with_bare_ids(layout: _Mds, file: File, folder: Folder) -> _Mds:
    """Older llm-foundry data keeps ids as `bytes`, and its reader takes them for i64."""
    columns = list(layout.columns)
    for at, column in enumerate(columns):
        if column.encoding == "bytes" and column.name in TOKEN_FIELDS:
            source = Source(file.name, "MDS", (file,), layout)
            samples = first_records(partial(layout.records, source), file.name)
            data = b"".join(sample[column.name] for _, sample in samples)
            shown = dtype_shown(np.frombuffer(data, "<u2", len(data) // 2), len(data))
            dtype = shown or DTYPES[folder.options.dtype or "i64"]
            columns[at] = column._replace(encoding=f"ndarray:{np.dtype(dtype).name}:-1")
    return replace(layout, columns=tuple(columns))


def _json(data: bytes) -> Any:
    if sum(map(data.count, b",[{")) > CORPUS_ROWS.values:
        raise ValueError("it has too many values")
    return json.loads(data)


def _array(dtype: np.dtype[Any] | None, typed: bool, shaped: bool, data: bytes) -> Any:
    """What the column's encoding does not say, each value starts with."""
    at = 0
    if not typed:
        dtype, at = _ARRAY_TYPES.get(data[0]), 1
    if dtype is None:
        return None
    if not shaped:
        dimensions, width = divmod(data[at], 4)
        at += 1 + (dimensions << width)
    return np.frombuffer(data, dtype, -1, at)
