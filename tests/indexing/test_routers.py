"""Upkeep of an index whose routers another release wrote."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from indexing.helpers import INDEX, info

import memindex
from memindex.index.manifest import Manifest
from memindex.indexing.storage.folder import sweep

DOCUMENTS = np.random.default_rng(0).integers(1000, size=(4, 200))


def routers():
    """The window and the layout number of each."""
    return [
        (router.variant, int.from_bytes((INDEX / router.file).read_bytes()[32:40], "little"))
        for router in Manifest.read(INDEX).derived
    ]


def build():
    memindex.build(DOCUMENTS, ids=list("abcd"), shard_tokens=200, overwrite=True)


def commit_as_is(**changes):
    manifest = replace(Manifest.read(INDEX), **changes)
    manifest.commit(INDEX)
    sweep(INDEX, manifest)


@pytest.fixture(params=["another layout", "fewer", "more", "another kind"])
def current(request):
    """Builds such an index, and gives the routers that this release would have written."""
    build()
    current = routers()
    if request.param == "another layout":
        for path in INDEX.glob("router-*"):
            path.unlink()
            path.write_bytes(Path(__file__).with_name("router_of_layout_1").read_bytes())
    elif request.param == "fewer":
        commit_as_is(derived=[])
    elif request.param == "more":
        manifest = Manifest.read(INDEX)
        memindex.add(np.ones((30, 200), int), shard_tokens=200)
        commit_as_is(shards=manifest.shards, records={})
    else:
        (router,) = Manifest.read(INDEX).derived
        (INDEX / (file := "sketch-0123456789abcdef")).write_bytes(b"made from the text")
        commit_as_is(derived=[router, replace(router, kind="sketch", file=file)])
    assert routers() != current
    return current


def assert_is_current():
    found = memindex.verify()
    assert (bool(found), found.outdated, found.leftovers) == (True, False, 0)
    assert not list(INDEX.glob("sketch-*"))
    assert memindex.open().scan(DOCUMENTS[1:]).length.tolist() == [200] * 3


def test_verify_points_to_the_repair_that_renews_them(current, cli):
    fingerprint = info().fingerprint
    done = cli("verify", "--json")
    assert (json.loads(done.stdout)["outdated"], "verify --repair" in done.stderr) == (True, True)
    assert memindex.verify(repair=True).repaired
    assert (routers(), info().fingerprint) == (current, fingerprint)
    assert_is_current()


@pytest.mark.parametrize(
    "change",
    [lambda: memindex.add([[1, 2]]), lambda: memindex.remove(ids="a"), lambda: memindex.compact()],
    ids=["add", "remove", "compact"],
)
def test_every_change_of_shards_renews_them(current, change):
    change()
    assert_is_current()
