"""What a server refuses to go past. It tells its clients, who split their work to fit."""

from dataclasses import dataclass

import numpy as np

from memindex._core import Batch
from memindex.errors import ArgumentError
from memindex.service.errors import AnswerTooLargeError


@dataclass(frozen=True)
class Limits:
    """The fields are those of the `Limits` message."""

    message_bytes: int = 16 << 20
    query_tokens: int = 4_000_000  # at 4 bytes each, these fit one message
    queries: int = 1 << 20
    rows: int = 4_000_000
    queued_bytes: int = 512 << 20
    calls: int = 2048

    def check_rows(self, rows: int, what: str, advice: str) -> None:
        if rows > self.rows:
            raise AnswerTooLargeError(
                f"the answer has over {self.rows:,} {what}, the most that a server gives at once: "
                f"{advice}"
            )


def check_lengths(batch: Batch, *limits: int | None) -> None:
    """Refuse a query of more tokens than the least of the limits that are set."""
    most = min(filter(None, limits), default=batch.size)
    if batch.size > most and (lengths := np.diff(batch.offsets)).max() > most:
        number = int(np.argmax(lengths > most))
        raise ArgumentError(
            f"query {number} has {lengths[number]:,} tokens, and the limit is {most:,}"
        )
