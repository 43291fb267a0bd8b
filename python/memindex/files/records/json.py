"""JSON records with true row numbers: JSON Lines, arrays, or pretty-printed objects."""

import io
import json
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, BinaryIO, cast

import orjson

from memindex import _core
from memindex.base.losses import Reason
from memindex.errors import InputError
from memindex.files import reading
from memindex.files.account import OnBad, bad_row
from memindex.files.limits import CORPUS_ROWS, MAX_DEPTH, MAX_LONG_TEXT, RowLimits, over_limit
from memindex.files.plain_text import NOT_UTF8
from memindex.files.records.long_text import LONG_STRING, LongText, restore

_CHUNK = 1 << 18
_LENIENT = json.JSONDecoder(strict=False)


def stream_records(
    stream: BinaryIO,
    name: str,
    on_bad: OnBad,
    *,
    lines: bool,
    first_row: int = 0,
    size: int | None = None,
    id_fields: Sequence[str] = (),
    spool: bool = False,
    member: str | None = None,
    limits: RowLimits = CORPUS_ROWS,
) -> Iterator[tuple[int, Any]]:
    """The records in the next `size` bytes. A row is a line or, without `lines`, a position.

    Lists of ids in `id_fields` come as arrays and, with `spool`, huge strings as `LongText`.
    With `member`, the stream is one object. The records are then its fields before the list of
    that name, each element of the list, and its fields after the list.
    """
    long_string = LONG_STRING if spool else sys.maxsize
    bounds = limits.bytes, limits.values, MAX_DEPTH, long_string, MAX_LONG_TEXT
    splitter = _core.files.Splitter(lines, member, first_row, id_fields, bounds)
    long_texts: defaultdict[int, dict[str, LongText]] = defaultdict(lambda: defaultdict(LongText))
    left, row, chunk = sys.maxsize if size is None else size, first_row - 1, b"start"
    while chunk:
        try:
            with reading(name):
                # One `read` of a damaged stream would lose the good rows before the damage.
                chunk = cast(io.BufferedReader, stream).read1(min(_CHUNK, left))
                found, pieces = splitter.feed(chunk)
                for at, text_name, piece in pieces:
                    long_texts[at][text_name].add_escaped(piece)
        except InputError as error:
            raise InputError(f"{error} (at row {row + 1})") from error
        left -= len(chunk)
        for row, data, id_lists, excess in found:
            texts = long_texts.pop(row, None) if long_texts else None
            if excess:
                on_bad(row, Reason.TOO_LARGE, over_limit(excess, limits))
                continue
            try:
                value = orjson.loads(data)
            except ValueError:
                value = _lenient_value(data)
            if texts and not isinstance(value, ValueError):
                errors = (text.error for text in texts.values() if text.error)
                value = next(errors, None) or restore(value, texts)
            if not isinstance(value, ValueError):
                if id_lists and isinstance(value, dict):
                    value.update(id_lists)
                yield row, value
            elif lines:
                on_bad(row, Reason.MALFORMED, f"line {row + 1} {_complaint(value)}")
            else:  # with no line ends to go by, it is not known where the next record starts
                raise bad_row(name, row, f"it {_complaint(value)}")
    if splitter.is_cut_short:
        raise InputError(f"{name} ends inside a list: it is truncated (at row {row + 1})")


def _lenient_value(data: bytes) -> Any:
    """Python's own writer emits NaN and lone surrogates. Returns the error, if there is one."""
    try:
        return _repair(_LENIENT.decode(data.decode().rstrip("\x1a")))
    except ValueError as error:
        return error


def _repair(value: Any) -> Any:
    if isinstance(value, str):
        return _core.text.repair(value)
    if isinstance(value, dict):
        return {_repair(key): _repair(inner) for key, inner in value.items()}
    return [_repair(inner) for inner in value] if isinstance(value, list) else value


def _complaint(error: ValueError) -> str:
    if isinstance(error, UnicodeDecodeError):
        return NOT_UTF8
    return f"is not valid JSON: {error.msg if isinstance(error, json.JSONDecodeError) else error}"
