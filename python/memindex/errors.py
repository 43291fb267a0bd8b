"""Every error that memindex raises on purpose derives from `Error`."""

from importlib import import_module
from types import ModuleType


class Error(Exception):
    """A failure whose message names the cause and is fit to show to a user."""


class ArgumentError(Error, ValueError):
    """An argument has a value that cannot be used."""


class ArgumentTypeError(Error, TypeError):
    """An argument has the wrong type."""


class InputError(Error):
    """An input file cannot be read whole, or can be read in more than one way."""


class IndexNotFoundError(Error):
    """There is no committed index at the given place."""


class DamagedIndexError(Error):
    """A file of the index is missing, truncated or fails a check."""


class StorageError(Error):
    """The operating system refused a read, a write or an allocation."""


class CancelledError(Error):
    """The work was cancelled or passed its deadline."""


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install the extra that provides it."""
    try:
        return import_module(module)
    except ImportError as error:
        # The name on PyPI is not ours, so `pip install memindex[extra]` must never be suggested.
        raise Error(
            f"this needs {module}: run `pip install '.[{extra}]'` in a clone of memindex, or "
            f"`pip install 'memindex[{extra}] @ git+URL'` with the URL of its repository"
        ) from error
