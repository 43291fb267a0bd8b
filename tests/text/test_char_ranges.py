import random
from functools import partial
from itertools import combinations_with_replacement

import numpy as np
import pytest

from memindex.errors import ArgumentError
from memindex.text import fold_text, load_tokenizer


def slices(tokenizer, text, ranges):
    starts, stops = np.array(ranges).T
    return [text[a:b] for a, b in zip(*tokenizer.char_ranges(text, starts, stops), strict=True)]


def all_ranges(ids):
    return list(combinations_with_replacement(range(len(ids) + 1), 2))


@pytest.mark.parametrize("name", ["gpt2", "llama3"])
def test_a_slice_is_the_whole_characters_that_its_tokens_spell(tokenizer, nasty_texts):
    for each in (tokenizer, load_tokenizer("bytes")):
        table = each.token_bytes()
        for text in nasty_texts[:150]:
            spelled = [table[number] for number in each.encode(text)]
            ranges = all_ranges(spelled)
            expected = [b"".join(spelled[a:b]).decode(errors="ignore") for a, b in ranges]
            assert slices(each, text, ranges) == expected


@pytest.mark.parametrize("fold", [False, True])
@pytest.mark.parametrize(
    "passage",
    [
        "plain words here",
        "e\u0301te\u0301 is a cafe\u0301",
        "\u1112\u1161\u11ab and \u1100\u1173\u11af",
        "Привет большой мир",
        "😀 between 🎉",
        "ﬁne\xa0Ｗork… don’t Groß",
        "中文，句子",
    ],
)
def test_a_passage_is_found_among_other_text(tokenizer, passage, fold):
    tokenizer = load_tokenizer(tokenizer, fold=fold)
    before, after = "Ünï\u0301code  ﬂows\n☃ x 1", " 2 y\tE\u0301nd ☃"
    text = f"{before} {passage}{after}"
    start, stop = (len(tokenizer.encode(part)) for part in (before, f"{before} {passage}"))
    assert slices(tokenizer, text, [(start, stop)])[0].strip() == passage


@pytest.mark.parametrize("fold", [False, True])
def test_slices_are_ordered_and_inside_any_text(tokenizer, nasty_texts, fold):
    tokenizer = load_tokenizer(tokenizer, fold=fold)
    ids, offsets = tokenizer.encode_batch(nasty_texts)
    query = np.repeat(np.arange(len(nasty_texts)), np.diff(offsets) + 1)
    bounds = np.arange(len(query)) - query - offsets[query]
    ranges = partial(tokenizer.char_ranges_batch, nasty_texts, ids, offsets, query)
    starts, same = ranges(bounds, bounds)
    _, ends = ranges(np.zeros_like(bounds), bounds)
    assert np.array_equal(starts, same)
    for places in starts, ends:
        assert (np.diff(places)[np.diff(query) == 0] >= 0).all()
        assert (places <= np.take(list(map(len, nasty_texts)), query)).all()


@pytest.mark.parametrize("name", ["pythia", "xlmr", "bert"])
def test_slices_agree_with_the_offsets_of_the_reference(tokenizer, reference, prose):
    rng = random.Random(3)
    words = [
        word + rng.choice(["", "", "", "…", "\xa0", "É", "\n"]) for word in prose.split()[:4000]
    ]
    text = " ".join(words)
    offsets = reference.encode(text).offsets
    ranges = [(start, start + 9) for start in range(len(offsets) - 9)]
    found = slices(tokenizer, text, ranges)
    for (start, stop), piece in zip(ranges, found, strict=True):
        expected = text[offsets[start][0] : offsets[stop - 1][1]]
        # The reference gives a shared character, or the letter after a word marker, to both sides.
        assert piece.strip() in expected
        assert len(piece.strip()) >= len(expected.strip()) - 3


@pytest.mark.parametrize("name", ["pythia"])
def test_a_batch_gives_what_each_text_does_alone(tokenizer, nasty_texts):
    texts = nasty_texts[:50]
    tokens, offsets = tokenizer.encode_batch(texts)
    query = np.repeat(np.arange(50), np.arange(50) % 3)
    stops = np.diff(offsets)[query]
    starts = stops * np.arange(len(query)) // len(query)
    expected = [
        [-1, -1] if n % 7 == 0 else np.ravel(tokenizer.char_ranges(texts[n], [a], [b])).tolist()
        for n, a, b in zip(query, starts, stops, strict=True)
    ]
    texts[::7] = [None] * 8
    found = tokenizer.char_ranges_batch(texts, tokens, offsets, query, starts, stops)
    assert np.transpose(found).tolist() == expected


def test_folded_slices_fold_to_what_their_tokens_spell(nasty_texts):
    tokenizer = load_tokenizer("bytes", fold=True)
    for text in nasty_texts[:60]:
        ids = tokenizer.encode(text)
        ranges = all_ranges(ids)
        for (start, stop), piece in zip(ranges, slices(tokenizer, text, ranges), strict=True):
            assert fold_text(piece).strip() in tokenizer.decode(ids[start:stop]), ascii(text)
        assert fold_text(slices(tokenizer, text, [(0, len(ids))])[0]) == fold_text(text)


@pytest.mark.parametrize(("starts", "stops"), [([0], [3]), ([2], [1]), ([-1], [1]), ([0], [])])
def test_a_range_outside_the_text_is_an_error(gpt2, starts, stops):
    with pytest.raises(ArgumentError):
        gpt2.char_ranges("two words", starts, stops)


@pytest.mark.parametrize("name", ["pythia", "bert"])
@pytest.mark.parametrize("fold", [False, True])
def test_the_caller_may_pass_the_ids(tokenizer, nasty_texts, fold):
    for each in (load_tokenizer(tokenizer, fold=fold), load_tokenizer("bytes", fold=fold)):
        for text in nasty_texts[:100]:
            ids = each.encode(text)
            ranges = text, [len(ids) // 3], [len(ids) // 2]
            assert np.array_equal(each.char_ranges(*ranges, ids), each.char_ranges(*ranges))
        with pytest.raises(ArgumentError, match="not the ones"):
            each.char_ranges("two words", [0], [1], each.encode("other text"))
