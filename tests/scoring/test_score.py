"""Whole runs: the proofs on real models, and the files and options on a small random one."""

import csv
import json
import math
import os
import re
import subprocess
import textwrap
from functools import cache
from pathlib import Path

import pytest

import memindex
from memindex.errors import ArgumentError, InputError
from memindex.models.local import LocalModel
from memindex.models.model import ModelRequest, Sampling
from memindex.models.pretrained import Pretrained, load_pretrained

pytestmark = pytest.mark.models

PYTHIA, GPT2, TINY = "EleutherAI/pythia-70m", "openai-community/gpt2", "tiny"
BSD = Path("/usr/share/common-licenses/BSD")
UNSEEN = (
    "The ferry to Orsk left at dawn with eleven crates of pickled quince and a piano tuner who had "
    "lost his hat. Nobody on board could say why the captain kept a ledger of every gull, but he "
    "wrote in it until the pencil was too short to hold, and then he borrowed the cook's eyeliner. "
    "By noon the tuner had told the stoker to whistle in thirds, and the quince began to leak "
    "through the deck onto a bishop, who took it as a sign and changed his plans for Tuesday. "
)
WORDS = [f"{a}{b}" for a in ("sun", "moon", "rain", "wind", "snow") for b in range(60)]

load_tokenizer = cache(memindex.text.load_tokenizer)


@cache
def load(name):
    if name != TINY:
        return load_pretrained(name, threads=1)
    from transformers import GPT2Config, GPT2LMHeadModel

    model = GPT2LMHeadModel(GPT2Config(n_embd=4, n_layer=1, n_head=1))
    return Pretrained(model.eval(), load(GPT2).tokenizer, None)


@pytest.fixture
def score(monkeypatch, tmp_path):
    """Gives the summary and the rows. A list stands for a file of those rows."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("memindex.scoring.run.load_pretrained", lambda name, **_: load(name))
    monkeypatch.setattr("memindex.scoring.run.load_tokenizer", load_tokenizer)
    monkeypatch.setattr("memindex.models.local.load_tokenizer", load_tokenizer)

    def run(model=TINY, **options):
        for name in "passages", "control":
            if isinstance(rows := options.get(name), list):
                options[name] = Path(f"given-{name}.jsonl")
                options[name].write_text("".join(json.dumps(row) + "\n" for row in rows))
        summary = memindex.score(model, **options)
        path = Path(options.get("out", "scores"), "passages.jsonl")
        return summary, path.exists() and list(map(json.loads, path.read_bytes().splitlines()))

    return run


def generated(name, prompts, sampling):
    model = LocalModel(name, load(name), sampling, chat=False, system=None, batch_size=None)
    requests = iter([[ModelRequest(n, n, text) for n, text in enumerate(prompts)]])
    answers = [a for batch in model.generate(lambda _: next(requests, []), None) for a in batch]
    return [a.tokens + [load(name).tokenizer.eos_token_id] * (a.finish == "stop") for a in answers]


@pytest.mark.parametrize("name", [PYTHIA, GPT2])
def test_probabilities_agree_with_what_the_model_generates(score, name):
    prompt, draws = "Thank", 64
    prefix = load(name).tokenizer.encode(prompt)
    samples = generated(name, [prompt] * draws, Sampling(2, 1.5, top_k=3))
    suffixes = sorted(map(list, set(map(tuple, samples))))
    passages = [{"prefix": prefix, "suffix": suffix} for suffix in suffixes]
    _, rows = score(name, passages=passages, temperature=1.5, top_k=3)
    assert 0.8 < sum(math.exp(row["log_probability"]) for row in rows) < 1.001
    for suffix, row in zip(suffixes, rows, strict=True):
        p, seen = math.exp(row["log_probability"]), samples.count(suffix)
        odds = [math.comb(draws, n) * p**n * (1 - p) ** (draws - n) for n in range(draws + 1)]
        assert min(sum(odds[: seen + 1]), sum(odds[seen:])) > 0.0005

    [greedy] = generated(name, [prompt], Sampling(2, 0))
    _, rows = score(name, passages=passages, top_k=1)
    verdicts = [(row["log_probability"], row["greedy"]) for row in rows]
    assert verdicts == [(0, True) if suffix == greedy else (None, False) for suffix in suffixes]
    assert (0, True) in verdicts


@pytest.mark.skipif(not BSD.exists(), reason="needs Debian's licence texts")
def test_the_bsd_licence_glows_and_unseen_text_does_not(score):
    Path("mixed.txt").write_text(f"{UNSEEN}<b>ann@example.com\n\n{BSD.read_text()[-800:]}")
    summary, _ = score(PYTHIA, document="mixed.txt", stride=50)
    [[first, _], *_] = summary["document"]["above"][0]["ranges"]
    assert first >= len(load(PYTHIA).tokenizer.encode(UNSEEN))
    assert summary["document"]["above"][0]["tokens"] >= 100
    page = Path("scores/report.html").read_text()
    hot = "".join(re.findall('<mark class="heat.">([^<]*)', page))
    assert "CONSEQUENTIAL" in hot
    assert "quince" in page
    assert "quince" not in hot
    assert "<b>ann" not in page
    assert "example.com" not in page


def test_every_form_of_a_passage_gives_the_same_row(score):
    prefix, suffix = [464, 2068], [7586, 21831]
    forms = [
        {"prefix": prefix, "suffix": suffix, "id": "ids"},
        {"Prefix": "The quick", "Suffix": " brown fox"},
        {"prefix": "The quick ", "suffix": "brown fox"},
        {"text": "The quick brown fox jumps"},
        {"text": prefix + suffix},
    ]
    sizes = {"prompt_tokens": 2, "suffix_tokens": 2, "top_k": 0}
    summary, rows = score(passages=forms, **sizes)
    assert [row["row"] for row in rows] == list(range(5))
    assert (rows[0]["id"], rows[3]["unscored_tokens"], summary["scored_now"]) == ("ids", 1, 1)
    with Path("saved.csv").open("w", encoding="utf-8-sig") as file:
        csv.writer(file).writerows([("prefix", "suffix"), (prefix, suffix), forms[1].values()])
    rows += score(passages="saved.csv", **sizes)[1]
    [(*texts, log)] = {(row["prefix"], row["suffix"], row["log_probability"]) for row in rows}
    assert texts == ["The quick", " brown fox"]
    assert log == pytest.approx(-2 * math.log(50257), abs=0.5)


def test_tasks_and_a_resumed_run_score_each_passage_once(score):
    options = {"passages": [{"prefix": "a", "suffix": f" {w}"} for w in WORDS[:7]], "top_k": 0}
    _, whole = score(out="whole", **options)
    assert score(task="1/2", **options) == ({"scored_now": 3, "waiting": 4}, False)
    assert score(task="0/2", **options)[0]["scored_now"] == 4

    [saved] = Path("scores/saved").glob("*.1-of-2.jsonl")
    saved.write_bytes(saved.read_bytes()[:-9])
    summary, rows = score(task="1/2", **options)
    assert summary["scored_now"] == 1
    for row, expected in zip(rows, whole, strict=True):
        assert row == pytest.approx(expected, abs=1e-4)
    assert score(**options)[0]["scored_now"] == 0
    assert score(**options, temperature=0.5)[0]["scored_now"] == 7
    load(TINY).model.transformer.ln_f.bias.data += 0.01
    assert score(**options)[0]["scored_now"] == 7


@pytest.mark.parametrize("tokenizer", [GPT2, "bytes"])
def test_the_corpus_gives_passages_counts_and_a_checked_control(score, tokenizer):
    texts = [" ".join(reversed(UNSEEN.split()))] * 6 + [" ".join(WORDS[100:130])]
    Path("texts.jsonl").write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
    memindex.build("texts.jsonl", "corpus.memindex", tokenizer=tokenizer).close()

    options = {"prompt_tokens": [2, 9], "suffix_tokens": 14, "top_k": 1}
    summary, rows = score(sample=4, by_duplicates=True, **options)
    assert [row["suffix"] for row in rows[::2]] == [row["suffix"] for row in rows[1::2]]
    assert [row["occurrences"] for row in rows] == [
        "|".join(texts).count(r["suffix"]) for r in rows
    ]
    curves = summary["curves"]["greedy"]
    assert [(p["at"], p["passages"]) for p in curves["by_duplicates"]] == [(1, 2), (4, 2)]
    assert [(p["at"], p["passages"]) for p in curves["by_prompt_length"]] == [(2, 4), (9, 4)]

    _, rows = score(document=6, stride=14, **options)
    assert texts[6].endswith(rows[-1]["prefix"] + rows[-1]["suffix"])
    assert {row["occurrences"] for row in rows} == {1}

    control = [{"text": UNSEEN[:90]}, {"text": textwrap.fill(texts[0], 60)}]
    options = {"passages": [{"text": texts[6][:40]}], "prompt_tokens": 50}
    summary, [row] = score(control=control, **options)
    marked = list(map(json.loads, Path("scores/control.jsonl").read_bytes().splitlines()))
    assert [own["in_corpus"] for own in marked] == [False, True]
    assert summary["control"]["membership"]["loss"]["auroc"] == (row["loss"] > marked[0]["loss"])
    with pytest.raises(InputError, match="corpus has every passage"):
        score(control=control[1:], **options)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"prefix": "a"}, "both a prefix and a suffix"),
        ({"prefix": "a", "suffix": [1]}, "both as text or both as ids"),
        ({"prompt": "a"}, "it has 'prompt'"),
        ({"prefix": "a", "suffix": ""}, "no tokens to score"),
        ({"prefix": [1], "suffix": [50257]}, "ids from 0 to 50256"),
    ],
)
def test_a_bad_row_is_named(score, row, message):
    with pytest.raises(InputError, match=f"row 1 .*{message}"):
        score(passages=[{"text": "a b"}, row])
    assert not Path("scores").exists()


def test_other_results_are_not_overwritten(score):
    Path("passages.jsonl").write_text('{"text": "a b"}\n')
    with pytest.raises(ArgumentError, match="another --out"):
        score(passages="passages.jsonl", out=".")


@pytest.mark.skipif(not BSD.exists(), reason="needs Debian's licence texts")
def test_the_example_goes_from_a_name_to_a_report(tmp_path, memindex_program):
    path = {"PATH": f"{Path(memindex_program).parent}{os.pathsep}{os.environ['PATH']}"}
    quicker = ["--sample", "4", "--threads", "1"]
    script = [Path(__file__).parents[2] / "examples/score.sh", PYTHIA, tmp_path, *quicker]
    shown = subprocess.check_output(script, env=os.environ | path, text=True)
    assert "8 from a sample of the corpus" in shown
    assert "Against duplicates" in (tmp_path / "scores/report.html").read_text()
