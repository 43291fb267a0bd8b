"""What the user said about the inputs."""

import os
from collections.abc import Sequence
from typing import NamedTuple


class Layout(NamedTuple):
    """The input options of `check`, under their names there."""

    field: tuple[str, ...] = ()
    prompt_field: str | None = None
    lines: bool = False
    tokenizer: str | None = None
    group_by: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    skip_bad: bool = False

    @classmethod
    def of(
        cls,
        field: str | Sequence[str] | None,
        prompt_field: str | None,
        lines: bool,
        tokenizer: str | None,
        group_by: str | Sequence[str],
        exclude: str | Sequence[str],
        skip_bad: bool,
    ) -> "Layout":
        """An option that can be repeated may be given as one value."""
        fields, groups, patterns = map(_as_tuple, (field, group_by, exclude))
        return cls(fields, prompt_field, lines, tokenizer, groups, patterns, skip_bad)

    def for_control(self) -> "Layout":
        return self._replace(prompt_field=None, group_by=())


def _as_tuple(values: str | Sequence[str] | None) -> tuple[str, ...]:
    several = [values] if isinstance(values, str | os.PathLike) else values or ()
    return tuple(dict.fromkeys(map(os.fspath, several)))
