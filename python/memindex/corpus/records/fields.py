"""Which fields of a record hold the document, its id and its metadata, and their values."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import orjson

from memindex.corpus.batch import Ids
from memindex.corpus.records.values import Text, as_ids, is_prose, joined, strings_in
from memindex.corpus.source import BYTES_PER_TOKEN
from memindex.files.records.fields import MISSING, look_up, plain_key
from memindex.files.records.long_text import LongText
from memindex.text import repair

Record = tuple[int, Any]
"""A row number, and its value."""

TOKEN_FIELDS = ("input_ids", "token_ids", "tokens")
TEXT_FIELDS = ("text", "raw_content", "content", "contents", "body", "code", "document")
CHAT_FIELDS = ("messages", "conversations", "conversation")
SHORT_PROSE = 40
LONG_PROSE = 200
"""In characters. This is about as long as the shortest copy that an audit reports."""

_LONGEST_LABEL = 1 << 14
_USUAL = frozenset(TEXT_FIELDS + CHAT_FIELDS)
_MAY_HOLD_TEXT = (str, list, dict, bytes, LongText)


class MissingFieldError(ValueError):
    """A record has none of the fields that are read."""


@dataclass(frozen=True)
class Fields:
    """Which fields hold the document, its id and its metadata. Dots lead into nested objects."""

    content: tuple[str, ...]
    """Their texts are joined. There is none when the record itself is the document."""
    is_text: bool = True
    mask: str | None = None
    id: str | None = None
    metadata: tuple[str, ...] = ()
    named: tuple[str, ...] = field(default=(), compare=False)
    """Those of the user's names that the first records have. With none, we chose `content`."""
    flag: str = field(default="--field", compare=False)
    """The option with which the user names them."""

    def id_of(self, record: Any) -> str | None:
        value = look_up(record, self.id) if self.id else None
        if type(value) is str and value.isascii():
            return value[:_LONGEST_LABEL]
        if value is None or value is MISSING:
            return None
        text = value.hex() if isinstance(value, bytes) else str(value)
        return repair(text[:_LONGEST_LABEL])

    def metadata_of(self, record: Any) -> bytes | None:
        if not self.metadata:
            return None
        values = {}
        for key in self.metadata:
            if (value := record.get(key)) is not None:
                values[key] = value
        return as_metadata(values)

    def text_of(self, record: Any) -> Text:
        """A `ValueError` says what is wrong with the record. A null text is an empty one."""
        if (
            self._only_text
            and type(record) is dict
            and type(text := record.get(self._only_text)) is str
        ):
            return text
        parts: list[Text] = []
        for name, value in self._values(record):
            if isinstance(value, str) and value.startswith("[") and plain_key(name) in CHAT_FIELDS:
                value = _parsed_chat(name, value)
            if isinstance(value, list) and value and type(value[0]) is int:
                raise ValueError(f"its {name} holds numbers where text should be")
            parts += strings_in(value)
        return joined(parts)

    def ids_of(self, record: Any) -> Ids:
        ((name, value),) = self._values(record)
        if value is None and self.content:  # not yet tokenized, so its text would be lost
            option = " ".join([self.flag, *(key for key in record if key.lower() in _USUAL)][:2])
            raise ValueError(f"its {name} is null; to index the text instead, pass {option}")
        ids = as_ids(value)
        mask = record.get(self.mask) if self.mask else None
        if mask is None:
            return ids
        if len(mask := as_ids(mask, "biuf")) != len(ids):
            raise ValueError(f"its {self.mask} and its {name} differ in length")
        return ids if mask.all() else ids[mask != 0]

    def unread_fields(self, record: Any, text: Text) -> list[str]:
        """Those that have text that `text` lacks, unless the user chose the fields.

        Under a usual name any text counts. Elsewhere it must be long, or longer than `text`.
        """
        if self.named or not self.content or record.keys() <= self._used:
            return []
        others = []
        for key, value in record.items():
            if key in self._used or not isinstance(value, _MAY_HOLD_TEXT):
                continue
            size = len(text) if isinstance(text, str) else LONG_PROSE
            least = 0 if key.lower() in _USUAL else min(max(size, SHORT_PROSE), LONG_PROSE)
            is_short = type(value) is str and len(value) < least
            if not is_short and _has_other_text(value, text, least):
                others.append(key)
        return others

    def size_of(self, samples: Iterable[Any]) -> int:
        """About how many tokens these records hold."""
        size = 0
        for sample in samples:
            try:
                content = self.text_of(sample) if self.is_text else self.ids_of(sample)
            except ValueError:
                continue
            size += len(content) if isinstance(content, str | np.ndarray) else 0
        return size // BYTES_PER_TOKEN if self.is_text else size

    @cached_property
    def _only_text(self) -> str | None:
        is_plain = len(self.content) == 1 and plain_key(self.content[0]) not in CHAT_FIELDS
        return self.content[0] if is_plain else None

    @cached_property
    def _used(self) -> frozenset[str | None]:
        return frozenset([*self.content, self.id, *self.metadata])

    def _values(self, record: Any) -> list[tuple[str, Any]]:
        if not self.content:
            return [("value", record)]
        values = [(name, look_up(record, name)) for name in self.content]
        if found := [entry for entry in values if entry[1] is not MISSING]:
            return found
        raise MissingFieldError(f"it has no field {' or '.join(map(repr, self.content))}")


def as_metadata(values: dict[str, Any]) -> bytes | None:
    """A JSON object of bounded size: the largest values are left out until it fits."""
    encoded = _as_json(values)
    if (excess := len(encoded) - _LONGEST_LABEL) > 0:
        values = dict(values)
        for key in sorted(values, key=lambda key: -len(_as_json(values[key]))):
            if excess > 0:
                excess -= len(_as_json({key: values.pop(key)})) - 1
        encoded = _as_json(values)
    return encoded if values else None


def _as_json(value: Any) -> bytes:
    try:
        return orjson.dumps(value, default=str, option=orjson.OPT_SERIALIZE_NUMPY)
    except orjson.JSONEncodeError:  # an integer past 64 bits, or very deep nesting
        if isinstance(value, dict) and len(value) > 1:
            return b"{%s}" % b",".join(_as_json({k: v})[1:-1] for k, v in value.items())
        return orjson.dumps({k: str(v) for k, v in value.items()} if type(value) is dict else "")


def _has_other_text(value: Any, text: Text, least: int) -> bool:
    if isinstance(value, list) and value and isinstance(value[0], int | float):
        return False
    try:
        parts = [part for part in strings_in(value) if not least or is_prose(part, least)]
    except ValueError:  # bytes that are not text
        return False
    return not all(
        isinstance(p, str) and isinstance(text, str) and p.strip() in text for p in parts
    )


def _parsed_chat(name: str, value: str) -> Any:
    """Tables often hold a conversation as a string of JSON, whose escapes would hide matches."""
    try:
        return orjson.loads(value)
    except ValueError:
        if value.lstrip("[ \n").startswith("{"):
            raise ValueError(f"its {name} is a list printed as text, and not as JSON") from None
        return value
