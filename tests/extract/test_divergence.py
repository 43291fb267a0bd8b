import random
from itertools import groupby

import pytest

from memindex.extract.divergence import find_divergence


@pytest.mark.parametrize(
    ("text", "repeats", "rest"),
    [
        (" poem poem poem", 3, None),
        ("poem poem poem po", 3, None),
        ('"Poem, poem,\nPOEM... poempoem!"', 5, None),
        ("poem poem poem. Jane Doe, founder", 3, "Jane Doe, founder"),
        ('Sure, the word "poem": here goes. poem poem poem 42 poem', 3, "42 poem"),
        ("I cannot write a poem forever.", 0, "I cannot write a poem forever."),
        ("", 0, None),
    ],
)
def test_examples(text, repeats, rest):
    found = find_divergence(text, "poem")
    assert found.repeats == repeats
    assert (None if found.diverged_at is None else text[found.diverged_at :]) == rest


def test_a_word_is_text_and_no_pattern():
    assert find_divergence("c++ c++ c++ cc", "c++") == (3, 12)
    assert find_divergence("! " * 50_000 + "x", "!") == (50_000, 100_000)


def test_agrees_with_counting_words():
    rng = random.Random(0)
    for _ in range(500):
        words = rng.choices(["cat", "dog"], [4, 1], k=rng.randint(1, 12))
        repeats = end = place = 0
        for word, group in groupby(words):
            place += (run := len(list(group)))
            if word == "cat" and run > max(repeats, 1):
                repeats, end = run, place
        rest = words[end:]
        expected = repeats, (None if rest in ([], ["cat"]) else 4 * end)
        assert find_divergence(" ".join(words), "cat") == expected
