"""LitData and LitGPT: an `index.json`, and chunks of samples whose fields it describes.

A chunk is a shard of samples, compressed as a whole, in frames, sample by sample or not at all.
Newer versions write dictionaries of plain values as an Arrow table in place of the samples.
"""

import io
import json
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, BinaryIO, cast

import numpy as np

from memindex.base.arrays import Ints
from memindex.corpus.examining.folder import Claim, Folder
from memindex.corpus.examining.sampling import shard_source, surveyed
from memindex.corpus.formats.arrow import ArrowTable, table_source
from memindex.corpus.outcomes import RefusedError
from memindex.corpus.records.shards import Column, Decoder, SampleShard, skip_bytes
from memindex.corpus.source import Source
from memindex.errors import InputError
from memindex.files import File, read_exactly, reading
from memindex.files.compression import decompressed
from memindex.files.limits import CORPUS_ROWS

_INDEX = "index.json"
_CHUNK = r"chunk-\d+-\d+(\.[\w:]+)?\.bin"
_FRAMED = struct.Struct("<8sHHIII")  # magic, version, flags, samples, samples a frame, frames
_FRAME_ENTRY = 24
_TABLE_END = struct.Struct("<I8s")  # the table's size, and a magic number
# The integer types, by the numbers that LitData gives them.
_TYPES = {
    "tensor": {11: "u1", 12: "i1", 13: "<i2", 14: "<i2", 15: "<i4", 16: "<i4", 17: "<i8"}
    | {18: "<i8", 20: "<u2"},
    "numpy": dict(enumerate(["i1", "<i2", "<i4", "<i8", "u1", "<u2", "<u4", "<u8"])),
}


def claim(folder: Folder) -> Iterator[Claim]:
    wanted = {match.string for match in folder.unclaimed(rf"{_CHUNK}|index\.json")}
    index = folder.json(_INDEX) if wanted else {}
    try:
        chunks = {str(chunk["filename"]): chunk for chunk in index["chunks"]}
        config = dict(index["config"])
    except (KeyError, TypeError, ValueError):
        chunks = {}
    for name, chunk in chunks.items():
        if name.endswith(".bin") and (_INDEX in wanted or name in wanted):
            yield folder.claim([name, _INDEX], partial(_examine, folder, name, chunk, config))
    if chunks:
        folder.skip(r"index\.json", "the index of LitData")
    for match in folder.unclaimed(_CHUNK):
        yield folder.claim([match.string], partial(_refuse_unlisted, folder, match.string))


@dataclass(frozen=True)
class _Chunk(SampleShard):
    """`compression` is what each zstd frame covers: the "chunk", a "batch" or a "sample"."""

    # A file is stored with its extension, and that of a video or an image may stand alone.
    MEDIA = (
        r"(pil|image|jpeg_array|tifffile|video|audio|nifti|mesh)(:.*)?"
        r"|(file:)?(jpe?g|png|tiff?|gif|bmp|webp|wav|mp3|flac|mp4)"
    )
    NUMBERS = r"bool|float|no_header_(numpy|tensor):\d+"

    @contextmanager
    def open(self, source: Source) -> Iterator[tuple[BinaryIO, Ints]]:
        name = source.name
        with reading(name), source.files[0].open() as raw:
            if self.compression != "batch":
                stream = _unzipped(raw, name) if self.compression == "chunk" else raw
                yield stream, self.enter(stream, source)
                return
            magic, version, _, count, _, frames = _FRAMED.unpack(
                read_exactly(raw, _FRAMED.size, name)
            )
            if (magic, version) != (b"LDFZ01\0\0", 1):
                raise InputError(f"{name} is damaged, or in frames of an unknown version")
            offsets = self.read_offsets(raw, name, count)
            skip_bytes(raw, frames * _FRAME_ENTRY, name)
            yield _unzipped(raw, name), offsets

    def unpacked(self, sample: bytes) -> bytes:
        if self.compression != "sample":
            return sample
        with reading("a sample"):  # one that is cut at the limit fails as damaged
            return _unzipped(io.BytesIO(sample), "a sample").read(CORPUS_ROWS.bytes)

    def decoder(self, encoding: str) -> Decoder | None:
        kind, _, code = encoding.partition(":")
        if kind in ("str", "text"):
            return bytes.decode
        if kind == "bytes":
            return bytes
        if kind == "int":
            return partial(int.from_bytes, byteorder="little", signed=True)
        if kind in _TYPES:
            return partial(_shaped_array, kind)
        dtype = _TYPES.get(kind.removeprefix("no_header_"), {}).get(
            int(code) if code.isdecimal() else -1
        )
        return partial(np.frombuffer, dtype=dtype) if dtype else None


def _examine(folder: Folder, name: str, chunk: dict[str, Any], config: dict[str, Any]) -> Source:
    if not folder.has(name):
        raise InputError(f"{folder.name_of(name)} is missing, though {_INDEX} lists it")
    file = folder.file(name)
    if config.get("encryption"):
        raise RefusedError.of(file.name, "it is encrypted")
    if table := _table_in(file):
        return table_source(folder, file, "LitData", table)
    try:
        encodings = [str(encoding) for encoding in config["data_format"]]
        names = list(_leaf_names(json.loads(config["data_spec"])[1], ""))
        is_bare = len(names) == 1 and chunk.get("dim") is not None  # as `TokensLoader` writes it
        columns = tuple(
            Column(
                name or ("text" if kind in ("str", "text") else "tokens"),
                kind,
                -1 if is_bare else None,
            )
            for name, kind in zip(names, encodings, strict=True)
        )
        level = str(config.get("compression_level") or "chunk")
        layout = _Chunk(int(chunk["chunk_size"]), columns, level if config["compression"] else None)
    except (LookupError, TypeError, ValueError) as error:
        raise InputError(f"{folder.name_of(_INDEX)} describes {name} incompletely") from error
    return surveyed(shard_source(folder, file, "LitData", layout), folder, recorded=is_bare)


def _refuse_unlisted(folder: Folder, name: str) -> Source:
    raise InputError(
        f"{folder.name_of(name)} is a chunk of LitData, and needs an {_INDEX} that lists it"
    )


def _leaf_names(spec: dict[str, Any], path: str) -> Iterator[str]:
    """The names of a sample's values, with dots for nesting, from PyTorch's description of it."""
    if spec["type"] is None:
        yield path
        return
    children = spec["children_spec"]
    keys = json.loads(spec["context"]) if "dict" in spec["type"].lower() else range(len(children))
    for key, child in zip(keys, children, strict=True):
        yield from _leaf_names(child, f"{path}.{key}" if path else str(key))


def _table_in(file: File) -> ArrowTable | None:
    if (stop := file.size - _TABLE_END.size) < 0:
        return None
    with file.open() as stream:
        stream.seek(stop)
        size, magic = _TABLE_END.unpack(read_exactly(stream, _TABLE_END.size, file.name))
    return ArrowTable(stop - size, stop) if magic == b"LDARW01\0" and size <= stop else None


def _unzipped(raw: BinaryIO, name: str) -> BinaryIO:
    return cast(BinaryIO, decompressed(raw, "zstd", name))


def _shaped_array(kind: str, data: bytes) -> Any:
    """It starts with its type, its number of dimensions, and their sizes."""
    code, dimensions = struct.unpack_from(">II" if kind == "tensor" else "<II", data)
    dtype = _TYPES[kind].get(code)
    return np.frombuffer(data, dtype, -1, 8 + 4 * dimensions) if dtype else None
