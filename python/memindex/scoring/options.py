"""The options of `score`. Python and the command line both take them from here."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any

from memindex.base.arguments import Help, whole_number
from memindex.errors import ArgumentError
from memindex.index.opening import Location
from memindex.models.model import Sampling, token_count
from memindex.prompting.options import PromptingOptions, token_counts

USUAL_PROMPT_TOKENS = 50
MOST_PASSAGES = 2_000_000
"""All are held in memory, at about 3 KB each."""

_passages, _decoding, _membership = (
    partial(Help, group=group) for group in ("Passages", "Decoding", "Membership")
)


@dataclass(frozen=True, kw_only=True)
class ScoreOptions(PromptingOptions):
    out: Annotated[Location, Help("The folder of results.", "DIR")] = "scores"
    thresholds: Annotated[
        Sequence[float] | str, Help("Give the share that is this likely or more.", "P,P")
    ] = "0.0001,0.01,0.1,0.5"
    unmask: Annotated[bool, Help("Show emails, phone numbers and keys in the report.")] = False

    passages: Annotated[
        Location | None, _passages("Rows with prefix and suffix, or with text.", "FILE")
    ] = None
    document: Annotated[
        int | Location | None, _passages("Walk through one of the index, or a file.", "N|FILE")
    ] = None
    sample: Annotated[int | None, _passages("Draw this many from the corpus.", "N", int)] = None
    prompt_tokens: Annotated[
        int | Sequence[int] | str | None,
        _passages("Of a prefix. By default 50, or all of a given one.", "N,N"),
    ] = None
    suffix_tokens: Annotated[int, _passages("Of a suffix cut from a text.", "N", int)] = 50
    stride: Annotated[
        int | None, _passages("Between a document's windows. By default 10.", "TOKENS", int)
    ] = None
    by_duplicates: Annotated[bool, _passages("Draw evenly across how often they occur.")] = False

    temperature: Annotated[float, _decoding("0 is greedy.", "T", float)] = 1.0
    top_k: Annotated[int, _decoding("Keep the K likeliest tokens. 0 keeps all.", "K", int)] = 40
    top_p: Annotated[float | None, _decoding("Keep this much probability.", "P", float)] = None

    membership: Annotated[bool, _membership("Add loss, zlib, Min-K% and Min-K%++.")] = False
    control: Annotated[
        Location | None, _membership("Unseen passages, to rank those scores against.", "FILE")
    ] = None
    min_k: Annotated[float, _membership("The share of tokens in Min-K%.", "K", float)] = 0.2

    def __post_init__(self) -> None:
        super().__post_init__()
        if [self.passages, self.document, self.sample].count(None) != 2:
            raise ArgumentError("give one of --passages, --document and --sample")
        if self.sample is None and self.by_duplicates:
            raise ArgumentError("--by-duplicates is for --sample")
        if self.sample is not None and whole_number("--sample", self.sample, 1) > MOST_PASSAGES:
            raise ArgumentError(f"--sample must be at most {MOST_PASSAGES:,}")
        token_count("--suffix-tokens", self.suffix_tokens)
        if self.stride is not None:
            if self.document is None:
                raise ArgumentError("--stride is for --document")
            if whole_number("--stride", self.stride, 1) > self.suffix_tokens:
                raise ArgumentError("a --stride over --suffix-tokens would leave text unscored")
        if not 0 < self.min_k <= 1:
            raise ArgumentError(f"--min-k is a share above 0 and at most 1, not {self.min_k}")
        # Each of these checks its option.
        _ = self.sampling, self.prompt_lengths, self.probabilities

    @property
    def file(self) -> Location | None:
        """That of the passages or the document. None if they come from the index."""
        return self.document if isinstance(self.document, str | os.PathLike) else self.passages

    @property
    def sampling(self) -> Sampling:
        return Sampling(self.suffix_tokens, float(self.temperature), self.top_k, self.top_p)

    @property
    def prompt_lengths(self) -> list[int]:
        given = USUAL_PROMPT_TOKENS if self.prompt_tokens is None else self.prompt_tokens
        return token_counts("--prompt-tokens", given)

    @property
    def probabilities(self) -> list[float]:
        """The thresholds, ascending."""
        given: Any = self.thresholds
        try:
            values = sorted(set(map(float, given.split(",") if isinstance(given, str) else given)))
        except (TypeError, ValueError):
            values = []
        if not values or not all(0 < value <= 1 for value in values):
            raise ArgumentError("--thresholds are above 0 and at most 1, such as 0.01,0.5")
        return values

    @property
    def membership_share(self) -> float | None:
        """The K of Min-K%, or None if no membership scores are wanted."""
        return float(self.min_k) if self.membership or self.control is not None else None
