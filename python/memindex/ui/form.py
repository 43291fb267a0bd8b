"""All that a view depends on, as the fields of its address."""

from collections.abc import Iterable
from typing import Any, NamedTuple, Self

from memindex.errors import ArgumentError
from memindex.index.api import DEFAULT_MIN_LENGTH

_PHRASE_WORDS, _PHRASE_CHARACTERS = 12, 120
"""Unless a view is chosen, a longer text is traced as an answer."""
_MAY_BE_ZERO = {"at", "length", "start", "within"}


class Form(NamedTuple):
    text: str = ""
    view: str = ""
    unmask: bool = False

    # For a phrase.
    words: bool = False
    ignore_case: bool = False
    either: tuple[str, ...] = ()
    also: tuple[str, ...] = ()
    without: tuple[str, ...] = ()
    within: int | None = None
    source: str = ""
    page: int = 1
    only: int | None = None
    """List all the places in one document: this one of those found, counted from 1."""

    # For an answer.
    prompt: str = ""
    min_length: int = DEFAULT_MIN_LENGTH
    exact: bool = False

    # For a document. Places are in tokens.
    document: str = ""
    """Its number or its id."""
    label: str = ""
    """A hash of where it came from, which shows if a commit gave its number to another."""
    at: int = 0
    length: int = 0
    start: int | None = None

    @classmethod
    def of_fields(cls, fields: Iterable[tuple[str, str]]) -> Self:
        """Fields that are empty or unknown are left out."""
        values: dict[str, Any] = {}
        for name, given in fields:
            kind = cls.__annotations__.get(name)
            if not (given and kind):
                continue
            if kind is str:
                values[name] = given
            elif kind is bool:
                values[name] = given not in ("0", "false", "off")
            elif kind == tuple[str, ...]:
                values[name] = (*values.get(name, ()), given)
            else:
                values[name] = _number(name, given)
        return cls(**values)

    def fields(self) -> list[tuple[str, object]]:
        """Those that differ from their defaults."""
        return [
            (name, 1 if one is True else one)
            for name, value in self._asdict().items()
            if value != self._field_defaults[name]
            for one in (value if isinstance(value, tuple) else [value])
        ]

    @property
    def has_conditions(self) -> bool:
        return bool(self.either or self.also or self.without or self.source)

    @property
    def is_phrase(self) -> bool:
        if self.view:
            return self.view == "phrase"
        is_short = len(self.text) <= _PHRASE_CHARACTERS and len(self.text.split()) <= _PHRASE_WORDS
        return self.has_conditions or (is_short and not self.prompt)


def _number(name: str, given: str) -> int:
    least = 0 if name in _MAY_BE_ZERO else 1
    if not (given.isdecimal() and len(given) <= 15 and int(given) >= least):
        raise ArgumentError(f"{name} must be a whole number from {least}, not {given[:40]!r}")
    return int(given)
