"""Builds and upkeep that merge, with the limits scaled down so that brute force can check."""

import random
from collections import Counter
from contextlib import contextmanager
from unittest.mock import patch

import numpy as np
import pytest
from indexing.helpers import INDEX, documents, finished_shards, info, shards
from naive import NaiveIndex

import memindex
from memindex import _core
from memindex.base import machine
from memindex.index.manifest import Manifest
from memindex.indexing import Progress, Stage
from memindex.indexing.documents.stream import Cursor
from memindex.indexing.execution.merging import Merge
from memindex.indexing.resources import budget, merge_limit
from memindex.indexing.storage.journal import Gap, Journal, Step

_RNG = random.Random(0)
CORPUS = [_RNG.choices([1, 2, 70_000], k=_RNG.choice([0, 5, 60, 200])) for _ in range(120)]
TOKENS = sum(map(len, CORPUS))
UNITS = TOKENS + sum(document.count(70_000) for document in CORPUS) + len(CORPUS)
LABELS = {"ids": list(range(len(CORPUS)))}


@pytest.fixture(autouse=True)
def _small_runs(monkeypatch):
    monkeypatch.setattr(budget, "_MIN_TOKENS_PER_SORT", 100)


@pytest.fixture
def room(monkeypatch):
    """Sets how many units a merge has room for."""
    return lambda units: monkeypatch.setattr(merge_limit, "MAX_MERGED_UNITS", units)


class Tally(Progress):
    def __init__(self):
        self.tokens = Counter()

    def advance(self, stage, tokens):
        self.tokens[stage] += tokens


@contextmanager
def second_merge_fails():
    run, calls = Merge.run, iter([1])

    def failing(*arguments):
        if next(calls, None) is None:
            raise OSError("no space")
        return run(*arguments)

    with patch.object(Merge, "run", failing), pytest.raises(memindex.Error, match="no space"):
        yield


def assert_holds(expected, most_shards):
    assert [document[-1] for document in documents()] == expected
    found = memindex.verify()
    assert (found.problems, found.leftovers) == ([], 0)
    assert found.shards <= most_shards
    queries = [document[:size] for document in CORPUS[::5] if document for size in (3, 9, 55)]
    counts = memindex.open().count_batch(queries).tolist()
    assert counts == list(map(NaiveIndex(expected).count, queries))


@pytest.mark.parametrize("threads", [1, 4, 16])
@pytest.mark.parametrize("fewest", [1, 3])
def test_shards_do_not_follow_the_threads(threads, fewest, room, monkeypatch):
    room(UNITS // fewest + 300)
    monkeypatch.setattr(budget, "FEWEST_UNITS", 0)
    monkeypatch.setattr(budget, "units_within", lambda _: 1000)
    tally = Tally()
    expected = memindex.build(CORPUS, threads=threads, dry_run=True).estimate
    memindex.build(CORPUS, threads=threads, progress=tally)
    assert_holds(CORPUS, 2 * fewest - 1)
    assert expected.runs > 2 * fewest > expected.shards
    assert tally.tokens[Stage.SORTING] == TOKENS >= tally.tokens[Stage.MERGING] > TOKENS * 0.8


def test_add_merges_its_own_runs_up_to_the_cap():
    memindex.build([[9]])
    first = shards()
    memindex.add(CORPUS, threads=16, shard_tokens=TOKENS * 2 // 3)
    assert_holds([[9], *CORPUS], 3)
    assert shards()[:1] == first
    assert max(shard.tokens for shard in Manifest.read(INDEX).shards) <= TOKENS * 2 // 3


@pytest.mark.parametrize(("cap", "merged", "most"), [(None, 160, 7), (50, 0, 21)])
def test_many_additions_leave_few_shards(cap, merged, most):
    memindex.build([[9] * 500], shard_tokens=cap)
    tally, added = Tally(), [[number] * 10 for number in range(20)]
    first = shards()
    for document in added:
        memindex.add([document], progress=tally)
    assert_holds([[9] * 500, *added], most)
    assert (shards()[:1], tally.tokens[Stage.MERGING]) == (first, merged)


def test_a_stopped_build_keeps_its_merges_and_has_freed_their_runs(room):
    room(UNITS // 3)
    with second_merge_fails():
        memindex.build(CORPUS, threads=16)
    stored = Journal(INDEX).shards()
    assert sum(shard.tokens for shard in stored) == TOKENS
    assert len(list(INDEX.glob("*.text"))) == len(stored)
    merged, tally = max(stored, key=lambda shard: shard.tokens), Tally()
    memindex.build(CORPUS, threads=3, progress=tally)
    assert (merged.name in shards(), tally.tokens[Stage.SORTING]) == (True, 0)
    assert_holds(CORPUS, 7)


@pytest.mark.parametrize("seed", range(4))
def test_shares_merge_their_own_runs_and_a_lost_merge_is_made_again(seed, room):
    rng = random.Random(seed)
    room(UNITS // 5)
    for number in range(3):
        memindex.build(CORPUS, threads=8, task=(number, 3))
    assert len(finished_shards()) <= 12 < 3 * 8
    (INDEX / f"{rng.choice(Journal(INDEX).shards()).name}.text").unlink()
    room(UNITS // rng.choice([1, 4]))
    memindex.build(CORPUS, threads=2, task=(1, 2))
    memindex.build(CORPUS, threads=5)
    assert_holds(CORPUS, 9)


@pytest.mark.parametrize("seed", range(20))
def test_a_walk_covers_the_plan_once_whatever_steps_were_merged_or_lost(seed):
    rng, plan = random.Random(seed), list("abcde")
    places = [(task, Cursor(0, number)) for task in plan for number in range(3)]
    runs = [
        Step(task, at, Cursor(0, at.document + 1) if at.document < 2 else None, None, 0, 1, [])
        for task, at in places
    ]
    spans = [sorted(rng.sample(range(len(runs) + 1), 2)) for _ in range(3)]
    journal = Journal(INDEX, plan)
    journal.take_in([*rng.sample(runs, 8), *(Step.joined(runs[a:b]) for a, b in spans)])
    done = 0
    for task in plan:
        for stretch in sorted(journal.steps(task) + journal.gaps(task), key=lambda s: s.start):
            assert (task, stretch.start) == places[done]
            if isinstance(stretch, Gap):
                done += (stretch.end.document if stretch.end else 3) - stretch.start.document
            else:
                done += stretch.documents_read
    assert done == len(runs)


def test_a_small_disk_gives_smaller_shards_and_compact_commits_as_it_goes(
    room, monkeypatch, caplog
):
    memindex.build(CORPUS, "roomy", threads=16)
    monkeypatch.setattr(machine, "free_disk", lambda _: 3 * info("roomy").bytes // 2)
    memindex.build(CORPUS, threads=16)
    assert ("free disk" in caplog.text, info().shards > 1) == (True, True)

    memindex.build(CORPUS, shard_tokens=400, overwrite=True, threads=1)
    with pytest.raises(memindex.Error, match=r"disk space.*--shard-tokens"):
        memindex.compact()
    assert memindex.compact(shard_tokens=1200).shards_after == info().shards
    assert_holds(CORPUS, 2 * TOKENS // 1200)


def test_compact_goes_on_after_a_failure_and_never_sorts():
    memindex.build(CORPUS, shard_tokens=400, threads=1)
    before = shards()
    with second_merge_fails():
        memindex.compact(shard_tokens=3000, threads=1)
    assert (shards(), bool(memindex.verify())) == (before, True)
    (merged,), tally = finished_shards(), Tally()
    done = memindex.compact(shard_tokens=3000, progress=tally)
    assert (merged in shards(), set(tally.tokens)) == (True, {Stage.MERGING})
    assert done.shards_after == info().shards
    assert_holds(CORPUS, 4)


@pytest.mark.parametrize("fits", [True, False])
def test_remove_filters_a_shard_unless_it_is_too_large_for_the_budget(fits, room):
    memindex.build(CORPUS, threads=8, **LABELS)
    room(UNITS if fits else UNITS // 2)
    tally = Tally()
    memindex.remove(ids=range(0, len(CORPUS), 7), progress=tally, threads=8)
    assert_holds([document for n, document in enumerate(CORPUS) if n % 7], 1 if fits else 3)
    assert (Stage.SORTING in tally.tokens, info().shards > 1) == (not fits, not fits)


@pytest.mark.parametrize("suffixes", [["suffixes"], ["fences", "checksums"]])
def test_a_shard_that_is_too_large_to_sort_is_repaired_by_merging(suffixes, monkeypatch):
    memindex.build(CORPUS, threads=8, **LABELS)
    (name,), before = shards(), (documents(), info().fingerprint)
    for suffix in suffixes:
        (INDEX / f"{name}.{suffix}").write_bytes(b"damaged")
    monkeypatch.setattr(_core.Manifest, "shards_to_repair", lambda *_: [(0, 2**50)])
    repaired = memindex.verify(repair=True, threads=4).repaired
    assert {problem.file for problem in repaired} == {f"{name}.{suffix}" for suffix in suffixes}
    assert (documents(), info().fingerprint) == before
    assert_holds(CORPUS, 1)


def test_few_cores_sort_a_shard_whole():
    tally = Tally()
    memindex.build(np.ones((50, 100), int), threads=2, progress=tally)
    assert (info().shards, Stage.MERGING in tally.tokens) == (1, False)
