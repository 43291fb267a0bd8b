"""How many sequences a local model takes at a time."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from memindex.base.machine import available_memory, memory_limit
from memindex.errors import Error
from memindex.models.pretrained import free_memory, is_out_of_memory

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

# Larger batches are no faster, and a run that is killed loses the batch under way.
_MOST_ON_CPU, _MOST_ON_GPU = 32, 512

_LOGIT_COPIES = 48
"""Arrays of the vocabulary's size that one row may hold at once, while it is scored."""
_ACTIVATIONS = 24
"""Vectors of the model's width that one token holds at once, while it passes through a layer."""


class Batches:
    """Runs work in batches that fit the device, and halves them when its memory runs out.

    Without a `size`, a batch is planned to take half of the memory that the model has left free.
    """

    def __init__(self, model: Any, size: int | None) -> None:
        devices = {parameter.device for parameter in model.parameters()}
        on_cpu = all(device.type == "cpu" for device in devices)
        self._most = size or (_MOST_ON_CPU if on_cpu else _MOST_ON_GPU)

        config = model.config.get_text_config()
        heads = getattr(config, "num_attention_heads", 1)
        cached_share = (getattr(config, "num_key_value_heads", None) or heads) / heads
        vectors = 2 * getattr(config, "num_hidden_layers", 1) * cached_share + _ACTIVATIONS
        vocabulary, width = model.get_input_embeddings().weight.shape
        self._token_bytes = int(vectors * width * model.dtype.itemsize)
        self._row_bytes = _LOGIT_COPIES * vocabulary * 4  # They are float32.
        on_host = min(available_memory(), memory_limit())
        free = min(on_host if (own := free_memory(d)) is None else own for d in devices)
        self._allowed_bytes: int | None = None if size else free // 2

    def rows(self, tokens: int) -> int:
        """How many sequences of that length make a batch."""
        if self._allowed_bytes is None:
            return self._most
        return max(1, min(self._most, self._allowed_bytes // self._bytes(tokens)))

    def run(
        self,
        work: Callable[[Sequence[_Item]], _Result],
        items: Sequence[_Item],
        length: Callable[[_Item], int],
    ) -> Iterator[_Result]:
        """What `work` gives for consecutive batches of `items`. It must be safe to repeat."""
        done = 0
        while done < len(items):
            batch: list[_Item] = []
            longest = 0
            for item in items[done : done + self._most]:
                if len(batch) >= self.rows(max(longest, length(item))):
                    break
                batch.append(item)
                longest = max(longest, length(item))
            try:
                result = work(batch)
            except (RuntimeError, MemoryError) as error:
                if not is_out_of_memory(error):
                    raise
                if len(batch) == 1:
                    raise Error(
                        f"the model ran out of memory on a single sequence of {longest:,} tokens: "
                        "use shorter ones, or more GPUs"
                    ) from error
                # The limit is in bytes, so that one long sequence does not slow the short ones.
                self._allowed_bytes = len(batch) // 2 * self._bytes(longest)
                continue
            done += len(batch)
            yield result

    def _bytes(self, tokens: int) -> int:
        return int(self._row_bytes + tokens * self._token_bytes)
