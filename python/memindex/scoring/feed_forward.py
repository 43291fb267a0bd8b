"""Saving work in a model's feed-forward blocks, which treat each token by itself.

- The last block's output is read only by the head, so it is needed only where logits are.
- On a CPU, a block is faster on a few hundred tokens at a time. Its wide arrays then reuse
  memory, where larger ones would ask the system for fresh pages.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from memindex.base.arrays import Ints
from memindex.errors import import_extra

_TOKENS_FOR_A_THREAD = 384


class FeedForward:
    """Blocks are found by their usual name, so the caller must test that logits do not change."""

    def __init__(self, model: Any) -> None:
        self._torch = import_extra("torch", "hf")
        self._blocks = [block for name, block in model.named_modules() if name.endswith(".mlp")]

    @contextmanager
    def only_for(self, rows: Ints, columns: Ints, at_once: int | None = None) -> Iterator[None]:
        """Within this, the model's logits are right only at these places."""
        # accelerate has its own `forward` on a block that it has placed on a device.
        own = [vars(block).get("forward") for block in self._blocks]
        for block in self._blocks:
            block.forward = partial(self._in_pieces, block.forward, at_once)
        for last in self._blocks[-1:]:
            last.forward = partial(self._at_places, last.forward, rows, columns)
        try:
            yield
        finally:
            for block, forward in zip(self._blocks, own, strict=True):
                del block.forward
                if forward:
                    block.forward = forward

    def _in_pieces(self, forward: Callable[[Any], Any], at_once: int | None, states: Any) -> Any:
        if at_once is None and states.device.type == "cpu":
            at_once = _TOKENS_FOR_A_THREAD * self._torch.get_num_threads()
        tokens = states.reshape(1, -1, states.shape[-1])
        if at_once is None or tokens.shape[1] <= at_once:
            return forward(states)
        pieces = tokens.chunk(-(-tokens.shape[1] // at_once), dim=1)
        return self._torch.cat([forward(piece) for piece in pieces], dim=1).view(states.shape)

    def _at_places(
        self, forward: Callable[[Any], Any], rows: Ints, columns: Ints, states: Any
    ) -> Any:
        wanted = forward(states[rows, columns][None])
        output = wanted.new_zeros(states.shape)
        output[rows, columns] = wanted[0]
        return output
