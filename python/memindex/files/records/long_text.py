"""JSON values too long to hold: their long strings wait in a temporary file."""

import codecs
import json
import re
import tempfile
from collections.abc import Iterable, Iterator
from typing import IO, Any

LONG_STRING = 1 << 20

_STRING_BODY = re.compile(rb'[^"\\]*+(?:\\.[^"\\]*+)*+', re.DOTALL)
_SHORT_STRINGS = re.compile(rb'(?:[^"]++|"%s")*+' % _STRING_BODY.pattern, re.DOTALL)
_OPEN_ESCAPE = re.compile(r"(?:\\u[dD][89abAB]..)?(?:\\(?:u.{0,3})?)?\Z", re.DOTALL)
_PLACEHOLDER = "\0long text"


class LongText:
    """A string that is read in pieces."""

    def __init__(self) -> None:
        self._spool: IO[str] = tempfile.TemporaryFile(  # noqa: SIM115
            "w+", encoding="utf-8", errors="surrogatepass", newline=""
        )
        self._decoder = codecs.getincrementaldecoder("utf-8")()
        self._held = ""

    def __del__(self) -> None:
        self._spool.close()

    def __iter__(self) -> Iterator[str]:
        self._spool.seek(0)
        while piece := self._spool.read(LONG_STRING):
            yield piece

    def __str__(self) -> str:
        return next(iter(self), "")

    def add_escaped(self, data: bytes, last: bool) -> None:
        """Append more of the inside of a JSON string."""
        text = self._held + self._decoder.decode(data, last)
        end = len(text) if last else _before_open_escape(text)
        self._spool.write(json.loads(f'"{text[:end]}"', strict=False))
        self._held = text[end:]


def lift_long_strings(chunks: Iterable[bytes]) -> tuple[bytes, list[LongText]]:
    """JSON text with a placeholder for each long string, and those strings.

    A `ValueError` if one of them is malformed or never closed.
    """
    outline = bytearray()
    lifted: list[LongText] = []
    current: LongText | None = None
    data = b""
    for chunk in chunks:
        data += chunk
        while data:
            if current is None:
                end = _match_end(_SHORT_STRINGS, data)
                outline += data[:end]
                data = data[end:]
                if len(data) < LONG_STRING:
                    break
                outline += b"{%s:%d}" % (json.dumps(_PLACEHOLDER).encode(), len(lifted))
                lifted.append(current := LongText())
                data = data[1:]
            end = _match_end(_STRING_BODY, data)
            closed = data[end : end + 1] == b'"'
            current.add_escaped(data[:end], last=closed)
            data = data[end + closed :]
            if not closed:
                break
            current = None
    if current is not None:
        raise ValueError("a string is never closed")
    return bytes(outline + data), lifted


def restore(value: Any, lifted: list[LongText]) -> Any:
    """A parsed outline with the strings in place of their placeholders."""
    if isinstance(value, dict):
        if _PLACEHOLDER in value:
            return lifted[value[_PLACEHOLDER]]
        return {key: restore(inner, lifted) for key, inner in value.items()}
    return [restore(inner, lifted) for inner in value] if isinstance(value, list) else value


def _match_end(pattern: re.Pattern[bytes], data: bytes) -> int:
    match = pattern.match(data)
    return match.end() if match else 0


def _before_open_escape(text: str) -> int:
    """Where to cut so that no escape, or pair of escaped surrogates, is divided."""
    start = max(0, len(text) - 12)
    while match := _OPEN_ESCAPE.search(text, start):
        before = text[: match.start()]
        if not match.group() or (len(before) - len(before.rstrip("\\"))) % 2 == 0:
            return match.start()
        start = match.start() + 1  # that backslash was itself escaped
    return len(text)
