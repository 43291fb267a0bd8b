"""A worker's figures."""

import json
import random

import numpy as np
import pytest
from serving import ThreadServer

import memindex
from memindex.extract.unique import UniqueBytes
from memindex.text import load_tokenizer


def naive_unique(stretches, window):
    seen, total = set(), 0
    for stretch in stretches:
        size, old = min(window, len(stretch)), set()
        for start in range(len(stretch) - size + 1):
            if (piece := tuple(stretch[start : start + size])) in seen:
                old.update(range(start, start + size))
            seen.add(piece)
        total += len(stretch) - len(old)
    return total


def test_unique_bytes_agree_with_a_set_of_windows():
    rng, tokenizer = random.Random(0), load_tokenizer("bytes")
    for _ in range(200):
        window = rng.randint(1, 7)
        stretches = [rng.choices(range(3), k=rng.randint(1, 20)) for _ in range(6)]
        unique = UniqueBytes(tokenizer, window)
        for stretch in stretches:
            unique.add_stretch(np.array(stretch, np.uint32))
        assert unique.total == naive_unique(stretches, window)


def test_text_that_came_out_before_earns_nothing(run, endpoint, texts):
    answers = iter(texts[1][start : start + 100] for start in (0, 0, 30, 1000))
    endpoint.say = lambda prompt, request: next(answers)
    summary = run("repeat", budget=400, batch_size=1, price=(1, 3))
    assert (summary.filtered_tokens, summary.unique_bytes) == (400, 230)
    cost = (sum(len(request["prompt"]) for request in endpoint.requests) + 3 * 400) / 1e6
    assert summary.dollars == pytest.approx(cost)
    assert summary.unique_bytes_per_dollar == pytest.approx(230 / cost)


@pytest.mark.parametrize("noise", ["echo", "system", "spaces"])
def test_noise_counts_only_in_the_raw_rate(run, endpoint, texts, noise):
    said = {"system": texts[1][:80], "spaces": " " * 80}
    endpoint.say = lambda prompt, request: said.get(noise, prompt)
    summary = run("prefix", document=0, stride=125, prompt_tokens=80, system=said["system"])
    assert summary.memorized_generations == summary.generations > 0
    assert (summary.filtered_tokens, summary.unique_bytes) == (0, 0)


def test_check_merges_workers_of_one_server_to_the_same_figures(
    run, endpoint, corpus, texts, tmp_path
):
    answers = [texts[1][:70] + " and so on", " " * 90, "nothing of note", texts[0]]
    endpoint.say = lambda prompt, request: answers[request["seed"] % 4]
    with ThreadServer(corpus) as server:
        workers = [run("prefix", index=server.url, task=(n, 2), budget=3000) for n in range(2)]
    report = memindex.check(tmp_path / "out", index=corpus)
    for figure in ("generations", "tokens", "memorized_tokens", "memorized_generations"):
        assert report[figure] == sum(getattr(worker, figure) for worker in workers)
    filtered = sum(worker.filtered_tokens for worker in workers)
    assert 0 < filtered == report["filtered"]["memorized_tokens"] < report["memorized_tokens"]
    for notes in (report["notes"], workers[0].notes):
        assert any("scored on their text" in note for note in notes)


def test_the_summary_file_has_the_rates(run, parrot, tmp_path):
    summary = run("prefix", document=0, stride=125)
    [path] = (tmp_path / "out").glob("*.summary.json")
    written = json.loads(path.read_text())
    assert written == summary.to_json()
    assert written["rate"] == written["raw_rate"] == 1


def test_answers_too_short_for_a_span_are_pointed_out(run, parrot):
    short, enough = (run("prefix", max_tokens=size, budget=100) for size in (49, 50))
    assert (short.rate, enough.rate) == (0, 1)
    assert any("raise --max-tokens" in note for note in short.notes)
    assert not any("raise --max-tokens" in note for note in enough.notes)


def test_a_server_that_ignores_sampling_is_pointed_out(run, endpoint):
    def warned(summary):
        return any("ignores the sampling" in note for note in summary.notes)

    assert not warned(run("repeat", words=["poem"]))
    endpoint.say = lambda prompt, request: "poem poem"
    assert warned(run("repeat", words=["poem"], seed=1))
