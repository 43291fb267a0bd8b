"""What every reader yields and every shard writer takes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from memindex.arrays import Ints


@dataclass(frozen=True)
class DocumentBatch:
    """Consecutive documents of one source: number i is `tokens[offsets[i]:offsets[i + 1]]`.

    A batch has a bounded size, so a long document arrives in several.
    """

    tokens: NDArray[np.integer[Any]]
    offsets: Ints
    source: str
    rows: Ints
    ids: list[str | None] | None = None
    metadata: list[bytes | None] | None = None
    """A JSON object for each document."""
    continues: bool = False
    """The first document is the rest, or more, of the previous batch's last, with its label."""
