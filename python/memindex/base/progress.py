"""How long-running work reports on itself."""

import logging
from enum import StrEnum

_log = logging.getLogger("memindex")


class Stage(StrEnum):
    READING = "Reading"
    SORTING = "Sorting"
    MERGING = "Merging"
    SEARCHING = "Searching"
    CHECKING = "Checking"
    GENERATING = "Generating"
    SCORING = "Scoring"


class Progress:
    """Sends messages to the `memindex` logger, and ignores counts. Any thread may call it."""

    def note(self, message: str) -> None:
        _log.info("%s", message)

    def warn(self, message: str) -> None:
        _log.warning("%s", message)

    def begin(self, stage: Stage, tokens: int | None, done: int = 0) -> None:
        """A stage of about that many tokens starts. `None` means that the number is unknown."""

    def advance(self, stage: Stage, tokens: int) -> None:
        """That many more are done."""

    def remark(self, stage: Stage, text: str) -> None:
        """A few words to show beside the count, in place of the previous ones."""

    def end(self, stage: Stage) -> None:
        """The stage is complete."""
