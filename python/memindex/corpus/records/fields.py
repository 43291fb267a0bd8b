"""Which fields of a record hold the document, its id and its metadata, and their values."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import orjson

from memindex.corpus.batch import Ids
from memindex.corpus.source import BYTES_PER_TOKEN, Source
from memindex.errors import InputError
from memindex.files.records.long_text import LongText
from memindex.text.folding import repair

Record = tuple[int, Any]
"""A row number, and its value."""

TOKEN_FIELDS = ("input_ids", "token_ids", "tokens")
TEXT_FIELDS = ("text", "raw_content", "content", "contents", "body", "code", "document")
_ID_FIELDS = ("id", "doc_id", "document_id", "docid", "_id", "uuid", "hexsha", "blob_id", "digest")
_NESTED_IDS = ("metadata.WARC-Record-ID", "metadata.id", "meta.id")
_METADATA_FIELDS = frozenset(
    """added created date date_download dump file_path language license licenses
    max_stars_repo_licenses max_stars_repo_name max_stars_repo_path meta metadata path repo_name
    source source_domain timestamp title url""".split()  # noqa: SIM905
)
_LONGEST_LABEL = 1 << 14
_PRINTED_IDS = re.compile(r"[\[\]0-9,.\s]*")
_U64 = np.dtype(np.uint64)
_MISSING: Any = object()


class NoContentError(InputError):
    """Records have no field that is known to hold a document."""

    has_rows = False
    """There are several, so this is data rather than a configuration."""


@dataclass(frozen=True)
class Fields:
    """Which fields hold the document, its id and its metadata. Dots lead into nested objects."""

    content: str
    """Empty when the record itself is the document."""
    is_text: bool
    mask: str | None
    id: str | None
    metadata: tuple[str, ...]

    @classmethod
    def choose(cls, name: str, samples: Sequence[Any], option: str | None) -> "Fields":
        """The fields that these records of the file `name` show. `option` is `--field`."""
        if not any(isinstance(sample, Mapping) for sample in samples):
            if _holds_text(samples, "") or _holds_ids(samples, ""):
                return cls("", _holds_text(samples, ""), None, None, ())
            raise NoContentError(f"{name}: its records are not objects, text or lists of ids")
        content = _content_field(name, samples, option)
        if is_text := not _holds_ids(samples, content):
            _check_text(name, samples, content)
        keys = _keys_by_folded_name(samples)
        ids = [keys[key] for key in _ID_FIELDS if key in keys]
        ids += [path for path in _NESTED_IDS if _get(samples[0], path) is not _MISSING]
        metadata = [key for key in _keys(samples) if key.strip().lower() in _METADATA_FIELDS]
        return cls(
            content,
            is_text,
            None if is_text else _mask_field(samples),
            next((key for key in ids if key != content), None),
            tuple(key for key in metadata if key != content.partition(".")[0]),
        )

    @classmethod
    def of(cls, source: Source) -> "Fields":
        layout = source.layout
        metadata = tuple(layout["metadata"])
        return cls(layout["field"], source.is_text, layout["mask"], layout["id"], metadata)

    def applied_to(self, source: Source) -> Source:
        layout = {"field": self.content, "mask": self.mask, "id": self.id}
        metadata = {"metadata": list(self.metadata)}
        return replace(source, is_text=self.is_text, layout=source.layout | layout | metadata)

    def id_of(self, record: Any) -> str | None:
        value = _get(record, self.id) if self.id else None
        if value is None or value is _MISSING:
            return None
        text = value.hex() if isinstance(value, bytes) else str(value)
        return repair(text[:_LONGEST_LABEL])

    def metadata_of(self, record: Any) -> bytes | None:
        return as_metadata({k: v for k in self.metadata if (v := record.get(k)) is not None})

    def content_of(self, record: Any) -> "str | LongText | Ids":
        """A `ValueError` says what is wrong with the record. A null text is an empty one."""
        value = _get(record, self.content)
        if type(value) is str and self.is_text:
            return value
        if value is _MISSING:
            raise ValueError(f"it has no field {self.content!r}")
        if self.is_text:
            return _as_text(value)
        if value is None:  # not yet tokenized, so its text would be lost
            raise ValueError(f"its {self.content} is null; to index text instead, pass --field")
        ids = _as_ids(value)
        mask = record.get(self.mask) if self.mask else None
        if mask is None:
            return ids
        if len(mask := _as_ids(mask, "biuf")) != len(ids):
            raise ValueError(f"its {self.mask} and its {self.content} differ in length")
        return ids if mask.all() else ids[mask != 0]

    def rivals(self, samples: Sequence[Any]) -> list[str]:
        """The other usual fields that hold text, where one of them was chosen."""
        usual = [k for k in _keys(samples) if k.lower() in TEXT_FIELDS and _holds_text(samples, k)]
        return [key for key in usual if key != self.content] if self.content in usual else []

    def size_of(self, samples: Iterable[Any]) -> int:
        """About how many tokens these records hold."""
        values = (_get(sample, self.content) for sample in samples)
        size = sum(len(v) for v in values if isinstance(v, str | bytes | list | np.ndarray))
        return size // BYTES_PER_TOKEN if self.is_text else size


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


def _content_field(name: str, samples: Sequence[Any], option: str | None) -> str:
    """`--field` where the records have it. Otherwise ids, which a model saw, before text."""
    keys = _keys_by_folded_name(samples)
    if option and any(_get(sample, option) is not _MISSING for sample in samples):
        return option
    if option and option.lower() in keys:
        return keys[option.lower()]
    usual = [keys[k] for k in TOKEN_FIELDS if k in keys and _holds_ids(samples, keys[k])]
    usual += [keys[k] for k in TEXT_FIELDS if k in keys and _may_hold_text(samples, keys[k])]
    if not usual:
        lacks = f"no field {option!r}" if option else "no usual text or token field"
        if not option and (named := [keys[k] for k in TOKEN_FIELDS if k in keys]):
            lacks = f"no usual text field, and its {named[0]!r} is not a list of whole numbers"
        present = ", ".join(map(repr, _keys(samples)[:20])) or "it has none"
        raise NoContentError(f"{name} has {lacks}: name one of its fields with --field ({present})")
    # A field that is null throughout must not hide one that holds the documents.
    return next((key for key in usual if _values(samples, key)), usual[0])


def _check_text(name: str, samples: Sequence[Any], field: str) -> None:
    if not _may_hold_text(samples, field):
        raise InputError(f"{name}: field {field!r} holds neither text nor a list of ids")
    values = _values(samples, field)
    printed = values and all(isinstance(v, str) and _PRINTED_IDS.fullmatch(v) for v in values)
    if printed and field.strip().lower() in TOKEN_FIELDS:
        raise InputError(
            f"{name}: field {field!r} holds ids printed as text, which no query would match: "
            "save them as lists, in JSON Lines or Parquet"
        )


def _mask_field(samples: Sequence[Any]) -> str | None:
    key = _keys_by_folded_name(samples).get("attention_mask")
    values = _values(samples, key) if key else []
    return key if not values or any(isinstance(v, list | np.ndarray) for v in values) else None


def _keys(samples: Sequence[Any]) -> list[str]:
    return list(dict.fromkeys(key for s in samples if isinstance(s, Mapping) for key in s))


def _keys_by_folded_name(samples: Sequence[Any]) -> dict[str, str]:
    return {key.strip().lower(): key for key in reversed(_keys(samples))}


def _as_json(value: Any) -> bytes:
    try:
        return orjson.dumps(value, default=str, option=orjson.OPT_SERIALIZE_NUMPY)
    except orjson.JSONEncodeError:  # an integer past 64 bits, or very deep nesting
        if isinstance(value, dict) and len(value) > 1:
            return b"{%s}" % b",".join(_as_json({k: v})[1:-1] for k, v in value.items())
        return orjson.dumps({k: str(v) for k, v in value.items()} if type(value) is dict else "")


def _get(record: Any, path: str) -> Any:
    if not path:
        return record
    if not isinstance(record, dict):
        return _MISSING
    if path in record or "." not in path:
        return record.get(path, _MISSING)
    outer, _, inner = path.partition(".")
    return _get(record.get(outer), inner)


def _values(samples: Sequence[Any], path: str) -> list[Any]:
    """The values that tell a field's type."""
    values = (_get(sample, path) for sample in samples)
    return [v for v in values if v is not _MISSING and v is not None and not _is_empty_list(v)]


def _is_empty_list(value: Any) -> bool:
    return isinstance(value, list) and not value


def _holds_ids(samples: Sequence[Any], path: str) -> bool:
    values = _values(samples, path)
    if not values:
        return path.lower() in TOKEN_FIELDS
    return any(isinstance(v, np.ndarray) or (type(v) is list and type(v[0]) is int) for v in values)


def _holds_text(samples: Sequence[Any], path: str) -> bool:
    firsts = (v[0] if isinstance(v, list) else v for v in _values(samples, path))
    return any(isinstance(value, str | bytes | LongText) for value in firsts)


def _may_hold_text(samples: Sequence[Any], path: str) -> bool:
    return _holds_text(samples, path) or not _values(samples, path)


def _as_text(value: Any) -> "str | LongText":
    if value is None:
        return ""
    if isinstance(value, LongText):
        return value
    if isinstance(value, bytes):
        return value.decode()
    if isinstance(value, list) and all(isinstance(part, str | LongText) for part in value):
        paragraphs = (part if isinstance(part, str) else "".join(part) for part in value)
        return "\n\n".join(paragraphs)  # as lm_dataformat joins them
    if isinstance(value, int | float) and not isinstance(value, bool):
        return str(value) if value == value else ""  # pandas writes a missing text as NaN
    raise ValueError(f"it holds {_kind(value)} where text should be")


def _as_ids(value: Any, kinds: str = "iu") -> Ids:
    if type(value) is np.ndarray and value.ndim == 1 and value.dtype != _U64:
        return value  # the readers make arrays of integers only
    if _is_empty_list(value):
        return np.empty(0, np.uint8)
    try:
        ids = np.asarray(value) if isinstance(value, list | np.ndarray) else None
    except ValueError:
        ids = None
    if ids is None or ids.dtype.kind not in kinds or ids.size not in ids.shape[-1:]:
        raise ValueError(f"it holds {_kind(value)} where a list of whole numbers should be")
    # Joined with signed ids, u64 would turn into floats. Values that wrap are refused later.
    return ids.ravel().astype(np.int64) if ids.dtype == _U64 else ids.ravel()


def _kind(value: Any) -> str:
    kinds = {dict: "an object", list: "some other list", str: "text", bool: "true or false"}
    return kinds.get(type(value), f"a value of type {type(value).__name__}")
