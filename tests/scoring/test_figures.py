"""The figures, against their definitions. None of this needs a model."""

import math
import random

import numpy as np
import pytest

from memindex.scoring.heat import Heat
from memindex.scoring.membership import separation
from memindex.scoring.summary import figures
from memindex.text import load_tokenizer


def some_rows(rng, count):
    logs = [rng.choice([None, 0.0, -rng.expovariate(0.2), -900.0]) for _ in range(count)]
    return [{"log_probability": log, "greedy": log == 0} for log in logs]


def probability(row):
    return 0 if row["log_probability"] is None else math.exp(row["log_probability"])


def test_the_curve_is_the_share_that_n_tries_give():
    rows = some_rows(random.Random(0), 200)
    found = figures(rows, [0.01, 1])
    for curve in found["extractable"]:
        for tries, share in zip(curve["tries"], curve["shares"], strict=True):
            passing = sum(1 - (1 - probability(row)) ** tries >= curve["chance"] for row in rows)
            assert share == passing / 200
    assert found["above"][1]["passages"] == found["greedy"] < found["above"][0]["passages"]


@pytest.mark.parametrize("seed", range(3))
def test_separation_is_that_of_every_pair_and_threshold(seed):
    rng = random.Random(seed)
    members, control = ([rng.randint(0, most) for _ in range(60)] for most in (40, 30))
    wins = sum((m > c) + (m == c) / 2 for m in members for c in control)
    allowed = [t for t in range(42) if sum(c >= t for c in control) <= 3]
    rate = max(sum(m >= t for m in members) for t in allowed) / 60
    expected = {"auroc": wins / 3600, "tpr_at_5_percent_fpr": rate}
    assert separation(members, control) == pytest.approx(expected)


@pytest.mark.parametrize("repeats", [20, 30_000])
def test_heat_is_the_highest_probability_that_covers_a_token(repeats):
    tokenizer, text, thresholds = load_tokenizer("bytes"), "né 漢 " * repeats, [0.001, 0.5]
    ids, rows = tokenizer.encode(text), some_rows(random.Random(1), 30)
    for number, row in enumerate(rows):
        row |= {"offset": 10 + 4 * number, "suffix_tokens": 7}
    expected = np.zeros(len(ids))
    for row in rows:
        for place in range(row["offset"], row["offset"] + 7):
            expected[place] = max(expected[place], probability(row))
    heat = Heat(ids, rows, thresholds)
    for above in heat.figures()["above"]:
        hot = np.flatnonzero(expected >= above["probability"]).tolist()
        assert [place for edges in above["ranges"] for place in range(*edges)] == hot
        assert above["share"] == len(hot) / (len(ids) - 10)
    assert max(heat.cells()) == 2
    shown = "".join(piece.text for piece in heat.pieces(tokenizer, masked=False))
    assert shown == (text if repeats == 20 else text[: len(shown) - 1] + "…")
    assert len(shown) < 1000
