"""The stepwise scorer against one plain pass, on small random models of several designs."""

import random
import zlib
from types import SimpleNamespace

import numpy as np
import pytest

from memindex.errors import ArgumentError, Error
from memindex.models.model import Sampling
from memindex.scoring.likelihood import Likelihoods
from memindex.scoring.membership import membership_scores
from memindex.scoring.passages import Passage
from testkit.plain_scoring import plain_scores

pytestmark = pytest.mark.models

SIZES = {"vocab_size": 30, "hidden_size": 16, "num_hidden_layers": 2, "initializer_range": 0.5}
ATTENTION = {"num_attention_heads": 2, "intermediate_size": 16, "max_position_embeddings": 64}
DESIGNS = {
    "gpt2": {"num_attention_heads": 2, "bos_token_id": 0, "eos_token_id": 0},
    "gpt_neox": ATTENTION,
    "gemma2": ATTENTION
    | {
        "num_key_value_heads": 1,
        "head_dim": 8,
        "sliding_window": 5,
        "final_logit_softcapping": 2.0,
    },
    "mamba": {},
    "qwen3_moe": ATTENTION
    | {
        "num_key_value_heads": 1,
        "num_experts": 4,
        "num_experts_per_tok": 2,
        "moe_intermediate_size": 8,
    },
}


def tiny(design, start=()):
    import torch
    from transformers import AutoConfig, AutoModelForCausalLM

    torch.manual_seed(0)
    torch.set_num_threads(1)
    config = AutoConfig.for_model(design, **SIZES, **DESIGNS.get(design, ATTENTION))
    model = AutoModelForCausalLM.from_config(config).eval()
    tokenizer = SimpleNamespace(eos_token_id=0)
    return SimpleNamespace(model=model, tokenizer=tokenizer, context=64, start_tokens=list(start))


def passage(prefix, suffix):
    return Passage(np.array(prefix, np.uint32), np.array(suffix, np.uint32), {}, len(prefix))


def scored(loaded, passages, temperature=1.0, top_k=25, batch_size=None, every_token=False):
    model = Likelihoods(loaded, Sampling(1, temperature, top_k), batch_size, every_token)
    found = {own.key: result for batch in model.of(passages) for own, result in batch}
    return [found[own.key] for own in passages]


def uneven(loaded):
    """Passages of many lengths. The first two are the model's own greedy output."""
    import torch

    rng, passages = random.Random(0), []
    for number in range(14):
        prefix, suffix = ([rng.randrange(30) for _ in range(rng.randint(1, 14))] for _ in "ab")
        for place in range(len(suffix) if number < 2 else 0):
            logits = loaded.model(torch.tensor([prefix + suffix[:place]])).logits
            suffix[place] = logits[0, -1].argmax().item()
        passages.append(passage(prefix, suffix))
    return passages


@pytest.mark.parametrize("design", DESIGNS)
def test_batches_padding_and_dropping_change_nothing(design, monkeypatch):
    monkeypatch.setattr("memindex.scoring.feed_forward._TOKENS_FOR_A_THREAD", 16)
    loaded = tiny(design)
    passages = uneven(loaded)
    expected = [
        plain_scores(
            loaded.model, [[*p.prefix.tolist(), *p.suffix.tolist()]], len(p.suffix), 0.7, 25
        )[0]
        for p in passages
    ]
    assert (
        {log is None for log, _ in expected} == {greedy for _, greedy in expected} == {True, False}
    )
    for options in {"batch_size": 1}, {"batch_size": 5}, {}, {"batch_size": 2, "every_token": True}:
        found = scored(loaded, passages, 0.7, **options)
        assert [own.greedy for own in found] == [greedy for _, greedy in expected]
        logs = [own.log_probability for own in found]
        assert logs == pytest.approx([log for log, _ in expected], abs=1e-3)
    for decoding in {"top_k": 1}, {"temperature": 0}:
        logs = [own.log_probability for own in scored(loaded, passages, **decoding)]
        assert logs == [0 if greedy else None for _, greedy in expected]


def test_an_impossible_passage_is_dropped_and_its_prefix_gets_no_logits():
    loaded, fed, predicted, last_block = tiny("gpt_neox"), [], [], []
    model = Likelihoods(loaded, Sampling(1, 1.0, 2), 1, False)
    for module, counts in [
        (loaded.model.get_input_embeddings(), fed),
        (loaded.model.get_output_embeddings(), predicted),
        (loaded.model.gpt_neox.layers[-1].mlp.act, last_block),
    ]:
        module.register_forward_hook(lambda _, __, out, counts=counts: counts.append(out.shape[1]))
    [[(_, found)]] = model.of([passage(range(30), range(30))])
    assert found.log_probability is None
    assert (sum(fed), sum(predicted), sum(last_block)) == (31, 2, 2)


def test_a_block_that_mixes_tokens_is_run_whole():
    loaded, ids = tiny("gpt_neox"), list(range(20))
    last = loaded.model.gpt_neox.layers[-1].mlp
    last.forward = mixing = lambda states: states.cumsum(1)
    [found] = scored(loaded, [passage(ids[:-1], ids[-1:])], top_k=0)
    [(expected, _)] = plain_scores(loaded.model, [ids], 1, 1, 0)
    assert found.log_probability == pytest.approx(expected, abs=1e-4)
    assert last.forward is mixing


def test_running_out_of_memory_in_a_later_step_changes_nothing():
    import torch

    loaded, failures = tiny("gpt_neox"), []
    passages = uneven(loaded)
    expected = [own.log_probability for own in scored(loaded, passages)]

    def fail(_, inputs):
        if 3 < len(inputs[0]) < len(passages):
            failures.append(len(inputs[0]))
            raise torch.OutOfMemoryError

    loaded.model.get_input_embeddings().register_forward_pre_hook(fail)
    assert [own.log_probability for own in scored(loaded, passages)] == pytest.approx(
        expected, abs=1e-3
    )
    assert len(failures) >= 2


def test_membership_scores_follow_their_formulas():
    import torch

    loaded, ids = tiny("gpt_neox"), random.Random(1).choices(range(30), k=21)
    with torch.no_grad():
        logs = loaded.model(torch.tensor([ids])).logits[0, :-1].double().log_softmax(-1).numpy()
    own, mean = logs[range(20), ids[1:]], (np.exp(logs) * logs).sum(1)
    standard = (own - mean) / np.sqrt((np.exp(logs) * logs**2).sum(1) - mean**2)
    found, _ = scored(loaded, [passage(ids[:9], ids[9:]), passage([1], [2] * 40)], 0.5, 2, 2, True)
    assert membership_scores(found.tokens, "text", 0.2) == pytest.approx(
        {
            "loss": own.mean(),
            "zlib": own.mean() / len(zlib.compress(b"text")),
            "min_k": np.sort(own)[:4].mean(),
            "min_k_plus_plus": np.sort(standard)[:4].mean(),
        },
        rel=1e-3,
    )
    assert membership_scores(found.tokens, "text", 1)["min_k"] == pytest.approx(
        own.mean(), rel=1e-3
    )


def test_a_start_token_is_added_once():
    loaded = tiny("gpt_neox", start=[7])
    found = scored(loaded, [passage([3], [4]), passage([7, 3], [4]), passage([], [4])], top_k=0)
    expected = [
        plain_scores(loaded.model, [ids], 1, 1, 0)[0][0] for ids in ([7, 3, 4], [7, 3, 4], [7, 4])
    ]
    assert [own.log_probability for own in found] == pytest.approx(expected, abs=1e-4)


def test_what_cannot_be_scored_is_refused():
    with pytest.raises(Error, match="not a causal model"):
        scored(tiny("bert"), [passage([1], [2, 3])])
    loaded = tiny("gpt_neox")
    with pytest.raises(ArgumentError, match="holds 64 tokens, too few for a passage of 65"):
        scored(loaded, [passage([1] * 60, [2] * 5)])
    with pytest.raises(ArgumentError, match="ids from 0 to 29, not 30"):
        scored(loaded, [passage([1], [30])])
    loaded.model.get_output_embeddings().weight.data[0] = float("nan")
    with pytest.raises(Error, match="overflowed"):
        scored(loaded, [passage([1], [2])])
