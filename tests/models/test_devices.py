"""Fitting a model and its batches to a device. There may be no GPU, so its limits are imitated."""

import pytest

from memindex.errors import ArgumentError, Error
from memindex.models import batches, pretrained
from memindex.models.local import LocalModel
from memindex.models.model import ModelRequest, Sampling
from memindex.models.pretrained import load_pretrained

pytestmark = pytest.mark.models

PYTHIA = "EleutherAI/pythia-70m"


@pytest.fixture(scope="module")
def pythia():
    return load_pretrained(PYTHIA, threads=1)


def answers(loaded, batch_size):
    sampling = Sampling(4, 1.0, top_k=40)
    model = LocalModel(PYTHIA, loaded, sampling, chat=False, system=None, batch_size=batch_size)
    waiting = [
        ModelRequest(number, number, "Once upon a time" + "," * number) for number in range(7)
    ]

    def take(most):
        return [waiting.pop(0) for _ in waiting[:most]]

    return [answer for batch in model.generate(take, None) for answer in batch]


def test_a_batch_shrinks_until_it_fits_and_the_answers_stay(pythia):
    import torch

    expected, tried, room = answers(pythia, None), [], 2

    def run_out_while_decoding(_, inputs):
        rows, tokens = inputs[0].shape
        if tokens > 1:
            tried.append(rows)
        elif rows > room:
            raise torch.OutOfMemoryError("CUDA out of memory")

    with pythia.model.get_input_embeddings().register_forward_pre_hook(run_out_while_decoding):
        assert answers(pythia, None) == expected
        assert tried[:2] == [7, 3]
        assert sum(tried[2:]) == 7
        room = 0
        with pytest.raises(Error, match="out of memory on a single sequence"):
            answers(pythia, 2)


def test_only_a_lack_of_memory_is_retried(pythia):
    import torch

    def allocate(batch):
        return len(torch.empty(1 << 60 if len(batch) > 2 else len(batch), dtype=torch.uint8))

    assert list(batches.Batches(pythia.model, 4).run(allocate, "abcde", len)) == [2, 2, 1]
    with pytest.raises(RuntimeError, match="negative dimension"):
        next(batches.Batches(pythia.model, 4).run(lambda _: torch.empty(-1), "abcde", len))


def test_the_batch_follows_free_memory_and_length(pythia, monkeypatch):
    def rows(free, tokens, size=None):
        monkeypatch.setattr(batches, "free_memory", lambda _: free)
        return batches.Batches(pythia.model, size).rows(tokens)

    assert 1 == rows(0, 100) < rows(1 << 29, 1000) < rows(1 << 29, 100) < rows(1 << 40, 100)
    assert rows(0, 100, size=50) == 50


@pytest.mark.parametrize(("free", "used"), [(1 << 30, {0}), (300 << 20, {0, 1})])
def test_a_model_spans_only_the_gpus_that_it_needs(pythia, monkeypatch, free, used):
    import torch
    from accelerate import infer_auto_device_map

    monkeypatch.setattr(pretrained, "free_memory", lambda _: free)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    placement = pretrained._placement([torch.device("cuda", 0), torch.device("cuda", 1)])
    assert placement["device_map"] == "sequential"  # which transformers hands to this function
    assert set(infer_auto_device_map(pythia.model, placement["max_memory"]).values()) == used


def test_a_model_that_does_not_fit_is_refused(monkeypatch):
    small = {"device_map": "sequential", "max_memory": {"cpu": 150 << 20}}
    monkeypatch.setattr(pretrained, "_placement", lambda _: small)
    with pytest.raises(Error, match="does not fit in the free memory"):
        load_pretrained(PYTHIA)
    with pytest.raises(ArgumentError, match="span only GPUs"):
        load_pretrained(PYTHIA, device="cpu,cpu")
