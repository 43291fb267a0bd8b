"""Recognizing common tokenizers from their ids, and refusing a corpus that mixes two."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from memindex.corpus.source import Source
from memindex.errors import InputError

if TYPE_CHECKING:
    from memindex.text import Tokenizer


@dataclass(frozen=True)
class Vocabulary:
    name: str
    size: int
    separators: tuple[int, ...]
    names: str
    """A pattern for what sidecars call it."""
    reaches: int
    """A fair sample of its ids has one at least this large."""


GPT2 = Vocabulary("GPT-2", 50257, (50256,), r"(distil)?gpt-?2(-\w+)?|r50k_base", 50256)
LLAMA3 = Vocabulary("Llama 3", 128256, (128001, 128000), r"(meta-)?llama-?3.*", 128000)
BYTES = Vocabulary("bytes", 256, (), "bytes", 0)
VOCABULARIES = (
    GPT2,
    Vocabulary("GPT-NeoX", 50277, (0,), r"pythia-.*|gpt-neox-20b", 50257),
    Vocabulary("OLMo", 50280, (50279,), r"gpt-neox-olmo-.*", 50279),
    Vocabulary("cl100k or Dolma 2", 100352, (100257,), r"cl100k_base|dolma2-.*", 100257),
    LLAMA3,
    Vocabulary("Qwen", 151936, (151643,), r"qwen[123].*", 151643),
    Vocabulary("o200k", 201088, (199999,), r"o200k_\w+", 199999),
    BYTES,
)
_ADDED_TOKENS = 256  # models add special tokens to a vocabulary, and remain compatible with it
_ADVICE = "ids of different tokenizers never match, so build an index for each"


def vocabularies_reaching(largest_id: int) -> list[Vocabulary]:
    return [v for v in VOCABULARIES if v.separators and v.reaches <= largest_id < v.size]


def check_tokenizers(
    sources: Iterable[Source], tokenizer: "Tokenizer | None", *, chosen: bool = True
) -> None:
    """Refuse sources that show different tokenizers, or that do not fit `tokenizer`.

    `chosen` is false when the tokenizer is a default, which then needs more than a fit.
    """
    tokenized = [source for source in sources if not source.is_text]
    # A user who names the tokenizer overrules guesses, so long as the ids fit it.
    guesses_count = not (tokenizer and chosen)
    named = [s for s in tokenized if s.evidence.name and (s.evidence.stated or guesses_count)]
    for source in named:
        if _identity(source.evidence.name) != _identity(named[0].evidence.name):
            raise InputError(f"{_testimony(named[0])}, but {_testimony(source)}: {_ADVICE}")
    widest = max(tokenized, key=lambda source: source.evidence.largest_id, default=None)
    if widest is None:
        return
    largest = f"{widest.name} holds id {widest.evidence.largest_id}"
    known = _vocabulary(named[0].evidence.name) if named else None
    if known and widest.evidence.largest_id >= known.size + _ADDED_TOKENS:
        raise InputError(f"{_testimony(named[0])}, but {largest}, which it lacks: {_ADVICE}")
    if tokenizer is None:
        return
    advice = "pass the corpus's own with --tokenizer"
    role = (
        f"the tokenizer {tokenizer.name}" if chosen else f"{tokenizer.name}, the default for text,"
    )
    if widest.evidence.largest_id >= tokenizer.vocab_size:
        raise InputError(f"{largest}, but {role} has only {tokenizer.vocab_size:,} ids: {advice}")
    for source in tokenized:
        if source.evidence.name and not _fits(source.evidence.name, tokenizer, chosen):
            raise InputError(f"{_testimony(source)}, which differs from {tokenizer.name}: {advice}")


def _fits(name: str, tokenizer: "Tokenizer", chosen: bool) -> bool:
    if _identity(name) == _identity(tokenizer.name):
        return True
    if known := _vocabulary(name):
        return abs(tokenizer.vocab_size - known.size) <= 8 * _ADDED_TOKENS and all(
            separator in tokenizer.special_ids for separator in known.separators
        )
    # An unknown name may be a copy of the user's choice, unless that is a well-known other.
    return chosen and ("/" not in name or name.endswith(".json") or not _vocabulary(tokenizer.name))


def _identity(name: str | None) -> str:
    known = _vocabulary(name)
    return known.name if known else _short(name or "")


def _vocabulary(name: str | None) -> Vocabulary | None:
    short = _short(name or "")
    return next((v for v in VOCABULARIES if name == v.name or re.fullmatch(v.names, short)), None)


def _short(name: str) -> str:
    """`gpt2` for `openai-community/gpt2` and for `/models/GPT2/tokenizer.json`."""
    return name.removesuffix("/tokenizer.json").rstrip("/").rpartition("/")[2].lower()


def _testimony(source: Source) -> str:
    return f"{source.name} was tokenized by {source.evidence.name} ({source.evidence.reason})"
