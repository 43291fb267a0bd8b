"""The text or the ids in the value of a field."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from memindex.corpus.batch import Ids
from memindex.files.records.long_text import LongText

Text = str | Iterable[str]
"""A string, or the pieces of one that is too long to hold."""

# Keys under which a turn of a conversation, or a part of one, keeps what was written.
_WRITTEN = frozenset(
    """content value text parts reasoning reasoning_content thinking refusal tool_calls function
    function_call arguments input output""".split()  # noqa: SIM905
)
_LABELS = frozenset("role from type id tool_call_id image image_url data url".split())  # noqa: SIM905
_LONG_REMARK = 200
_BETWEEN_PARTS = "\n\n"  # as lm_dataformat joins paragraphs
_U64 = np.dtype(np.uint64)


def strings_in(value: Any) -> list[Text]:
    """The texts of a string, of a list of paragraphs or of a conversation, in order."""
    if isinstance(value, str | LongText):
        return [value] if value else []
    if isinstance(value, bytes):
        try:
            return [value.decode()]
        except UnicodeDecodeError:
            raise ValueError("its text is not UTF-8") from None
    if isinstance(value, list):
        return [text for part in value for text in strings_in(part)]
    if isinstance(value, dict):
        return list(_strings_of_object(value))
    if isinstance(value, np.ndarray):
        raise ValueError("it holds an array where text should be")
    if isinstance(value, int | float) and not isinstance(value, bool):
        return [str(value)] if value == value else []  # pandas writes a missing text as NaN
    return [] if value is None else [str(value)]


def _strings_of_object(value: dict[str, Any]) -> Iterator[Text]:
    """A turn has remarks beside its text, such as a language or a time. Only long ones count."""
    if str(value.get("type")).removeprefix("input_").startswith(("image", "audio", "video")):
        return
    is_turn = not _WRITTEN.isdisjoint(value)
    for key, inner in value.items():
        if key in _WRITTEN:
            yield from strings_in(inner)
        elif key not in _LABELS and isinstance(inner, str | LongText | list | dict):
            texts = strings_in(inner)
            yield from (text for text in texts if not is_turn or is_prose(text, _LONG_REMARK))


def is_prose(text: Text, least: int) -> bool:
    """Whether it has that many characters, and is not one long word such as a URL or a hash."""
    if not isinstance(text, str):
        return True
    return len(text) >= least and (" " in text or "\n" in text or not text.isascii())


def joined(parts: list[Text]) -> Text:
    strings = [part for part in parts if isinstance(part, str)]
    return _BETWEEN_PARTS.join(strings) if len(strings) == len(parts) else _pieces(parts)


def _pieces(parts: list[Text]) -> Iterator[str]:
    for number, part in enumerate(parts):
        if number:
            yield _BETWEEN_PARTS
        yield from [part] if isinstance(part, str) else part


def as_ids(value: Any, kinds: str = "iu") -> Ids:
    if type(value) is np.ndarray and value.ndim == 1 and value.dtype != _U64:
        return value  # the readers make arrays of integers only
    if isinstance(value, list) and not value:
        return np.empty(0, np.uint8)
    try:
        is_numbers = isinstance(value, list) and str not in map(type, value)
        ids = np.asarray(value) if is_numbers or isinstance(value, np.ndarray) else None
    except ValueError:
        ids = None
    if ids is None or ids.dtype.kind not in kinds or ids.size not in ids.shape[-1:]:
        raise ValueError("it holds something else where a list of whole numbers should be")
    # Joined with signed ids, u64 would turn into floats. Values that wrap are refused later.
    return ids.ravel().astype(np.int64) if ids.dtype == _U64 else ids.ravel()
