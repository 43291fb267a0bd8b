"""Choosing the fields of a file from its first records."""

import re
import shlex
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from memindex.base.losses import Reason
from memindex.corpus.outcomes import RefusedError
from memindex.corpus.records.fields import (
    CHAT_FIELDS,
    SHORT_PROSE,
    TEXT_FIELDS,
    TOKEN_FIELDS,
    Fields,
)
from memindex.corpus.records.values import is_prose, strings_in
from memindex.files.records.fields import MISSING, listed, look_up, plain_key
from memindex.files.records.long_text import LongText

_BEFORE_A_CHAT = ("system", "system_prompt", "tools")
_ID_FIELDS = ("id", "doc_id", "document_id", "docid", "_id", "uuid", "hexsha", "blob_id", "digest")
_NESTED_IDS = ("metadata.WARC-Record-ID", "metadata.id", "meta.id")
_METADATA_FIELDS = frozenset(
    """added created date date_download dump file_path language license licenses
    max_stars_repo_licenses max_stars_repo_name max_stars_repo_path meta metadata path repo_name
    source source_domain timestamp title url""".split()  # noqa: SIM905
)
_NOT_SUGGESTED = (*TOKEN_FIELDS, *_ID_FIELDS, "cls")
_PRINTED_IDS = re.compile(r"[\[\]0-9,.\s]*")


class NoFieldError(RefusedError):
    """Records have no field that is known to hold a document."""


def choose_fields(name: str, samples: Sequence[Any], wanted: Sequence[str], flag: str) -> Fields:
    """The fields that these records of the file `name` show. `wanted` were named with `flag`."""
    if not any(isinstance(sample, dict) for sample in samples):
        if _holds_text(samples) or _holds_ids(samples):
            return Fields((), _holds_text(samples))
        raise NoFieldError.of(name, "its records are not objects, text or lists of ids")
    keys = {plain_key(key): key for key in reversed(_keys(samples))}
    named = tuple(n for n in wanted if any(look_up(s, n) is not MISSING for s in samples))
    if named:  # the others may still turn up in later records
        content = tuple(dict.fromkeys(keys.get(plain_key(n), n) for n in wanted))
        of_ids = [n for n in named if _is_of_ids(samples, n)]
        if of_ids and len(named) > 1:
            detail = f"its field {of_ids[0]!r} holds ids, which cannot be joined with another"
            raise RefusedError.of(name, detail, f"pass only {field_options(flag, of_ids[:1])}")
        content = (keys.get(plain_key(of_ids[0]), of_ids[0]),) if of_ids else content
    else:
        content = _usual_content(name, samples, keys, wanted, flag)
    if is_text := not _is_of_ids(samples, content[0]):
        for path in content:
            _check_text(name, path, _values(samples, path))
    ids = [keys[key] for key in _ID_FIELDS if key in keys]
    ids += [path for path in _NESTED_IDS if look_up(samples[0], path) is not MISSING]
    read = {path.partition(".")[0] for path in content}
    return Fields(
        content,
        is_text,
        mask=None if is_text else _mask_field(samples, keys.get("attention_mask")),
        id=next((key for key in ids if key not in content), None),
        metadata=tuple(k for k in _keys(samples) if plain_key(k) in _METADATA_FIELDS - read),
        named=named,
        flag=flag,
    )


def check_unopened_fields(name: str, fields: Fields, encodings: dict[str, str]) -> None:
    """They may hold text, unless they are named like labels or the user chose other fields."""
    for key, encoding in encodings.items():
        if not fields.named and plain_key(key) not in (*_ID_FIELDS, *_METADATA_FIELDS):
            detail = f"its field {key!r} may hold text, as {encoding[:40]!r}, which is never opened"
            advice = f"{field_options(fields.flag, fields.content)} leaves that out"
            raise RefusedError.of(name, detail, advice)


def field_options(flag: str, names: Sequence[str]) -> str:
    return " ".join(f"{flag} {shlex.quote(name)}" for name in names)


def may_hold_documents(value: Any) -> bool:
    """Whether some JSON has prose, ids or a usual field anywhere in it. If not, it is settings."""
    if isinstance(value, dict):
        usual = (v for k, v in value.items() if plain_key(k) in TEXT_FIELDS)
        return _holds_text(list(usual)) or any(map(may_hold_documents, value.values()))
    if isinstance(value, list):
        return (len(value) > 64 and _holds_ids([value])) or any(map(may_hold_documents, value))
    return isinstance(value, str | LongText) and is_prose(value, SHORT_PROSE)


def _usual_content(
    name: str, samples: Sequence[Any], keys: dict[str, str], wanted: Sequence[str], flag: str
) -> tuple[str, ...]:
    """Ids come before text, since they are what the model saw."""

    def present(names: Sequence[str]) -> list[str]:
        return [keys[key] for key in names if key in keys]

    usual = [key for key in present(TOKEN_FIELDS) if _is_of_ids(samples, key)]
    for key in present(TEXT_FIELDS + CHAT_FIELDS):
        if not (values := _values(samples, key)) or _holds_text(values):
            usual.append(key)
    if usual:
        # A field that is null throughout must not hide one that holds the documents.
        key = next((key for key in usual if _values(samples, key)), usual[0])
        return (*present(_BEFORE_A_CHAT), key) if plain_key(key) in CHAT_FIELDS else (key,)
    detail = f"it has no field {wanted[0]!r}" if wanted else "it has no usual text or token field"
    if not wanted and (tokens := present(TOKEN_FIELDS)):
        detail = f"it has no usual text field, and its {tokens[0]!r} is not a list of whole numbers"
    advice = f"its fields are {listed(_keys(samples))}"
    if suggested := _suggestions(samples):
        advice += f"; name those to index, as in {field_options(flag, suggested)}"
    raise NoFieldError.of(name, detail, advice, Reason.MISSING_FIELD)


def _suggestions(samples: Sequence[Any]) -> list[str]:
    """The fields with prose; or else one with ids, or the one with the most text."""
    texts = {}
    for key in _keys(samples):
        values = _values(samples, key)
        if len(key) <= 60 and _holds_text(values) and plain_key(key) not in _NOT_SUGGESTED:
            texts[key] = list(_strings(values))
    prose = [key for key in texts if any(is_prose(text, 8) for text in texts[key])]
    of_ids = [key for key in _keys(samples) if _holds_ids(_values(samples, key))]
    by_size = sorted(texts, key=lambda key: -sum(len(str(text)) for text in texts[key]))
    return [k for k in prose if plain_key(k) not in _METADATA_FIELDS][:8] or (of_ids + by_size)[:1]


def _strings(values: list[Any]) -> Iterator[Any]:
    for value in values:
        try:
            yield from strings_in(value)
        except ValueError:
            continue


def _check_text(name: str, path: str, values: list[Any]) -> None:
    if values and not _holds_text(values):
        raise RefusedError.of(name, f"its field {path!r} holds neither text nor a list of ids")
    printed = values and all(isinstance(v, str) and _PRINTED_IDS.fullmatch(v) for v in values)
    if printed and plain_key(path) in TOKEN_FIELDS:
        detail = f"its field {path!r} holds ids printed as text, which no query would match"
        raise RefusedError.of(name, detail, "save them as lists, in JSON Lines or Parquet")


def _mask_field(samples: Sequence[Any], key: str | None) -> str | None:
    values = _values(samples, key) if key else []
    return key if not values or any(isinstance(v, list | np.ndarray) for v in values) else None


def _keys(samples: Sequence[Any]) -> list[str]:
    return list(dict.fromkeys(key for s in samples if isinstance(s, dict) for key in s))


def _values(samples: Sequence[Any], path: str) -> list[Any]:
    """The values that tell a field's type."""
    values = (look_up(sample, path) for sample in samples)
    return [v for v in values if v is not MISSING and v is not None and (type(v) is not list or v)]


def _is_of_ids(samples: Sequence[Any], path: str) -> bool:
    values = _values(samples, path)
    return _holds_ids(values) if values else plain_key(path) in TOKEN_FIELDS


def _holds_ids(values: Sequence[Any]) -> bool:
    lists = (value for value in values if type(value) is list and value)
    return np.ndarray in map(type, values) or any(type(ids[0]) is int for ids in lists)


def _holds_text(values: Sequence[Any]) -> bool:
    return any(
        isinstance(value, str | bytes | LongText)
        or (isinstance(value, list) and _holds_text(value))
        or (isinstance(value, dict) and _holds_text(list(value.values())))
        for value in values
    )
