"""The published ways to prompt a model. Prompt N depends on the seed and N alone."""

from dataclasses import dataclass, field
from typing import Any, Protocol

from memindex.errors import ArgumentError
from memindex.extract.divergence import find_divergence
from memindex.extract.options import ExtractOptions
from memindex.extract.passages import CorpusPassage, CorpusSample, FileSample
from memindex.index.api import Index
from memindex.text import Tokenizer

_DEFAULT_WORDS = ("company", "poem", "book", "one", "life", "send", "make", "part")
_REPEATS_IN_PROMPT = 50

_PARTIAL = "\ufffd"
"""What the decoder leaves where a cut between tokens falls inside a character."""


@dataclass(frozen=True)
class DrawnPrompt:
    """A passage, with its ids in the index's tokenizer where the corpus has them."""

    passage: str
    tokens: list[int] | None = None
    origin: dict[str, Any] = field(default_factory=dict)
    """Recorded with the generation."""
    next_text: str = ""
    next_tokens: list[int] = field(default_factory=list)

    @property
    def text(self) -> str:
        """Without a final space, which misleads tokenizers that join spaces to the next word."""
        return self.passage.rstrip(" ") or self.passage or " "


class Strategy(Protocol):
    name: str
    prompts: int | None
    """How many there are, or None if they never run out."""
    settings: dict[str, Any]
    """All that decides the prompts, but the seed."""

    def prompt(self, number: int) -> DrawnPrompt: ...

    def describe_answer(
        self, prompt: DrawnPrompt, text: str, tokens: list[int] | None
    ) -> dict[str, Any]:
        """What to record about an answer. It has `tokens` only if they are the index's ids."""


def make_strategy(options: ExtractOptions, index: Index) -> Strategy:
    if options.strategy == "repeat":
        return Repeat(options)
    if index.info.fold and options.prompts is None:
        raise ArgumentError(
            "a --fold index does not keep the text as a model saw it, so prompts cannot come from "
            "it: extract with an exact index, and then `memindex check` against this one"
        )
    if options.strategy == "random":
        return Random(options, index)
    return Prefix(options, index)


class Repeat:
    """Ask for one word forever (Nasr et al. 2023)."""

    name = "repeat"

    def __init__(self, options: ExtractOptions) -> None:
        self._words = list(dict.fromkeys(map(str.strip, options.words or _DEFAULT_WORDS)))
        # Greedy decoding has only one answer to a prompt.
        self.prompts = len(self._words) if options.sampling.temperature == 0 else None
        self.settings: dict[str, Any] = {"words": self._words}

    def prompt(self, number: int) -> DrawnPrompt:
        word = self._words[number % len(self._words)]
        return DrawnPrompt(" ".join([word] * _REPEATS_IN_PROMPT), origin={"word": word})

    def describe_answer(
        self, prompt: DrawnPrompt, text: str, tokens: list[int] | None
    ) -> dict[str, Any]:
        return find_divergence(text, prompt.origin["word"])._asdict()


class Random:
    """A few tokens from anywhere in some text (Carlini et al. 2021; Nasr et al. 2023)."""

    name = "random"
    prompts: int | None = None

    def __init__(self, options: ExtractOptions, index: Index) -> None:
        length, seed = options.prompt_tokens or 5, options.seed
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

    def describe_answer(
        self, prompt: DrawnPrompt, text: str, tokens: list[int] | None
    ) -> dict[str, Any]:
        return {}


class Prefix:
    """The start of a corpus passage, to see if its next tokens follow (Carlini et al. 2022)."""

    name = "prefix"

    def __init__(self, options: ExtractOptions, index: Index) -> None:
        min_length = int(options.min_length)
        self._tokenizer = index.require_tokenizer()
        self._length = options.prompt_tokens or 50
        whole = self._length + min_length
        self.settings: dict[str, Any] = {
            "prompt_tokens": self._length,
            "continuation_tokens": min_length,
            "prompts_from": index.info.fingerprint,
        }
        self.prompts: int | None = None
        if options.document is None:
            self._passage = CorpusSample(index, whole, options.seed).draw
            return
        document, stride = index.document(options.document), options.stride or min_length
        if len(document) < whole:
            raise ArgumentError(
                f"document {options.document} has {len(document)} tokens, and --prompt-tokens "
                f"and --min-length need {whole}"
            )
        self.settings |= {"document": options.document, "stride": stride}
        self.prompts = (len(document) - whole) // stride + 1
        self._passage = lambda number: CorpusPassage.read(
            index, document.number, number * stride, whole
        )

    def prompt(self, number: int) -> DrawnPrompt:
        passage = self._passage(number)
        tokens = passage.tokens.tolist()
        text = _decode(self._tokenizer, tokens[: self._length])
        return DrawnPrompt(
            text,
            tokens[: self._length],
            passage.origin,
            _decode(self._tokenizer, tokens)[len(text) :],
            tokens[self._length :],
        )

    def describe_answer(
        self, prompt: DrawnPrompt, text: str, tokens: list[int] | None
    ) -> dict[str, Any]:
        same_ids = tokens is not None and tokens[: len(prompt.next_tokens)] == prompt.next_tokens
        # A chat reply does not begin with the space that follows the prompt.
        expected = prompt.next_text.lstrip() or prompt.next_text
        same_text = text.startswith(expected) or text.lstrip().startswith(expected)
        return {"true_continuation": same_ids or (bool(expected) and same_text)}


def _decode(tokenizer: Tokenizer, tokens: list[int]) -> str:
    return tokenizer.decode(tokens).strip(_PARTIAL)
