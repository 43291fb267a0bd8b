import itertools
import json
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
    (tmp_path / "self").mkdir()
    (tmp_path / "self/cgroup").write_text(f"{group}\n")
    (tmp_path / "self/mountinfo").write_text(f"30 20 0:26 {mount.format(tree)}\n")
    assert machine.memory_limit(tmp_path) == 700 * MIB


def test_the_budget_stays_below_that_limit(monkeypatch):
    monkeypatch.setattr(machine, "memory_limit", lambda: 2 * GIB)
    monkeypatch.setattr(machine, "anonymous_memory", lambda: 30 * MIB)
    assert Budget.of(None, None, None).memory <= 1.5 * GIB
    assert 1.5 * GIB < Budget.of("64G", None, None).memory < 2 * GIB


@pytest.mark.parametrize("memory", [256 * MIB, 2 * GIB, 64 * GIB, 1024 * GIB])
@pytest.mark.parametrize("threads", [1, 2, 128])
def test_sorts_fit_in_the_budget_and_shards_stay_large(memory, threads):
    budget = Budget(memory, threads, None, machine.anonymous_memory(), 2**62)
    huge, small = budget.size(10**12), budget.size(10**6)
    assert 0.99 * memory < huge.fixed + huge.sorts * _core.shard_memory(huge.units) <= memory
    assert huge.capacity >= huge.sorts * 2**22
    assert huge.sorts > 1 or threads == 1 or memory < GIB
    assert small.sorts == 1


def test_too_little_memory_is_refused_at_once_with_the_amount_that_works(cli):
    write_tokens("ids.bin", 1000)
    told = cli("build", "ids.bin", *RAW, "--memory", "20M", status=1).stderr
    assert not list(INDEX.glob("shard-*"))
    cli("build", "ids.bin", *RAW, "--memory", re.search(r"--memory (\d+M)", told)[1])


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

    def test_one_document_larger_than_the_budget_allows(self):
        tokens = write_tokens("ids.bin", 24_000_000, every=None)
        self.build("ids.bin", *RAW, memory=160)
        index = memindex.open()
        assert (index.info.documents, index.info.tokens) == (1, len(tokens))
        assert index.info.shards > 1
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
