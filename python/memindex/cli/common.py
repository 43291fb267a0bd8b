"""Options and output that the commands share."""

import json
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Annotated, Any, TypeVar

from memindex.base.wording import printable
from memindex.cli.options import Option

_Summary = TypeVar("_Summary", bound=Mapping[str, Any])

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


def show_table(rows: Sequence[Sequence[str]]) -> None:
    """Print aligned columns: names to the left in the first, and figures to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for name, *cells in rows:
        show("  ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]))


def show_json(value: object) -> None:
    """Print a result as one line of JSON."""
    print(json.dumps(value))


def tell(message: str) -> None:
    """Print a message that is not a result."""
    print(printable(message), file=sys.stderr)


def show_result(
    summary: _Summary | None, as_json: bool, show_summary: Callable[[_Summary], None]
) -> None:
    """Print a summary, and then its notes. There is none after one share of a corpus."""
    if summary is None:
        tell("This share is done. After the last, run the command without --task.")
        return
    (show_json if as_json else show_summary)(summary)
    sys.stdout.flush()
    for note in summary["notes"]:
        tell(f"note: {one_line(note)}")
