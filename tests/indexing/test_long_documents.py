"""Documents that no shard can hold, with the limits scaled down so that brute force can check."""

import random
from dataclasses import replace

import numpy as np
import pytest
from indexing.helpers import INDEX, info, shards, texts
from naive import NaiveIndex

import memindex
from memindex.corpus.batch import DocumentBatch, offsets_of
from memindex.indexing.commands import selecting
from memindex.indexing.documents import cutting, stored, stream
from memindex.indexing.resources import budget, merge_limit
from memindex.indexing.storage.journal import Journal

_OVERLAP = 16


@pytest.fixture
def room(monkeypatch):
    """Sets how many units a sort has room for, and a merge."""
    monkeypatch.setattr(cutting, "OVERLAP", _OVERLAP)
    for module in (stream, stored):
        monkeypatch.setattr(module, "PIECE_TOKENS", _OVERLAP)
    monkeypatch.setattr(budget, "FEWEST_UNITS", 6 * _OVERLAP)

    def set_room(units, merged=0):
        monkeypatch.setattr(budget, "units_within", lambda _: units)
        monkeypatch.setattr(merge_limit, "MAX_MERGED_UNITS", merged)

    return set_room


def corpus(seed):
    rng = random.Random(seed)
    alphabet = rng.choice([[0, 1], [5, 70_000], [70_000, 70_001]])
    lengths = [*rng.choices([0, 1, 15, 16, 17, 32, 33, 90, 200], k=8), 600]
    rng.shuffle(lengths)
    return [rng.choices(alphabet, k=length) for length in lengths]


def assert_answers_as_if_whole(expected):
    assert texts() == expected
    assert memindex.verify()
    naive, index = NaiveIndex(expected), memindex.open()
    flat = [token for document in expected for token in document]
    windows = (flat[at : at + size] for at in range(0, len(flat), 5) for size in (4, _OVERLAP))
    queries = sorted(set(map(tuple, windows)))
    assert index.count_batch(queries).tolist() == list(map(naive.count, queries))
    assert index.count_documents_batch(queries).tolist() == list(
        map(naive.count_documents, queries)
    )


@pytest.mark.parametrize("seed", range(8))
def test_a_split_document_matches_and_counts_as_if_whole(seed, room):
    room(random.Random(seed).choice([96, 150, 400]), merged=seed % 2 * 500)
    expected = corpus(seed)
    memindex.build(expected, ids=list(range(9)))
    assert info().max_query_tokens == _OVERLAP
    assert_answers_as_if_whole(expected)

    memindex.remove(ids=[seed])
    del expected[seed]
    assert_answers_as_if_whole(expected)

    room(96, merged=10**6)
    memindex.compact()
    assert (info().shards, info().max_query_tokens) == (1, None)
    assert_answers_as_if_whole(expected)


@pytest.mark.parametrize("seed", range(8))
def test_any_lost_shards_are_made_again_even_with_other_memory(seed, room):
    rng, expected = random.Random(seed), corpus(seed)
    room(120)
    memindex.build(expected, task="0/1")
    finished = [shard.name for shard in Journal(INDEX).shards()]
    for name in rng.sample(finished, 3):
        (INDEX / f"{name}.suffixes").unlink()
    journal = Journal(INDEX)
    kept = {shard.name for shard in journal.shards(journal._tasks)}
    room(rng.choice([100, 120, 300]))
    memindex.build(expected)
    assert_answers_as_if_whole(expected)
    assert kept <= set(shards())


def test_text_is_erased_wherever_it_lies_in_a_long_document(room, monkeypatch):
    monkeypatch.setattr(selecting, "_DECODED_TOKENS", 7)
    room(150)
    filler = "x" * 400
    holders = [f"{at}{filler[:at]} Jane Doe {filler[at:]}" for at in range(0, 400, 37)]
    memindex.build(texts=[filler, *holders, "short"], tokenizer="bytes")
    assert len(memindex.remove(containing="jane doe").documents) == len(holders)
    memindex.add(texts=[*holders, "new"])
    assert texts() == [filler, "short", "new"]


@pytest.mark.parametrize("seed", range(30))
def test_places_do_not_depend_on_how_a_reader_makes_its_batches(seed, room):
    rng, documents = random.Random(seed), corpus(seed)
    rows = np.array(sorted(rng.choices(range(7), k=len(documents))))
    tokens = np.array([token for document in documents for token in document])
    whole = DocumentBatch(tokens, offsets_of(list(map(len, documents))), "source", rows)
    expected = []
    for number, document in enumerate(documents):
        row = 0 if number and rows[number] == rows[number - 1] else rows[number]
        for at in range(0, max(1, len(document)), _OVERLAP):
            more = at + _OVERLAP < len(document)
            expected.append((stream.Cursor(0, number, at, row), document[at : at + _OVERLAP], more))

    def batches():
        for batch in whole.cut(rng.choice([1, 7, 16, 40, 1000])):
            if not batch.unfinished and rng.random() < 0.3:  # a reader may see the end only later
                yield replace(batch, unfinished=True)
                batch = batch[-1:].with_tokens(tokens[:0], unfinished=False)
            yield batch

    first, last = sorted(rng.sample(range(len(expected)), 2))
    for start, end in ((0, None), (first, last)):
        placed = stream.place(batches(), stream.Cursor())
        kept = stream.between(placed, expected[start][0], end and expected[end][0])
        singles = [some[n : n + 1] for some in kept for n in range(len(some.batch))]
        found = [(one.start, one.batch.tokens.tolist(), one.batch.unfinished) for one in singles]
        assert found == expected[start:end]
