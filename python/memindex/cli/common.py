"""Options and output that the commands share."""

import json
import re
import sys
from typing import Annotated

import typer

IndexOption = Annotated[
    str | None,
    typer.Option(
        "--index",
        metavar="DIR|ADDRESS",
        help="The index. By default $MEMINDEX_INDEX, else ./corpus.memindex.",
        show_default=False,
    ),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON on standard output.")]
ThreadsOption = Annotated[
    int | None, typer.Option(min=1, help="Cores to use. By default all.", show_default=False)
]

GATE_TRIPPED = 3
"""The exit status when a `--fail-above` gate trips."""

# Controls that a terminal would obey, text-direction overrides, and lone surrogates.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Corpus text, file names and the like, with what a terminal would obey shown as escapes."""
    return _UNSAFE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def show(text: str) -> None:
    """Print a result."""
    print(printable(text))


def show_json(value: object) -> None:
    """Print a result as one line of JSON."""
    print(json.dumps(value))


def tell(message: str) -> None:
    """Print a message that is not a result."""
    print(printable(message), file=sys.stderr)
