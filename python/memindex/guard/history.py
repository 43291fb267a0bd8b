"""Where each context's prompt ends, which a logits processor is not told."""

from collections.abc import Sequence
from dataclasses import dataclass

from memindex.base.arrays import Tokens

_REMEMBERED = 1 << 15


@dataclass
class Step:
    """What is known of one context."""

    prompt: int
    """How many of its tokens are the prompt."""
    room_before: int = 0
    """The `room` of the step that it extends."""
    room: int = 0
    """How many more tokens cannot complete a copy, whatever they are."""


class History:
    """A context that is a recent one plus a token continues it. Any other is a prompt.

    Contexts are known by their hash, since beams reorder and drafts are discarded.
    """

    def __init__(self) -> None:
        self._steps: dict[int, Step] = {}
        self._older: dict[int, Step] = {}

    def steps(self, contexts: Sequence[Tokens]) -> list[Step]:
        """For one call. Its rows do not continue each other."""
        steps = list(map(self._follow, contexts))
        if len(self._steps) >= _REMEMBERED:
            self._older, self._steps = self._steps, {}
        for ids, step in zip(contexts, steps, strict=True):
            self._steps[hash(ids.tobytes())] = step
        return steps

    def _follow(self, ids: Tokens) -> Step:
        key = hash(ids[:-1].tobytes())
        earlier = self._steps.get(key) or self._older.get(key)
        return Step(earlier.prompt, earlier.room) if earlier and len(ids) else Step(len(ids))
