"""Guarding llama-cpp-python, in which a plain logits processor fails open.

That library only prints a processor's exception, drops all processors if it is given a
`logit_bias`, and shows them draft tokens that it may discard. But every token that it writes comes
out of `Llama.generate`. So that method is wrapped, and each token is checked as it leaves.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from memindex.errors import ArgumentError, Error
from memindex.text import Tokenizer

Processor = Callable[[Any, Any], Any]

_SAMPLED_TOKENS = 500


def require_vocabulary(llama: Any, tokenizer: Tokenizer) -> None:
    tokens = tokenizer.token_bytes()
    sample = set(range(0, len(tokens), 1 + len(tokens) // _SAMPLED_TOKENS)) - tokenizer.special_ids
    # The two differ over the space before a text's first word, and over some added tokens.
    same = sum(
        n < llama.n_vocab() and llama.detokenize([n]).strip() == tokens[n].strip() for n in sample
    )
    if same < 0.98 * len(sample):
        raise ArgumentError(f"{tokenizer.name} is not the tokenizer of {llama.model_path}")


def guarded_tokens(
    llama: Any,
    generate: Callable[..., Iterator[int]],
    processor: Callable[[int], Processor],
    tokens: Sequence[int],
    *,
    logits_processor: Sequence[Processor] | None = None,
    reset: bool = True,
    **options: Any,
) -> Iterator[int]:
    """The tokens of `generate`, a `Llama`'s own method, under a `processor` for that prompt."""
    context = [*([] if reset else llama.input_ids[: llama.n_tokens].tolist()), *tokens]
    process = processor(len(context))
    outcome: Any = None

    def last_processor(_: object, scores: Any) -> Any:
        nonlocal outcome
        try:
            outcome = process([context], np.array([scores]))[0]
        except BaseException as error:  # it is raised below, where it is not ignored
            outcome = error
            return scores
        return outcome

    processors = [*(logits_processor or ()), last_processor]
    for token in generate(tokens, logits_processor=processors, reset=reset, **options):
        if isinstance(outcome, BaseException):
            raise outcome
        if outcome is None or outcome[token] == -np.inf:
            raise Error(
                "llama.cpp chose a token that the guard had not allowed: another logits processor "
                "failed, or a grammar left no other"
            )
        context.append(token)
        outcome = None
        yield token
