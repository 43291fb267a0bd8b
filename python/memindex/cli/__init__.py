"""The `memindex` command. Modules here parse options and present results, and do nothing else."""

import gc
import io
import os
import sys
from importlib import import_module

import typer

from memindex import __version__
from memindex.cli.common import tell
from memindex.errors import ArgumentError, ArgumentTypeError, Error

# Each command is the function of that name in its module. Only the one that runs is imported.
_MODULES = {
    "build": "build",
    "match": "query",
    "count": "query",
    "locate": "query",
    "show": "describe",
    "info": "describe",
    "add": "build",
    "attach": "upkeep",
    "remove": "upkeep",
    "compact": "upkeep",
    "verify": "upkeep",
    "account": "upkeep",
    "serve": "serve",
    "token": "serve",
    "check": "check",
    "ui": "ui",
    "extract": "extract",
    "forget": "forget",
}
_RUN_MODELS = {"extract", "forget"}


def _root(version: bool = typer.Option(False, "--version", help="Print the version.")) -> None:
    """Prove, trace and stop verbatim memorization in language models."""
    if version:
        print(f"memindex {__version__}")
        raise typer.Exit


def _app(arguments: list[str]) -> typer.Typer:
    app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
    app.callback(invoke_without_command=True)(_root)
    for name in [first for first in arguments[:1] if first in _MODULES] or _MODULES:
        app.command(name)(getattr(import_module(f"memindex.cli.{_MODULES[name]}"), name))
    return app


def main() -> None:
    if not _RUN_MODELS.intersection(sys.argv[1:2]):
        # NumPy would start a thread on each core, and they spin for longer than most commands run.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        try:
            _app(sys.argv[1:])(prog_name="memindex")
        finally:
            sys.stdout.flush()  # here, so that a failure is handled below
    except BrokenPipeError:
        # The reader has left, as `head` does. Python would complain again when it flushes.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except (Error, OSError) as error:
        tell(f"memindex: {error}")
        sys.exit(2 if isinstance(error, ArgumentError | ArgumentTypeError) else 1)
    except MemoryError:
        tell("memindex: the system refused more memory")
        sys.exit(1)
    finally:
        gc.freeze()  # or leaving would first walk every object
