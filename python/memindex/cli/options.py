"""From the signature of a function to a click command.

Typer does the same, but importing it takes longer than the rest of a query command.
"""

import inspect
from collections.abc import Callable
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

import click

from memindex.base.arguments import Help

_Function = TypeVar("_Function", bound=Callable[..., None])


class Option:
    """In the annotation of a parameter, it makes that an option. By default, one of its name.

    A `list` may be repeated. A `bool` is a switch, and without flags it also has a `--no-` form.
    """

    def __init__(
        self,
        *flags: str,
        help: str,
        metavar: str | None = None,
        min: int | None = None,
        max: int | None = None,
        group: str | None = None,
        show_default: bool | str = True,
    ) -> None:
        self.flags, self.help, self.metavar = flags, help, metavar
        self.min, self.max, self.group, self.show_default = min, max, group, show_default


class Argument(Option):
    """As `Option`, for what is given by position."""


class Command(click.Command):
    """Runs a function, whose docstring is the help."""

    def __init__(self, name: str, function: Callable[..., None]) -> None:
        parameters = inspect.signature(function).parameters.values()
        self._declared: dict[str | None, Option] = {
            p.name: get_args(p.annotation)[1] for p in parameters
        }
        text = inspect.getdoc(function) or ""

        def run(**values: Any) -> None:
            function(**{name: _plain(value) for name, value in values.items()})

        params = list(map(_click_parameter, parameters))
        super().__init__(name, None, run, params, text, short_help=text.partition("\n")[0])

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """With the arguments explained too, and each group under its heading."""
        groups: dict[str, list[tuple[str, str]]] = {"Arguments": [], "Options": []}
        for parameter in self.get_params(ctx):
            own = self._declared.get(parameter.name)
            if isinstance(own, Argument):
                groups["Arguments"].append((parameter.human_readable_name, own.help))
            elif row := parameter.get_help_record(ctx):
                groups.setdefault((own and own.group) or "Options", []).append(row)
        for heading, rows in groups.items():
            if rows:
                with formatter.section(heading):
                    formatter.write_dl(rows)


def _plain(value: object) -> object:
    """click gives a repeated option as a tuple."""
    return list(value) or None if isinstance(value, tuple) else value


def _click_parameter(parameter: inspect.Parameter) -> click.Parameter:
    (kind, own), name = get_args(parameter.annotation), parameter.name
    if get_origin(kind) in (Union, UnionType):
        [kind] = set(get_args(kind)) - {NoneType}
    if repeats := get_origin(kind) is list:
        [kind] = get_args(kind)
    flag, required = name.replace("_", "-"), parameter.default is parameter.empty
    settings: dict[str, Any] = {"required": required, "metavar": own.metavar}
    if not required and not (repeats and parameter.default is None):
        settings["default"] = parameter.default
    if kind is bool:
        flags = own.flags or [f"--{flag}/--no-{flag}"]
        shown = bool(parameter.default)
        return click.Option(
            [name, *flags], is_flag=True, help=own.help, show_default=shown, **settings
        )
    settings["type"] = _click_type(kind, own)
    if isinstance(own, Argument):
        return click.Argument([name], nargs=-1 if repeats else 1, **settings)
    settings |= {"multiple": repeats, "help": own.help, "show_default": own.show_default}
    if kind in (int, float):
        settings["metavar"] = own.metavar or "N"
    return click.Option([name, *(own.flags or [f"--{flag}"])], **settings)


def _click_type(kind: Any, own: Option) -> Any:
    if get_origin(kind) is Literal:
        return click.Choice(get_args(kind))
    if kind is Path:
        return click.Path(readable=False, path_type=Path)
    if own.min is not None or own.max is not None:
        return (click.IntRange if kind is int else click.FloatRange)(own.min, own.max)
    return kind


def with_options(declared: type, *names: str) -> Callable[[_Function], _Function]:
    """Put the fields of a class that have a `Help` in the place of a command's `**options`.

    With `names`, only those fields.
    """
    added = [
        _parameter(name, described, getattr(declared, name, None))
        for name, hint in get_type_hints(declared, include_extras=True).items()
        for described in getattr(hint, "__metadata__", ())
        if name in names or not names
    ]

    def decorate(function: _Function) -> _Function:
        *own, _ = inspect.signature(function).parameters.values()
        function.__signature__ = inspect.Signature([*own, *added])  # type: ignore[attr-defined]
        return function

    return decorate


def _parameter(name: str, described: Help, shown: object) -> inspect.Parameter:
    """`shown` is the default for the help. The value of an option that is not given is None."""
    flags = "--" + name.replace("_", "-"), *described.aliases
    option = Option(
        *flags,
        metavar=described.value,
        help=described.text,
        show_default=shown is not None and shown is not False and str(shown),
        group=described.group,
    )
    kind, default = (described.kind | None, None) if described.value else (bool, False)
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[kind, option]
    )
