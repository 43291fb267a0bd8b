"""MosaicML MDS: an `index.json`, and shards of samples whose columns it describes.

A shard is a count, that many offsets and one more, its settings, then the samples. A sample is
the size of each column that varies, then the values.
"""

import io
import json
import struct
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, BinaryIO

import numpy as np

from memindex.base.arrays import Ints
from memindex.corpus.batch import DocumentBatch, TextBatch
from memindex.corpus.examining.folder import EMPTY, Claim, Folder, NotCorpusError
from memindex.corpus.examining.sampling import first_records, surveyed, with_fields
from memindex.corpus.ids.stream import Table, cuts_between
from memindex.corpus.ids.widths import dtype_shown
from memindex.corpus.options import DTYPES
from memindex.corpus.records.batching import record_batches
from memindex.corpus.records.fields import TOKEN_FIELDS, Fields, Record
from memindex.corpus.source import Cut, Source
from memindex.errors import InputError
from memindex.files import File, read_exactly, reading
from memindex.files.compression import open_decompressed
from memindex.files.losses import OnBad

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
_UNREAD = object()  # stands for a value that can be neither text nor ids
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
            yield folder.claim(names, partial(_examine, folder, shard, names))
        elif "/" in names[0] and _INDEX in wanted:
            yield folder.claim([_INDEX], partial(_check_present, folder, names))
    if shards is not None:
        folder.ignore(_INDEX)
    for match in folder.unclaimed(_SHARD):
        yield folder.claim([match.string], partial(_refuse_unlisted, folder, match.string))


def read(source: Source, size: int, on_bad: OnBad) -> Iterator[DocumentBatch | TextBatch]:
    return record_batches(_records(source, on_bad), source, size, on_bad)


def cuts(source: Source, parts: int) -> Iterator[Cut]:
    if not source.layout["compression"]:
        with _open_shard(source) as (_, offsets):
            offsets -= offsets[0]
        yield from cuts_between(iter([Table(offsets, 0)]), max(1, int(offsets[-1])), parts)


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


def _check_present(folder: Folder, names: list[str]) -> list[Source]:
    faults = []
    for name in names:
        try:
            folder.file(name)
        except InputError as error:
            faults.append(error)
    if len(faults) == len(names):
        raise faults[-1]
    return []


def _refuse_unlisted(folder: Folder, name: str) -> list[Source]:
    raise InputError(f"{folder.name_of(name)} needs a sound {_INDEX} that lists it")


def _examine(folder: Folder, shard: dict[str, Any], names: list[str]) -> list[Source]:
    name = next(filter(folder.has, names), None)
    if name is None:
        raise InputError(f"{folder.name_of(names[-1])} is missing, though {_INDEX} lists it")
    file, compressed = folder.file(name), name != names[0]
    try:
        described = shard["zip_data" if compressed else "raw_data"]["bytes"]
        keys = ("column_names", "column_encodings", "column_sizes")
        columns = zip(*(shard[key] for key in keys), strict=True)
        layout = {
            "columns": [[str(n), str(e), s if s is None else int(s)] for n, e, s in columns],
            "samples": int(shard["samples"]),
            "size": int(shard["raw_data"]["bytes"]),
            "compression": str(shard["compression"]) if compressed else None,
        }
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{folder.name_of(_INDEX)} describes {name} incompletely") from error
    if file.size != described:
        raise InputError(f"{file.name} has {file.size:,} bytes, but {_INDEX} says {described}")
    if not shard["samples"]:
        raise NotCorpusError(EMPTY)
    source = Source(file.name, "MDS", (file,), 0, int(shard["samples"]), layout=layout)
    source = _with_bare_ids(source, folder)
    samples = first_records(partial(_records, source), file.name)
    source = _estimated_by_bytes(with_fields(source, samples, folder), samples)
    if isinstance(ids := samples[0].get(source.layout["field"]), np.ndarray):
        source = replace(source, dtype=ids.dtype.str)
    if layout["compression"] == "snappy":
        source = replace(source, memory=2 * source.layout["size"])
    return [surveyed(source, read, folder)]


def _estimated_by_bytes(source: Source, samples: list[Any]) -> Source:
    """A few samples say little of their mean length, but much of the tokens in a byte."""
    with _open_shard(source) as (_, offsets):
        sampled, whole = (offsets[[len(samples), -1]] - offsets[0]).tolist()
    tokens = Fields.of(source).size_of(samples) * whole // max(1, sampled)
    return replace(source, tokens=tokens, tokens_by_rows=source.tokens)


def _with_bare_ids(source: Source, folder: Folder) -> Source:
    """Older llm-foundry data keeps ids as `bytes`, and its reader takes them for i64."""
    columns = [list(column) for column in source.layout["columns"]]
    for column in columns:
        if column[1] == "bytes" and column[0] in TOKEN_FIELDS:
            samples = first_records(partial(_records, source), source.name)
            data = b"".join(sample[column[0]] for sample in samples)
            shown = dtype_shown(np.frombuffer(data, "<u2", len(data) // 2), len(data))
            dtype = shown or DTYPES.get(folder.options.dtype or "", "<i8")
            column[1] = f"ndarray:{np.dtype(dtype).name}:-1"
    return replace(source, layout=source.layout | {"columns": columns})


@contextmanager
def _open_shard(source: Source) -> Iterator[tuple[BinaryIO, Ints]]:
    """A stream at the part's first sample, and the offsets of all samples and of the end."""
    name, layout = source.name, source.layout
    count = layout["samples"]
    with reading(name), _open_decoded(source.files[0], layout) as stream:
        if int.from_bytes(read_exactly(stream, 4, name), "little") != count:
            raise InputError(f"{name} does not hold the {count:,} samples that {_INDEX} says")
        table = read_exactly(stream, 4 * (count + 1), name)
        offsets = np.frombuffer(table, "<u4").astype(np.int64)
        start = 4 + len(table)
        if offsets[0] < start or offsets[-1] != layout["size"] or (np.diff(offsets) < 0).any():
            raise InputError(f"{name} is damaged: its offsets are out of order")
        if layout["compression"]:
            read_exactly(stream, int(offsets[0]) - start, name)
        else:
            stream.seek(offsets[source.start])
        yield stream, offsets


def _open_decoded(file: File, layout: dict[str, Any]) -> AbstractContextManager[BinaryIO]:
    if not layout["compression"]:  # it starts with a count, which may look like any magic number
        return file.open()
    if layout["compression"] != "snappy":
        return open_decompressed(file)
    import pyarrow

    if not 0 <= layout["size"] <= _SNAPPY_RATIO * file.size:
        raise InputError(f"{file.name} cannot hold the bytes that {_INDEX} says")
    block = file.head(file.size)  # there is only one, so it cannot be streamed
    return io.BytesIO(pyarrow.decompress(block, layout["size"], "snappy", asbytes=True))


def _records(source: Source, on_bad: OnBad) -> Iterator[Record]:
    layout = source.layout
    columns = [(name, size, _decoder(encoding)) for name, encoding, size in layout["columns"]]
    sizes = struct.Struct(f"<{sum(size is None for _, size, _ in columns)}I")
    with _open_shard(source) as (stream, offsets):
        lengths = np.diff(offsets)[source.start : source.stop].tolist()
        for row, length in enumerate(lengths, source.start):
            data = read_exactly(stream, length, source.name)
            try:
                yield row, _sample(data, columns, sizes)
            except (ValueError, KeyError, IndexError, TypeError, struct.error) as error:
                on_bad(row, f"the sample is damaged ({error})")
        if layout["compression"] and stream.read(1):  # which also checks the checksum
            raise InputError(f"{source.name} is longer than {_INDEX} says")


_Decoder = Callable[[bytes], Any]


def _sample(
    data: bytes, columns: list[tuple[str, int | None, _Decoder]], sizes: struct.Struct
) -> dict[str, Any]:
    varying = iter(sizes.unpack_from(data))
    sample, at = {}, sizes.size
    for name, fixed, decode in columns:
        size = next(varying) if fixed is None else fixed
        if (value := decode(data[at : at + size])) is not _UNREAD:
            sample[name] = value
        at += size
    if at != len(data):
        raise ValueError("its columns do not add up to its size")
    return sample


def _decoder(encoding: str) -> _Decoder:
    kind, _, details = encoding.partition(":")
    if kind == "ndarray":
        dtype, _, shape = details.partition(":")
        return partial(_array, _ARRAY_TYPES.get(dtype), bool(dtype), bool(shape))
    if kind in _INTEGERS:
        return partial(int.from_bytes, byteorder="little", signed=kind[0] == "i")
    if kind in ("str", "str_int", "str_float", "str_decimal"):
        return bytes.decode
    if kind == "json":
        return json.loads
    # Images and floats are no documents, and a pickle is never loaded.
    return bytes if kind == "bytes" else lambda _: _UNREAD


def _array(dtype: np.dtype[Any] | None, typed: bool, shaped: bool, data: bytes) -> Any:
    """What the column's encoding does not say, each value starts with."""
    at = 0
    if not typed:
        dtype, at = _ARRAY_TYPES.get(data[0]), 1
    if dtype is None:
        return _UNREAD
    if not shaped:
        dimensions, width = divmod(data[at], 4)
        at += 1 + (dimensions << width)
    return np.frombuffer(data, dtype, -1, at)
