"""The options of every command whose workers prompt a model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any

from memindex.base.arguments import Help, parse_share, whole_number
from memindex.errors import ArgumentError
from memindex.models.model import token_count
from memindex.models.pretrained import ModelOptions


@dataclass(frozen=True, kw_only=True)
class PromptingOptions(ModelOptions):
    seed: Annotated[int, Help("Decides all that is drawn at random.", "N", int)] = 0
    task: Annotated[tuple[int, int] | str, Help("Be worker I of N, from 0.", "I/N")] = "0/1"

    def __post_init__(self) -> None:
        super().__post_init__()
        whole_number("--seed", self.seed, 0)
        _ = self.share  # This checks `task`.

    @property
    def share(self) -> tuple[int, int]:
        """This worker's number, and the number of workers."""
        return parse_share(self.task, "--task")


def token_counts(option: str, value: int | Sequence[int] | str) -> list[int]:
    """Distinct lengths in ascending order, from one, several, or text such as `10,50`."""
    given: Any = value if isinstance(value, Sequence) else [value]
    if isinstance(value, str):
        try:
            given = [int(part) for part in value.replace(",", " ").split()]
        except ValueError:
            given = []
    if not given:
        raise ArgumentError(f"{option} is a number, or several such as 10,50, not {value!r}")
    return sorted({token_count(option, count) for count in given})
