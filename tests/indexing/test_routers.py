"""Upkeep of an index whose routers another release wrote."""

import json
from pathlib import Path

import numpy as np
import pytest
from indexing.helpers import INDEX, info

import memindex
from memindex import _core
from memindex.index.manifest import Manifest

DOCUMENTS = np.random.default_rng(0).integers(1000, size=(4, 200))


def routers():
    """The window and the layout number of each."""
    return [
        (router.window, int.from_bytes((INDEX / router.file).read_bytes()[32:40], "little"))
        for router in Manifest.read(INDEX).routers
    ]


def build():
    memindex.build(DOCUMENTS, ids=list("abcd"), shard_tokens=200, overwrite=True)


@pytest.fixture(params=["another layout", "fewer", "more"])
def current(request, monkeypatch):
    """Builds such an index, and gives the routers that this release would have written."""
    build()
    current = routers()
    if request.param == "another layout":
        for path in INDEX.glob("router-*"):
            path.unlink()
            path.write_bytes(Path(__file__).with_name("router_of_layout_1").read_bytes())
    else:
        windows = [] if request.param == "fewer" else _core.router_windows(10**6)
        with monkeypatch.context() as patch:
            patch.setattr(_core, "router_windows", lambda _: windows)
            build()
    assert routers() != current
    return current


def assert_is_current():
    found = memindex.verify()
    assert (bool(found), found.outdated, found.leftovers) == (True, False, 0)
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
