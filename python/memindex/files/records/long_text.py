"""JSON strings too long to hold, which wait in a temporary file."""

import json
import tempfile
from collections.abc import Iterator
from typing import Any

LONG_STRING = 1 << 20


class LongText:
    """A string that is read in pieces."""

    def __init__(self) -> None:
        self._spool = tempfile.TemporaryFile(  # noqa: SIM115
            "w+", encoding="utf-8", errors="surrogatepass", newline=""
        )
        self.error: ValueError | None = None

    def __del__(self) -> None:
        self._spool.close()

    def __iter__(self) -> Iterator[str]:
        self._spool.seek(0)
        while piece := self._spool.read(LONG_STRING):
            yield piece

    def __str__(self) -> str:
        return next(iter(self), "")

    def add_escaped(self, piece: bytes) -> None:
        """Append more of the inside of a JSON string."""
        try:
            self._spool.write(json.loads(f'"{piece.decode()}"', strict=False))
        except ValueError as error:
            self.error = error


def restore(value: Any, texts: dict[str, LongText]) -> Any:
    """A parsed record with these texts in place of the strings that name them."""
    if isinstance(value, dict):
        return {key: restore(inner, texts) for key, inner in value.items()}
    if isinstance(value, list):
        return [restore(inner, texts) for inner in value]
    return texts.get(value, value) if isinstance(value, str) else value
