"""The guard as a logits processor of vLLM, for both of its model runners.

vLLM makes the processor itself, in its worker. So the guard's arguments come from the key
"memindex" of vLLM's `additional_config`. No entry point is declared, since that would load it into
every vLLM of the environment.
"""

from operator import add
from pathlib import Path
from typing import Any

import numpy as np
import torch
from vllm.v1.sample.logits_processor import LogitsProcessor as ProcessorV1
from vllm.v1.sample.logits_processor.builtin import process_dict_updates
from vllm.v1.worker.gpu.sample.logits_processor.interface import LogitsProcessor as ProcessorV2

from memindex.base.arrays import Ints
from memindex.errors import ArgumentError
from memindex.guard.corpus import Ragged
from memindex.guard.decoding import Guard
from memindex.guard.tensors import Contexts, cut, on_host, ragged


class GuardProcessor(ProcessorV1, ProcessorV2):  # type: ignore[misc]
    """Guards every request. An error is raised in the engine, which ends all that are running."""

    def __init__(self, vllm_config: Any, req_states: Any = None, *_: Any, **__: Any) -> None:
        """The first runner passes a device for `req_states`, which is then never read."""
        settings = vllm_config.additional_config.get("memindex")
        if not isinstance(settings, dict):
            raise ArgumentError(
                'the guard needs its arguments: set additional_config to {"memindex": {"terms": '
                '"terms.txt", "index": "corpus.memindex"}}, or to one of the two'
            )
        if isinstance(terms := settings.get("terms"), str):
            settings = settings | {"terms": Path(terms)}
        self._guard = Guard(**{"tokenizer": vllm_config.model_config.tokenizer} | settings)
        self._slots = req_states
        self._requests: dict[int, tuple[list[int], list[int]]] = {}

    def is_argmax_invariant(self) -> bool:
        return False

    def update_state(self, batch_update: Any) -> None:
        # The engine goes on adding to each output's list.
        process_dict_updates(
            self._requests, batch_update, lambda _, prompt, output: (prompt or [], output)
        )

    def apply(self, logits: torch.Tensor, ctx: Any = None) -> Any:
        if ctx is None and not self._requests:  # the engine is warming up
            return logits
        contexts, prompts = self._from_lists(len(logits)) if ctx is None else self._from_slots(ctx)
        return self._guard.apply(contexts, logits, prompts, in_place=True)

    def _from_lists(self, count: int) -> tuple[Contexts, Ints]:
        prompts, outputs = zip(*map(self._requests.__getitem__, range(count)), strict=True)
        prompt_lengths, lengths = (np.fromiter(map(len, p), np.int64) for p in (prompts, outputs))

        def ends(count: int, rows: Any) -> Ragged:
            joined = map(add, cut(prompts, count, rows), cut(outputs, count, rows))
            return ragged(cut(list(joined), count))

        return Contexts(prompt_lengths + lengths, ends), prompt_lengths

    def _from_slots(self, ctx: Any) -> tuple[Contexts, Ints]:
        """A request has a row for each of its draft tokens, which are only in `input_ids`."""
        slots, places = ctx.expanded_idx_mapping.long(), ctx.pos.long()
        host_slots, lengths = on_host(torch.stack((slots, places + 1)))

        def ends(count: int, wanted: Any) -> Ragged:
            rows = torch.arange(len(slots), device=slots.device)[wanted, None]
            back = torch.arange(count - 1, -1, -1, device=slots.device)
            stored = self._slots.all_token_ids.gpu[slots[rows], (places[rows] - back).clamp(min=0)]
            drafted = ctx.input_ids[(rows - back).clamp(min=0)]
            ids = on_host(torch.where(back < ctx.expanded_local_pos[rows], drafted, stored))
            sizes = np.minimum(lengths[wanted], count)
            exists = np.arange(count, 0, -1) <= sizes[:, None]
            return ids[exists].astype(np.uint32), np.append(0, sizes.cumsum())

        # A row in the middle of its prompt gets scores too, which are not used.
        return Contexts(lengths, ends), np.minimum(self._slots.prompt_len.np[host_slots], lengths)
