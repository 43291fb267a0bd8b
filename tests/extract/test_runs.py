"""Budgets, seeds, resuming and workers."""

import json
import random
import signal
import subprocess
import sys
import threading
import time

import pytest
from serving import wait_until

import memindex
from memindex.cli import commands
from memindex.errors import ArgumentError, Error, InputError


@pytest.fixture
def uneven(endpoint):
    """Answers of many lengths, some empty, that arrive out of order."""

    def say(prompt, request):
        time.sleep(random.random() / 500)
        return "x" * max(0, request["seed"] % 120 - 10)

    endpoint.say = say


@pytest.fixture
def command(endpoint, corpus):
    model = ["--model", "mock", "--endpoint", endpoint.url, "--no-chat", "--max-tokens", "100"]
    return ["extract", *model, "--index", str(corpus), "--out", "out"]


def test_any_concurrency_spends_the_budget_as_one_at_a_time_would(run, uneven, saved, tmp_path):
    run(budget=5000, out=tmp_path / "longer", batch_size=1)
    expected, spent = [], 0
    for record in saved("longer"):
        if spent + 100 > 3000:
            break
        expected.append(record)
        spent += len(record["text"]) or 100
    assert run(budget=3000, batch_size=16).spent == spent
    assert saved() == expected


def test_the_seed_changes_prompts_and_answers(run, saved, tmp_path):
    run()
    run(seed=1, out=tmp_path / "other")
    for field in ("id", "prompt", "text"):
        assert not {r[field] for r in saved()} & {r[field] for r in saved("other")}


def test_the_same_call_asks_nothing_and_a_larger_budget_extends(run, parrot, endpoint):
    first = run("prefix")
    again = run("prefix")
    assert len(endpoint.requests) == first.generations == again.resumed
    assert vars(again) == vars(first) | {"resumed": first.generations}
    longer = run("prefix", budget=2000)
    assert len(endpoint.requests) == longer.generations > first.generations


def test_other_settings_are_another_run_in_the_same_folder(run, saved):
    assert run().path != run(temperature=0.5).path
    assert len({record["id"] for record in saved()}) == 20


def test_a_file_cut_anywhere_resumes_to_the_same_records(run, uneven, saved, tmp_path):
    path = tmp_path / run().path
    whole, expected = path.read_bytes(), saved()
    for size in [1, len(whole) - 1, *random.Random(0).sample(range(len(whole)), 6)]:
        path.write_bytes(whole[:size])
        assert run().resumed == whole[:size].count(b"\n")
        assert saved() == expected


def test_a_damaged_line_is_named_and_left_alone(run, saved, tmp_path):
    path = tmp_path / run().path
    lines, expected = path.read_bytes().splitlines(keepends=True), saved()
    path.write_bytes(damaged := b"".join([*lines[:2], b"{oops\n", *lines[3:]]))
    with pytest.raises(InputError, match="line 3"):
        run()
    assert path.read_bytes() == damaged
    path.write_bytes(damaged.replace(b"{oops\n", b""))
    run()
    assert saved() == expected


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_killed_worker_loses_and_repeats_nothing(run, command, endpoint, saved, tmp_path, stop):
    run(out=tmp_path / "whole", budget=3000)
    endpoint.requests.clear()
    hanging, release = threading.Event(), threading.Event()

    def hang(request):
        if len(endpoint.requests) > 12:
            hanging.set()
            release.wait(60)

    endpoint.fault = hang
    command += ["--strategy", "random", "--budget", "3000", "--batch-size", "4"]
    with subprocess.Popen(
        [sys.executable, "-m", "memindex", *command],
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        # A shell leaves SIGINT ignored in a job that it starts in the background.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as worker:
        wait_until(lambda: hanging.is_set() or worker.poll() is not None)
        assert hanging.is_set(), worker.stderr.read()
        with pytest.raises(ArgumentError, match="another worker"):
            run(budget=3000)
        worker.send_signal(stop)
        assert b"Traceback" not in worker.communicate(timeout=20)[1]
    release.set()
    kept = len(saved())
    assert 9 <= kept <= 12
    assert run(budget=3000).resumed == kept
    assert saved() == saved("whole")


def test_workers_divide_the_prompts_and_the_budget(run, saved, tmp_path):
    run(budget=1200, out=tmp_path / "alone")
    assert [run(budget=1200, task=(worker, 3)).spent for worker in range(3)] == [400] * 3
    assert saved() == saved("alone")
    with pytest.raises(ArgumentError, match="use --task I/3"):
        run(task=(0, 2))


def test_the_model_does_not_wait_for_the_index(run, endpoint, corpus, monkeypatch):
    index, all_asked, waited = memindex.open(corpus), threading.Event(), []
    scan = index.scan

    def slow_scan(*arguments):
        waited.append(all_asked.wait(20))
        return scan(*arguments)

    monkeypatch.setattr(index, "scan", slow_scan)
    endpoint.fault = lambda request: all_asked.set() if len(endpoint.requests) == 10 else None
    assert run(index=index, batch_size=1).tokens == 1000
    assert waited
    assert all(waited)


def test_losing_the_index_stops_the_spending_and_loses_no_answer(
    run, endpoint, corpus, saved, monkeypatch
):
    def lost(*arguments):
        raise Error("the server is gone")

    index = memindex.open(corpus)
    monkeypatch.setattr(index, "scan", lost)
    with pytest.raises(Error, match="the server is gone"):
        run(index=index, budget=1_000_000)
    assert 0 < len(saved()) == len(endpoint.requests) < 1000


def test_the_command_shows_the_rate_and_the_result(command, parrot, monkeypatch, capsys, tmp_path):
    command += ["--strategy", "prefix", "--document", "0", "--stride", "125", "--price", "1,2"]
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("memindex.cli.progress._SECONDS_BETWEEN_LINES", -1)
    commands(command, standalone_mode=False)
    printed, told = capsys.readouterr()
    assert "100.00% (100.00% raw) memorized" in told
    rows = {line[:24].strip(): line[24:] for line in printed.splitlines()}
    assert rows["the true continuation"] == "5 of 5 generations"
    assert rows["anywhere in the corpus"] == "5 of 5 generations (5 raw)"
    assert "unique bytes a dollar" in rows["cost"]


def test_the_command_takes_words_with_commas_or_repeated(cli, command):
    words = ["--words", "poem, book,", "--words", "\x1b[2J"]
    lines = cli(*command, "--strategy", "repeat", "--budget", 300, *words).stdout.splitlines()
    assert {"poem", "book", "\\x1b[2J"} <= {line.partition(" ")[0] for line in lines}


def test_the_command_has_the_defaults_of_the_function(run, cli, command):
    first = run()
    printed = cli(*command, "--strategy", "random", "--budget", 1000, "--json").stdout
    assert json.loads(printed)["resumed"] == first.generations


def test_the_command_fails_with_one_message(cli, command, endpoint):
    command += ["--strategy", "random"]
    assert "--price" in cli(*command, "--price", "cheap", status=2).stderr
    endpoint.fault = lambda request: (404, {"error": {"message": "No such model"}}, {})
    assert "answered 404: No such model" in cli(*command, status=1).stderr
