"""A damaged index fails with a message, and never crashes the process."""

import random
import shutil
from contextlib import suppress

import numpy as np
import pytest

import memindex
from memindex.errors import DamagedIndexError

TEXTS = ["".join(random.Random(seed).choices("abc é\n", k=400)) for seed in range(12)]


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    folder = tmp_path_factory.mktemp("damage") / "index"
    labels = {"ids": list("abcdefghijkl"), "metadata": [{"n": n} for n in range(12)]}
    memindex.build(texts=TEXTS, index=folder, tokenizer="bytes", shard_tokens=1500, **labels)
    return folder


@pytest.fixture
def folder(sound, tmp_path):
    return shutil.copytree(sound, tmp_path / "index")


def files(folder):
    """The files that queries use."""
    patterns = ("manifest.json", "shard-*", "router-*", "tokenizer-*")
    found = sorted(path for pattern in patterns for path in folder.glob(pattern))
    assert len(found) > 10
    return found


def flip(path, rng, start=0):
    """Flip some bits, in a new file so that no mapping changes."""
    data = bytearray(path.read_bytes())
    for _ in range(rng.choice([1, 5, 200])):
        data[rng.randrange(start, len(data))] ^= 1 << rng.randrange(8)
    path.unlink()
    path.write_bytes(data)


def answers(index):
    queries = [np.frombuffer(text.encode(), np.uint8) for text in TEXTS]
    short = [query[start : start + size] for query in queries for start, size in [(0, 2), (9, 60)]]
    return [
        lambda: list(index.scan(queries)),
        lambda: index.longest_match_batch(short),
        lambda: [
            lengths.tolist() for lengths in index.match_lengths_batch([q[::-1] for q in queries])
        ],
        lambda: index.count_batch(short).tolist(),
        lambda: index.count_documents_batch(short).tolist(),
        lambda: index.locate_batch(short, None),
        lambda: [counts.tolist() for _, counts in index.next_tokens_batch([*short, []])],
        lambda: [index.document(number).tokens.tolist() for number in range(len(TEXTS))],
    ]


@pytest.mark.parametrize("keep", [None, 0, 0.5, 0.999])
def test_a_missing_or_truncated_file_fails_at_open(folder, keep):
    for path in files(folder):
        data = path.read_bytes()
        path.unlink()
        if keep is not None:
            path.write_bytes(data[: int(len(data) * keep)])
        with pytest.raises(memindex.Error, match=f"{path.name}|no index"):
            memindex.open(folder)
        path.write_bytes(data)


def test_a_file_of_another_shard_fails_at_open(folder):
    first, second, *_ = sorted(folder.glob("*.suffixes"))
    shutil.copy(first, second)
    with pytest.raises(DamagedIndexError, match="another shard"):
        memindex.open(folder)


def test_no_damage_crashes_a_query(folder):
    rng, opened = random.Random(0), 0
    for path in files(folder) * 12:
        data = path.read_bytes()
        flip(path, rng, rng.choice([0, min(640, len(data) - 1)]))
        with suppress(memindex.Error), memindex.open(folder) as index:
            opened += 1
            for answer in answers(index):
                with suppress(memindex.Error):
                    answer()
        path.unlink()
        path.write_bytes(data)
    assert opened > 50


def test_damaged_fences_and_routers_never_change_an_answer(folder):
    expected = [answer() for answer in answers(memindex.open(folder))]
    rng, noticed = random.Random(1), 0
    derived = [path for path in files(folder) if "fences" in path.name or "router" in path.name]
    for path in derived * 20:
        data = path.read_bytes()
        flip(path, rng, 640)
        try:
            assert [answer() for answer in answers(memindex.open(folder))] == expected
        except DamagedIndexError:
            noticed += 1
        path.unlink()
        path.write_bytes(data)
    assert noticed > 20


def test_a_newer_format_asks_for_an_upgrade(folder):
    manifest = folder / "manifest.json"
    manifest.write_text(manifest.read_text().replace('"format": 2', '"format": 99'))
    with pytest.raises(memindex.Error, match="upgrade memindex"):
        memindex.open(folder)
