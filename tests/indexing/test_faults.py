"""Kills, interrupts, changed inputs, rival writers and full disks."""

import os
import random
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from indexing.helpers import (
    EOS,
    INDEX,
    RAW,
    documents,
    finished_shards,
    info,
    shards,
    start,
    texts,
    wait_for_shards,
    write_jsonl,
    write_tokens,
)

import memindex
from memindex.errors import IndexNotFoundError
from memindex.indexing.storage.folder import BusyError
from memindex.indexing.storage.journal import Journal

SLOW = ["ids.bin", *RAW, "--shard-tokens", 100_000]
SLOW_OPTIONS = {"inputs": "ids.bin", "dtype": "u16", "eos": EOS, "shard_tokens": 100_000}


def test_random_kills_of_every_command():
    # In a new process, because it forks, and other tests may have left threads in this one.
    command = [sys.executable, "-c", "from testkit.soak import soak; soak(kills=8, seed=0)"]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT, signal.SIGTERM])
def test_a_stopped_build_keeps_its_shards_and_the_old_index(number):
    write_tokens("ids.bin", 3_000_000)
    memindex.build([[1, 2, 3]])
    process = start("build", *SLOW, "--overwrite")
    wait_for_shards(process, 3)
    process.send_signal(number)
    told = process.communicate()[1]
    if number != signal.SIGKILL:
        assert (process.returncode, "Traceback" in told) == (130, False)
        assert "interrupted" in told
    assert texts() == [[1, 2, 3]]
    finished = finished_shards()
    memindex.build(**SLOW_OPTIONS, overwrite=True)
    assert finished < set(shards())
    assert (info().tokens, info().documents) == (2_997_000, 3000)


def test_a_second_writer_is_turned_away():
    write_tokens("ids.bin", 3_000_000)
    memindex.build([[1, 2, 3]])
    process = start("add", *SLOW)
    wait_for_shards(process, 1)
    process.send_signal(signal.SIGSTOP)
    try:
        for rival in (
            lambda: memindex.build([[4]], overwrite=True),
            lambda: memindex.add([[4]], task="0/2"),
            lambda: memindex.remove(ids="x"),
            lambda: memindex.attach("bytes"),
            lambda: memindex.verify(repair=True),
            memindex.compact,
        ):
            with pytest.raises(BusyError):
                rival()
        assert texts() == [[1, 2, 3]]
    finally:
        process.send_signal(signal.SIGCONT)
    process.communicate()
    assert (process.returncode, info().documents) == (0, 3001)


class TestShares:
    @pytest.fixture
    def options(self):
        for number in range(4):
            write_jsonl(f"in/{number}.jsonl", [f"{number}-{row:02} " * 40 for row in range(30)])
        return {"inputs": "in", "tokenizer": "bytes", "shard_tokens": 1000, "threads": 1}

    def test_shares_run_together_and_a_plain_build_does_the_rest(self, options):
        build = ["build", "in", "--tokenizer", "bytes", "--shard-tokens", 1000]
        for process in [start(*build, "--task", f"{number}/4") for number in (0, 1, 3)]:
            assert "share is done" in process.communicate()[1]
        with pytest.raises(IndexNotFoundError):
            memindex.open()
        finished = finished_shards()
        memindex.build(**options)
        assert finished < set(shards())
        assert len(finished) == pytest.approx(len(shards()) * 3 / 4, abs=2)
        memindex.build(**options, index="alone")
        assert documents() == documents("alone")
        assert memindex.build(**options, task=(0, 4)).status == "unchanged"

    @pytest.mark.parametrize("seed", range(4))
    def test_text_is_resumed_at_the_right_document_of_a_row(self, seed):
        rng = random.Random(seed)
        rows = [{name: f"{name}{row} " * rng.randrange(1, 9) for name in "ab"} for row in range(40)]
        options = {"field": ["a", "b"], "tokenizer": "bytes", "shard_tokens": 90, "threads": 1}
        memindex.build(write_jsonl("a.jsonl", rows), task="0/1", **options)
        for shard in rng.sample(Journal(INDEX).shards(), 6):
            (INDEX / f"{shard.name}.suffixes").unlink()
        memindex.build("a.jsonl", **options)
        memindex.build("a.jsonl", "alone", **options)
        assert documents() == documents("alone")

    def test_more_shares_than_work(self):
        outcomes = [memindex.build([[1, 2, 3]], task=(number, 5)) for number in range(5)]
        assert sum(outcome.tokens for outcome in outcomes) == 3
        assert memindex.build([[1, 2, 3]]).info.tokens == 3

    def test_an_input_that_changed_between_runs_is_read_again(self, options, caplog):
        memindex.build(**options | {"threads": 4}, task="0/1")
        finished = finished_shards()
        path = Path("in/3.jsonl")
        path.write_text(path.read_text().replace("3-07", "new!"))
        index = memindex.build(**options | {"threads": 4})
        assert "changed since an interrupted run" in caplog.text
        assert (index.count("3-07"), index.count("new!")) == (0, 40)
        assert 0 < len(finished & set(shards())) < len(finished)
        assert not memindex.verify().leftovers

    @pytest.mark.parametrize("seed", range(4))
    def test_damaged_records_of_progress_cost_only_time(self, options, seed):
        with open("in/2.jsonl", "a") as file:
            file.write("{bad row\n")
        options["skip_bad"] = True
        memindex.build(**options, task="0/1")
        rng = random.Random(seed)
        for path in [*INDEX.glob("journal-*"), *INDEX.glob("plan-*")]:
            data = bytearray(path.read_bytes())
            for _ in range(3 * bool(data)):
                data[rng.randrange(len(data))] ^= 1
            path.write_bytes(data[:-5])
        memindex.build(**options)
        memindex.build(**options, index="alone")
        assert documents() == documents("alone")
        assert len(info().lost) == 1


_ON_A_SMALL_VOLUME = """
import os, subprocess, sys, memindex
from memindex.indexing import Progress

subprocess.run("mount -t tmpfs -o size=20m tmpfs volume".split(), check=True)
index, options = "volume/index", {"dtype": "u16", "eos": 50256, "shard_tokens": 100_000}
reader = memindex.build([[1, 2, 3]], index)

class Neighbour(Progress):
    "Takes the space after the build has checked that there is enough."
    def begin(self, *_):
        with open("volume/other", "wb") as file:
            file.write(bytes(15 * 2**20))

try:
    memindex.add("ids.bin", index, progress=Neighbour(), **options)
except memindex.Error as error:
    print(error)
assert memindex.verify(index) and memindex.open(index).info.tokens == reader.count([2]) * 3
os.remove("volume/other")
assert memindex.add("ids.bin", index, **options).info.documents == 2001
assert memindex.verify(index)
"""


def test_a_volume_that_fills_up():
    unshare = ["unshare", "--mount"] + ["--map-root-user"] * (os.geteuid() != 0)
    os.mkdir("volume")
    if subprocess.call(" ".join([*unshare, "mount -t tmpfs tmpfs volume"]), shell=True):
        pytest.skip("cannot mount a small volume in a namespace of the test's own")
    write_tokens("ids.bin", 2_000_000)
    command = [*unshare, sys.executable, "-c", _ON_A_SMALL_VOLUME]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "No space left on device" in done.stdout
    assert "is intact" in done.stdout
