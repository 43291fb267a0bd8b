"""Lists and objects that were saved as text. Read as text, they would match nothing."""

import ast
import re
from contextlib import suppress
from typing import Any

import numpy as np
import orjson

from memindex.audit.generations.messages import is_conversation
from memindex.audit.generations.parts import UnreadableError, is_record

_PRINTED_IDS = re.compile(
    r"\s*(?:tensor\(|array\()?\[[\[\]\d,.\s]*\d[\[\]\d,.\s]*\](?:,[^)]*)?\)?\s*"
)
_STRUCTURE = re.compile(r"""\[\s*[{'"]|\{\s*['"]""")
_LONGEST_STRUCTURE = 1 << 22
_MANY_NUMBERS = 32
"""A shorter list may be a model's answer."""


def is_ids(value: Any) -> bool:
    """By its first element. Whether all are sound is checked if they are used."""
    if isinstance(value, np.ndarray):
        return value.ndim == 1 and value.dtype.kind in "iuf"
    return isinstance(value, list | tuple) and bool(value) and isinstance(value[0], int | float)


def unpacked(value: Any, expects_ids: bool = False, is_csv: bool = False) -> Any:
    """What a string stands for, if that is ids, messages or a reply of an API. Else the value.

    CSV has no lists, so there a long list of numbers is ids, and a list of strings is several.
    """
    if not isinstance(value, str):
        return value
    if (expects_ids or is_csv) and _PRINTED_IDS.fullmatch(value):
        inner = value[: value.rindex("]")]
        if "..." in inner:
            raise UnreadableError("its ids were printed with some left out: save them as a list")
        numbers = re.findall(r"\d{1,18}", inner)
        if "." not in inner and (expects_ids or len(numbers) >= _MANY_NUMBERS):
            return list(map(int, numbers))
    if not _STRUCTURE.match(value) or len(value) > _LONGEST_STRUCTURE:
        return value
    parsed = _parsed(value)
    if is_record(parsed):
        replies: Any = parsed.get("choices") or parsed.get("candidates")
        is_reply = isinstance(replies, list) and bool(replies) and is_record(replies[0])
        is_reply = is_reply and not {"message", "index", "content"}.isdisjoint(replies[0])
        return parsed if is_reply or parsed.get("role") == "assistant" else value
    is_texts = is_csv and isinstance(parsed, list) and all(isinstance(t, str) for t in parsed)
    return parsed if is_texts or is_conversation(parsed) else value


def _parsed(text: str) -> Any:
    with suppress(ValueError):
        return orjson.loads(text)
    with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        return ast.literal_eval(text)  # as pandas and the csv module write them
    return None
