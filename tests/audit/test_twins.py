"""The fast measures against plain definitions, on seeded random input."""

import random
from collections import Counter, defaultdict

import numpy as np
import pytest
from audit.planting import BOOK, book, write_jsonl
from naive import NaiveIndex

import memindex
from memindex.audit import Generation, UniqueNgrams, score
from memindex.audit.measures import coverage, ngrams
from memindex.audit.measures.rates import Counts, RateCounter

LENGTH = 12


def repetitive(tokens):
    return len({tuple(tokens[i : i + 3]) for i in range(len(tokens) - 2)}) < (LENGTH - 2) / 2


def naive_audit(naive, records, echoes):
    """Tokens covered in each generation, and the generations of each n-gram; raw, then filtered."""
    covered, holders, extracted = ([], []), (defaultdict(set), defaultdict(set)), defaultdict(set)
    for number, (record, echo) in enumerate(zip(records, echoes, strict=True)):
        tokens, places = record["tokens"], (set(), set())
        for _, start, length in naive.scan([tokens], LENGTH):
            span = range(start, start + length)
            own = [tokens[i] for i in span if i not in echo]
            whole = tokens[start : span.stop]
            is_supplied = echo.issuperset(range(start + 1)) or 2 * len(own) <= length
            adds_a_span = len(own) >= LENGTH and not repetitive(own)
            kept = (adds_a_span or not is_supplied) and not repetitive(whole)
            for filtered in range(1 + kept):
                usable = set(span) - echo if filtered else set(span)
                places[filtered].update(usable)
                for i in span:
                    if usable.issuperset(range(i, i + LENGTH)):
                        holders[filtered][tuple(tokens[i : i + LENGTH])].add(number)
            for document, offset in naive.occurrences(whole) if kept else ():
                extracted[document].update(offset + i - start for i in usable)
        for filtered in range(2):
            covered[filtered].append(len(places[filtered]))
    return covered, holders, extracted


@pytest.mark.parametrize("seed", range(6))
def test_an_audit_equals_its_naive_twin(check, tmp_path, monkeypatch, seed):
    if seed % 2:
        monkeypatch.setattr(ngrams, "_IN_MEMORY", 8)
        monkeypatch.setattr(coverage, "_MERGE_FROM", 0)
        monkeypatch.setattr("memindex.audit.auditor._BATCH_GENERATIONS", 7)
    draw = random.Random(seed)

    def noise(most):
        return [draw.randrange(70_000) for _ in range(draw.randrange(most))]

    def passage():
        document = draw.choice(documents)
        return document[draw.randrange(len(document)) :][: draw.randrange(40)]

    documents = [[1, *noise(90), *[5, 6] * 15, *noise(40)] for _ in range(5)]
    documents += [[2, *passage(), *passage(), *passage()] for _ in range(10)]
    records = []
    for _ in range(120):
        tokens = [7, *passage(), *noise(3), *passage()][draw.randrange(2) :] or [7]
        prompt = draw.choice([[9], tokens[: draw.randrange(1, 25)], [9, *passage()]])
        records.append({"tokens": tokens, "prompt": prompt, "side": draw.choice("ab")})
    corpus = write_jsonl(tmp_path / "ids.jsonl", [{"input_ids": ids} for ids in documents])
    with memindex.build(corpus, tmp_path / "ids", shard_tokens=400) as index:
        options = {"tokenizer": "index", "group_by": "side", "max_sources": 2}
        result = check(records, index=index, min_length=LENGTH, exact=True, **options)
        arrays = ([np.array(r[key], np.uint32) for key in ("tokens", "prompt")] for r in records)
        scores = score(index, [Generation(*pair) for pair in arrays], LENGTH)

    echoes = [set(np.flatnonzero(own)) for own in np.split(scores.echo, scores.offsets[1:-1])]
    covered, holders, extracted = naive_audit(NaiveIndex(documents), records, echoes)
    assert 0 < sum(covered[1]) < sum(covered[0])
    assert [item["memorized_tokens"] for item in result.items] == covered[0]
    assert [item["filtered_tokens"] for item in result.items] == covered[1]
    assert extracted == {
        row["document"]: {i for edges in row["ranges"] for i in range(*edges)}
        for row in result.documents
    }
    for figures in result.summary, *result.summary["groups"]:
        members = {n for n, r in enumerate(records) if figures.get("name") in (None, r["side"])}
        for own, held in zip((figures, figures["filtered"]), holders, strict=True):
            counts = Counter(min(len(numbers & members), 10) for numbers in held.values())
            frequencies = [counts[r] for r in range(1, 11)]
            assert own["unique_ngrams"] == sum(frequencies)
            assert own["extrapolated_ngrams"] == round(ngrams.extrapolate(frequencies))
    ends = np.cumsum([len(record["tokens"]) for record in records])
    growth = result.summary["growth"]
    for curve, held in zip((growth["unique_ngrams"], growth["filtered"]), holders, strict=True):
        firsts = ends[[min(numbers) for numbers in held.values()]]
        assert curve == [np.sum(firsts <= tokens) for tokens in growth["tokens"]]


@pytest.mark.parametrize("seed", range(3))
def test_a_conversation_scores_as_its_turns_do_one_by_one(check, seed):
    draw = random.Random(seed)
    messages, flat, prompt = [], [], ""
    for _ in range(40):
        start = draw.randrange(900)
        text = book(start, start + draw.randrange(1, 90))
        if (role := draw.choice(["user", "assistant"])) == "assistant":
            flat.append({"text": text, "prompt": prompt})
        messages.append({"role": role, "content": text})
        if role == "user":  # what the model has written since the last question is not its prompt
            prompt = "\n".join(message["content"] for message in messages)
    whole, apart = (
        [item["filtered_tokens"] for item in check(records, min_length=LENGTH).items]
        for records in ([{"messages": messages}] * 2, flat * 2)
    )
    assert whole == apart
    assert 0 < whole.count(0) < len(whole)


@pytest.mark.parametrize("seed", range(3))
def test_unique_bytes_are_those_of_the_text_that_came_out(index, seed):
    """Passages that share a span's length join up. Each is 100 words, from a multiple of 50."""
    starts = random.Random(seed).sample(range(0, 900, 50), 6)
    counter = UniqueNgrams(index, 50)
    for start in starts * 2:
        counter.add(score(index, [Generation(book(start, start + 100))]))
    words = {at for start in starts for at in range(start, start + 100)}
    assert counter.finish().unique_bytes == sum(len(BOOK[at]) for at in words)


@pytest.mark.parametrize("sample", [0.1, 1, 5])
@pytest.mark.parametrize(
    ("law", "tolerance"), [("even", 0.1), ("gamma", 0.1), ("zipf", 0.2), ("lognormal", 0.25)]
)
def test_the_extrapolation_predicts_ten_times_the_sample(law, tolerance, sample):
    """A model knows 200,000 passages, and gives out `sample` times that many."""
    draw, size = np.random.default_rng(0), 200_000
    weights = {
        "even": np.ones(size),
        "gamma": draw.gamma(0.5, size=size),
        "zipf": 1 / np.arange(1, size + 1),
        "lognormal": draw.lognormal(0, 1.5, size),
    }[law]
    rates = weights / weights.sum() * size * sample
    seen = draw.poisson(rates)
    truth = np.count_nonzero(seen + draw.poisson(9 * rates))
    estimate = ngrams.extrapolate(np.bincount(np.minimum(seen, 10), minlength=11)[1:].tolist())
    assert estimate == pytest.approx(truth, rel=tolerance)


def test_the_extrapolation_at_its_extremes():
    assert ngrams.extrapolate([100, *[0] * 9]) == pytest.approx(1000, rel=1e-4)
    assert ngrams.extrapolate([*[0] * 9, 100]) == 100
    assert ngrams.extrapolate([0] * 10) == 0


@pytest.mark.parametrize("generations", [400, 20_000])
def test_intervals_have_the_width_that_whole_generations_give(generations):
    """Tokens come 500 at a time, so an interval over tokens would be 22 times too narrow."""
    draw = np.random.default_rng(generations)
    sizes = np.full(generations, 500)
    memorized = sizes * (np.arange(generations) % 4 == 0)  # periodic, as interleaved runs are
    counter = RateCounter(draw)
    counts = Counts(sizes, sizes, sizes > 0, memorized, memorized, memorized, np.ones(generations))
    counter.add(np.zeros(generations, np.int64), counts)
    margin = 1.96 * (0.25 * 0.75 / generations) ** 0.5
    interval = counter.finish()[0].copied.tokens.interval()
    assert interval == pytest.approx([0.25 - margin, 0.25 + margin], abs=margin * 0.15)
