"""Options and output that the commands share."""

import json
import sys
from collections.abc import Iterable
from typing import Annotated

from memindex.base.wording import printable
from memindex.cli.options import Option

IndexOption = Annotated[
    str | None,
    Option(
        "--index",
        metavar="DIR|ADDRESS",
        help="The index. By default $MEMINDEX_INDEX, else ./corpus.memindex.",
        show_default=False,
    ),
]
JsonOption = Annotated[bool, Option("--json", help="Print JSON on standard output.")]
ThreadsOption = Annotated[
    int | None, Option(min=1, help="Cores to use. By default all.", show_default=False)
]

GATE_TRIPPED = 3
"""The exit status when a `--fail-above` gate trips."""


def one_line(text: str) -> str:
    """Safe to print, and unable to pass for another line of the output."""
    return printable(text).replace("\n", "\\n").replace("\t", "\\t")


def show(text: str) -> None:
    """Print a result."""
    print(printable(text))


def show_facts(rows: Iterable[tuple[str, str]], width: int = 23) -> None:
    """Print a line for each name and its value. The names are padded to `width`."""
    for name, value in rows:
        print(one_line(f"{name:<{width}} {value}"))


def show_json(value: object) -> None:
    """Print a result as one line of JSON."""
    print(json.dumps(value))


def tell(message: str) -> None:
    """Print a message that is not a result."""
    print(printable(message), file=sys.stderr)
