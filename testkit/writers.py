"""Writers for the formats whose own writer is a script, and for corpora of any size or shape.

Each takes a folder and documents, and follows the format's published layout.
"""

import csv
import gzip
import io
import json
import struct
import tarfile
from itertools import pairwise

import numpy as np
import orjson
import pyarrow
import pyarrow.parquet

EOS = 50256


def _joined(documents, dtype, before=(), after=()):
    before, after = np.array(before, dtype), np.array(after, dtype)
    parts = [part for d in documents for part in (before, np.asarray(d, dtype), after)]
    return np.concatenate(parts, dtype=dtype)


def _offsets(documents, extra=0):
    return np.cumsum([0, *(len(document) + extra for document in documents)], dtype="<i8")


def raw(folder, documents, dtype="<u2", name="train.bin"):
    _joined(documents, dtype, after=[EOS]).tofile(folder / name)


def npy(folder, documents, dtype="<u2"):
    np.save(folder / "train.npy", _joined(documents, dtype, after=[EOS]))


def megatron(folder, documents, dtype="<u2", end=(EOS,), fairseq=False, table=None):
    offsets = _offsets(documents, len(end))
    table = np.arange(len(offsets), dtype="<i8") if table is None else np.array(table, "<i8")
    code = {"<u2": 8, "<i4": 4, "<i8": 5}[dtype]
    parts = [
        struct.pack("<9sQBQ", b"MMIDIDX", 1, code, len(documents)),
        b"" if fairseq else struct.pack("<Q", len(table)),
        np.diff(offsets).astype("<i4").tobytes(),
        (offsets[:-1] * np.dtype(dtype).itemsize).tobytes(),
        b"" if fairseq else table.tobytes(),
    ]
    (folder / "document.idx").write_bytes(b"".join(parts))
    _joined(documents, dtype, after=end).tofile(folder / "document.bin")


def pythia(folder, documents):
    """Three parts, cut at odd bytes."""
    megatron(folder, documents)
    data = (folder / "document.bin").read_bytes()
    (folder / "document.bin").unlink()
    size = (len(data) // 3 + 1) | 1
    for part in range(3):
        name = f"document-{part:05}-of-00002.bin"
        (folder / name).write_bytes(data[part * size : (part + 1) * size])


def dolma(folder, documents):
    raw(folder, documents, name="part-0-00000.npy")
    offsets = _offsets(documents, 1).tolist()
    with gzip.open(folder / "part-0-00000.csv.gz", "wt", newline="") as file:
        rows = ([*offsets[n : n + 2], f"d{n}", "in.jsonl", n + 1] for n in range(len(documents)))
        csv.writer(file).writerows(rows)


def llmc(folder, documents, shards=3, separator=EOS):
    for number, ids in enumerate(
        np.array_split(_joined(documents, "<u2", before=[separator]), shards)
    ):
        header = struct.pack("<3i", 20240520, 1, len(ids)).ljust(1024, b"\0")
        name = f"fineweb_train_{number:06}.bin"
        (folder / name).write_bytes(header + ids.tobytes())


def datatrove(folder, documents, tokenizer="gpt2"):
    raw(folder, documents, name="000.ds")
    ends = _offsets(documents, 1)[1:]
    ends.tofile(folder / "000.ds.index")
    (folder / "000.ds.metadata").write_text(f"{tokenizer}|2\n{ends[-1]}\n1 kT")


def infinigram(folder, documents, dtype="<u2"):
    _joined(documents, dtype, before=[np.iinfo(dtype).max]).tofile(folder / "tokenized.0")
    (_offsets(documents, 1)[:-1] * np.dtype(dtype).itemsize).tofile(folder / "offset.0")


def deduplicate(folder, documents):
    """Of ids, or of texts."""
    bodies = (d.encode() if isinstance(d, str) else np.array(d, "<u2").tobytes() for d in documents)
    records = [b"\xff\xff" + struct.pack("<I", n + 1) + body for n, body in enumerate(bodies)]
    (folder / "wiki.train").write_bytes(b"".join(records))
    _offsets(records).tofile(folder / "wiki.train.size")


def _table(documents):
    offsets = _offsets(documents).astype("<i4")
    ids = pyarrow.ListArray.from_arrays(offsets, _joined(documents, "<i4"))
    return pyarrow.table({"input_ids": ids})


def parquet(folder, documents, rows=1000):
    pyarrow.parquet.write_table(_table(documents), folder / "train.parquet", row_group_size=rows)


def arrow(folder, documents, rows=1000, new_writer=pyarrow.ipc.new_stream):
    table = _table(documents)
    with new_writer(folder / "train.arrow", table.schema) as writer:
        writer.write_table(table, max_chunksize=rows)


def mds(folder, documents, rows=10_000):
    shards = []
    for first in range(0, len(documents), rows):
        # Each is a size; then one dimension, whose length takes four bytes; then the ids.
        samples = [
            struct.pack("<IBI", 5 + 4 * len(d), 6, len(d)) + np.asarray(d, "<i4").tobytes()
            for d in documents[first : first + rows]
        ]
        table = np.append(len(samples), _offsets(samples) + 4 * (len(samples) + 2))
        name = f"shard.{len(shards):05}.mds"
        size = (folder / name).write_bytes(table.astype("<u4").tobytes() + b"".join(samples))
        shards.append(
            {
                "format": "mds",
                "samples": len(samples),
                "column_names": ["tokens"],
                "column_encodings": ["ndarray:int32"],
                "column_sizes": [None],
                "raw_data": {"basename": name, "bytes": size},
            }
        )
    (folder / "index.json").write_text(json.dumps({"version": 2, "shards": shards}))


def litdata(folder, documents, rows=10_000):
    """As `TokensLoader` writes tensors of int32."""
    chunks = []
    for first in range(0, len(documents), rows):
        own = documents[first : first + rows]
        table = np.append(len(own), 4 * (_offsets(own) + len(own) + 2)).astype("<u4")
        name = f"chunk-0-{len(chunks)}.bin"
        (folder / name).write_bytes(table.tobytes() + _joined(own, "<i4").tobytes())
        chunks.append({"filename": name, "chunk_size": len(own), "dim": sum(map(len, own))})
    leaf = json.dumps([1, {"type": None, "context": None, "children_spec": []}])
    config = {"compression": None, "data_format": ["no_header_tensor:16"], "data_spec": leaf}
    (folder / "index.json").write_text(json.dumps({"chunks": chunks, "config": config}))


def olmo_core(folder, documents):
    raw(folder, documents, "<u4", "token_ids_part_0000.npy")
    with gzip.open(folder / "token_ids_part_0000.csv.gz", "wt") as file:
        file.writelines(f"{a},{b}\n" for a, b in pairwise(_offsets(documents, 1).tolist()))


def tar(path, members, mode="w", **options):
    """`members` has names and bytes."""
    with tarfile.open(path, mode, **options) as archive:
        for name, data in members:
            info = tarfile.TarInfo(name)
            info.size = len(data)
            archive.addfile(info, io.BytesIO(data))


def webdataset(folder, documents, suffix="npy"):
    def encoded(ids):
        if suffix == "json.gz":  # as DCLM writes it
            return gzip.compress(
                orjson.dumps(np.asarray(ids, "<u4"), option=orjson.OPT_SERIALIZE_NUMPY), 1
            )
        np.save(data := io.BytesIO(), np.asarray(ids, "<u2"))
        return data.getvalue()

    tar(folder / "shard-0.tar", ((f"{n:08}.{suffix}", encoded(d)) for n, d in enumerate(documents)))


def jsonl(folder, documents):
    options = orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_APPEND_NEWLINE
    with (folder / "train.jsonl").open("wb") as file:
        file.writelines(orjson.dumps({"input_ids": d}, option=options) for d in documents)


TOKEN_FORMATS = {
    "raw .bin": raw,
    "NumPy": npy,
    "Megatron": megatron,
    "Pythia parts": pythia,
    "Dolma": dolma,
    "llm.c": llmc,
    "datatrove": datatrove,
    "infini-gram": infinigram,
    "deduplicate-text-datasets": deduplicate,
    "Parquet": parquet,
    "Arrow": arrow,
    "MDS": mds,
    "LitData": litdata,
    "OLMo-core": olmo_core,
    "WebDataset": webdataset,
    "JSON Lines of ids": jsonl,
}


def options_for(folder):
    """What `build` must be told of the files written there: only infini-gram's are ambiguous."""
    for path in folder.rglob("tokenized.0"):
        with path.open("rb") as file:
            return {"dtype": "u32" if file.read(4) == b"\xff" * 4 else "u16"}
    return {}
