"""The choices that decide an audit's figures."""

from dataclasses import dataclass

from memindex.base.arguments import whole_number
from memindex.errors import ArgumentError
from memindex.index.api import DEFAULT_MIN_LENGTH

PLACES_ON_RETRY = 8
"""The places of a seed that are tried when its first leads to no near copy."""

_LEAST = {"min_length": 1, "max_sources": 1, "max_documents": 1, "novelty_sample": 0, "seed": 0}


@dataclass(frozen=True)
class AuditSettings:
    min_length: int = DEFAULT_MIN_LENGTH
    exact: bool = False
    """Look for no near copies."""
    near: bool = False
    """Look for them in every generation, however slow the index is."""
    min_similarity: float = 0.8
    max_sources: int = 10
    """The places of a copy that are listed with it."""
    max_documents: int = 10_000
    """A copy is credited to all its places if it has no more. Counting its documents stops here."""
    novelty_sample: int = 100_000
    seed: int = 0
    one_pass: bool = False
    """There is no index of the corpus, and only the text around copies can be read."""

    def __post_init__(self) -> None:
        for name, least in _LEAST.items():
            option = f"--{name.replace('_', '-')}"
            object.__setattr__(self, name, whole_number(option, getattr(self, name), least))
        if not 0 <= self.min_similarity <= 1:
            raise ArgumentError(f"--min-similarity is from 0 to 1, not {self.min_similarity}")
        if self.exact and (self.near or self.min_similarity != AuditSettings.min_similarity):
            other = "--near" if self.near else "--min-similarity"
            raise ArgumentError(f"--exact leaves out near copies, so {other} would do nothing")

    @property
    def places_for_near(self) -> int:
        """The most places of one seed that the near search reads."""
        return max(2 * self.max_sources, PLACES_ON_RETRY)

    @property
    def has_short_spans(self) -> bool:
        """Whether they are so short that ordinary text has many."""
        return self.min_length < 25
