import json
import os
from pathlib import Path

import numpy as np
import pytest
from indexing.helpers import INDEX, files, info, shards

import memindex
from memindex.errors import DamagedIndexError, IndexNotFoundError

TEXTS = [
    np.random.default_rng(seed).integers(97, 123, 3000, np.uint8).tobytes().decode()
    for seed in range(7)
]
DERIVED = ["shard-*.suffixes", "shard-*.fences", "shard-*.checksums", "router-*"]
PERMANENT = ["shard-*.text", "tokenizer-*", "inputs-*", "tombstones-*"]


@pytest.fixture(autouse=True)
def _index(_in_the_test_folder):
    memindex.build(texts=TEXTS, ids=list(range(7)), tokenizer="bytes", shard_tokens=6000)
    memindex.remove(ids=6)


def flip(path, fraction):
    data = bytearray(path.read_bytes())
    data[int(fraction * (len(data) - 1))] ^= 4
    path.unlink()  # an index that is open may have it mapped
    path.write_bytes(data)


def cut(path):
    data = path.read_bytes()
    path.unlink()
    path.write_bytes(data[: len(data) // 2])


DAMAGE = [*(lambda p, at=at: flip(p, at) for at in (0, 0.3, 0.7, 1)), cut, lambda p: p.unlink()]


@pytest.mark.parametrize("pattern", DERIVED)
def test_a_damaged_derived_file_is_named_and_repaired(pattern):
    fingerprint = info().fingerprint
    for damage in DAMAGE:
        damage(path := max(INDEX.glob(pattern)))
        assert [(p.file, p.repairable) for p in memindex.verify().problems] == [(path.name, True)]
        assert [problem.file for problem in memindex.verify(repair=True).repaired] == [path.name]
        assert (bool(after := memindex.verify()), after.leftovers) == (True, 0)
        assert len(memindex.open().scan(TEXTS)) == 6
    assert info().fingerprint == fingerprint


@pytest.mark.parametrize("pattern", PERMANENT)
def test_other_damage_is_named_and_not_papered_over(pattern):
    path = max(INDEX.glob(pattern))
    sound = path.read_bytes()
    for damage in DAMAGE:
        damage(path)
        found = memindex.verify(repair=True)
        assert [(p.file, p.repairable) for p in found.problems] == [(path.name, False)]
        path.write_bytes(sound)
        assert memindex.verify()


@pytest.mark.parametrize("change", [lambda: memindex.add([[1]]), lambda: memindex.remove(ids=0)])
@pytest.mark.parametrize(
    ("pattern", "remedy"), [("inputs-*", "build --overwrite"), ("tombstones-*", "another --index")]
)
def test_upkeep_without_its_records_names_the_remedy(pattern, remedy, change):
    (path := max(INDEX.glob(pattern))).unlink()
    with pytest.raises(DamagedIndexError, match=f"{path.name}: it is missing.*{remedy}"):
        change()
    assert remedy in memindex.verify().problems[0].problem


def test_a_rebuild_restores_the_record_of_inputs():
    max(INDEX.glob("inputs-*")).unlink()
    assert memindex.build(texts=TEXTS, tokenizer="bytes", overwrite=True).info.documents == 6
    assert memindex.verify()


def test_shards_that_changed_places_are_found():
    first, second, _ = shards()
    for suffix in (".text", ".suffixes", ".fences", ".checksums"):
        (INDEX / (first + suffix)).rename("spare")
        (INDEX / (second + suffix)).rename(INDEX / (first + suffix))
        (INDEX.parent / "spare").rename(INDEX / (second + suffix))
    assert {p.file for p in memindex.verify().problems} == {f"{first}.text", f"{second}.text"}


def test_a_rebuild_over_a_damaged_manifest_still_honours_tombstones():
    flip(INDEX / "manifest.json", 0.5)
    with pytest.raises(DamagedIndexError, match=r"manifest\.json"):
        memindex.verify()
    with pytest.raises(DamagedIndexError, match="--overwrite"):
        memindex.build(texts=TEXTS, tokenizer="bytes")
    assert memindex.build(texts=TEXTS, tokenizer="bytes", overwrite=True).info.documents == 6


def test_the_command(cli):
    flip(path := max(INDEX.glob("*.suffixes")), 0.5)
    done = cli("verify", status=1)
    assert (done.stdout.count(path.name), "--repair" in done.stderr) == (1, True)
    assert json.loads(cli("verify", "--repair", "--json").stdout)["ok"]
    assert "sound" in cli("verify").stdout


def test_shards_without_a_manifest_are_replaced_only_on_request():
    (INDEX / "manifest.json").unlink()
    before = files()
    with pytest.raises(DamagedIndexError, match=r"manifest\.json: it is missing"):
        memindex.open()
    for task in (None, "0/2"):
        with pytest.raises(DamagedIndexError, match="--overwrite"):
            memindex.build(texts=TEXTS, tokenizer="bytes", task=task)
    assert files() == before
    assert memindex.build(texts=TEXTS, tokenizer="bytes", overwrite=True).info.documents == 6
    assert memindex.verify().leftovers == 0


def test_an_unfinished_first_build_is_not_taken_for_a_lost_manifest():
    memindex.build(texts=TEXTS, tokenizer="bytes", index="new", task="0/1")
    with pytest.raises(IndexNotFoundError):
        memindex.open("new")
    assert memindex.build(texts=TEXTS, tokenizer="bytes", index="new").info.documents == 7
    Path("new/manifest.json").unlink()
    with pytest.raises(DamagedIndexError):
        memindex.open("new")


def refused_build():
    with pytest.raises(memindex.Error, match="holds an index already"):
        memindex.build(texts=["other"], tokenizer="bytes")


@pytest.mark.parametrize(
    "writer",
    [
        refused_build,
        lambda: memindex.add(texts=["other"], task="0/2"),
        lambda: memindex.remove(ids=1, confirm=lambda _: False),
        lambda: memindex.compact(shard_tokens=1),
        lambda: memindex.attach("bytes"),
        lambda: memindex.verify(repair=True),
    ],
    ids=["refused build", "one task", "declined removal", "compact", "attach", "repair"],
)
def test_any_writer_completes_an_erasure_that_was_killed_after_its_commit(writer):
    def holders():
        stored = TEXTS[0].encode("utf-16-le")
        return [path for path in INDEX.iterdir() if stored in path.read_bytes()]

    old = {path: path.read_bytes() for path in INDEX.glob("[sr]*-*")}
    memindex.remove(ids=0)
    assert not holders()
    deleted = [path for path in old if not path.exists()]
    for path in deleted:
        path.write_bytes(old[path])
    assert holders()
    writer()
    assert (holders(), [path for path in deleted if path.exists()]) == ([], [])
    assert memindex.verify()


@pytest.mark.parametrize(("folder", "file"), [(0o700, 0o600), (0o750, 0o640), (0o755, 0o644)])
def test_new_files_are_readable_by_no_more_than_their_folder(folder, file):
    umask = os.umask(0o022)
    try:
        INDEX.chmod(folder)
        before = files()
        max(INDEX.glob("*.suffixes")).unlink()
        max(INDEX.glob("router-*")).unlink()
        memindex.verify(repair=True)
    finally:
        os.umask(umask)
    written = [name for name, _ in files().items() - before.items()]
    assert len(written) == 5
    assert {(INDEX / name).stat().st_mode & 0o777 for name in written} == {file}
