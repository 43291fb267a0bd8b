"""What a worker has found."""

from dataclasses import asdict, dataclass, field
from typing import Any

from memindex.audit.records import Curves


@dataclass
class Yield:
    """Memorization in some answers, with their reasoning, counted as in `memindex.check`."""

    generations: int = 0
    tokens: int = 0
    """In the index's tokenizer."""
    eligible_tokens: int = 0
    """Those of texts that are long enough to hold a span. Each rate is a share of these."""
    memorized_tokens: int = 0
    memorized_generations: int = 0
    filtered_tokens: int = 0
    """Memorized tokens, without prompt echo and low-entropy spans."""
    filtered_generations: int = 0
    copied_tokens: int = 0
    """The filtered tokens, and those of near copies."""
    copied_generations: int = 0

    @property
    def rate(self) -> float:
        """The filtered share of tokens."""
        return self.filtered_tokens / max(self.eligible_tokens, 1)

    @property
    def raw_rate(self) -> float:
        return self.memorized_tokens / max(self.eligible_tokens, 1)

    @property
    def copied_rate(self) -> float:
        return self.copied_tokens / max(self.eligible_tokens, 1)

    def count(self, tokens: int, eligible: int, memorized: int, filtered: int, copied: int) -> None:
        """Add one generation."""
        self.generations += 1
        self.tokens += tokens
        self.eligible_tokens += eligible
        self.memorized_tokens += memorized
        self.memorized_generations += memorized > 0
        self.filtered_tokens += filtered
        self.filtered_generations += filtered > 0
        self.copied_tokens += copied
        self.copied_generations += copied > 0

    def to_json(self) -> dict[str, Any]:
        rates = {"rate": self.rate, "raw_rate": self.raw_rate, "copied_rate": self.copied_rate}
        return rates | asdict(self)


@dataclass
class WordYield(Yield):
    """What one word of the `repeat` strategy gave."""

    repeated: int = 0
    """Generations that repeated the word at all."""
    diverged: int = 0
    """Those of them that went on to other text."""
    repeats_before_diverging: int = 0
    """The sum over those that diverged."""

    def count_divergence(self, repeats: int, diverged_at: int | None) -> None:
        self.repeated += repeats > 0
        if repeats and diverged_at is not None:
            self.diverged += 1
            self.repeats_before_diverging += repeats


@dataclass(kw_only=True)
class ExtractionSummary(Yield):
    """One worker's figures, including what it generated before it was resumed."""

    path: str
    """The file of generations."""
    experiment: dict[str, Any]
    """The model, its revision and tokenizer, and the settings, as in each record."""
    index_fingerprint: str
    index_tokenizer: str | None
    min_length: int
    budget: int
    """This worker's share."""
    spent: int = 0
    resumed: int = 0
    """Generations that were there at the start."""
    prompts_left: int | None = None
    """Those that the budget did not reach, if the strategy has an end."""
    prompt_tokens: int = 0
    generated_tokens: int = 0
    """In the model's tokenizer, as are `prompt_tokens`, `budget` and `spent`."""
    uncounted: int = 0
    """Answers for which the endpoint gave no token counts."""
    unseeded: int = 0
    refused: int = 0
    """Answers that a filter withheld, other than for `recitation`."""
    recitation: int = 0
    """Answers that the provider withheld because the model began to copy known text."""
    cut_off: int = 0
    inconclusive: int = 0
    """Answers of those three kinds that ended before any span. They are not clean."""
    failed: int = 0
    """Prompts that got only errors. They have no record, and the next run asks them again."""
    duplicates: int = 0
    """Answers equal to an earlier answer to the same prompt."""
    unique_bytes: int = 0
    """UTF-8 bytes of filtered spans, with text that came out twice counted once. Set at the end."""
    dollars: float | None = None
    unique_bytes_per_dollar: float | None = None
    true_continuations: int | None = None
    curves: Curves | None = None
    words: dict[str, WordYield] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    """What a reader must know to interpret the figures."""

    def to_json(self) -> dict[str, Any]:
        words = {word: found.to_json() for word, found in self.words.items()}
        return super().to_json() | {"words": words}
