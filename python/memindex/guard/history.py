"""Where each context's prompt ends, which a logits processor is not told."""

from collections.abc import Sequence
from dataclasses import dataclass

from memindex.base.arrays import Tokens

_REMEMBERED = 1 << 15


@dataclass
class ContextState:
    """What is known of one context."""

    prompt: int
    """How many of its tokens are the prompt."""
    room_before: int = 0
    """The `room` of the context that it extends."""
    room: int = 0
    """How many more tokens cannot complete a copy, whatever they are."""


class History:
    """A context that is a recent one plus a token continues it. Any other is a prompt.

    Contexts are known by their hash, since beams reorder and drafts are discarded.
    """

    def __init__(self) -> None:
        self._states: dict[int, ContextState] = {}
        self._older: dict[int, ContextState] = {}

    def states(self, contexts: Sequence[Tokens]) -> list[ContextState]:
        """For one call. Its rows do not continue each other."""
        states = list(map(self._follow, contexts))
        if len(self._states) >= _REMEMBERED:
            self._older, self._states = self._states, {}
        for ids, state in zip(contexts, states, strict=True):
            self._states[hash(ids.tobytes())] = state
        return states

    def _follow(self, ids: Tokens) -> ContextState:
        key = hash(ids[:-1].tobytes())
        earlier = self._states.get(key) or self._older.get(key)
        if earlier and len(ids):
            return ContextState(earlier.prompt, earlier.room)
        return ContextState(len(ids))
