"""Tokens, keys and certificates, which both ends read in the same way."""

import os
import re
from pathlib import Path

from memindex.errors import ArgumentError

FilePath = str | os.PathLike[str]


def read_pem(file: FilePath) -> bytes:
    """A key or certificates."""
    text = _read(file)
    if "-----BEGIN " not in text:
        raise ArgumentError(f"{file} is not a PEM file: it has no -----BEGIN line")
    return text.encode()


def find_token(token: str | None = None, file: FilePath | None = None) -> str | None:
    """The token given, else that of the file, `$MEMINDEX_TOKEN` or `$MEMINDEX_TOKEN_FILE`."""
    origin = "the token"
    if token is None and file is None:
        token, origin = os.environ.get("MEMINDEX_TOKEN") or None, "$MEMINDEX_TOKEN"
        file = os.environ.get("MEMINDEX_TOKEN_FILE") or None
    if token is None:
        if file is None:
            return None
        token, origin = _read(file), os.fspath(file)
    if not re.fullmatch("[!-~]{1,4096}", token := token.strip()):
        raise ArgumentError(f"{origin} must be one word of 1 to 4,096 printable ASCII characters")
    return token


def _read(file: FilePath) -> str:
    try:
        return Path(file).expanduser().read_text(encoding="utf-8-sig")
    except OSError as error:
        raise ArgumentError(f"cannot read {file}: {error.strerror}") from error
    except UnicodeDecodeError:
        raise ArgumentError(f"{file} is not UTF-8 text") from None
