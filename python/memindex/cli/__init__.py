"""The `memindex` command. Modules here parse options and present results, and do nothing else."""

import gc
import io
import os
import signal
import sys
from importlib import import_module

import click

from memindex import __version__
from memindex.cli.common import tell
from memindex.cli.options import Command
from memindex.errors import ArgumentError, ArgumentTypeError, Error

# Each command is the function of that name in its module. Only the one that runs is imported.
_MODULES = {
    "build": "build",
    "match": "query",
    "count": "query",
    "locate": "query",
    "search": "query_search",
    "trace": "query_search",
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
    "contamination": "contamination",
    "ui": "ui",
    "extract": "extract",
    "score": "score",
    "forget": "forget",
}
_RUN_MODELS = {"extract", "score", "forget"}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> Command | None:
        if cmd_name not in _MODULES:
            return None
        gc.disable()  # importing makes many objects and no garbage
        try:
            module = import_module(f"memindex.cli.{_MODULES[cmd_name]}")
        finally:
            gc.enable()
        return Command(cmd_name, getattr(module, cmd_name))

    def invoke(self, ctx: click.Context) -> None:
        # A scheduler's SIGTERM acts as Ctrl-C does, so that unfinished files are removed.
        handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
        try:
            super().invoke(ctx)
        except KeyboardInterrupt:  # click would exit with 1, as for a failure
            sys.exit(130)
        finally:
            signal.signal(signal.SIGTERM, handler)


@click.group(cls=_Commands, context_settings={"max_content_width": 100})
@click.version_option(__version__, message="memindex %(version)s")
def commands() -> None:
    """Prove, trace and stop verbatim memorization in language models."""


def main() -> None:
    if not _RUN_MODELS.intersection(sys.argv[1:2]):
        # NumPy would start a thread on each core, and they spin for longer than most commands run.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        try:
            commands(prog_name="memindex")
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
