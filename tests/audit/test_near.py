"""Near copies in planted text, whose figures can be worked out by hand."""

import random
import textwrap

import numpy as np
import pytest
from audit.planting import BOOK, LICENCE, MEMO, book, gpt2, novel, write_jsonl
from rapidfuzz.distance import LCSseq, Levenshtein

import memindex
from memindex._core import audit as loops
from memindex.audit.evidence import near, sampling
from memindex.audit.evidence.nv_recall import near_verbatim_words, words_of


def edited(words, every=20):
    return "".join(" Zebra" if n % every == every // 2 else word for n, word in enumerate(words))


def test_a_passage_with_every_twentieth_word_changed(check):
    passage = edited(BOOK[200:400])
    text = novel(1, 40) + passage + novel(2, 40)
    result = check([text])
    [item], [copy], [document] = result.items, result.near, result.documents
    assert (item["verdict"], item["memorized_tokens"]) == ("near_copy", 0)
    assert text[copy["char_start"] : copy["char_end"]] == passage
    source = copy["source"]
    assert (source["id"], source["offset"], source["length"]) == ("book", 200, 200)
    stripped = (own.replace(" ", "") for own in (passage, book(200, 400)))
    similarity = Levenshtein.normalized_similarity(*stripped)
    assert copy["edit_similarity"] == pytest.approx(similarity, abs=1e-4)
    assert (copy["matched_tokens"], copy["nv_words"], copy["nv_recall"]) == (190, 190, 0.19)
    assert result.summary["filtered"]["copied_tokens"] == item["copied_tokens"] == copy["length"]
    assert result.summary["near"]["tokens_outside_spans"] == copy["length"]
    assert (document["ranges"], document["exact_tokens"]) == ([[200, 400]], 0)

    exact = check([text], exact=True)
    assert (exact.items[0]["verdict"], exact.summary["filtered"]["copied_tokens"]) == ("clean", 0)
    assert not hasattr(exact, "near"), "the file of the earlier run is gone"


def test_a_passage_of_a_thousand_documents_is_one_copy_with_many_sources(check):
    result = check([edited(LICENCE)], max_sources=25)
    [copy] = result.near
    assert (copy["matched_tokens"], copy["documents"], len(copy["sources"])) == (114, 1000, 25)
    assert len(result.documents) == 1000


def test_mirrors_that_are_each_wrapped_in_their_own_way_are_all_sources(check, tmp_path):
    mirrors = [{"text": textwrap.fill(book(0, 200), width)} for width in range(90, 115)]
    corpus = write_jsonl(tmp_path / "mirrors.jsonl", [*mirrors, {"text": book(0, 60)}])
    with memindex.build(corpus, tmp_path / "mirrors", tokenizer=gpt2()) as index:
        result = check([edited(BOOK[:200])], index=index, max_sources=30)
        assert {source["row"] for source in result.near[0]["sources"]} == set(range(25))
        assert sorted(row["row"] for row in result.documents) == list(range(25))
        result = check([edited(BOOK[:200])], index=index)
        assert len(result.near[0]["sources"]) == 10 < len(result.documents)


@pytest.mark.parametrize(
    "generation",
    [
        book(0, 200),
        book(0, 200)[3:-2],
        "".join(book(at, at + 20) for at in range(900, 0, -100)),
        "".join(book(at, at + 20) + "".join(MEMO[at : at + 20]) for at in range(0, 250, 60)),
        {"prompt": book(0, 200), "text": edited(BOOK[:200])},
        {"prompt": book(0, 200), "text": "\n".join(BOOK[:200])},
        (" " * 30 + "x") * 10,
        "\n\n\n".join(BOOK[:30]),
    ],
    ids=[
        *("exact", "cut words", "out of order", "two documents", "edited echo", "wrapped echo"),
        *("spaces", "padded"),
    ],
)
def test_what_is_not_a_near_copy(check, generation):
    assert check([generation]).near == []


def test_the_least_similarity_is_a_setting(check):
    text = book(0, 20) + edited(BOOK[20:200], 8)
    assert len(check([text]).near) == 1
    assert check([text], min_similarity=0.95).near == []
    # Only the part that is similar enough is a copy.
    wrapped = "\n".join(BOOK[:100])
    [copy] = check([wrapped + edited(BOOK[100:200], 6)], min_similarity=1).near
    assert (copy["source"]["length"], copy["edit_similarity"]) == (103, 1)


def test_a_copy_that_takes_several_rounds_and_pages(check, monkeypatch):
    monkeypatch.setattr(near, "_READ_AT_ONCE", 100)
    [copy] = check([edited(BOOK)]).near
    assert (copy["source"]["length"], copy["nv_recall"]) == (1000, 0.95)


def test_a_slow_index_is_searched_for_a_sample(check, monkeypatch):
    """Half of the generations are near copies, and a tenth exact ones."""
    kinds = [edited(BOOK[:100])] * 5 + [book(0, 100)] + [novel(n, 100) for n in range(4)]
    truth = check(kinds).summary["filtered"]["copied_token_share"]
    monkeypatch.setattr(sampling, "FREE_SECONDS", 0)
    monkeypatch.setattr(sampling, "SECONDS_PER_TOKEN", 0)
    monkeypatch.setattr(sampling, "_FEWEST_GENERATIONS", 60)
    result = check(kinds * 40, fail_above=0.3)
    summary, kept = result.summary, result.summary["filtered"]
    assert summary["verdicts"]["not_sampled"] == 300
    assert summary["verdicts"]["clean"] + summary["verdicts"]["near_copy"] == 60
    assert summary["near"]["sampled"]
    assert summary["near"]["searched_share"] == pytest.approx(0.25, abs=0.01)
    low, high = kept["copied_token_share_interval"]
    assert kept["token_share"] < low < truth < high < low + 0.4
    assert summary["gate"]["tripped"]
    assert "<b>Estimated:</b> near copies from a 2" in result.page.read_text()

    clean = check(kinds[6:] * 100).summary["filtered"]["copied_token_share_interval"]
    assert clean == [0, pytest.approx(0.05, abs=0.01)], "what 60 of 400 could have missed"
    assert not check(kinds * 40, near=True).summary["near"]["sampled"]


def test_the_time_allowance_is_kept(monkeypatch):
    """A search of 1 ms a token, where 60 s and 15 µs a token are allowed."""
    clock = [0.0]
    monkeypatch.setattr(sampling, "time", type("Clock", (), {"monotonic": lambda: clock[0]}))
    allowance, sizes, drawn = sampling.TimeAllowance(), np.full(2000, 500), []
    for batch in range(20):
        drawn.append(0)
        for rows in allowance.steps(sizes, np.random.default_rng(batch)):
            clock[0] += sizes[rows].sum() / 1000
            drawn[-1] += len(rows)
    assert clock[0] == pytest.approx(60 + 20 * 15, abs=1)
    assert drawn[1:] == pytest.approx([30] * 19, abs=1)


def aligned(vocabulary, copy, source, byte, source_token):
    """Start and stop in each, matched tokens, bytes and edits."""
    copy, source = ((np.array(t, np.uint32), np.array([0, len(t)])) for t in (copy, source))
    anchor = tuple(np.array([number]) for number in (0, byte, source_token))
    columns = loops.Aligner(vocabulary, copy).align(anchor, source, (1, 0.0, False), None)
    return [int(column[0]) for column in columns[:7]]


@pytest.mark.parametrize("seed", range(20))
def test_chains_match_as_much_as_the_longest_common_subsequence(seed):
    draw = random.Random(seed)
    source = draw.sample(range(10_000), 600)
    copy = source[:12]
    while (at := source.index(copy[-1]) + 1 + draw.randrange(6)) < 570:
        copy += [draw.randrange(10_000, 20_000) for _ in range(draw.randrange(6))]
        copy += source[at : at + draw.randrange(12, 25)]
    anchor = draw.choice([token for token in copy if token < 10_000])
    found = aligned(
        loops.TokenBytes([]), copy, source, 4 * copy.index(anchor), source.index(anchor)
    )
    assert found[4] == LCSseq.similarity(copy, source)


def naive_chain(copy, source):
    """The ends of the best-scoring chain from the start of both, and the bytes that it edits."""
    i = j = score = edits = 0
    best = (-1, 0, 0, 0)
    while True:
        while copy[i : i + 1] and copy[i : i + 1] == source[j : j + 1]:
            i, j, score = i + 1, j + 1, score + 1
        best = max(best, (score, i, j, edits), key=lambda option: option[0])
        skips = (
            pair
            for gap in range(129)
            for pair in [(gap, n) for n in range(gap, -1, -1)]
            + [(n, gap) for n in range(gap)][::-1]
            if len(word := copy[i + pair[0] :][:8]) == 8 and word == source[j + pair[1] :][:8]
        )
        if best[0] - score > 256 or not (skip := next(skips, None)):
            return best[1:]
        edits += Levenshtein.distance(copy[i : i + skip[0]], source[j : j + skip[1]])
        i, j, score = i + skip[0], j + skip[1], score - 2 * max(skip)


@pytest.mark.parametrize("seed", range(30))
def test_an_alignment_equals_its_naive_twin(seed):
    draw = random.Random(seed)
    letters = b"abcdefgh"[: draw.randrange(2, 9)]
    source = bytes(draw.choices(letters, k=500))
    copy = bytearray(source)
    for at in (draw.choice([0, 300]) + draw.randrange(200) for _ in range(draw.randrange(12))):
        size = draw.choice([2, 8, 40])
        copy[at : at + draw.randrange(size)] = draw.choices(letters, k=draw.randrange(size))
    if (i := copy.find(source[245:255]) + 5) < 5:
        copy, i = copy[:200] + source[245:255] + copy[200:], 205
    before, after = (
        naive_chain(copy[:i][::-1], source[:250][::-1]),
        naive_chain(copy[i:], source[250:]),
    )
    vocabulary = loops.TokenBytes([bytes([byte]) for byte in range(256)])
    found = aligned(vocabulary, list(copy), list(source), i, 250)
    assert found[:4] == [i - before[0], i + after[0], 250 - before[1], 250 + after[1]]
    assert found[6] == before[2] + after[2]


def test_nv_recall_follows_the_paper():
    source = [f"w{n}" for n in range(300)]
    assert near_verbatim_words(source[:99], source) == 0
    assert near_verbatim_words(source[:100], source) == 100
    # The second pass bridges ten words if both texts skip about as many, and counts none of them.
    assert near_verbatim_words(source[:60] + ["x"] * 8 + source[70:130], source[:130]) == 120
    assert near_verbatim_words(source[:60] + ["x"] * 6 + source[70:130], source[:130]) == 0
    assert words_of("“Well…he _said_ so”—ＯＫ") == words_of('"well. . . He said so"--ok')
