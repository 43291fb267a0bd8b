"""WebDataset: a tar archive in which the files of one sample share a name up to its first dot.

A sample is read as a record. `KEY.txt` is its `text`, `KEY.answer.txt` its `answer`, and a list
or an array of ids its `tokens`. The fields of an object in `KEY.json` become its own.
"""

import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from itertools import groupby
from typing import Any

import numpy as np

from memindex.base.losses import Reason
from memindex.corpus.examining import known_names
from memindex.corpus.examining.folder import Folder
from memindex.corpus.examining.sampling import first_records, sized_by_bytes, surveyed, with_fields
from memindex.corpus.ids.numpy_header import NumpyHeader
from memindex.corpus.records.batching import RecordLayout
from memindex.corpus.records.fields import TOKEN_FIELDS, Record
from memindex.corpus.records.shards import TOO_LARGE
from memindex.corpus.records.tar_members import Member, members
from memindex.corpus.source import Cut, Source
from memindex.errors import InputError
from memindex.files.account import LeftOutError, OnBad, bad_row, stop_at_bad_row
from memindex.files.compression import open_decompressed, plain_name
from memindex.files.kinds import Kind, Preview, classify
from memindex.files.limits import CORPUS_ROWS
from memindex.files.plain_text import NOT_UTF8
from memindex.files.records.json import stream_records

_FORMATS = ("json", "jsn", "npy", "txt", "text")
_PLAIN_ARRAY = re.compile(
    rb"\x93NUMPY\x01\x00..\{'descr': '([<|][iu][1248])', 'fortran_order': False, "
    rb"'shape': \((\d+),\), \} *\n",
    re.DOTALL,
)


def source_of_samples(
    folder: Folder, archive: Source, preview: Preview, first: Sequence[Member]
) -> Source | None:
    """The archive as a WebDataset, if its first members are samples with a part in common."""
    groups = [list(group) for _, group in groupby(first, _member_key)]
    whole = groups[:-1] or groups  # the last may go on
    parts = [{_split(member.name)[1] for member in group} for group in whole]
    shared = set.intersection(*parts) if parts else set()
    if not any(_meaning(part)[1] for part in shared):
        return None
    layout = _WebDataset(seekable=not preview.codec)
    source = replace(archive, format="WebDataset", layout=layout, boundaries="a document a sample")
    is_plain = len(groups) == len(first)  # single files of text need no samples
    try:
        samples = first_records(partial(layout.records, source), source.name)[: len(whole)]
        source = with_fields(source, samples, folder)
    except InputError:
        if is_plain:
            return None
        raise
    if is_plain and source.is_text:
        return None
    last = groups[min(samples[-1][0], len(groups) - 1)][-1]
    share = min(1, (last.start + last.size + 1024) / preview.size)
    source = replace(source, documents=round(len(samples) / share))
    return surveyed(sized_by_bytes(source, samples, share), folder)


@dataclass(frozen=True)
class _WebDataset(RecordLayout):
    """A part is a range of bytes."""

    seekable: bool

    def records(self, source: Source, on_bad: OnBad) -> Iterator[Record]:
        is_chosen = source.fields is None or bool(source.fields.named)
        with open_decompressed(source.files[0]) as stream:
            if source.start:
                stream.seek(source.start)
            found = members(stream, source.name, source.start)
            for row, (key, group) in enumerate(groupby(found, _member_key), source.first_row):
                values: dict[str, Any] = {}
                for member in group:
                    if source.stop is not None and member.start >= source.stop:
                        return
                    part = _split(member.name)[1]
                    try:
                        values[part] = _value(member, part, source.name)
                    except LeftOutError as error:
                        loss = error.loss
                        if loss.reason is not Reason.UNKNOWN_FORMAT or not is_chosen:
                            on_bad(row, loss.reason, f"in its .{part} file, {loss.detail}")
                if values:
                    yield row, _record(key, values)

    def cuts(self, source: Source, parts: int) -> Iterator[Cut]:
        if not self.seekable:
            return
        file, part = source.files[0], 1
        with file.open() as stream:
            for row, (_, group) in enumerate(groupby(members(stream, file.name), _member_key)):
                if (start := next(group).start) >= file.size * part // parts:
                    yield Cut(start, row, start / file.size)
                    if (part := start * parts // file.size + 1) >= parts:
                        return


def _split(name: str) -> tuple[str, str]:
    dot = name.find(".", name.rfind("/") + 1)
    return (name, "") if dot < 0 else (name[:dot], name[dot + 1 :].lower())


def _member_key(member: Member) -> str:
    return _split(member.name)[0]


@lru_cache(maxsize=256)
def _meaning(part: str) -> tuple[str, str]:
    """The field that a part names, which may be empty, and its format."""
    if known_names.NOT_TEXT.fullmatch("." + part):
        return part, "media"
    field, _, suffix = plain_name(part).rpartition(".")
    return (field, suffix) if suffix in _FORMATS else (plain_name(part), "")


def _value(member: Member, part: str, name: str) -> Any:
    suffix = _meaning(part)[1]
    if suffix == "media":
        raise bad_row(name, 0, "there is no text", Reason.NOT_TEXT)
    stream = member.open()
    if len(data := stream.read(1 << 16)) == 1 << 16:
        data += stream.read(CORPUS_ROWS.bytes)
    if len(data) > CORPUS_ROWS.bytes:
        raise bad_row(name, 0, TOO_LARGE, Reason.TOO_LARGE)
    if suffix in ("json", "jsn"):
        return _json(data, name)
    if suffix == "npy":
        return _array(data, name)
    if not suffix and (kind := classify("", data)) not in (Kind.TEXT, Kind.EMPTY):
        reason = Reason.NOT_TEXT if kind is Kind.MEDIA else Reason.UNKNOWN_FORMAT
        raise bad_row(name, 0, f"the data is {kind}", reason)
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise bad_row(name, 0, f"the text {NOT_UTF8}") from None


def _json(data: bytes, name: str) -> Any:
    """A bare list is wrapped in an object, where the fast parser of ids will find it."""
    keys = [*TOKEN_FIELDS, "attention_mask"]
    if is_list := data.startswith(b"["):
        data, keys = b'{"tokens":%s}' % data, ["tokens"]
    stream = io.BytesIO(data)
    found = list(stream_records(stream, name, stop_at_bad_row(name), lines=False, id_fields=keys))
    values = [value for _, value in found]
    return values[0]["tokens"] if is_list else values[0] if len(values) == 1 else values


def _array(data: bytes, name: str) -> Any:
    if plain := _PLAIN_ARRAY.match(data):  # NumPy's own parser takes longer than all the rest
        dtype = np.dtype(plain[1].decode())
        if len(data) - plain.end() == int(plain[2]) * dtype.itemsize:
            return np.frombuffer(data, dtype, -1, plain.end())
    try:
        header = NumpyHeader.parse("the array", data, len(data))
    except InputError as error:
        raise bad_row(name, 0, str(error)) from error
    if header.dtype.kind not in "iu":
        reason = Reason.NOT_TEXT if header.dtype.kind in "bf" else Reason.UNKNOWN_FORMAT
        raise bad_row(name, 0, f"there is an array of {header.dtype}", reason)
    ids = np.frombuffer(data, header.dtype, -1, header.offset)
    return ids.astype(ids.dtype.newbyteorder("=")).reshape(header.shape)


def _record(key: str, values: dict[str, Any]) -> dict[str, Any]:
    record: dict[str, Any] = {}
    for part, value in values.items():
        field = _meaning(part)[0]
        if not field and isinstance(value, dict):
            record = value | record
            continue
        if not field and isinstance(value, str):
            field = "text"
        elif not field and isinstance(value, list) and value and isinstance(value[0], dict):
            field = "messages"
        elif not field:  # beside a text, an array may be anything, such as the codes of a sound
            field = part if "txt" in values else "tokens"
        record[field] = value
    record.setdefault("id", key)
    return record
