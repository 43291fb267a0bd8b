"""Collected only where vLLM is installed. Only its first model runner works without a GPU."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from vllm.v1.sample.logits_processor import BatchUpdate, MoveDirectionality
from vllm.v1.worker.gpu.sample.logits_processor.interface import LogitsContext

from memindex.guard.vllm import GuardProcessor

pytestmark = pytest.mark.models


def vllm_processor(*arguments):
    config = SimpleNamespace(
        additional_config={"memindex": {"terms": ["Jerry Cuomo"]}},
        model_config=SimpleNamespace(tokenizer="openai-community/gpt2"),
    )
    return GuardProcessor(config, *arguments)


def test_vllm_with_lists_of_ids(gpt2):
    processor = vllm_processor("cpu", False)

    by, jerry, cuomo = gpt2.encode("By Jerry Cuomo").tolist()
    output = []

    def banned(added=(), moved=()):
        processor.update_state(BatchUpdate(2, (), added, moved))
        return processor.apply(torch.zeros(2, 50304))[:, cuomo].isinf().tolist()

    assert banned([(0, None, [by], output), (1, None, [by] * 300 + [jerry], [])]) == [False, True]
    assert banned(moved=[(0, 1, MoveDirectionality.SWAP)]) == [True, False]
    output.append(jerry)
    assert banned() == [True, True]


def test_vllm_with_slots_and_draft_tokens(gpt2):
    by, jerry, cuomo = gpt2.encode("By Jerry Cuomo").tolist()
    ids = torch.zeros(3, 400, dtype=torch.int32)
    ids[0, :301], ids[2, :1] = torch.tensor([jerry] + [gpt2.eos_id] * 300), by
    prompts = SimpleNamespace(np=np.array([1, 0, 1]))
    processor = vllm_processor(
        SimpleNamespace(all_token_ids=SimpleNamespace(gpu=ids), prompt_len=prompts)
    )

    step = LogitsContext(
        expanded_idx_mapping=torch.tensor([2, 2, 2, 0]),
        idx_mapping=torch.tensor([2, 0]),
        idx_mapping_np=np.array([2, 0]),
        expanded_local_pos=torch.tensor([0, 1, 2, 0]),
        input_ids=torch.tensor([by, jerry, *gpt2.encode(" said").tolist(), gpt2.eos_id]),
        pos=torch.tensor([0, 1, 2, 300]),
        seq_lens_upper_bound_np=np.array([3, 301]),
    )
    masked = processor.apply(torch.zeros(4, 50304), step)
    assert masked[:, cuomo].isinf().tolist() == [False, True, False, True]
