"""JSON records with true row numbers: JSON Lines, one array, or pretty-printed objects."""

import codecs
import io
import json
import math
import re
from collections import deque
from collections.abc import Iterator, Sequence
from itertools import chain, repeat
from typing import Any, BinaryIO, cast

import orjson

from memindex import _core
from memindex.errors import InputError
from memindex.files import File, reading
from memindex.files.compression import open_decompressed
from memindex.files.losses import OnBad, stop_at_bad_row
from memindex.files.plain_text import NOT_UTF8
from memindex.files.records.long_text import lift_long_strings, restore
from memindex.text.folding import repair

JSON_SUFFIXES = (".json", ".jsonl", ".ndjson", ".jsonlines", ".ldjson")
LONG_LINE = 1 << 22
LONGEST_VALUE = 1 << 28
"""In characters, for a record that is not on a line of its own and so must be held whole."""

_CHUNK = 1 << 20
_ARRAY_OF_RECORDS = re.compile(rb'\s*\[\s*[\[{"\]]')
_FIRST_KEY = re.compile(rb'(\xef\xbb\xbf)?[\s\[]*+\{\s*+"[^"\n]*+"\s*+:')
_BETWEEN_VALUES = re.compile(r"[\s,\ufeff]*")
_BLANK = object()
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
    id_fields: Sequence[str] = (),
    spool: bool = False,
) -> Iterator[tuple[int, Any]]:
    """The records in the next `size` bytes.

    Lists of ids in `id_fields` come as arrays and, with `spool`, huge strings as `LongText`.
    """
    row = first_row
    blocks = _blocks(stream, math.inf if size is None else size, LONG_LINE if spool else math.inf)
    while True:
        try:
            with reading(name):
                if (block := next(blocks, None)) is None:
                    return
                if isinstance(block, bytes):
                    values = _values(block, id_fields)
                else:
                    values = iter([_long_value(block, id_fields)])
        except InputError as error:
            raise InputError(f"{error} (at row {row})") from error
        for value in values:
            if isinstance(value, Exception):
                on_bad(row, f"line {row + 1} {_complaint(value)}")
            elif value is not _BLANK:
                yield row, value
            row += 1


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


def _blocks(stream: BinaryIO, size: float, longest: float) -> Iterator[bytes | Iterator[bytes]]:
    """Blocks of whole lines. A longer line than `longest` comes by itself, in pieces."""
    held: list[bytes | memoryview] = []  # the start of a line
    length = 0

    def rest_of_line() -> Iterator[bytes]:
        nonlocal size
        while chunk := stream.readline(_CHUNK):
            size -= len(chunk)
            yield chunk
            if chunk.endswith(b"\n"):
                return

    # One `read` of a damaged stream would lose the good lines before the damage.
    while size > 0 and (chunk := cast(io.BufferedReader, stream).read1(int(min(_CHUNK, size)))):
        size -= len(chunk)
        if end := chunk.rfind(b"\n") + 1:
            yield b"".join([*held, memoryview(chunk)[:end]])
            held, length = [], 0
        held.append(chunk[end:])
        length += len(chunk) - end
        if length >= longest:
            yield chain([b"".join(held)], rest_of_line())
            held, length = [], 0
    if length:
        yield b"".join(held)


def _values(block: bytes, id_fields: Sequence[str]) -> Iterator[Any]:
    """For each line its value, or `_BLANK`, or the error that says why it has none."""
    lifted = _core.corpus.lift_ids(block, id_fields) if id_fields else None
    for line, lists in lifted or zip(io.BytesIO(block), repeat(None)):
        try:
            value = orjson.loads(line)
        except ValueError:
            value = _lenient_value(line)
        yield value | lists if lists and isinstance(value, dict) else value


def _lenient_value(line: bytes) -> Any:
    """Python's own writer emits NaN and lone surrogates, and `cat` leaves a BOM in mid-file."""
    if not line.removeprefix(codecs.BOM_UTF8).strip(b" \t\r\n\x1a"):
        return _BLANK
    try:
        return _repair(_LENIENT.decode(line.decode("utf-8-sig")))
    except (ValueError, RecursionError) as error:
        return error


def _long_value(pieces: Iterator[bytes], id_fields: Sequence[str]) -> Any:
    try:
        outline, strings = lift_long_strings(pieces)
        value = next(_values(outline, id_fields))
        return restore(value, strings) if strings else value
    except (ValueError, RecursionError) as error:
        deque(pieces, maxlen=0)  # on to the next line
        return error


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
