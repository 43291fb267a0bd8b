"""The guard: given what has been written, which tokens may not come next."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, Literal, TypeVar, cast, get_args

import numpy as np
from numpy.typing import ArrayLike

from memindex._core import guard as native
from memindex.base.arguments import whole_number
from memindex.base.arrays import Ints
from memindex.errors import ArgumentError, ArgumentTypeError, Error
from memindex.guard import llama_cpp, transformers
from memindex.guard.corpus import Corpus
from memindex.guard.engines import Prompt, answers
from memindex.guard.spellings import compile_terms, visible_bytes
from memindex.guard.stream import StreamFilter, sentence_start
from memindex.guard.tensors import ALL, Contexts, Scores, on_host
from memindex.guard.terms import TermSource, as_terms
from memindex.index.api import DEFAULT_MIN_LENGTH, Index
from memindex.index.opening import Location
from memindex.opening import shared_index
from memindex.text import load_tokenizer

Tensor = TypeVar("Tensor")
OnTerm = Literal["decline", "redact", "avoid"]

DEFAULT_REFUSAL = "I can't say that."


class Guard:
    """Keeps `terms`, and copies of more than `max_copy` tokens of `index`, out of a model's output.

    `generate` runs a model under it. It is also a transformers logits processor, and other
    decoding loops call `apply`. One guard serves any number of batches and threads. The prompt
    counts as part of the text.

    `tokenizer` is the model's. `allow` lists words that hold a term and are wanted all the
    same. Text that the corpus holds fewer than `min_count` times may be copied. Near the limit,
    the `candidates` best tokens are checked and the rest are banned. `refusal` is the sentence
    with which it declines.
    """

    def __init__(
        self,
        tokenizer: object,
        index: Index | Location | None = None,
        max_copy: int = DEFAULT_MIN_LENGTH - 1,
        terms: TermSource | None = None,
        *,
        allow: Iterable[str] = (),
        min_count: int = 1,
        candidates: int = 32,
        refusal: str = DEFAULT_REFUSAL,
    ) -> None:
        self.terms = as_terms(() if terms is None else terms, allow)
        self.max_copy = whole_number("max_copy", max_copy, 1)
        self.min_count = whole_number("min_count", min_count, 1)
        self._candidates = whole_number("candidates", candidates, 1)
        if not isinstance(refusal, str):
            raise ArgumentTypeError(f"refusal must be text, not {refusal!r}")
        if index is None and not self.terms.banned:
            raise ArgumentError("a guard needs an index or at least one term")
        self.refusal = refusal
        self.index = None if index is None else shared_index(index)
        self.tokenizer, self._given_tokenizer = load_tokenizer(tokenizer), tokenizer
        tokens = visible_bytes(self.tokenizer)
        self._vocabulary = vocabulary = native.ModelVocabulary(tokens)
        self._terms = compile_terms(self.terms, tokens, vocabulary) if self.terms.banned else None
        self._copies = None
        if self.index is not None:
            corpus = Corpus(self.index, self.tokenizer, self.max_copy, self.min_count)
            limits = self.max_copy, corpus.near_window, self.min_count
            rules = *limits, self._candidates, corpus.shares_ids
            engine, fold = corpus.tokenizer.engine(), corpus.tokenizer.fold
            self._copies = native.CopyMatcher(vocabulary, corpus, engine, fold, rules)
        self._sequences = native.Sequences(vocabulary, self._terms, self._copies)
        self._copying_sequences = native.Sequences(vocabulary, None, self._copies)

    def __reduce__(self) -> tuple[Any, ...]:
        make = partial(
            Guard, min_count=self.min_count, candidates=self._candidates, refusal=self.refusal
        )
        return make, (self.tokenizer, self.index, self.max_copy, self.terms)

    # Whole answers

    def generate(
        self, model: Any, prompts: Iterable[Prompt], on_term: OnTerm = "decline", **options: Any
    ) -> list[str]:
        """The answers of a model of transformers, llama-cpp-python or vLLM, each checked.

        A prompt is text, or a list of chat messages. Where the model writes a term, `on_term` is
        to `decline` or to `redact`. To `avoid` it is to ban its tokens, after which a model often
        says something false. `options` go to the engine.
        """
        if on_term not in get_args(OnTerm):
            raise ArgumentError(f"on_term must be decline, redact or avoid, not {on_term!r}")
        processor = partial(self.processor, terms=on_term == "avoid")
        texts = []
        for prompt_ids, text in answers(
            model, prompts, processor, self.tokenizer, self._given_tokenizer, options
        ):
            # The answer continues what the processor read: for a chat, that has the template.
            prompt = self._vocabulary.spell(prompt_ids)
            if on_term == "avoid" and self._terms and None in self._terms.filter(prompt).feed(text):
                raise Error(
                    "the model wrote a term, so its engine did not apply the guard with these "
                    "options: change them, or set on_term to decline or redact"
                )
            texts.append((self.decline if on_term == "decline" else self.redact)(text, prompt))
        return texts

    def decline(self, text: str, prompt: str = "") -> str:
        """A finished text up to the first sentence with a term, and then the `refusal`.

        Copies are redacted.
        """
        terms = StreamFilter(self._terms, None, prompt, redact=False)
        safe = "".join(terms.run([text]))
        if terms.stopped:
            # Copies go first, since redacting one also takes the word after it.
            kept = safe[: sentence_start(safe)]
            words = kept.rstrip()
            text = self.redact(words, prompt) + kept[len(words) :] + self.refusal
        return self.redact(text, prompt)

    def redact(self, text: str, prompt: str = "") -> str:
        """A finished text, with a mark in place of each term and of the rest of each copy."""
        return "".join(self.filter(prompt, redact=True).run([text]))

    def filter(self, prompt: str = "", *, redact: bool = False) -> StreamFilter:
        """A filter for one stream of text, where there is no hook into decoding."""
        return StreamFilter(self._terms, self._copies, prompt, redact)

    # Steps of decoding

    def attach(self, model: Any) -> None:
        """Guard all that a model of transformers or a `llama_cpp.Llama` writes from now on.

        Unlike a plain logits processor, this raises an error where the engine would skip it.
        """
        if hasattr(model, "generation_config"):
            transformers.attach(model, self.processor)
        elif hasattr(model, "create_completion"):
            llama_cpp.require_vocabulary(model, self.tokenizer)
            own = model.generate
            model.generate = partial(llama_cpp.guarded_tokens, model, own, self.processor)
        else:
            raise ArgumentTypeError(
                f"the model must be one of transformers or a llama_cpp.Llama, not {model!r:.60}"
            )

    def __call__(self, input_ids: Any, scores: Tensor) -> Tensor:
        """`apply`, as a transformers logits processor."""
        if isinstance(scores, np.ndarray) and scores.ndim == 1:
            # llama-cpp-python calls it so. It only prints an exception, and goes on.
            Scores(scores[None], in_place=True).end(np.arange(1), self.tokenizer.eos_id)
            raise ArgumentError("llama-cpp-python can bypass a processor: use guard.attach(llama)")
        masked: Tensor = self.apply(input_ids, cast(Any, scores))
        return masked

    def processor(self, prompt_length: int, *, terms: bool = True) -> Callable[[Any, Any], Any]:
        """A logits processor, in place, for a batch whose padded prompts have this length.

        Without `terms` it only stops copies, and the answers are for `decline` or `redact`.
        """
        sequences = self._sequences if terms else self._copying_sequences

        def process(contexts: Any, scores: Any) -> Any:
            lengths = np.full(len(scores), prompt_length)
            return self._apply(sequences, contexts, Scores(scores, in_place=True), lengths)

        return process if terms or self._copies else lambda _, scores: scores

    def apply(
        self,
        contexts: Iterable[ArrayLike] | ArrayLike | Contexts,
        scores: ArrayLike,
        prompt_lengths: ArrayLike | None = None,
        in_place: bool = False,
    ) -> Any:
        """`scores`, one row a context, with minus infinity for each banned token.

        A torch tensor stays on its device, and all else gives a NumPy array. A row in which nothing
        is left gets the end-of-sequence token. `prompt_lengths` say how many ids of each context
        are its prompt, padding included. Without them, a context that is a recent one plus a token
        continues it, and any other is a prompt.
        """
        return self._apply(
            self._sequences, contexts, Scores(scores, in_place=in_place), prompt_lengths
        )

    def banned(self, context: ArrayLike, scores: ArrayLike | None = None) -> Ints:
        """The ids that may not follow `context`, ascending. If that is all of them, stop.

        With no `scores` to rank them, every token is checked near the limit, which is slow.
        """
        row = np.zeros(self.tokenizer.vocab_size, np.float32) if scores is None else scores
        masked = Scores([row], in_place=False, is_ranked=scores is not None)
        _step(self._sequences, [context], masked, None)
        return np.flatnonzero(masked.table[0] == -np.inf)

    def _apply(
        self, sequences: native.Sequences, contexts: Any, scores: Scores, prompts: ArrayLike | None
    ) -> Any:
        end = self.tokenizer.eos_id
        try:
            _step(sequences, contexts, scores, prompts)
        except BaseException:
            # An engine that ignores the exception must find nothing to write.
            scores.end(np.arange(len(scores.table)), end)
            raise
        if len(rows := scores.exhausted()) and not scores.end(rows, end):
            raise Error(
                f"every token is banned, and {self.tokenizer.name} has no end-of-sequence token"
            )
        return scores.table


def _step(
    sequences: native.Sequences, given: Any, scores: Scores, prompts: ArrayLike | None
) -> None:
    lengths, ends = given if isinstance(given, Contexts) else Contexts.of(given)
    if len(lengths) != len(scores.table):
        raise ArgumentError(f"{len(lengths)} contexts came with {len(scores.table)} rows of scores")
    if prompts is not None:
        prompts = on_host(prompts)
        if prompts.ndim != 1 or (prompts.size and prompts.dtype.kind not in "iu"):
            raise ArgumentTypeError("prompt_lengths must be whole numbers, one for each context")
    sequences.step(ends(sequences.reach, ALL), lengths, prompts, ends, scores)
