"""Common tokenizers, as far as their ids and names identify them."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Vocabulary:
    name: str
    size: int
    separators: tuple[int, ...]
    names: str
    """A pattern for what companion files call it."""
    reaches: int
    """A fair sample of its ids has one at least this large."""


BYTES = Vocabulary("bytes", 256, (), "bytes", 0)
VOCABULARIES = (
    Vocabulary("GPT-2", 50257, (50256,), r"(distil)?gpt-?2(-\w+)?|r50k_base", 50256),
    Vocabulary("GPT-NeoX", 50277, (0,), r"pythia-.*|gpt-neox-20b", 50257),
    Vocabulary("OLMo", 50280, (50279,), r"gpt-neox-olmo-.*", 50279),
    Vocabulary("cl100k or Dolma 2", 100352, (100257,), r"cl100k_base|dolma2-.*", 100257),
    Vocabulary("Llama 3", 128256, (128001, 128000), r"(meta-)?llama-?3.*", 128000),
    Vocabulary("Qwen", 151936, (151643,), r"qwen(1\.5|2|2\.5|3)-.*", 151643),
    Vocabulary("o200k", 201088, (199999,), r"o200k_\w+", 199999),
    Vocabulary("Qwen3.5", 248320, (248044,), r"qwen3\.5-.*", 248044),
    BYTES,
)


def vocabularies_reaching(largest_id: int) -> list[Vocabulary]:
    return [v for v in VOCABULARIES if v.separators and v.reaches <= largest_id < v.size]


def vocabulary_named(name: str) -> Vocabulary | None:
    short = short_name(name)
    return next((v for v in VOCABULARIES if name == v.name or re.fullmatch(v.names, short)), None)


def short_name(name: str) -> str:
    """`gpt2` for `openai-community/gpt2` and for `/models/GPT2/tokenizer.json`."""
    return name.removesuffix("/tokenizer.json").rstrip("/").rpartition("/")[2].lower()
