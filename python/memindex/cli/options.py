"""Giving a command the options that a lower layer declares."""

import inspect
from collections.abc import Callable
from typing import Annotated, TypeVar, get_type_hints

import typer

from memindex.base.arguments import Help

_Command = TypeVar("_Command", bound=Callable[..., None])


def with_options(declared: type, *names: str) -> Callable[[_Command], _Command]:
    """Put the fields of a class that have a `Help` in the place of a command's `**options`.

    With `names`, only those fields.
    """
    added = [
        _parameter(name, described, getattr(declared, name, None))
        for name, hint in get_type_hints(declared, include_extras=True).items()
        for described in getattr(hint, "__metadata__", ())
        if name in names or not names
    ]

    def decorate(command: _Command) -> _Command:
        *own, _ = inspect.signature(command).parameters.values()
        command.__signature__ = inspect.Signature([*own, *added])  # type: ignore[attr-defined]
        return command

    return decorate


def _parameter(name: str, described: Help, shown: object) -> inspect.Parameter:
    """`shown` is the default for the help. The value of an option that is not given is None."""
    flags = "--" + name.replace("_", "-"), *described.aliases
    option = typer.Option(
        *flags,
        metavar=described.value,
        help=described.text,
        show_default=shown is not None and shown is not False and str(shown),
        rich_help_panel=described.group,
    )
    kind, default = (described.kind | None, None) if described.value else (bool, False)
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[kind, option]
    )
