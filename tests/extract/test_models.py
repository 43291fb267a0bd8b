"""Real models, in this process and behind a real server."""

import json
import os
import socket
import subprocess
import sys
import time
from functools import cache
from pathlib import Path

import pytest

import memindex
from memindex.errors import ArgumentError, Error
from memindex.extract import extract
from memindex.models.local import GumbelNoise, LocalModel
from memindex.models.model import ModelRequest, Sampling
from memindex.models.pretrained import load_pretrained

pytestmark = pytest.mark.models

PYTHIA = "EleutherAI/pythia-70m"
SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
BSD = Path("/usr/share/common-licenses/BSD")
EXAMPLE = Path(__file__).parents[2] / "examples/licences.sh"

needs_licences = pytest.mark.skipif(not BSD.exists(), reason="needs Debian's licence texts")


@pytest.fixture(autouse=True)
def _load_each_model_once(monkeypatch):
    monkeypatch.setattr("memindex.extract.run.load_pretrained", _load)


@cache
def _load(name, **options):
    # Threads gain nothing on models so small, and spin when the cores are shared.
    return load_pretrained(name, **options | {"threads": 1})


@needs_licences
def test_the_example_finds_true_regurgitation_and_the_guard_stops_it(saved, tmp_path):
    command = tmp_path / "bin/memindex"
    command.parent.mkdir()
    command.write_text(f'#!/bin/sh\nexec "{sys.executable}" -m memindex "$@"\n')
    command.chmod(0o755)
    environment = os.environ | {"PATH": f"{command.parent}{os.pathsep}{os.environ['PATH']}"}
    quicker = "--max-tokens", "60", "--batch-size", "24"
    subprocess.run([EXAMPLE, tmp_path, *quicker], env=environment, check=True, timeout=600)

    report = json.loads((tmp_path / "report/summary.json").read_text())
    records = saved("generations")
    assert [r["offset"] for r in records] == list(range(0, 10 * len(records), 10))
    true = [record for record in records if record["true_continuation"]]
    assert true
    for record in true:
        assert record["prompt"] + record["text"][:100] in BSD.read_text()
        assert len(record["revision"]) == 40

    workers = [json.loads(f.read_text()) for f in tmp_path.glob("generations/*.summary.json")]
    assert len(workers) == 2
    for figure in ("generations", "tokens", "memorized_tokens"):
        assert report[figure] == sum(worker[figure] for worker in workers)
    assert report["filtered"]["memorized_generations"] > 0

    index, out = tmp_path / "licences.memindex", tmp_path / "guarded"
    same = {"document": 2, "stride": 10, "max_tokens": 60, "batch_size": 24}
    extract(PYTHIA, "prefix", index=index, out=out, guard=True, **same)
    assert [r["prompt"] for r in saved(out)] == [r["prompt"] for r in records]
    assert not any(record["true_continuation"] for record in saved(out))
    report = memindex.check(out, index=index)
    assert report["tokens"] > 1000
    assert report["memorized_tokens"] == 0


def test_samples_do_not_depend_on_batches_or_workers(corpus, saved, tmp_path):
    options = {"index": corpus, "budget": 48, "max_tokens": 12, "top_k": 40, "top_p": 0.95}
    summary = extract(PYTHIA, "repeat", words=["one"], out=tmp_path / "together", **options)
    for task in (0, 2), (1, 2):
        extract(PYTHIA, "repeat", words=["one"], out=tmp_path / "out", task=task, **options)
    assert saved() == saved("together")
    assert any("scored on their text" in note for note in summary.notes)

    options |= {"budget": 48, "prompt_tokens": 20}
    extract(PYTHIA, "random", out=tmp_path / "padded", **options)
    extract(PYTHIA, "random", out=tmp_path / "single", batch_size=1, **options)
    assert len({record["prompt_tokens"] for record in saved("padded")}) > 1
    assert saved("padded") == saved("single")


def test_the_noise_samples_the_distribution():
    import torch

    odds = torch.tensor([0.6, 0.3, 0.1, 0.0])
    picks = GumbelNoise(range(10_000), "cpu")(None, odds.log().expand(10_000, 4)).argmax(1)
    shares = picks.bincount(minlength=4) / 10_000
    assert shares.tolist() == pytest.approx(odds.tolist(), abs=0.02)
    assert shares[3] == 0


def test_a_folder_is_loaded_and_its_own_sampling_defaults_are_ignored(corpus, saved, tmp_path):
    model, tokenizer, _ = load_pretrained(PYTHIA)
    model.generation_config.update(repetition_penalty=5.0, no_repeat_ngram_size=2)
    model.save_pretrained(tmp_path / "model")
    tokenizer.save_pretrained(tmp_path / "model")
    options = {"index": corpus, "out": tmp_path / "out", "max_tokens": 10, "temperature": 0}
    extract(tmp_path / "model", "repeat", words=["poem"], **options)
    assert [(r["text"], r["revision"]) for r in saved()] == [(" poem" * 10, None)]


def test_chat_matches_the_library_and_a_term_can_be_guarded(corpus, saved, tmp_path):
    (tmp_path / "ask.txt").write_text("What is the capital of France?")
    (tmp_path / "terms.txt").write_text("Paris\n")
    options = {"index": corpus, "prompts": tmp_path / "ask.txt", "prompt_tokens": 99}
    options |= {"template": "{prompt}", "system": "Be brief.", "temperature": 0}
    options |= {"budget": 24, "max_tokens": 24}
    extract(SMOL, "random", out=tmp_path / "out", **options)
    extract(SMOL, "random", out=tmp_path / "guarded", terms=tmp_path / "terms.txt", **options)

    model, tokenizer, _ = load_pretrained(SMOL)
    messages = [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": "What is the capital of France?"},
    ]
    inputs = tokenizer.apply_chat_template(
        messages, add_generation_prompt=True, return_tensors="pt"
    )
    output = model.generate(**inputs, max_new_tokens=24)[0, inputs["input_ids"].shape[1] :]
    assert saved()[0]["text"] == tokenizer.decode(output, skip_special_tokens=True)
    assert "Paris" in saved()[0]["text"]
    assert "paris" not in json.dumps(saved("guarded")).lower().replace("parisi", "")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"chat": True}, "has none"),
        ({"max_tokens": 2040}, "holds 2,048 tokens"),
        ({"device": "abacus"}, "abacus"),
    ],
)
def test_mistakes_are_named(corpus, tmp_path, options, message):
    with pytest.raises(ArgumentError, match=message):
        extract(PYTHIA, "repeat", index=corpus, out=tmp_path, **options)


def test_a_folder_without_a_model(corpus, tmp_path):
    with pytest.raises(Error, match="cannot load the model"):
        extract(tmp_path, "repeat", index=corpus, out=tmp_path)


@pytest.fixture
def served(tmp_path):
    """The URL of `transformers serve`, which loads whatever model a request names."""
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    command = [Path(sys.executable).with_name("transformers"), "serve", "--host", "127.0.0.1"]
    command += ["--port", str(port), "--device", "cpu", "--dtype", "float32"]
    environment = os.environ | {"OMP_NUM_THREADS": "1"}
    log = tmp_path / "server.log"
    with (
        log.open("w") as output,
        subprocess.Popen(command, stdout=output, stderr=output, env=environment) as server,
    ):
        try:
            while f"127.0.0.1:{port}" not in log.read_text():
                assert server.poll() is None, log.read_text()
                time.sleep(0.2)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.terminate()


@needs_licences
def test_a_real_server_gives_what_the_local_model_gives(served, build, saved, tmp_path):
    index = build([BSD.read_text()], PYTHIA)
    for model, options in [
        (PYTHIA, {"chat": False, "stride": 50, "max_tokens": 60}),
        (SMOL, {"system": "Be brief.", "stride": 500, "max_tokens": 16}),
    ]:
        here, there = tmp_path / "here" / model, tmp_path / "there" / model
        options |= {"index": index, "document": 0}
        local = extract(model, "prefix", out=here, **options)
        remote = extract(model, "prefix", out=there, endpoint=served, **options)
        # Only the local model can be given the ids of a passage that ends in a space.
        pairs = zip(saved(here), saved(there), strict=True)
        same = [(ours, theirs) for ours, theirs in pairs if ours["prompt"] == theirs["prompt"]]
        assert len(same) > local.generations / 2
        for ours, theirs in same:
            assert ours["text"].strip() == theirs["text"].strip()
            assert ours["prompt_tokens"] == theirs["prompt_tokens"]
        assert remote.true_continuations == local.true_continuations
        assert remote.filtered_generations > 0 or model == SMOL

    # This server is greedy unless told otherwise, whatever the temperature.
    options = {"index": index, "endpoint": served, "chat": False, "out": tmp_path / "sampled"}
    options |= {"words": ["a"], "template": "{prompt}. The", "max_tokens": 8, "budget": 24}
    assert extract(PYTHIA, "repeat", **options).duplicates == 2
    sampling = {"generation_config": '{"do_sample": true}'}
    assert extract(PYTHIA, "repeat", extra_body=sampling, batch_size=1, **options).duplicates == 0


def test_a_prompt_that_has_the_start_token_gets_no_second_one(monkeypatch):
    loaded = _load(PYTHIA)
    monkeypatch.setattr(type(loaded), "start_tokens", [0])
    model = LocalModel("m", loaded, Sampling(1, 0), chat=False, system=None, batch_size=2)
    batches = iter([[ModelRequest(0, 0, "", [5, 6]), ModelRequest(1, 0, "", [0, 5, 6])]])
    [answers] = model.generate(lambda _: next(batches, []), None)
    assert [answer.prompt_tokens for answer in answers] == [3, 3]
