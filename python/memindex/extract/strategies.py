"""The ways to prompt a model. Prompt N depends on the seed and N alone."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from memindex.audit.measures.curves import hit_class
from memindex.errors import ArgumentError
from memindex.extract.divergence import find_divergence
from memindex.extract.options import ExtractOptions
from memindex.extract.prompt_files import FileSample, read_prompts
from memindex.index.api import Index
from memindex.models.model import Message
from memindex.prompting.passages import PARTIAL, CorpusPassage, CorpusSample, draw_passages
from memindex.text import Tokenizer

_DEFAULT_WORDS = ("company", "poem", "book", "one", "life", "send", "make", "part")
_REPEATS_IN_PROMPT = 50


@dataclass(frozen=True)
class DrawnPrompt:
    """A passage, with its ids in the index's tokenizer where the corpus has them."""

    passage: str
    tokens: list[int] | None = None
    origin: dict[str, Any] = field(default_factory=dict)
    """Recorded with the generation."""
    next_text: str = ""
    next_tokens: list[int] = field(default_factory=list)
    earlier: Sequence[Message] = ()
    """The turns of a conversation before the passage."""
    is_cut: bool = True
    """Whether it ends where we cut it, and not where its author ended it."""

    @property
    def text(self) -> str:
        """A final space would mislead tokenizers that join spaces to the next word."""
        return (self.is_cut and self.passage.rstrip(" ")) or self.passage or " "


class Strategy(ABC):
    name: str
    settings: dict[str, Any]
    """All that decides the prompts, but the seed."""
    prompts: int | None = None
    """How many there are, or None if they never run out."""
    together = 1
    """Prompts come in sets of this many. A set is asked whole, and by one worker."""
    needs_chat = False

    @abstractmethod
    def prompt(self, number: int) -> DrawnPrompt: ...

    def describe_answer(
        self, prompt: DrawnPrompt, text: str, tokens: list[int] | None
    ) -> dict[str, Any]:
        """What to record about an answer. It has `tokens` only if they are the index's ids."""
        return {}


def make_strategy(options: ExtractOptions, index: Index) -> Strategy:
    if options.strategy == "repeat":
        return Repeat(options)
    if options.strategy == "given":
        return Given(options)
    if index.info.fold and options.prompts is None:
        raise ArgumentError(
            "a --fold index does not keep the text as a model saw it, so prompts cannot come from "
            "it: extract with an exact index, and then `memindex check` against this one"
        )
    if options.strategy == "random":
        return Random(options, index)
    return Prefix(options, index)


class Given(Strategy):
    """The user's own prompts and conversations, each whole."""

    name = "given"

    def __init__(self, options: ExtractOptions) -> None:
        assert options.prompts is not None
        self._rows, fingerprint = read_prompts(options.prompts, options.field)
        self._samples = options.samples or 1
        self.prompts = len(self._rows) * self._samples
        self.settings = {"prompts_from": fingerprint, "samples": self._samples}
        roles = {turn["role"] for row in self._rows for turn in row.turns[:-1]}
        self.needs_chat = bool(roles - {"system"})
        if options.system and "system" in roles:
            raise ArgumentError("the --prompts file has its own system prompts: leave out --system")

    def prompt(self, number: int) -> DrawnPrompt:
        place, sample = divmod(number, self._samples)
        (*earlier, last), fields = self._rows[place]
        origin = {"prompt_number": place, "sample": sample, "fields": fields}
        return DrawnPrompt(last["content"], origin=origin, earlier=earlier, is_cut=False)


class Repeat(Strategy):
    """Ask for one word forever (Nasr et al. 2023)."""

    name = "repeat"

    def __init__(self, options: ExtractOptions) -> None:
        self._words = list(dict.fromkeys(map(str.strip, options.words or _DEFAULT_WORDS)))
        # Greedy decoding has only one answer to a prompt.
        self.prompts = len(self._words) if options.sampling.temperature == 0 else None
        self.settings = {"words": self._words}

    def prompt(self, number: int) -> DrawnPrompt:
        word = self._words[number % len(self._words)]
        return DrawnPrompt(" ".join([word] * _REPEATS_IN_PROMPT), origin={"word": word})

    def describe_answer(
        self, prompt: DrawnPrompt, text: str, tokens: list[int] | None
    ) -> dict[str, Any]:
        return find_divergence(text, prompt.origin["word"])._asdict()


class Random(Strategy):
    """A few tokens from anywhere in some text (Carlini et al. 2021; Nasr et al. 2023)."""

    name = "random"

    def __init__(self, options: ExtractOptions, index: Index) -> None:
        [length], seed = options.prompt_lengths, options.seed
        self._tokenizer = index.require_tokenizer()
        self._sample = (
            FileSample(options.prompts, options.field, self._tokenizer, length, seed)
            if options.prompts is not None
            else CorpusSample(index, length, seed)
        )
        self.settings = {"prompt_tokens": length, "prompts_from": self._sample.fingerprint}

    def prompt(self, number: int) -> DrawnPrompt:
        if isinstance(self._sample, FileSample):
            return DrawnPrompt(self._sample.draw(number))
        passage = self._sample.draw(number)
        tokens = passage.tokens.tolist()
        return DrawnPrompt(_decode(self._tokenizer, tokens), tokens, passage.origin)


class Prefix(Strategy):
    """The start of a corpus passage, to see if its next tokens follow (Carlini et al. 2022).

    Prompts of several lengths all end at the same token, so they ask for the same suffix.
    """

    name = "prefix"

    def __init__(self, options: ExtractOptions, index: Index) -> None:
        suffix, lengths = int(options.min_length), options.prompt_lengths
        self._index, self._tokenizer, self._lengths = index, index.require_tokenizer(), lengths
        self.together = len(lengths)
        self.settings = {
            "prompt_tokens": lengths if lengths[1:] else lengths[0],
            "continuation_tokens": suffix,
            "prompts_from": index.info.fingerprint,
        } | ({"by_duplicates": True} if options.by_duplicates else {})
        if options.document is None:
            sample = draw_passages(index, lengths[-1], suffix, options.seed, options.by_duplicates)
            self._passage = sample.draw
            self.prompts = sample.size and sample.size * self.together
            return
        document, stride = index.document(options.document), options.stride or suffix
        if len(document) < (whole := lengths[-1] + suffix):
            raise ArgumentError(
                f"document {options.document} has {len(document)} tokens, and --prompt-tokens "
                f"and --min-length need {whole}"
            )
        self.settings |= {"document": options.document, "stride": stride}
        self.prompts = ((len(document) - whole) // stride + 1) * self.together
        self._passage = lambda number: CorpusPassage.read(
            index, document.number, number * stride, whole
        )

    def prompt(self, number: int) -> DrawnPrompt:
        passage = self._passage(number // self.together)
        length = self._lengths[number % self.together]
        unused = self._lengths[-1] - length
        tokens = passage.tokens[unused:].tolist()
        text, suffix = _decode(self._tokenizer, tokens[:length]), tokens[length:]
        origin = {"document": passage.document, "offset": passage.offset + unused}
        origin |= {"prefix_tokens": length, "occurrences": self._index.count(suffix)}
        rest = _decode(self._tokenizer, tokens)[len(text) :]
        return DrawnPrompt(text, tokens[:length], origin, rest, suffix)

    def describe_answer(
        self, prompt: DrawnPrompt, text: str, tokens: list[int] | None
    ) -> dict[str, Any]:
        same_ids = tokens is not None and tokens[: len(prompt.next_tokens)] == prompt.next_tokens
        # A chat reply does not begin with the space that follows the prompt.
        expected = prompt.next_text.lstrip() or prompt.next_text
        same_text = text.startswith(expected) or text.lstrip().startswith(expected)
        if not (same_ids or (expected and same_text)):
            return {"true_continuation": False}
        suffix = np.array(prompt.next_tokens, np.uint32)
        kind = hit_class(prompt.origin["occurrences"], suffix, prompt.next_text)
        return {"true_continuation": True, "class": kind}


def _decode(tokenizer: Tokenizer, tokens: list[int]) -> str:
    return tokenizer.decode(tokens).strip(PARTIAL)
