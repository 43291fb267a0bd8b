"""Small files that unpack to far more than a row should take."""

import io
import subprocess
import sys

import pyarrow.feather
import pyarrow.parquet
import pytest
import zstandard

from memindex.base.losses import Reason
from memindex.files.account import LeftOutError
from memindex.files.limits import RowLimits
from memindex.files.records import tables

MIB = 1 << 20
READ_ALL = """
import re, sys
from memindex.files import records, stat
from memindex.files.account import LeftOutError, LostRows
from memindex.files.limits import CORPUS_ROWS

records.GENERATION_ROWS = CORPUS_ROWS
for path in sys.argv[1:]:
    lost = LostRows(path)
    try:
        rows = sum(1 for _ in records.records(stat(path), lost))
        print(rows, *(loss.reason for loss in lost.losses()))
    except LeftOutError as error:
        print("stopped", error.loss.reason)
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


def repeated(before, unit, mib, after):
    middle = zstandard.compress(unit * (MIB // len(unit)))
    return zstandard.compress(before) + middle * mib + zstandard.compress(after)


def as_parquet(table, **options):
    pyarrow.parquet.write_table(table, data := io.BytesIO(), **options)
    return data.getvalue()


def as_arrow(table, new=pyarrow.ipc.new_file, compression=None):
    options = pyarrow.ipc.IpcWriteOptions(compression=compression)
    with new(data := io.BytesIO(), table.schema, options=options) as writer:
        writer.write(table)
    return data.getvalue()


def test_in_little_memory_and_time(save):
    ok = b'{"text":"ok"}\n'
    long_last = pyarrow.DictionaryArray.from_arrays([0] + [1] * 1999, ["a", "b" * 200_000])
    repeats = pyarrow.table({"text": long_last})
    nested = pyarrow.table({"texts": pyarrow.ListArray.from_arrays(range(2001), long_last)})
    one = pyarrow.array(["b" * 200_000], pyarrow.string_view())
    _, view, text = one.buffers()
    buffers = [None, pyarrow.py_buffer(view.to_pybytes()[:16] * 2000), text]
    views = pyarrow.table({"text": pyarrow.Array.from_buffers(one.type, 2000, buffers)})
    files = {
        "zeros.jsonl.zst": (repeated(ok, b"\0", 500, b"\n" + ok), "2 too_large"),
        "lists.jsonl.zst": (repeated(ok + b"[", b"[],", 15, b"1]\n"), "1 too_large"),
        "lists.json.zst": (repeated(b"[[", b"[],", 15, b"1]," + ok + b"]"), "1 too_large"),
        "deep.jsonl.zst": (repeated(ok, b"[", 50, b"\n"), "1 too_large"),
        "blank.jsonl.zst": (repeated(ok, b"\n", 100, ok), "2"),
        "blank.csv.zst": (repeated(b"text\n", b"\n", 1, b"ok"), "1"),
        "commas.csv.zst": (repeated(b"text,b\nok,1\na", b",", 500, b"\n"), "stopped too_large"),
        "cell.csv.zst": (repeated(b'text\n"', b"a b\n", 500, b'"'), "stopped too_large"),
        "repeats.parquet": (as_parquet(repeats, store_schema=False), "2000"),
        "nested.parquet": (as_parquet(nested, store_schema=False), "2000"),
        "repeats.arrow": (as_arrow(repeats), "2000"),
        "views.arrow": (as_arrow(views), "2000"),
    }
    paths = [save(data, name).path for name, (data, _) in files.items()]
    command = [sys.executable, "-c", READ_ALL, *paths]
    *results, peak = subprocess.check_output(command, text=True, timeout=60).splitlines()
    assert results == [expected for _, expected in files.values()]
    assert int(peak) * 1024 < 300 * MIB


@pytest.mark.parametrize(
    "write",
    [
        lambda table: as_arrow(table, compression="zstd"),
        lambda table: as_arrow(table, pyarrow.ipc.new_stream, "lz4"),
        lambda table: as_parquet(table, use_dictionary=False, compression="zstd"),
    ],
)
def test_a_batch_is_measured_before_it_is_decompressed(write, save, monkeypatch):
    file = save(write(pyarrow.table({"text": ["a" * 4096] * 1024})), "a.arrow")
    with tables.open_table(file) as table:
        assert 4 * MIB <= table.memory < 5 * MIB
    monkeypatch.setattr(tables, "MAX_BATCH", 3 * MIB)
    before = pyarrow.default_memory_pool().total_bytes_allocated()
    with pytest.raises(LeftOutError, match="smaller row groups"), tables.open_table(file) as table:
        next(table.slices(["text"], 0, None))
    assert pyarrow.default_memory_pool().total_bytes_allocated() - before < MIB


def test_a_long_row_of_a_table_costs_only_itself(save):
    file, bad = save(as_parquet(pyarrow.table({"text": ["a", "b" * 999, "c"]}))), []
    rows = tables.table_records(file, lambda *row: bad.append(row[:2]), RowLimits(500, 500))
    assert (list(rows), bad) == ([(0, {"text": "a"}), (2, {"text": "c"})], [(1, Reason.TOO_LARGE)])


def test_a_table_inside_another_file(save):
    data = as_arrow(pyarrow.table({"text": ["a"]}), compression="zstd")
    with tables.open_table(save(b"before.." + data + b"after"), 8, 8 + len(data)) as table:
        assert [rows.to_pylist() for rows in table.slices(["text"], 0, None)] == [[{"text": "a"}]]


def test_a_row_with_views_inside_a_list_is_measured_alone(save):
    kind = pyarrow.list_(pyarrow.struct({"content": pyarrow.string_view()}))
    rows = [[{"content": text}] for text in ("a" * 20, "b" * 2000, "c" * 20)]
    file = save(as_arrow(pyarrow.table({"turns": pyarrow.array(rows, kind)})), "views.arrow")
    bad = []
    found = tables.table_records(file, lambda row, *_: bad.append(row), RowLimits(1000, 1000))
    assert list(found) == [(0, {"turns": rows[0]}), (2, {"turns": rows[2]})]
    assert bad == [1]
