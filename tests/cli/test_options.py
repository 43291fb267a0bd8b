"""A function's signature as a command line."""

from pathlib import Path
from typing import Annotated, Literal

import click
import pytest

from memindex.cli.options import Argument, Command, Option


def parsed(*arguments):
    given = {}

    def function(
        words: Annotated[list[str] | None, Argument(help="")] = None,
        field: Annotated[list[str] | None, Option(help="")] = None,
        min_length: Annotated[int, Option(min=1, help="")] = 50,
        out: Annotated[Path | None, Option(help="")] = None,
        kind: Annotated[Literal["a", "b"], Option(help="")] = "a",
        chat: Annotated[bool | None, Option(help="")] = None,
        as_json: Annotated[bool, Option("--json", help="")] = False,
    ):
        given.update(locals())

    Command("test", function).main(arguments, standalone_mode=False)
    del given["given"]
    return given


def test_defaults_and_given_values():
    unset = dict.fromkeys(["words", "field", "out", "chat"])
    assert parsed() == unset | {"min_length": 50, "kind": "a", "as_json": False}
    line = "x --field -a y --field=b --min-length 7 --out o --kind b --no-chat --json -- -z"
    assert parsed(*line.split()) == {
        "words": ["x", "y", "-z"],
        "field": ["-a", "b"],
        "min_length": 7,
        "out": Path("o"),
        "kind": "b",
        "chat": False,
        "as_json": True,
    }


@pytest.mark.parametrize("line", ["--min-length 0", "--min-length x", "--kind c", "--no-json"])
def test_a_bad_option_is_named(line):
    with pytest.raises(click.UsageError) as raised:
        parsed(*line.split())
    assert line.split()[0] in raised.value.format_message()
