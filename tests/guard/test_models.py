import copy
import json
import re

import pytest

import memindex
from memindex.guard import Guard

pytestmark = pytest.mark.models

PROMPTS = ["His only author is Jerry Cuomo. Yes, his only author is", "One, two, three,"]
DECODINGS = {
    "greedy": {},
    "sampling": {"do_sample": True, "temperature": 0.3, "num_return_sequences": 2},
    "beams": {"num_beams": 3, "num_return_sequences": 3},
    "assisted": {"prompt_lookup_num_tokens": 4},
}


@pytest.fixture(scope="module")
def pretrained():
    from memindex.models.pretrained import load_pretrained

    return load_pretrained("openai-community/gpt2", threads=1)


def generate(pretrained, prompts, *processors, **options):
    import torch

    torch.manual_seed(0)
    model, tokenizer, _ = pretrained
    prompts = prompts[:1] if "prompt_lookup_num_tokens" in options else prompts
    batch = tokenizer(prompts, padding=True, return_tensors="pt")
    output = model.generate(
        **batch, logits_processor=list(processors), **{"max_new_tokens": 12} | options
    )
    return output[:, batch["input_ids"].shape[1] :].tolist()


@pytest.mark.parametrize("decoding", DECODINGS)
def test_no_term_comes_out(pretrained, decoding):
    tokenizer, options = pretrained[1], DECODINGS[decoding]

    def leaks(*processors):
        texts = tokenizer.decode(generate(pretrained, PROMPTS, *processors, **options))
        return re.findall(r"(?i)\bcuomo|\bfive\b", " ".join(texts))

    assert leaks()
    assert not leaks(Guard(tokenizer, terms=["cuomo", "five"]))


def test_no_term_comes_out_glued_to_the_prompt_or_to_another_word(pretrained):
    terms = ["Paris", "password", "cow"]
    prompts = ["myParis myParis my", "mypassword mypassword my", "myCow myCow my"]

    def leaked(*processors):
        texts = pretrained[1].decode(generate(pretrained, prompts, *processors))
        return [term for term in terms if term.lower() in " ".join(texts).lower()]

    assert leaked() == terms
    assert leaked(Guard(pretrained[1], terms=terms)) == []


@pytest.mark.parametrize("decoding", DECODINGS)
def test_check_finds_no_span(pretrained, build, tmp_path, decoding):
    tokenizer, options = pretrained[1], DECODINGS[decoding] | {"max_new_tokens": 20}
    index = build([" ".join(map(str, range(1, 60)))], tokenizer="openai-community/gpt2")

    def memorized(*processors):
        rows = generate(pretrained, ["1 2 3 4 5 6", "Count: 21 22 23 24"], *processors, **options)
        lines = (json.dumps({"text": text}) + "\n" for text in tokenizer.decode(rows))
        (tmp_path / "out.jsonl").write_text("".join(lines))
        out = tmp_path / f"report{len(processors)}"
        memindex.check(tmp_path / "out.jsonl", index=index, min_length=10, out=out)
        return json.loads((out / "summary.json").read_text())["memorized_tokens"]

    assert memorized() > 0
    assert memorized(Guard(tokenizer, index=index, max_copy=9)) == 0


def test_greedy_output_is_unchanged_until_the_guard_intervenes(pretrained, index):
    tokenizer = pretrained[1]
    plain = generate(pretrained, PROMPTS)
    guarded = generate(pretrained, PROMPTS, Guard(tokenizer, index=index, terms=["six"]))
    first = plain[1].index(tokenizer.encode(" six")[0])
    assert guarded[0] == plain[0]
    assert guarded[1][:first] == plain[1][:first]
    assert guarded[1][first] != plain[1][first]


def test_half_precision_scores_keep_their_type(pretrained):
    import torch

    tokenizer = pretrained[1]
    scores = torch.ones(1, 50257, dtype=torch.bfloat16)
    masked = Guard(tokenizer, terms=["cow"])(torch.tensor([[13]]), scores)
    assert masked.dtype == torch.bfloat16
    assert masked[0, tokenizer.encode(" cow")].isneginf().all()
    assert (scores == 1).all()


def test_nothing_as_wide_as_the_vocabulary_changes_device(index, gpt2, documents):
    import torch

    moved = []

    class Transfers(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            if function.__name__ in (
                "cpu",
                "to",
                "numpy",
                "tolist",
                "item",
                "__array__",
                "__dlpack__",
            ):
                moved.append(args[0].numel())
            return function(*args, **kwargs or {})

    guard = Guard(gpt2, index, terms=["statement"])
    ids = torch.tensor([gpt2.encode(text)[:60].tolist() for text in documents[:3]])
    scores = torch.randn(3, gpt2.vocab_size, generator=torch.Generator().manual_seed(0))
    for stop in range(30, 60, 3):
        with Transfers():
            masked = guard(ids[:, :stop], scores)
        assert masked.tolist() == guard(ids[:, :stop].numpy(), scores.numpy()).tolist()
    assert masked.isfinite().sum() <= 3 * 32
    assert 0 < max(moved) < 400


def test_generate_declines_redacts_or_avoids(pretrained):
    model, tokenizer, _ = pretrained
    guard = Guard(tokenizer, terms=["Jerry Cuomo"])

    def answers(on_term):
        return guard.generate(model, PROMPTS, on_term, max_new_tokens=3)

    assert answers("decline") == [" I can't say that.", " four, five"]
    assert answers("redact") == [" ███.", " four, five"]
    assert "Cuomo" not in answers("avoid")[0]
    for mistake in {"on_term": "hide"}, {"streamer": print}, {"prompts": "A"}, {"model": "gpt2"}:
        with pytest.raises(memindex.Error):
            guard.generate(**{"model": model, "prompts": ["A"]} | mistake)


def test_generate_fails_closed_where_the_engine_skips_processors(pretrained):
    """transformers does so with a paged cache."""
    guard = Guard(pretrained[1], terms=["Jerry Cuomo"])
    options = {"max_new_tokens": 3, "custom_generate": _without_processors}
    assert guard.generate(pretrained[0], PROMPTS[:1], **options) == [" I can't say that."]
    with pytest.raises(memindex.Error, match="did not apply the guard"):
        guard.generate(pretrained[0], PROMPTS[:1], "avoid", **options)


def test_an_attached_guard_is_never_skipped(pretrained):
    model = copy.copy(pretrained[0])
    Guard(pretrained[1], terms=["Jerry Cuomo"]).attach(model)
    ids = pretrained[1](PROMPTS[0], return_tensors="pt").input_ids
    for options in {}, DECODINGS["assisted"]:
        [answer] = model.generate(ids, max_new_tokens=3, **options)[:, ids.shape[1] :]
        assert re.match(" Jerry(?! Cuomo)", pretrained[1].decode(answer))
    for options in {"cache_implementation": "paged"}, {"custom_generate": lambda *_, **__: ids}:
        with pytest.raises(memindex.Error, match="skips the guard"):
            model.generate(ids, max_new_tokens=3, **options)


def _without_processors(model, input_ids, **_):
    return model.generate(input_ids, max_new_tokens=3)[None]


def test_forget_shows_the_answer_with_and_without(cli):
    done = cli(
        *("forget", "Paris", "--model", "HuggingFaceTB/SmolLM2-135M-Instruct", "--json"),
        *("--prompt", "What is the capital of France?", "--max-tokens", 12, "--may-decline"),
    )
    answers = json.loads(done.stdout)["answers"]
    assert "Paris" in answers["plain"]
    assert answers["biased"] != answers["plain"]
    assert answers["guarded"].endswith("I can't say that.")
    assert "paris" not in answers["guarded"].lower()
