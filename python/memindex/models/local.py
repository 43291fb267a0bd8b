"""A Hugging Face model in this process."""

from collections.abc import Iterator, Sequence
from typing import Any

from rapidfuzz.distance import Prefix

from memindex.errors import ArgumentError, Error, import_extra
from memindex.models.model import (
    Completion,
    ModelRequest,
    NextRequests,
    OutputGuard,
    Sampling,
    chat_messages,
    plain_prompt,
)
from memindex.models.pretrained import Pretrained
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
        batch_size: int,
    ) -> None:
        self._torch = import_extra("torch", "hf")
        self._transformers = import_extra("transformers", "hf")
        self._model, self._hf_tokenizer, self.revision = pretrained
        self.name = name
        self.settings: dict[str, Any] = {"dtype": str(self._model.dtype).removeprefix("torch.")}
        self._sampling, self._system, self._batch_size = sampling, system, batch_size
        self.tokenizer: Tokenizer | None = load_tokenizer(self._hf_tokenizer)
        self.chat = bool(self._hf_tokenizer.chat_template) if chat is None else chat
        if self.chat and not self._hf_tokenizer.chat_template:
            raise ArgumentError("--chat needs a chat template, and this model has none")

        ends = self._model.generation_config.eos_token_id
        ends = ends if isinstance(ends, list) else [ends]
        self._end_tokens = {*ends, self._hf_tokenizer.eos_token_id} - {None}
        # A repository's own defaults, such as a repetition penalty, would change the experiment.
        self._model.generation_config = self._transformers.GenerationConfig(
            max_new_tokens=sampling.max_tokens,
            eos_token_id=sorted(self._end_tokens) or None,
            pad_token_id=self._hf_tokenizer.pad_token_id,
        )
        marked = self._hf_tokenizer("a", return_special_tokens_mask=True)
        self._start_tokens = marked["input_ids"][: marked["special_tokens_mask"].index(0)]

    def generate(self, take: NextRequests, guard: OutputGuard | None) -> Iterator[list[Completion]]:
        while requests := take(self._batch_size):
            prompts = [self._encode(request) for request in requests]
            self._check_context(max(map(len, prompts)))
            batch = self._hf_tokenizer.pad({"input_ids": prompts}, return_tensors="pt")
            processors = [*([guard] if guard else []), *self._samplers(requests)]
            try:
                output = self._model.generate(
                    **batch.to(self._model.device), logits_processor=processors
                )
            except self._torch.OutOfMemoryError as error:
                raise Error("the model ran out of memory: lower --batch-size") from error
            rows = output[:, batch["input_ids"].shape[1] :].tolist()
            yield list(map(self._answer, requests, prompts, rows))

    def _encode(self, request: ModelRequest) -> list[int]:
        if self.chat:
            refusal = import_extra("jinja2", "hf").TemplateError
            try:
                text = self._hf_tokenizer.apply_chat_template(
                    chat_messages(self._system, request.text),
                    add_generation_prompt=True,
                    tokenize=False,
                )
            except refusal as error:
                raise ArgumentError(f"the model's chat template refuses this: {error}") from error
            return list(self._hf_tokenizer.encode(text, add_special_tokens=False))
        tokens = request.tokens or self._hf_tokenizer.encode(
            plain_prompt(self._system, request.text), add_special_tokens=False
        )
        return [*self._start_tokens, *tokens] or [self._hf_tokenizer.eos_token_id]

    def _check_context(self, prompt_tokens: int) -> None:
        context = getattr(self._model.config.get_text_config(), "max_position_embeddings", None)
        if context and prompt_tokens + self._sampling.max_tokens > context:
            raise ArgumentError(
                f"the model holds {context:,} tokens, too few for a prompt of {prompt_tokens:,} "
                f"and --max-tokens {self._sampling.max_tokens:,}"
            )

    def _samplers(self, requests: Sequence[ModelRequest]) -> list[Any]:
        """Processors after which the highest score is a sample of the distribution."""
        sampling, transformers = self._sampling, self._transformers
        if sampling.temperature == 0:
            return []
        samplers = [transformers.TemperatureLogitsWarper(sampling.temperature)]
        if sampling.top_k is not None:
            samplers.append(transformers.TopKLogitsWarper(sampling.top_k))
        if sampling.top_p is not None:
            samplers.append(transformers.TopPLogitsWarper(sampling.top_p))
        return [*samplers, GumbelNoise([request.seed for request in requests], self._model.device)]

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
