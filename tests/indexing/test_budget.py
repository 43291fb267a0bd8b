import itertools
import json
import os
import re
from pathlib import Path

import pytest
from indexing.helpers import EOS, INDEX, RAW, info, write_tokens

import memindex
from memindex import _core
from memindex.base import machine
from memindex.base.arguments import parse_size
from memindex.indexing.resources.budget import Budget
from testkit.footprint import watched

MIB, GIB = 2**20, 2**30


@pytest.mark.parametrize(
    ("text", "size"), [("8G", 8 * GIB), ("1.5gb", 1536 * MIB), (" 512 MiB", 512 * MIB), (99, 99)]
)
def test_sizes(text, size):
    assert parse_size(text) == size


@pytest.mark.parametrize(
    ("group", "mount", "file"),
    [
        ("0::/slurm/job/step", "/ {} rw - cgroup2 cgroup2 rw", "memory.max"),
        ("0::/host/slurm/job/step", "/host {} rw shared:4 - cgroup2 none rw", "memory.high"),
        ("4:memory:/slurm/job/step", "/ {} rw - cgroup cgroup rw,memory", "memory.limit_in_bytes"),
    ],
)
def test_the_lowest_limit_of_any_enclosing_cgroup_counts(tmp_path, group, mount, file):
    tree = tmp_path / "cgroup"
    (tree / "slurm/job/step").mkdir(parents=True)
    for level, limit in (("slurm", 900 * MIB), ("slurm/job", 700 * MIB), ("slurm/job/step", "max")):
        (tree / level / file).write_text(f"{limit}\n")
    assert machine.memory_limit(fake_proc(tmp_path, group, mount.format(tree))) == 700 * MIB


def fake_proc(folder, group, mount):
    (folder / "self").mkdir()
    (folder / "self/cgroup").write_text(f"{group}\n")
    odd = b"29 20 0:25 / /mnt/caf\xe9\x0c\x1c rw - fuse  rw\n"  # not UTF-8, and with no source
    (folder / "self/mountinfo").write_bytes(odd + f"30 20 0:26 {mount}\n".encode())
    return folder


@pytest.fixture
def large_node(monkeypatch):
    """64 cores, and no Slurm job."""
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(64)), raising=False)
    for name in [name for name in os.environ if name.startswith("SLURM_")]:
        monkeypatch.delenv(name)


@pytest.mark.parametrize(
    ("version", "outer", "inner", "cores"),
    [
        (2, {"cpu.max": "250000 100000"}, {"cpu.max": "max 100000"}, 3),
        (2, {"cpu.max": "max 100000"}, {"cpu.max": "1000 100000"}, 1),
        (2, {"cpu.max": "max 100000"}, {}, 64),
        (1, {"cpu.cfs_quota_us": "400000", "cpu.cfs_period_us": "100000"}, {}, 4),
        (1, {"cpu.cfs_quota_us": "-1", "cpu.cfs_period_us": "100000"}, {}, 64),
    ],
)
def test_a_cpu_quota_bounds_the_cores(tmp_path, large_node, version, outer, inner, cores):
    (tmp_path / "pod/app").mkdir(parents=True)
    for level, settings in (("pod", outer), ("pod/app", inner)):
        for name, value in settings.items():
            (tmp_path / level / name).write_text(f"{value}\n")
    group, kind = {
        2: ("0:", "cgroup2 none rw"),
        1: ("3:cpu,cpuacct", "cgroup none rw,cpu,cpuacct"),
    }[version]
    proc = fake_proc(tmp_path, f"{group}:/pod/app", f"/ {tmp_path} rw - {kind}")
    assert machine.available_cpus(proc) == cores


@pytest.mark.parametrize(
    ("variables", "cores", "megabytes"),
    [
        ({"CPUS_ON_NODE": 8, "CPUS_PER_TASK": 4, "MEM_PER_NODE": 600}, 4, 600),
        ({"CPUS_ON_NODE": 6, "MEM_PER_CPU": 100}, 6, 600),
        ({"CPUS_ON_NODE": 8, "MEM_PER_NODE": 800, "STEP_TASKS_PER_NODE": "2(x12),1"}, 4, 400),
        ({"GPUS_ON_NODE": 2, "MEM_PER_GPU": 250}, 64, 500),
    ],
)
def test_defaults_follow_slurm(tmp_path, large_node, monkeypatch, variables, cores, megabytes):
    for name, value in variables.items():
        monkeypatch.setenv(f"SLURM_{name}", str(value))
    monkeypatch.setattr(machine, "anonymous_memory", lambda: 30 * MIB)
    assert machine.available_cpus(tmp_path) == cores
    assert Budget.of(None, None, None).memory == megabytes * MIB * 3 // 4


def test_the_budget_stays_below_that_limit(monkeypatch):
    monkeypatch.setattr(machine, "memory_limit", lambda: 2 * GIB)
    monkeypatch.setattr(machine, "anonymous_memory", lambda: 30 * MIB)
    assert Budget.of(None, None, None).memory <= 1.5 * GIB
    assert 1.5 * GIB < Budget.of("64G", None, None).memory < 2 * GIB


@pytest.mark.parametrize("memory", [256 * MIB, 2 * GIB, 64 * GIB, 1024 * GIB])
@pytest.mark.parametrize("threads", [1, 2, 128])
def test_sorts_fit_in_the_budget_and_runs_stay_large(memory, threads):
    budget = Budget(memory, threads, None, machine.anonymous_memory(), 2**62)
    huge, small = budget.size(10**12), budget.size(10**6)
    assert 0.99 * memory < huge.fixed + huge.sorts * _core.shard_memory(huge.units) <= memory
    assert huge.capacity >= 2**22
    assert huge.sorts > 1 or threads == 1 or memory < GIB
    assert small.sorts == 1


def test_too_little_memory_is_refused_at_once_with_the_amount_that_works(cli):
    write_tokens("ids.bin", 1000)
    told = cli("build", "ids.bin", *RAW, "--memory", "20M", status=1).stderr
    assert not list(INDEX.glob("shard-*"))
    cli("build", "ids.bin", *RAW, "--memory", re.search(r"--memory (\d+M)", told)[1])


def test_texts_from_a_generator_are_refused_before_they_outgrow_the_budget():
    texts = itertools.repeat("word " * 10_000, 20_000)  # 4 GB of ids
    with pytest.raises(memindex.Error, match="too little: holding the texts"):
        memindex.build(texts=texts, tokenizer="bytes", memory="200M")
    assert len(list(texts)) > 19_000


def test_shards_that_a_search_has_mapped_do_not_count_against_the_budget(monkeypatch):
    memindex.build(texts=["kept", "erased"], tokenizer="bytes")
    peaks = itertools.chain([0], itertools.repeat(4 * GIB))  # as after reading a large shard
    monkeypatch.setattr(machine, "peak_memory", lambda: next(peaks))
    assert memindex.remove(containing="erased", memory="1G").status == "removed"


def test_a_build_that_the_disk_cannot_hold_is_refused_at_once():
    with open("huge.bin", "wb") as sparse:
        sparse.truncate(machine.free_disk(INDEX))
    with pytest.raises(memindex.Error, match=r"needs about .* of disk space"):
        memindex.build("huge.bin", dtype="u16", eos=EOS)


@pytest.mark.skipif(not Path("/proc/self/status").exists(), reason="measured through /proc")
class TestThePeak:
    def build(self, *arguments, memory):
        peak = watched(["build", *arguments, "--memory", f"{memory}M"]).peak_bytes
        assert memory * MIB / 3 < peak <= memory * MIB

    def test_one_document_too_large_to_sort_whole(self):
        tokens = write_tokens("ids.bin", 24_000_000, every=None)
        self.build("ids.bin", *RAW, memory=160)
        index = memindex.open()
        assert (index.info.documents, index.info.tokens) == (1, len(tokens))
        assert index.info.max_query_tokens is None  # its pieces were joined again
        queries = [tokens[at : at + 500_000] for at in range(0, len(tokens), 400_000)]
        assert index.count_batch(queries).tolist() == [1] * len(queries)
        assert index.count([7]) == (tokens == 7).sum()

    def test_tiny_documents(self):
        write_tokens("ids.bin", 8_000_000, every=3)
        self.build("ids.bin", *RAW, memory=160)
        assert info().documents == 2_666_667

    def test_one_long_line_of_text(self):
        Path("line.jsonl").write_text(json.dumps({"text": "word ^^^^ " * 3_000_000}))
        self.build("line.jsonl", "--tokenizer", "bytes", memory=220)
        assert memindex.open().count("d ^^^^ w") == 2_999_999

    def test_erasing_many_documents(self):
        write_tokens("ids.bin", 600_000, every=2)
        memindex.build("ids.bin", dtype="u16", eos=EOS)
        remove = ["remove", "--source", "ids.bin", "--yes", "--json", "--memory"]
        with pytest.raises(RuntimeError, match="too little") as refusal:
            watched([*remove, "40M"])
        assert "Traceback" not in str(refusal.value)
        assert watched([*remove, "160M"]).peak_bytes <= 110 * MIB  # a list of them takes more
        assert info().documents == 0
