"""Seeded damage to every binary format is noticed or stays where it fell, in little memory."""

import os
import random
import re
import shutil
import tracemalloc

import pyarrow.parquet
import pytest
from corpus.reader import documents, random_documents
from corpus.sample_corpus import SAMPLES

from memindex.errors import InputError
from testkit import writers

WRITTEN = ["NumPy", "Pythia parts", "llm.c", "deduplicate-text-datasets", "WebDataset"]
SAMPLED = [
    *("datasets-arrow", "datasets-padded", "datasets-text", "datatrove", "dolma", "infini-gram"),
    *("litdata-batch-zstd", "litdata-lists", "litdata-sample-zstd", "litdata-tokens"),
    *("mds", "mds-packed", "mds-snappy", "mds-text", "megatron-multimodal", "megatron-sentences"),
    *("olmo-core", "pile"),
]
ROUNDS = int(os.environ.get("FUZZ_ROUNDS", 60))
EXTREMES = [b"\xff" * 8, b"\xff\xff\xff\x7f", b"\0\0\0\x80", bytes(8), b"9" * 12, b"-1", b"null"]


@pytest.fixture(params=[*(f"written {n}" for n in WRITTEN), *(f"sample {n}" for n in SAMPLED)])
def files(request, tmp_path):
    kind, _, name = request.param.partition(" ")
    if kind == "written":
        writers.TOKEN_FORMATS[name](tmp_path, random_documents(0, 9, 60))
    else:
        shutil.copytree(SAMPLES / name, tmp_path, dirs_exist_ok=True)
    return {path: path.read_bytes() for path in sorted(tmp_path.rglob("*")) if path.is_file()}


def read_or_refuse(folder):
    try:
        return documents(folder)
    except InputError:
        return None


def damaged(data, choose):
    at = choose.randrange(min(len(data), choose.choice([16, 48, len(data)])))
    new = choose.choice([*EXTREMES, choose.randbytes(1), choose.randbytes(1), choose.randbytes(4)])
    return data[:at] + new + data[at + len(new) :]


def test_damage_is_refused_or_stays_local_in_little_memory(files, tmp_path):
    """Few formats have checksums, so changed ids may pass. Lost or shifted rows must not."""
    choose, whole, refused = random.Random(0), documents(tmp_path), 0
    pool = pyarrow.default_memory_pool()  # Arrow's memory is hidden from tracemalloc
    tracemalloc.start()
    try:
        for _ in range(ROUNDS):
            path = choose.choice(list(files))
            path.write_bytes(damaged(files[path], choose))
            allocated = pool.total_bytes_allocated()
            found = read_or_refuse(tmp_path)
            assert pool.total_bytes_allocated() - allocated < 64 << 20, path.name
            path.write_bytes(files[path])
            if found is None:
                refused += 1
            elif path.suffix == ".gz":
                assert found == whole, path.name
            else:
                assert_only_ids_changed(found, whole, path)
        assert tracemalloc.get_traced_memory()[1] < 64 << 20
    finally:
        tracemalloc.stop()
    assert refused >= ROUNDS // 6


def assert_only_ids_changed(found, whole, path):
    if path.suffix in (".zst", ".zstd", ".snappy", ".parquet") or "LDFZ" in str(
        path.read_bytes()[:4]
    ):
        # One changed byte may be copied to many places, but no row may go.
        assert {d.row for d in found} == {d.row for d in whole}, path.name
        return
    # At worst it falls on a boundary, and changes two documents or joins them.
    changed = [d for d in whole if not any(contains(other, d) for other in found)]
    assert len(changed) <= 2, path.name
    assert abs(len(found) - len(whole)) <= 1, path.name


def contains(found, sound):
    """A separator that is no longer recognized may stay at its end."""
    return found.tokens in (sound.tokens, [*sound.tokens, writers.EOS])


@pytest.mark.parametrize(
    ("sound", "wrong"),
    [
        (rb"(?s)\A(PAR1\x15.\x15..\x15).", b"\xfe\xff\xff\xff\x07"),  # a page's stored size
        (rb"(\x25)\x02(?=\x18\x04text)", b"\x00"),  # the footer denies that a column has nulls
    ],
    ids=["page", "footer"],
)
def test_damaged_parquet_neither_aborts_nor_allocates(sound, wrong, tmp_path):
    """Arrow's memory is hidden from tracemalloc, so its own pool is asked."""
    path = tmp_path / "a.parquet"
    pyarrow.parquet.write_table(pyarrow.table({"text": ["a" * 99]}), path)
    data = path.read_bytes()
    at = re.search(sound, data).end(1)
    path.write_bytes(data[:at] + wrong + data[at + len(wrong) :])
    before = pyarrow.default_memory_pool().total_bytes_allocated()
    with pytest.raises(InputError, match=r"a\.parquet"):
        documents(path)
    assert pyarrow.default_memory_pool().total_bytes_allocated() - before < 64 << 20


def test_a_cut_file_never_gives_a_shorter_corpus(files, tmp_path):
    whole = documents(tmp_path)
    for path, data in files.items():
        for size in {len(data) - 1, len(data) - 8, len(data) - 10, len(data) // 2, 16}:
            if 0 < size < len(data):
                path.write_bytes(data[:size])
                assert read_or_refuse(tmp_path) in (None, whole), (path.name, size)
        path.write_bytes(data)
