"""Guarding a model of transformers, which skips logits processors when it has a paged cache."""

from collections.abc import Callable
from functools import partial, update_wrapper
from typing import Any, NoReturn

from memindex.errors import Error
from memindex.guard.llama_cpp import Processor


def attach(model: Any, processor: Callable[[int], Processor]) -> None:
    """`processor` gives the guard for a length of prompt."""
    own = model.generate
    model.generate = update_wrapper(partial(_generate, own, processor), own)
    # A paged cache and `generate_batch` both start with this.
    model.init_continuous_batching = _refuse


def _generate(
    own: Callable[..., Any],
    processor: Callable[[int], Processor],
    inputs: Any = None,
    generation_config: Any = None,
    logits_processor: Any = None,
    *arguments: Any,
    **options: Any,
) -> Any:
    process = None

    def last_processor(ids: Any, scores: Any) -> Any:
        nonlocal process
        process = process or processor(ids.shape[1])  # at the first step there is only the prompt
        return process(ids, scores)

    processors = [*(logits_processor or ()), last_processor]
    output = own(inputs, generation_config, processors, *arguments, **options)
    return output if process else _refuse()


def _refuse(*_: object, **__: object) -> NoReturn:
    raise Error(
        "transformers skips the guard with a paged cache, in continuous batching and in some "
        "custom decodings: use another, or guard.generate on a model that has no guard attached"
    )
