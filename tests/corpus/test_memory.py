"""A small compressed file cannot make a reader hold much."""

import gzip
import json
import struct
import tracemalloc

import pytest
import zstandard
from corpus.reader import BYTES, found_in

from memindex.corpus import read
from memindex.files.limits import CORPUS_ROWS
from testkit import writers

HUGE = 128 << 20


def _zstd(head, byte, tail=b""):
    return zstandard.compress(head + byte * HUGE + tail, 1)


def _tar(folder):
    writers.tar(
        folder / "a.tar", [("1.txt", b"a"), ("2.jsonl.zst", _zstd(b'{"text":"a"}\n', b"\0"))]
    )


def _webdataset(folder):
    writers.tar(
        folder / "a.tar", [("1.json", b"[1]"), ("1.cls", b"1"), ("2.json.zst", _zstd(b"[", b"1"))]
    )


def _warc(folder):
    head = b"WARC/1.0\r\nWARC-Type: conversion\r\nContent-Length: %d\r\n\r\n" % HUGE
    (folder / "a.wet.zst").write_bytes(_zstd(head, b"a"))


def _warc_with_a_compressed_page(folder):
    http = b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nContent-Encoding: gzip\r\n\r\n"
    http += gzip.compress(b"<p>" * (HUGE // 3), 1)
    head = b"WARC/1.0\r\nWARC-Type: response\r\nContent-Type: application/http\r\n"
    (folder / "a.warc").write_bytes(b"%sContent-Length: %d\r\n\r\n%s" % (head, len(http), http))


def _litdata(folder):
    writers.litdata(folder, [[1], [2]])
    (folder / "chunk-0-0.bin").write_bytes(
        _zstd(struct.pack("<5I", 2, 16, 20, 20 + HUGE, 1), b"\1")
    )
    index = json.loads((folder / "index.json").read_text())
    index["config"]["compression"] = "zstd"
    (folder / "index.json").write_text(json.dumps(index))


def _dolma(folder):
    writers.dolma(folder, [[1], [2]])
    rows = b"0,2,%s,a,1\n2,4,b,a,2\n" % (b"a" * HUGE)
    (folder / "part-0-00000.csv.gz").write_bytes(gzip.compress(rows, 1))


def _labels(folder):
    row = b'{"text":"a","id":"%s"}\n' % (b"i" * 15000)
    (folder / "a.jsonl.zst").write_bytes(zstandard.compress(row * (HUGE // len(row)), 1))


@pytest.mark.parametrize(
    "write", [_tar, _webdataset, _warc, _warc_with_a_compressed_page, _litdata, _dolma, _labels]
)
def test_a_huge_row_is_lost_on_record_and_never_held(write, tmp_path):
    write(tmp_path)
    (tmp_path / "z.txt").write_text("a")
    tracemalloc.start()
    try:
        found = found_in(tmp_path, skip_bad=True)
        lost = list(found.lost)
        for source in found.sources:
            for _ in read(source, BYTES, skip_bad=True, on_loss=lost.append):
                pass
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 2.5 * CORPUS_ROWS.bytes
    assert bool(lost) == (write is not _labels)
