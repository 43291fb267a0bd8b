"""Indexes that released versions stored. Every later version must open them, so never remake them.

`format1/ids` is IDS in shards of 150 tokens. `format1/text` is TEXTS and then ERASED, folded, with
a small BPE tokenizer, after ERASED was removed. `format1/routers` has a 16-token router of each
layout, for four copies of one shard of `ids`. `format2` has the same `ids` and `text`, but that
`text` was read from a file whose fourth row is bad. `format2/merged` is IDS and then IDS in
reverse, merged into one shard, whose equal suffixes are not in the order that a sort gives.
"""

import hashlib
import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from naive import NaiveIndex

import memindex
from memindex import _core
from memindex.errors import DamagedIndexError
from memindex.index.manifest import DerivedEntry, Manifest

STORED = Path(__file__).parent / "format1"
IDS = [[(n * n + 7 * d) % 23 * 9001 for n in range(d * 20)] for d in range(7)]
TEXTS = [
    "The Quick brown fox — “naïve” as ever — jumps over the lazy dog. " * 4,
    "Съешь же ещё этих мягких французских булок 😀",
]
ERASED = "A document that its author has withdrawn."


@pytest.fixture(params=[1, 2])
def stored(request, tmp_path):
    """A copy of the samples of each format."""
    return shutil.copytree(STORED.with_name(f"format{request.param}"), tmp_path / "stored")


@pytest.mark.parametrize("name", ["ids", "text"])
def test_it_is_sound_and_a_repair_brings_it_up_to_date(stored, name):
    before = memindex.open(stored / name).info
    assert before.checked == (before.format > 1)
    assert memindex.verify(stored / name)
    assert bool(memindex.verify(stored / name, repair=True).repaired) == (not before.checked)
    after = memindex.open(stored / name).info
    assert after == replace(before, checked=True, format=2, bytes=after.bytes)
    assert (bool(found := memindex.verify(stored / name)), found.outdated) == (True, False)


def test_a_merged_shard_is_sound_and_holds_its_documents():
    folder, naive = STORED.with_name("format2") / "merged", NaiveIndex(IDS + IDS[::-1])
    assert memindex.verify(folder)
    index = memindex.open(folder)
    assert [index.document(n).tokens.tolist() for n in range(14)] == IDS + IDS[::-1]
    for query in IDS[6][-3:], IDS[2]:
        assert [place[:2] for place in index.locate(query, None)] == naive.occurrences(query)


def test_format_2_keeps_its_losses():
    (loss,) = Manifest.read(STORED.with_name("format2") / "text").lost
    assert (Path(loss.source).name, loss.reason, loss.rows) == ("texts.jsonl", "malformed", (3,))


def test_it_holds_its_ids_and_labels(stored):
    index, naive = memindex.open(stored / "ids"), NaiveIndex(IDS)
    assert index.info.fingerprint == "a9276e42468a599f65521789e9580947"
    assert [index.document(n).tokens.tolist() for n in range(index.info.documents)] == IDS
    assert (index.document(3).id, index.document(3).metadata) == ("doc-3", {"n": 3})
    queries = [[1, *IDS[6][10:90], *IDS[4]], IDS[2][:5]]
    assert [span[:3] for span in index.scan(queries)] == naive.scan(queries) != []
    assert index.match_lengths(queries[0]).tolist() == naive.match_lengths(queries[0])
    assert [place[:2] for place in index.locate(queries[1], None)] == naive.occurrences(queries[1])


def test_it_keeps_its_tokenizer_folding_and_tombstones(stored):
    index = memindex.add(texts=[ERASED, "Something new."], index=stored / "text")
    assert [index.count(text.upper()) for text in TEXTS] == [1, 1]
    assert len(index.scan([TEXTS[0]])) == 1
    assert (index.count(ERASED), index.count("something new.")) == (0, 1)


@pytest.mark.parametrize("layout", ["layout2", "layout3"])
def test_stored_short_routers_are_still_used(layout):
    folder, shard = STORED / "ids", Manifest.read(STORED / "ids").shards[2]
    router = DerivedEntry("router", 16, f"../routers/{layout}", 0)
    four, five = (Manifest([shard] * copies, [router]).to_core() for copies in (4, 5))
    assert four.verify_derived(folder, 1) == []
    # One that is passed over would fit any shards.
    assert "other shards" in five.verify_derived(folder, 1)[0][1]
    passage = _core.Shard(folder / shard.name).tokens(5, 25)
    found = _core.Searcher.open(folder, 1, None, four).scan(_core.Batch([passage]), 16)
    assert [column.tolist() for column in found] == [[0], [0], [20]]


@pytest.mark.parametrize("name", ['é😀\x7f\n"\\', "not UTF-8 \udcff"])
@pytest.mark.parametrize("reformatted", [False, True])
def test_format_1_checksums_are_those_of_python(name, reformatted, tmp_path):
    folder = shutil.copytree(STORED / "ids", tmp_path / "ids")
    stored = json.loads((folder / "manifest.json").read_text())
    stored["index"]["lost"] = [f"{name}, row 3: it is bad"]
    dumped = json.dumps(stored["index"], sort_keys=True)
    stored["sha256"] = hashlib.sha256(dumped.encode()).hexdigest()
    text = json.dumps(stored, indent=None if reformatted else 1, ensure_ascii=not reformatted)
    (folder / "manifest.json").write_bytes(data := text.encode(errors="backslashreplace"))
    (loss,) = memindex.open(folder).info.lost
    assert (loss.startswith(name[:9]), loss.endswith(", row 3: it is bad")) == (True, True)
    (folder / "manifest.json").write_bytes(data.replace(b"row 3", b"row 4"))
    with pytest.raises(DamagedIndexError, match="checksum"):
        memindex.open(folder)
