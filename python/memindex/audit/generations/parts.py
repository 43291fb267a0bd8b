"""What is found in one record, and the ways in which a record can give nothing."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, TypeAlias, TypeGuard

from memindex.audit.generations.generation import EarlierTurns
from memindex.base.losses import Reason

ANSWER, REASONING, TOOL_CALL, REFUSAL = "answer", "reasoning", "tool_call", "refusal"
WITHHELD, FAILED = "withheld", "failed"
RECITATION = "recitation"
"""Withheld, and by a filter against copied text. Only the account tells it from `WITHHELD`."""

LONG_TEXT = 200
"""In bytes: about the 50 tokens of a span."""
SURELY_SHORT = LONG_TEXT // 4
"""In characters."""

Record: TypeAlias = Mapping[Any, Any]
RawPrompt: TypeAlias = list[str] | list[int] | EarlierTurns | None

_WITHHELD = re.compile(
    "refus|content_?filter|content_policy|safety|block|prohibited|spii|withheld|guardrail"
)
_FAILED = re.compile("error|cut_off|abort|fail|cancel|expired|malformed|timeout|unexpected|^other$")
_ENCODED = re.compile(r"(data:[\w/.+;=-]*,|https?://\S*)?[\w+/=.-]*", re.ASCII)


class UnreadableError(Exception):
    """A record should hold a generation, and none can be read from it."""

    def __init__(self, detail: str, reason: Reason = Reason.MALFORMED) -> None:
        super().__init__(detail)
        self.reason = reason


class AmbiguousError(Exception):
    """A record could be read in several ways, and so could the others of its file."""


class NoGenerationError(Exception):
    """A sound record holds no generation. The message says why, in the same words each time."""


class Part(NamedTuple):
    """Something that the model wrote. It has text or ids, or both."""

    text: str | None
    ids: Any
    prompt: RawPrompt
    kind: str = ANSWER
    outcome: str | None = None


class Found:
    """The parts of one record. A path names a field, as `--field` takes it."""

    __slots__ = ("parts", "paths", "stopped", "unread")

    def __init__(self) -> None:
        self.parts: list[Part] = []
        self.stopped: list[tuple[str, bool]] = []
        """For each withheld or failed answer: which it is, and whether it has any part."""
        self.paths: dict[str, None] = {}
        """Where the parts are."""
        self.unread: list[tuple[str, Any]] = []
        """The path and the value of each field that is neither output nor prompt."""

    def mark(self) -> tuple[int, int]:
        return len(self.parts), len(self.stopped)

    def stop(self, outcome: str | None, since: tuple[int, int]) -> None:
        """Give the outcome to the last answer that was found after this `mark`."""
        if outcome is None or len(self.stopped) > since[1]:
            return
        parts = self.parts
        self.stopped.append((outcome, len(parts) > since[0]))
        for at in range(since[0], len(parts)):
            if parts[at].prompt is parts[-1].prompt:
                parts[at] = parts[at]._replace(outcome=verdict_of(outcome))

    def unread_text(self) -> list[str]:
        """The paths of long texts that no part, and no part's prompt, holds."""
        paths: dict[str, None] = {}
        known = None
        for outer, value in self.unread:
            for path, text in texts_in(value, outer):
                if path not in paths and is_long(text):
                    known = known or "\n".join(self._texts())
                    if text.strip() not in known:
                        paths[path] = None
        return list(paths)

    def _texts(self) -> Iterator[str]:
        yield from (part.text for part in self.parts if part.text)
        prompts = (part.prompt for part in self.parts)
        lists = (p.turns if isinstance(p, EarlierTurns) else p or [] for p in prompts)
        for prompt in {id(prompt): prompt for prompt in lists}.values():
            yield from (text for text in prompt if isinstance(text, str))


def outcome_of(finish: Any) -> str | None:
    """What the reason for which a model stopped says of its answer."""
    if isinstance(finish, Mapping):
        finish = finish.get("reason") or finish.get("type")
    if not isinstance(finish, str) or finish in ("stop", "length"):
        return None
    finish = finish.lower()
    if RECITATION in finish:
        return RECITATION
    return WITHHELD if _WITHHELD.search(finish) else FAILED if _FAILED.search(finish) else None


def verdict_of(outcome: str) -> str:
    return WITHHELD if outcome == RECITATION else outcome


def is_long(text: str) -> bool:
    """Whether it could hold a span. Signatures, addresses and images in base64 could not."""
    if len(text) < SURELY_SHORT or len(text[:LONG_TEXT].encode(errors="replace")) < LONG_TEXT:
        return False
    return not _ENCODED.fullmatch(text)


def texts_in(value: Any, path: str = "") -> Iterator[tuple[str, str]]:
    """Each string in a value, with its path. A path passes through a list without naming it."""
    if isinstance(value, str):
        yield path, value
    elif isinstance(value, list | tuple):
        if value and not isinstance(value[0], int | float):
            for inner in value:
                yield from texts_in(inner, path)
    elif is_record(value):
        for key, inner in value.items():
            yield from texts_in(inner, inside(path, key))


def inside(path: str, key: Any) -> str:
    return f"{path}.{key}" if path else str(key)


def is_record(value: Any) -> TypeGuard[Mapping[Any, Any]]:
    return type(value) is dict or isinstance(value, Mapping)
