"""JSON records with true row numbers: JSON Lines, one array, or pretty-printed objects."""

import codecs
import io
import json
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import Any, BinaryIO

import orjson

from memindex import _core
from memindex.corpus.files import File, reading
from memindex.corpus.files.compression import open_decompressed
from memindex.corpus.files.plain_text import NOT_UTF8
from memindex.corpus.losses import OnBad, stop_at_bad_row
from memindex.corpus.records.long_text import lift_long_strings, restore
from memindex.errors import InputError
from memindex.text.folding import repair

JSON_SUFFIXES = (".json", ".jsonl", ".ndjson", ".jsonlines", ".ldjson")
LONG_LINE = 1 << 22
LONGEST_VALUE = 1 << 28
"""In characters, for a record that is not on a line of its own and so must be held whole."""

_CHUNK = 1 << 20
_ARRAY_OF_RECORDS = re.compile(rb'\s*\[\s*[\[{"\]]')
_FIRST_KEY = re.compile(rb'(\xef\xbb\xbf)?[\s\[]*+\{\s*+"[^"\n]*+"\s*+:')
_BETWEEN_VALUES = re.compile(r"[\s,\ufeff]*")
_LENIENT = json.JSONDecoder(strict=False)


def json_records(file: File, on_bad: OnBad | None = None) -> Iterator[tuple[int, Any]]:
    """Each record with its row: its line in JSON Lines, and otherwise its position, from 0."""
    with open_decompressed(file) as stream:
        lines = is_json_lines(stream.read(_CHUNK))
    with open_decompressed(file) as stream:
        if lines:
            yield from line_records(stream, file.name, on_bad or stop_at_bad_row(file.name))
        else:
            yield from value_records(stream, file.name)


def starts_with_record(head: bytes) -> bool:
    """Whether a file that starts this way is JSON objects, whatever its name."""
    return _FIRST_KEY.match(head) is not None


def is_json_lines(head: bytes) -> bool:
    """Whether a file that starts this way has a record a line."""
    head = head.removeprefix(codecs.BOM_UTF8).strip()
    lines = [line.rstrip() for line in head.split(b"\n", 8)[:8]]
    if _ARRAY_OF_RECORDS.match(head) or b"}\r{" in lines[0]:
        return False
    # The first line may be the damaged one. A pretty-printer indents any whole record inside.
    whole = (line for line in lines if line[:1] + line[-1:] in (b"{}", b'""', b"[]"))
    return len(lines) == 1 or any(whole)


def line_records(
    stream: BinaryIO,
    name: str,
    on_bad: OnBad,
    *,
    first_row: int = 0,
    size: int | None = None,
    parse: Callable[[bytes], Any] = orjson.loads,
    spool: bool = False,
) -> Iterator[tuple[int, Any]]:
    """The records in the next `size` bytes. With `spool`, huge strings come as `LongText`."""
    row = first_row
    rest = float("inf") if size is None else size
    try:
        with reading(name):
            while rest > 0 and (line := stream.readline(LONG_LINE if spool else -1)):
                rest -= len(line)
                try:
                    if len(line) == LONG_LINE and spool and not line.endswith(b"\n"):
                        tail = _RestOfLine(stream)
                        try:
                            outline, lifted = lift_long_strings(chain([line], tail))
                        finally:
                            rest -= tail.finish()
                        value = _parse(outline, parse)
                        value = restore(value, lifted) if lifted else value
                    else:
                        value = _parse(line, parse)
                except (ValueError, RecursionError) as error:
                    if line.removeprefix(codecs.BOM_UTF8).strip(b" \t\r\n\x1a"):
                        on_bad(row, f"line {row + 1} {_complaint(error)}")
                else:
                    yield row, value
                row += 1
    except InputError as error:
        if str(error).startswith(f"{name}, row "):
            raise
        raise InputError(f"{error} (at row {row})") from error


def value_records(stream: BinaryIO, name: str) -> Iterator[tuple[int, Any]]:
    """The elements of arrays, or values that follow each other, without reading all of them."""
    text = io.TextIOWrapper(stream, encoding="utf-8-sig", newline="")
    buffer, at, row = "", 0, 0
    in_array = at_end = False
    while True:
        at = _BETWEEN_VALUES.match(buffer, at).end()  # type: ignore[union-attr]
        try:
            if buffer[at : at + 1] == ("]" if in_array else "["):
                in_array, at = not in_array, at + 1
                continue
            try:
                value, end = _LENIENT.raw_decode(buffer, at)
                if end < len(buffer) or at_end:  # a number at the buffer's end may go on
                    yield row, _repair(value) if _has_surrogate_escape(buffer, at, end) else value
                    at, row = end, row + 1
                    continue
            except json.JSONDecodeError as error:
                if at_end and at == len(buffer) and not in_array:
                    return
                cut_short = error.pos > len(buffer) - 16 or error.msg.startswith("Unterminated")
                if at_end or not cut_short:
                    raise
            if len(buffer) - at > LONGEST_VALUE:
                raise InputError(f"{name}, row {row}: a record this long must be in JSON Lines")
            more = text.read(max(_CHUNK, len(buffer) - at))
            buffer, at, at_end = buffer[at:] + more, 0, not more
        except (ValueError, RecursionError) as error:
            raise InputError(f"{name}, row {row} (counting from 0) {_complaint(error)}") from error


def id_parser(keys: Sequence[str]) -> Callable[[bytes], Any]:
    """A `parse` for `line_records` that gives these fields' lists of ids as arrays, quickly."""
    encoded = [key.encode() for key in keys]

    def parse(line: bytes) -> Any:
        outline, lists = _core.corpus.lift_ids(line, encoded)
        record = orjson.loads(outline)
        for key, ids in zip(keys, lists, strict=True):
            if ids is not None:
                record[key] = ids
        return record

    return parse


class _RestOfLine:
    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream
        self._size = 0
        self._done = False

    def __iter__(self) -> Iterator[bytes]:
        while not self._done:
            self._done = True  # and it stays so if the stream fails
            chunk = self._stream.readline(_CHUNK)
            self._size += len(chunk)
            self._done = not chunk or chunk.endswith(b"\n")
            yield chunk

    def finish(self) -> int:
        """Move to the next line, and give the bytes passed."""
        for _ in self:
            pass
        return self._size


def _parse(line: bytes, parse: Callable[[bytes], Any]) -> Any:
    try:
        return parse(line)
    except ValueError:
        # Python's own writer emits NaN and lone surrogates, and `cat` leaves a BOM in mid-file.
        return _repair(_LENIENT.decode(line.decode("utf-8-sig")))


def _has_surrogate_escape(text: str, start: int, stop: int) -> bool:
    return text.find("\\ud", start, stop) >= 0 or text.find("\\uD", start, stop) >= 0


def _repair(value: Any) -> Any:
    if isinstance(value, str):
        return repair(value)
    if isinstance(value, dict):
        return {_repair(key): _repair(inner) for key, inner in value.items()}
    return [_repair(inner) for inner in value] if isinstance(value, list) else value


def _complaint(error: Exception) -> str:
    if isinstance(error, UnicodeDecodeError):
        return NOT_UTF8
    if isinstance(error, RecursionError):
        return "is nested too deeply"
    return f"is not valid JSON: {error.msg if isinstance(error, json.JSONDecodeError) else error}"
