"""Getting answers from the model of each engine, for `Guard.generate`."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, TypeAlias

from memindex.errors import ArgumentError, ArgumentTypeError, import_extra
from memindex.guard import llama_cpp
from memindex.guard.llama_cpp import Processor
from memindex.text import Tokenizer, load_tokenizer

Prompt: TypeAlias = str | Sequence[Mapping[str, Any]]
"""Text, or chat messages."""

Answer = tuple[Sequence[int], str]
"""The ids of a prompt, as the model read it, and the answer."""


def answers(
    model: Any,
    prompts: Iterable[Prompt],
    processor: Callable[[int], Processor],
    tokenizer: Tokenizer,
    given_tokenizer: object,
    options: dict[str, Any],
) -> Iterable[Answer]:
    """`processor` gives the guard for a length of prompt. `tokenizer` was loaded from the given."""
    if isinstance(prompts, str | Mapping) or not isinstance(prompts, Iterable):
        raise ArgumentTypeError("expected many prompts: put a single one in a list")
    prompts = list(prompts)
    for prompt in prompts:
        is_chat = isinstance(prompt, list | tuple) and all(isinstance(m, Mapping) for m in prompt)
        if not isinstance(prompt, str) and not (is_chat and prompt):
            raise ArgumentTypeError(f"a prompt is text or a list of messages, not {prompt!r:.60}")
    if options.get("streamer") is not None or options.get("stream"):
        raise ArgumentError("a stream would show text before it is checked: use guard.filter")
    if hasattr(model, "create_completion"):
        llama_cpp.require_vocabulary(model, tokenizer)
        return _of_llama_cpp(model, prompts, processor, options)
    if hasattr(model, "llm_engine"):
        return _of_vllm(model, prompts, options)
    if hasattr(model, "generation_config"):
        own = _tokenizer_of(model, tokenizer, given_tokenizer)
        return _of_transformers(model, own, prompts, processor, options) if prompts else []
    raise ArgumentTypeError(
        f"the model must be one of transformers, a llama_cpp.Llama or a vllm.LLM, not {model!r:.60}"
    )


def _tokenizer_of(model: Any, tokenizer: Tokenizer, given: object) -> Any:
    """A tokenizer of transformers, since only that knows the start tokens and the chat template."""
    if model.config.is_encoder_decoder:
        raise ArgumentError("the model has an encoder: pass the guard as its logits processor")
    if hasattr(given, "apply_chat_template"):
        return given
    name = model.name_or_path or tokenizer.name
    own = import_extra("transformers", "hf").AutoTokenizer.from_pretrained(name)
    if not tokenizer.shares_vocabulary(load_tokenizer(own)):
        raise ArgumentError(f"{tokenizer.name} is not the tokenizer of {name}")
    return own


def _of_transformers(
    model: Any,
    tokenizer: Any,
    prompts: list[Prompt],
    processor: Callable[[int], Processor],
    options: dict[str, Any],
) -> Iterator[Answer]:
    import torch

    def encode(prompt: Prompt) -> list[int]:
        if not isinstance(prompt, str):
            text = tokenizer.apply_chat_template(prompt, add_generation_prompt=True, tokenize=False)
            return list(tokenizer.encode(text, add_special_tokens=False))
        has_start = tokenizer.bos_token and prompt.startswith(tokenizer.bos_token)
        return tokenizer.encode(prompt, add_special_tokens=not has_start) or [pad]

    pad = next(n for n in (tokenizer.pad_token_id, tokenizer.eos_token_id, 0) if n is not None)
    rows = list(map(encode, prompts))
    width = max(map(len, rows))
    ids = torch.tensor([[pad] * (width - len(row)) + row for row in rows], device=model.device)
    mask = ids.new_tensor([[0] * (width - len(row)) + [1] * len(row) for row in rows])
    processors = [*(options.get("logits_processor") or ()), processor(width)]
    options = {"pad_token_id": pad} | options | {"logits_processor": processors}
    output = model.generate(input_ids=ids, attention_mask=mask, **options)
    decode = partial(tokenizer.decode, skip_special_tokens=True, clean_up_tokenization_spaces=False)
    # With a paged cache there is one more dimension.
    for row in getattr(output, "sequences", output).flatten(end_dim=-2).tolist():
        # The answer is decoded after its prompt, since SentencePiece drops a text's first space.
        yield row[:width], decode(row)[len(decode(row[:width])) :]


def _of_llama_cpp(
    llama: Any,
    prompts: list[Prompt],
    processor: Callable[[int], Processor],
    options: dict[str, Any],
) -> list[Answer]:
    def generate(tokens: Sequence[int], **settings: Any) -> Iterator[int]:
        read[:] = tokens
        return llama_cpp.guarded_tokens(llama, own, processor, tokens, **settings)

    def answer(prompt: Prompt) -> Answer:
        if isinstance(prompt, str):
            text = llama.create_completion(prompt, **options)["choices"][0]["text"]
        else:
            text = llama.create_chat_completion(prompt, **options)["choices"][0]["message"][
                "content"
            ]
        return read.copy(), text or ""

    read: list[int] = []
    own, llama.generate = llama.generate, generate
    try:
        return list(map(answer, prompts))
    finally:
        llama.generate = own


def _of_vllm(llm: Any, prompts: list[Prompt], options: dict[str, Any]) -> list[Answer]:
    """vLLM takes processors only when it starts, so the guard cannot add one here."""
    from vllm import SamplingParams

    if len(kinds := {isinstance(prompt, str) for prompt in prompts}) > 1:
        raise ArgumentError("vLLM takes texts or chats, not both in one call")
    run = llm.chat if False in kinds else llm.generate
    requests = run(prompts, SamplingParams(**options), use_tqdm=False)
    return [(r.prompt_token_ids, output.text) for r in requests for output in r.outputs]
