"""A worker's figures."""

import json
import os
import stat

import pytest
from serving import ThreadServer

import memindex
from memindex.errors import ArgumentError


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


def test_near_copies_short_answers_and_reasoning_count_as_in_check(
    run, endpoint, corpus, texts, tmp_path
):
    edited = texts[1][:45] + "#" + texts[1][46:90]
    said = [(edited, None), ("short", None), (texts[0][:60], texts[1][500:570]), ("#" * 60, None)]

    def reply(request):
        text, reasoning = said[len(endpoint.requests) - 1]
        choice = {"message": {"content": text, "reasoning": reasoning}, "finish_reason": "stop"}
        return 200, {"choices": [choice]}, {}

    endpoint.fault = reply
    summary = run("repeat", chat=True, budget=400, batch_size=1)
    assert (summary.generations, summary.tokens, summary.eligible_tokens) == (4, 285, 280)
    assert (summary.filtered_tokens, summary.filtered_generations) == (130, 1)
    assert 130 + 80 < summary.copied_tokens <= 130 + 90
    filtered = memindex.check(tmp_path / "out", index=corpus, near=True)["filtered"]
    assert summary.rate == filtered["token_share"]
    assert summary.copied_rate == filtered["copied_token_share"]


def test_an_index_that_could_show_nothing_is_refused(run, endpoint, build):
    with pytest.raises(ArgumentError, match="no document of the corpus is as long"):
        run("repeat", index=build(["a line"] * 20))
    assert not endpoint.requests


def test_an_endpoints_answers_are_private(run, tmp_path):
    before = os.umask(0)
    try:
        run()
    finally:
        os.umask(before)
    written = [tmp_path / "out", *(tmp_path / "out").iterdir()]
    assert [stat.S_IMODE(path.stat().st_mode) for path in written] == [0o700, 0o600, 0o600]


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
