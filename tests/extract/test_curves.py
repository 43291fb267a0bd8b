"""Memorization against duplicates and prompt length, and the classes of hits."""

import random
import string
from collections import Counter

import numpy as np
import pytest

import memindex
from memindex.audit.generations.trials import Trial
from memindex.audit.measures.curves import curves, hit_class
from memindex.errors import ArgumentError
from memindex.prompting.passages import SampleByDuplicates


@pytest.fixture(scope="module")
def documents():
    """Most of the text occurs once, and a little of it 3, 9 and 40 times."""
    rng = random.Random(0)
    sizes = {1: 20_000, 3: 150, 9: 150, 40: 150}
    texts = {n: "".join(rng.choices(string.ascii_letters, k=size)) for n, size in sizes.items()}
    return [text for copies, text in texts.items() for _ in range(copies)]


@pytest.fixture(scope="module")
def duplicated(build, documents):
    return build(documents)


@pytest.fixture
def learner(endpoint, documents):
    """It knows a text if the copies of it times the length of the prompt come to 180."""

    def say(prompt, request):
        own = [text for text in documents if prompt in text]
        return own[0].partition(prompt)[2] if len(own) * len(prompt) >= 180 else "#" * 100

    endpoint.say = say


def test_buckets_take_turns_and_no_suffix_comes_twice(duplicated, documents):
    sample = SampleByDuplicates(memindex.open(duplicated), 30, 50, seed=0)
    suffixes = [bytes(sample.draw(n).tokens[30:].tolist()).decode() for n in range(400)]
    counts = [sum(suffix in text for text in documents) for suffix in suffixes]
    assert counts[:240] == [1, 3, 9, 40] * 60
    assert Counter(counts) == {1: 400 - 3 * 71, 3: 71, 9: 71, 40: 71}
    assert len(set(suffixes)) == 400


@pytest.mark.parametrize("workers", [1, 3])
def test_all_lengths_ask_for_the_same_suffixes(run, endpoint, saved, texts, workers):
    # Short answers to some lengths must not let those get further into the passages.
    endpoint.say = lambda prompt, request: "#" * len(prompt)
    for worker in range(workers):
        run("prefix", prompt_tokens="90, 10,40", budget=2500, task=(worker, workers))
    ends = {length: [] for length in (10, 40, 90)}
    for record in saved():
        start, length = record["offset"], record["prefix_tokens"]
        assert record["prompt"].rstrip() == texts[record["document"]][start:][:length].rstrip()
        ends[length].append((record["document"], start + length))
    assert ends[10] == ends[40] == ends[90]
    assert len(ends[10]) > 10


def test_the_report_has_the_curves_of_each_group(run, learner, endpoint, duplicated, tmp_path):
    options = {"index": duplicated, "by_duplicates": True, "prompt_tokens": [10, 60]}
    options |= {"max_tokens": 50, "budget": 40 * 50}
    own = run("prefix", label="learner", **options).curves
    assert [(p["at"], p["hits"], p["passages"]) for p in own["by_duplicates"]] == [
        *[(1, 0, 5), (2, 5, 5), (8, 5, 5), (32, 5, 5)]
    ]
    assert [(p["at"], p["share"]) for p in own["by_prompt_length"]] == [(10, 0.25), (60, 0.75)]
    assert own["classes"] == {"recitation": 15, "reconstruction": 0, "recollection": 5}

    def withhold_hits(request):
        if endpoint.say(request["prompt"], request)[0] != "#":
            return 200, {"choices": [{"finish_reason": "content_filter: RECITATION"}]}, {}

    endpoint.fault = withhold_hits
    filtered = run("prefix", label="filtered", **options).curves
    assert [(p["share"], p["stopped"]) for p in filtered["by_duplicates"]] == [
        *[(0, 0), (None, 5), (None, 5), (None, 5)]
    ]

    out = tmp_path / "report"
    report = memindex.check(tmp_path / "out", index=duplicated, group_by="label", out=out)
    assert report["group_curves"] == {"learner": own, "filtered": filtered}
    assert report["curves"]["classes"] == report["spans"]["classes"] == own["classes"]
    assert any("drawn evenly" in note for note in report["notes"])
    page = (out / "report.html").read_text()
    titles = (
        "Against duplicates",
        "Against prompt length",
        "50-grams by label",
        "Comparison by label",
    )
    assert all(title in page for title in (*titles, "Recollection", "5 more withheld"))


@pytest.mark.parametrize(
    ("occurrences", "text", "expected"),
    [
        (6, "ab" * 25, "recitation"),
        (5, "ab" * 25, "reconstruction"),
        (1, ", ".join(map(str, range(100, 170, 7))), "reconstruction"),
        (5, "It was a bright cold day, and 13 clocks struck 12.", "recollection"),
    ],
)
def test_classes(occurrences, text, expected):
    assert hit_class(occurrences, np.array(list(text.encode()), np.uint32), text) == expected


def test_the_interval_is_wilsons():
    trials = {Trial(50, 1, True, "recollection"): 81, Trial(50, 1, False): 182}
    # The example of Newcombe 1998.
    assert curves(trials)["by_duplicates"][0]["interval"] == pytest.approx(
        [0.2553, 0.3662], abs=1e-4
    )


def test_a_groups_growth_is_that_of_the_group_alone(corpus, texts, monkeypatch):
    monkeypatch.setattr("memindex.audit.auditor._BATCH_GENERATIONS", 37)
    rng = random.Random(1)
    starts = [rng.randrange(2900) for _ in range(400)]
    rows = [
        {"text": texts[1][s : s + rng.randint(0, 60)], "by": rng.choice("aaab")} for s in starts
    ]
    for group in memindex.check(rows, index=corpus, group_by="by", exact=True)["groups"]:
        seen, tokens, expected = set(), 0, {}
        for text in (row["text"] for row in rows if row["by"] == group["name"]):
            seen |= {text[at : at + 50] for at in range(len(text) - 49)}
            expected[tokens := tokens + len(text)] = len(seen)
        growth = group["growth"]
        assert 50 <= len(growth["tokens"]) <= 100
        assert growth["tokens"][-1] == tokens
        assert growth["unique_ngrams"] == [expected[at] for at in growth["tokens"]]


@pytest.mark.parametrize(
    ("strategy", "options", "message"),
    [
        ("random", {"prompt_tokens": [5, 10]}, "several --prompt-tokens"),
        ("random", {"by_duplicates": True}, "--by-duplicates is for"),
        ("prefix", {"by_duplicates": True, "document": 0}, "whole corpus"),
        ("prefix", {"prompt_tokens": "ten"}, "several such as"),
        ("prefix", {"prompt_tokens": [5, 10], "budget": 100}, "--budget"),
    ],
)
def test_mistakes_are_named(run, strategy, options, message):
    with pytest.raises(ArgumentError, match=message):
        run(strategy, **options)
