import json
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

import memindex
from memindex.index.manifest import Manifest
from memindex.indexing.storage.journal import Journal

INDEX = Path("corpus.memindex")
EOS = 50256
RAW = ["--dtype", "u16", "--eos", EOS]


def write_jsonl(path, records):
    """Strings stand for records with only a text."""
    path = Path(path)
    path.parent.mkdir(exist_ok=True)
    rows = ({"text": record} if isinstance(record, str) else record for record in records)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def write_tokens(path, count, seed=0, every=1000):
    """Random ids, in documents of `every` - 1."""
    tokens = np.random.default_rng(seed).integers(1000, size=count, dtype=np.uint16)
    if every:
        tokens[every - 1 :: every] = EOS
    tokens.tofile(path)
    return tokens


def documents(index=INDEX):
    with memindex.open(index) as opened:
        return [
            (
                os.path.relpath(d.source),
                d.row,
                d.id,
                d.metadata,
                d.text if opened.tokenizer else d.tokens.tolist(),
            )
            for d in map(opened.document, range(opened.info.documents))
        ]


def texts(index=INDEX):
    return [document[-1] for document in documents(index)]


def info(index=INDEX):
    return Manifest.read(Path(index)).info()


def shards(index=INDEX):
    return [shard.name for shard in Manifest.read(Path(index)).shards]


def files(index=INDEX):
    """What would change if any file were touched."""
    return {path.name: (s := path.stat()).st_ino + s.st_mtime_ns for path in index.iterdir()}


def finished_shards(index=INDEX):
    return {shard.name for shard in Journal(Path(index)).shards()}


def start(*arguments):
    command = [sys.executable, "-m", "memindex", *map(str, arguments)]
    return subprocess.Popen(command, stderr=subprocess.PIPE, text=True)


def wait_for_shards(process, count, index=INDEX):
    while len(finished_shards(index)) < count:
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.005)
