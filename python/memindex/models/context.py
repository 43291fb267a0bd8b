"""Did the server's context hold the whole prompt, and the answer?

Ollama, and llama.cpp with context shift, drop part of a prompt that is too long, and reply as
usual. But they count only the tokens that they kept. So the prompt is sent again, with filler as
long as the answer. If the count grows by that much, all of it was held.
"""

from collections.abc import Callable

from memindex.models.model import Completion, ModelRequest

_FILLER = " a"
"""One token in any vocabulary, or more."""

_LEAST_FILLER = 8
_MERGED_AT_EDGES = 2


class ContextCheck:
    """`count` asks the server how many tokens it reads of a request."""

    def __init__(self, count: Callable[[ModelRequest], int]) -> None:
        self._count = count
        self._held = 0
        """The context is known to be at least this long."""

    def was_whole(self, request: ModelRequest, answer: Completion) -> bool:
        asked = answer.prompt_tokens or self._count(request)
        filler = max(answer.generated_tokens or 0, _LEAST_FILLER)
        turns = [*request.earlier, {"role": "user", "content": request.text}]
        # Whole turns are dropped from the start, but never the last, or a system prompt.
        first = next(n for n, turn in enumerate(turns) if turn["role"] != "system")
        # Of a single turn, the servers keep enough to fill half of the context.
        if first == len(turns) - 1 and asked + max(asked, filler) < self._held:
            return True
        turns[first] = turns[first] | {"content": turns[first]["content"] + _FILLER * filler}
        longer = self._count(request._replace(text=turns[-1]["content"], earlier=turns[:-1]))
        self._held = max(self._held, longer)
        return longer >= asked + filler - _MERGED_AT_EDGES
