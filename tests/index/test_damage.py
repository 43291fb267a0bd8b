"""A damaged index gives the right answer or an error, and never crashes the process."""

import mmap
import os
import random
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import replace

import pytest

import memindex
from memindex.errors import DamagedIndexError
from memindex.index.manifest import Manifest
from testkit.damage import PAGE, build_samples, overwrite, run_trials, trial


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    return build_samples(tmp_path_factory.mktemp("damage"))


@pytest.fixture
def sample(samples, tmp_path):
    return replace(samples[0], folder=shutil.copytree(samples[0].folder, tmp_path / "index"))


@pytest.fixture
def folder(sample):
    return sample.folder


def first(folder, suffix):
    """A file of the first shard, or the router."""
    manifest = Manifest.read(folder)
    return folder / (manifest.shards[0].name + suffix if suffix else manifest.derived[0].file)


def drop_checksums(folder):
    """Make it an index as format 1 stored it."""
    manifest = Manifest.read(folder)
    replace(manifest, shards=[replace(s, checked=False) for s in manifest.shards]).commit(folder)
    for path in folder.glob("*.checksums"):
        path.unlink()


def test_every_answer_is_right_or_an_error(samples):
    assert len(Manifest.read(samples[1].folder).derived) == 2
    counts = run_trials(samples[:1], range(130)) + run_trials(samples[1:], range(40))
    noticed = {kind for kind, _, outcome in counts if outcome == "error"}
    assert noticed == {"json", "text", "suffixes", "fences", "checksums", "router", "tokenizer"}
    assert counts["text", "zeroed page", "right"] > 50  # other pages still answer


def test_without_checksums_those_trials_find_wrong_answers_but_no_crash(sample):
    drop_checksums(sample.folder)
    trials = (trial(sample, random.Random(seed)) for seed in range(60))
    misled = {kind for outcomes in trials for kind, _, outcome in outcomes if outcome == "wrong"}
    assert misled == {"text", "suffixes"}


def test_an_unchecked_index_says_so_until_it_is_repaired(sample):
    folder, info = sample.folder, memindex.open(sample.folder).info
    written = {path: path.read_bytes() for path in folder.glob("*.checksums")}
    drop_checksums(folder)
    assert (info.checked, memindex.open(folder).info.checked) == (True, False)
    assert (bool(found := memindex.verify(folder)), found.outdated) == (True, True)
    assert len(memindex.verify(folder, repair=True).repaired) == info.shards
    assert (memindex.open(folder).info, memindex.verify(folder).outdated) == (info, False)
    assert {path: path.read_bytes() for path in written} == written


def test_a_repair_gives_no_checksums_to_damaged_text(folder):
    drop_checksums(folder)
    data = (path := first(folder, ".text")).read_bytes()
    overwrite(path, data[:PAGE] + bytes(PAGE) + data[2 * PAGE :])
    assert [p.file for p in memindex.verify(folder, repair=True).problems] == [path.name]
    assert [shard.checked for shard in Manifest.read(folder).shards] == [False, True]


@pytest.mark.parametrize("keep", [None, 0, 0.5, 0.999])
def test_a_missing_or_truncated_file_fails_at_open(folder, keep):
    patterns = ("manifest.json", "shard-*", "router-*", "tokenizer-*")
    paths = [path for pattern in patterns for path in folder.glob(pattern)]
    assert len(paths) == 11
    for path in paths:
        data = path.read_bytes()
        overwrite(path, None if keep is None else data[: int(len(data) * keep)])
        with pytest.raises(DamagedIndexError, match=path.name):
            memindex.open(folder)
        overwrite(path, data)


@pytest.mark.parametrize("suffix", [".text", ".suffixes", ".fences", ".checksums"])
def test_a_file_of_another_shard_fails_at_open(folder, suffix):
    shutil.copy(*folder.glob(f"*{suffix}"))
    with pytest.raises(DamagedIndexError, match="another shard"):
        memindex.open(folder)


def test_shards_that_changed_places_fail_at_open(folder):
    one, other = (shard.name for shard in Manifest.read(folder).shards)
    for path in list(folder.glob(f"{one}.*")):
        data = path.read_bytes()
        path.with_stem(other).replace(path)
        path.with_stem(other).write_bytes(data)
    with pytest.raises(DamagedIndexError, match="not the shard that the manifest describes"):
        memindex.open(folder)


def test_a_bad_page_fails_each_query_that_reads_it_and_no_other(sample):
    data = (path := first(sample.folder, ".text")).read_bytes()
    overwrite(path, data[: 9 * PAGE] + bytes(PAGE) + data[10 * PAGE :])
    index, failed = memindex.open(sample.folder), []
    for number in [*range(300)] * 2:
        try:
            assert index.document(number).text == sample.documents[number]
        except DamagedIndexError:
            failed.append(number)
    assert 0 < len(failed) < 100
    assert failed == sorted(set(failed)) * 2


def test_removing_by_id_does_not_trust_a_damaged_label(folder):
    path = first(folder, ".text")
    overwrite(path, path.read_bytes().replace(b"document-500", b"document-5oo"))
    with pytest.raises(DamagedIndexError, match=path.name):
        memindex.remove(folder, ids="document-500")


def zero_with_a_write(path):
    overwrite(path, path.read_bytes()[:640].ljust(path.stat().st_size, b"\0"))


def zero_and_restore_the_time(path):
    status = path.stat()
    zero_with_a_write(path)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def zero_through_a_mapping(path):
    with path.open("r+b") as file, mmap.mmap(file.fileno(), 0) as mapped:
        mapped[640:] = bytes(len(mapped) - 640)
    time.sleep(0.15)  # the kernel does not report this, so it is found by the next `stat`


def truncate_where_no_watch_sees_it(path):
    """As with a file that another NFS client deleted, only the failed read shows it."""
    with path.open("r+b") as file:
        path.unlink()
        file.truncate(0)


def truncate(path):
    os.truncate(path, PAGE)


@pytest.mark.parametrize("suffix", [".text", ".suffixes", ".fences", ""])
@pytest.mark.parametrize(
    ("change", "earlier_queries"),
    [
        (zero_with_a_write, 1),
        (zero_with_a_write, 50),
        (zero_and_restore_the_time, 50),
        (zero_through_a_mapping, 1),
        (truncate, 1),
        (truncate, 50),
        (truncate_where_no_watch_sees_it, 1),
    ],
)
def test_a_file_that_changes_under_an_open_index_is_an_error(
    sample, suffix, change, earlier_queries
):
    index, queries = memindex.open(sample.folder), sample.documents[::20]
    for _ in range(earlier_queries):
        assert len(index.scan(queries)) == len(queries)
    sound = (path := first(sample.folder, suffix)).read_bytes()
    change(path)
    with pytest.raises(DamagedIndexError, match="while it was open"):
        index.scan(queries)
    overwrite(path, sound)
    with pytest.raises(DamagedIndexError):
        index.count([1])
    assert len(memindex.open(sample.folder).scan(queries)) == len(queries)


def test_a_write_that_the_kernel_does_not_report_is_found_soon(sample):
    index, deadline = memindex.open(sample.folder), time.monotonic() + 20
    for _ in range(50):
        index.count([1])
    zero_through_a_mapping(first(sample.folder, ".text"))
    with pytest.raises(DamagedIndexError, match="while it was open"):  # noqa: PT012
        while time.monotonic() < deadline:
            index.count([1])


@pytest.mark.parametrize("earlier_queries", [1, 50])
def test_commits_repairs_and_new_modes_are_not_damage(sample, earlier_queries):
    folder, queries = sample.folder, sample.documents[::20]
    index = memindex.open(folder)
    for _ in range(earlier_queries):
        index.count([1])
    first(folder, ".text").chmod(0o400)
    first(folder, ".fences").unlink()
    assert memindex.verify(folder, repair=True).repaired
    assert len(index.scan(queries)) == len(queries)
    memindex.remove(folder, ids="document-0")
    shutil.rmtree(folder)
    assert len(index.scan(queries)) == len(queries)


_OTHER_MAPPING = """
import faulthandler, mmap, os, sys, memindex
folder, text, order = sys.argv[1:]
if order == "before":
    faulthandler.enable()
index = memindex.open(folder)
if order == "after":
    faulthandler.enable()
index.count([1])
os.truncate(text, 0)
try:
    index.count([101])
except memindex.errors.DamagedIndexError:
    print("survived", flush=True)
with open(f"{folder}/mine", "w+b") as file:
    file.truncate(10_000)
    mapped = mmap.mmap(file.fileno(), 0)
    file.truncate(0)
    mapped[9000]
"""


@pytest.mark.parametrize("order", ["never", "before", "after"])
def test_a_bus_error_elsewhere_still_reaches_its_handler(folder, order):
    command = [sys.executable, "-c", _OTHER_MAPPING, folder, first(folder, ".text"), order]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60, check=False)
    assert (done.returncode, done.stdout) == (-signal.SIGBUS, "survived\n")
    assert ("Bus error" in done.stderr) == (order != "never")


def test_a_newer_format_asks_for_an_upgrade(folder):
    manifest = folder / "manifest.json"
    manifest.write_text(manifest.read_text().replace('"format": 2', '"format": 99'))
    with pytest.raises(memindex.Error, match="upgrade memindex"):
        memindex.open(folder)
