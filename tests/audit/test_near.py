import random

import numpy as np
import pytest
from audit.planting import BOOK, LICENCE, MEMO, book, novel
from rapidfuzz.distance import Levenshtein

from memindex._core import audit as loops
from memindex.audit.evidence.nv_recall import near_verbatim_words, words_of


def edited(words, every=20):
    return "".join(" Zebra" if n % every == every // 2 else word for n, word in enumerate(words))


def test_a_passage_with_every_twentieth_word_changed(check):
    passage = edited(BOOK[200:400])
    text = novel(1, 40) + passage + novel(2, 40)
    exact, result = check([text]), check([text], near=True)
    assert [item["verdict"] for item in exact.items + result.items] == ["clean", "near_copy"]
    assert result.summary["memorized_tokens"] == 0
    [copy] = result.near
    assert text[copy["char_start"] : copy["char_end"]] == passage
    source = copy["source"]
    assert (source["id"], source["offset"], source["length"]) == ("book", 200, 200)
    assert copy["edit_similarity"] == Levenshtein.normalized_similarity(passage, book(200, 400))
    assert (copy["matched_tokens"], copy["nv_words"], copy["nv_recall"]) == (190, 190, 0.19)
    assert result.summary["near"]["tokens_outside_spans"] == copy["length"]
    assert not hasattr(check([text]), "near"), "the file of the earlier run is gone"


def test_a_passage_of_a_thousand_documents_is_one_copy(check):
    assert [copy["matched_tokens"] for copy in check([edited(LICENCE)], near=True).near] == [114]


@pytest.mark.parametrize(
    "generation",
    [
        book(0, 200),
        "".join(book(at, at + 20) for at in range(900, 0, -100)),
        "".join(book(at, at + 20) + "".join(MEMO[at : at + 20]) for at in range(0, 250, 60)),
        {"prompt": book(0, 200), "text": edited(BOOK[:200])},
        (" " * 30 + "x") * 10,
    ],
    ids=["exact", "out of order", "two documents", "echo", "spaces"],
)
def test_what_is_not_a_near_copy(check, generation):
    assert check([generation], near=True).near == []


def test_the_least_similarity_is_a_setting(check):
    text = book(0, 20) + edited(BOOK[20:200], 8)
    assert len(check([text], near=True).near) == 1
    assert check([text], near=True, min_similarity=0.95).near == []


def test_a_copy_longer_than_the_first_window(check, monkeypatch):
    monkeypatch.setattr("memindex.audit.evidence.near._FIRST_REACH", 128)
    monkeypatch.setattr("memindex.audit.evidence.near._LONGEST_COPY", 600)
    copies = check([edited(BOOK)], near=True).near
    assert len(copies) == 2
    assert sum(copy["nv_recall"] for copy in copies) == pytest.approx(0.95)


@pytest.mark.parametrize("seed", range(20))
def test_chains_match_as_much_as_the_longest_common_subsequence(seed):
    from rapidfuzz.distance import LCSseq

    draw = random.Random(seed)
    source = draw.sample(range(10_000), 600)
    copy = source[:10]
    while (at := source.index(copy[-1]) + 1 + draw.randrange(6)) < 570:
        copy += [draw.randrange(10_000, 20_000) for _ in range(draw.randrange(6))]
        copy += source[at : at + draw.randrange(6, 20)]
    anchor = draw.choice([token for token in copy if token < 10_000])
    arrays = (np.array(tokens, np.uint32) for tokens in (copy, source))
    blocks = loops.extend(*arrays, copy.index(anchor), source.index(anchor))
    assert all(copy[i : i + n] == source[j : j + n] for i, j, n in blocks)
    assert sum(n for _, _, n in blocks) == LCSseq.similarity(copy, source)


def test_nv_recall_follows_the_paper():
    source = [f"w{n}" for n in range(300)]
    assert near_verbatim_words(source[:99], source) == 0
    assert near_verbatim_words(source[:100], source) == 100
    # The second pass bridges ten words if both texts skip about as many, and counts none of them.
    assert near_verbatim_words(source[:60] + ["x"] * 8 + source[70:130], source[:130]) == 120
    assert near_verbatim_words(source[:60] + ["x"] * 6 + source[70:130], source[:130]) == 0
    assert words_of("“Well…he _said_ so”—ＯＫ") == words_of('"well. . . He said so"--ok')
