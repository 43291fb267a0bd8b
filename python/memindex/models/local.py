"""A Hugging Face model in this process."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from rapidfuzz.distance import Prefix

from memindex.errors import ArgumentError, import_extra
from memindex.models.batches import Batches
from memindex.models.model import (
    Completion,
    ModelRequest,
    NextRequests,
    OutputGuard,
    Sampling,
    guarded,
)
from memindex.models.pretrained import Pretrained, plain_prompt
from memindex.text import Tokenizer, load_tokenizer

_DECODING_CONTEXT = 8
"""Prompt tokens decoded with an answer, since SentencePiece drops a text's leading space."""


class LocalModel:
    """Generates in batches, with exactly the sampling settings given."""

    def __init__(
        self,
        name: str,
        pretrained: Pretrained,
        sampling: Sampling,
        *,
        chat: bool | None,
        system: str | None,
        batch_size: int | None,
    ) -> None:
        self._model, self._hf_tokenizer, self.revision = pretrained
        self.name = name
        self.settings: dict[str, Any] = {"dtype": pretrained.dtype}
        self._sampling, self._system = sampling, system
        self._batches = Batches(self._model, batch_size)
        self._context, self._start_tokens = pretrained.context, pretrained.start_tokens
        self.tokenizer: Tokenizer | None = load_tokenizer(self._hf_tokenizer)
        self.chat = bool(self._hf_tokenizer.chat_template) if chat is None else chat
        if self.chat and not self._hf_tokenizer.chat_template:
            raise ArgumentError("--chat needs a chat template, and this model has none")

        ends = self._model.generation_config.eos_token_id
        ends = ends if isinstance(ends, list) else [ends]
        self._end_tokens = {*ends, self._hf_tokenizer.eos_token_id} - {None}
        # A repository's own defaults, such as a repetition penalty, would change the experiment.
        self._model.generation_config = import_extra("transformers", "hf").GenerationConfig(
            max_new_tokens=sampling.max_tokens,
            eos_token_id=sorted(self._end_tokens) or None,
            pad_token_id=self._hf_tokenizer.pad_token_id,
        )

    def generate(self, take: NextRequests, guard: OutputGuard | None) -> Iterator[list[Completion]]:
        complete, answer_tokens = partial(self._complete, guard), self._sampling.max_tokens
        while requests := take(self._batches.rows(answer_tokens)):
            asked = [(request, self._encode(request)) for request in requests]
            self._check_context(max(len(prompt) for _, prompt in asked))
            yield from self._batches.run(complete, asked, lambda pair: len(pair[1]) + answer_tokens)

    def _complete(
        self, guard: OutputGuard | None, asked: Sequence[tuple[ModelRequest, list[int]]]
    ) -> list[Completion]:
        requests, prompts = zip(*asked, strict=True)
        batch = self._hf_tokenizer.pad({"input_ids": list(prompts)}, return_tensors="pt")
        width = batch["input_ids"].shape[1]
        # As in `Guard.generate`, a term is not banned: the answer declines in its place.
        processors = [guard.processor(width, terms=False)] if guard else []
        processors += warpers(self._sampling)
        if self._sampling.temperature:
            processors.append(GumbelNoise([r.seed for r in requests], self._model.device))
        output = self._model.generate(**batch.to(self._model.device), logits_processor=processors)
        answers = map(self._answer, requests, prompts, output[:, width:].tolist())
        continued = ("" if self.chat else request.text for request in requests)
        return [guarded(*pair, guard) for pair in zip(answers, continued, strict=True)]

    def _encode(self, request: ModelRequest) -> list[int]:
        if self.chat:
            refusal = import_extra("jinja2", "hf").TemplateError
            try:
                text = self._hf_tokenizer.apply_chat_template(
                    request.messages(self._system),
                    add_generation_prompt=True,
                    tokenize=False,
                )
            except refusal as error:
                raise ArgumentError(f"the model's chat template refuses this: {error}") from error
            return list(self._hf_tokenizer.encode(text, add_special_tokens=False))
        tokens = request.tokens or self._hf_tokenizer.encode(
            request.plain(self._system), add_special_tokens=False
        )
        return plain_prompt(tokens, self._start_tokens, self._hf_tokenizer.eos_token_id)

    def _check_context(self, prompt_tokens: int) -> None:
        if self._context and prompt_tokens + self._sampling.max_tokens > self._context:
            raise ArgumentError(
                f"the model holds {self._context:,} tokens, too few for a prompt of "
                f"{prompt_tokens:,} and --max-tokens {self._sampling.max_tokens:,}"
            )

    def _answer(self, request: ModelRequest, prompt: list[int], row: list[int]) -> Completion:
        end = next(
            (place for place, token in enumerate(row) if token in self._end_tokens), len(row)
        )
        tokens = row[:end]
        context = [] if self.chat else prompt[-_DECODING_CONTEXT:]
        before, whole = self._hf_tokenizer.batch_decode(
            [context, context + tokens], clean_up_tokenization_spaces=False
        )
        # A prompt can end inside a character, which then belongs to the answer.
        text = whole[Prefix.similarity(before, whole) :]
        finish = "stop" if end < len(row) else "length"
        return Completion(request.number, text, finish, len(prompt), len(tokens), tokens)


def warpers(sampling: Sampling) -> list[Any]:
    """The processors that turn logits into those that are sampled from. None if it is greedy."""
    if sampling.temperature == 0:
        return []
    transformers = import_extra("transformers", "hf")
    steps = [transformers.TemperatureLogitsWarper(sampling.temperature)]
    if sampling.top_k:
        steps.append(transformers.TopKLogitsWarper(sampling.top_k))
    if sampling.top_p is not None:
        steps.append(transformers.TopPLogitsWarper(sampling.top_p))
    return steps


class GumbelNoise:
    """Makes greedy decoding sample (the Gumbel-max trick), with a generator for each row.

    transformers draws for a whole batch from one generator, so what a prompt gave would depend on
    the batch size, the number of workers and where a run was resumed.
    """

    def __init__(self, seeds: Sequence[int], device: Any) -> None:
        self._torch = import_extra("torch", "hf")
        self._generators = [self._torch.Generator(device).manual_seed(seed) for seed in seeds]

    def __call__(self, input_ids: Any, scores: Any) -> Any:
        noise = self._torch.empty_like(scores)
        for row, generator in zip(noise, self._generators, strict=True):
            row.uniform_(generator=generator)
        # A draw of exactly 0 would ban the token, even if it is the only one allowed.
        return scores - noise.clamp_(min=1e-20).log_().neg_().log_()
