"""Inputs that have broken other indexes."""

import random
import time

import numpy as np
import pytest
from naive import NaiveIndex

import memindex


@pytest.fixture
def build(tmp_path):
    folders = (tmp_path / f"index{number}" for number in range(100))
    return lambda documents, **options: memindex.build(documents, next(folders), **options)


def assert_as_brute_force(index, documents, queries):
    naive = NaiveIndex(documents)
    for query in queries:
        assert index.match_lengths(query).tolist() == naive.match_lengths(query)
        assert index.longest_match(query)[:2] == naive.longest_match(query)
        assert index.count(query) == naive.count(query)
        assert index.count_documents(query) == naive.count_documents(query)
        assert [place[:2] for place in index.locate(query, None)] == naive.occurrences(query)
    for least in (1, 15, 16, 49, 50, 51):
        assert [span[:3] for span in index.scan(queries, least)] == naive.scan(queries, least)


def test_no_match_crosses_a_document_boundary(build):
    index = build([[1, 2], [3, 4]])
    for between in ([], [0], [50256], [65535], [65534], [2**32 - 1]):
        assert index.longest_match([2, *between, 3]).length == 1


@pytest.mark.parametrize(("stored", "asked"), [(4464, 70000), (70000, 4464), (5, 2**32 + 5)])
def test_ids_are_never_cast_down(build, stored, asked):
    index = build([[stored, 1, 2]])
    for query in ([asked, 1, 2], np.array([asked, 1, 2])):
        assert index.longest_match(query)[:2] == (1, 2)


def test_no_id_is_reserved(build):
    documents = [[0, 65535, 65536, 0, 2_000_000, 65534], [65535], [0]]
    assert_as_brute_force(build(documents), documents, [*documents, [65536, 0], [65535, 65535]])


def test_no_match_starts_inside_a_token(build):
    assert not build([[0x0100, 0x0302]]).longest_match([0x0201])


@pytest.mark.parametrize("size", [1, 2, 255, 256, 65_536])
def test_sizes_and_the_ends_of_the_array(build, size):
    tokens = np.random.default_rng(size).integers(10, 14, size).tolist()
    documents = [[], tokens, []]
    index = build(documents, threads=8)
    queries = [[9], [14], [10] * 20, [13] * 20, tokens[:60], [*tokens[-60:], 10], []]
    assert_as_brute_force(index, documents, queries)


def test_a_document_larger_than_a_shard_is_whole(build):
    rng = random.Random(1)
    documents = [[5], rng.choices([1, 2, 70000], k=3000), [5]]
    index = build(documents, shard_tokens=200)
    queries = [documents[1][start : start + rng.randrange(300)] for start in range(0, 3000, 170)]
    assert_as_brute_force(index, documents, [*queries, [1], [1, 2]])
    assert index.document(1).tokens.tolist() == documents[1]


def test_many_tiny_shards(build):
    rng = random.Random(2)
    documents = [rng.choices([0, 1, 61440], k=rng.randrange(60, 90)) for _ in range(40)]
    index = build(documents, shard_tokens=90)
    assert index.info.shards >= 32
    queries = [rng.choice(documents)[-size:] + rng.choice(documents)[:9] for size in range(10, 60)]
    assert_as_brute_force(index, documents, queries)


@pytest.mark.parametrize("period", [[7], [7, 70000], list(range(100))], ids=len)
def test_a_run_longer_than_the_corpus_holds_takes_linear_time(build, period):
    stored = 500_000
    index = build([np.resize(period, stored)])
    query = np.resize(period, 4 * stored)
    started = time.process_time()
    lengths = index.match_lengths(query)
    spans = index.scan([query])
    # A search for each start would compare 10^12 tokens.
    assert time.process_time() - started < 3
    starts = np.arange(len(query))
    assert np.array_equal(lengths, np.minimum(stored - starts % len(period), len(query) - starts))
    assert np.array_equal(spans.start, np.arange(0, 3 * stored + 1, len(period)))
    assert index.longest_match(query)[:2] == (0, stored)
    assert index.count(query[: len(period)]) == stored // len(period)


@pytest.mark.parametrize("period", [[7], [7, 70000], list(range(100))], ids=len)
def test_the_model_scores_a_periodic_text_in_linear_time(build, period):
    stored, size = 300_000, len(period)
    index = build([np.resize(period, stored)])
    started = time.process_time()
    scores = index.infinigram(np.resize(period, 3 * stored))
    assert time.process_time() - started < 3
    # A context starts where a period does, and must leave one token of the document after it.
    places = np.arange(1, 3 * stored)
    lengths = np.where(places < stored, places, stored - size + places % size)
    assert np.array_equal(scores.context_length[1:], lengths)
    assert np.array_equal(scores.context_count[1:], (stored - 1 - lengths) // size + 1)
    assert np.array_equal(scores.count[1:], scores.context_count[1:])


def test_one_document_many_times(build):
    index = build(np.tile(np.arange(100), (10_000, 1)))
    query = np.tile(np.arange(100), 50)
    assert index.scan([query]).length.tolist() == [100] * 50
    assert index.count(query[:60]) == index.count_documents(query[:60]) == 10_000


@pytest.mark.parametrize("tokenizer", ["bytes", "openai-community/gpt2"])
@pytest.mark.parametrize("edge", ["é", "e\u0301", "Ж", "😀", "世"])
def test_character_offsets_slice_the_callers_string(tmp_path, tokenizer, edge):
    copied = f"{edge} the quick brown fox {edge}"
    index = memindex.build(texts=[copied], index=tmp_path / "index", tokenizer=tokenizer)
    query = f"☃😁\n{copied}\n😁"
    found = index.longest_match(query)
    assert query[found.char_start : found.char_end] == copied


def test_text_cut_in_mid_word_loses_only_that_word(tmp_path):
    text = "Permission is hereby granted, free of charge, to any person obtaining a copy"
    index = memindex.build(texts=[text], index=tmp_path / "i", tokenizer="openai-community/gpt2")
    for query in ("reby granted, free of charge, to any person obta", text[14:-12]):
        found = index.longest_match(query)
        assert "granted, free of charge, to any person" in query[found.char_start : found.char_end]
