"""Between the messages of the wire contract and the types of the index."""

from collections.abc import Iterable
from dataclasses import asdict, fields
from itertools import chain, count, islice, repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from memindex.base.arrays import Ints, Tokens
from memindex.errors import ArgumentError
from memindex.index.results import Info, Occurrence
from memindex.service import index_pb2 as pb
from memindex.service.limits import Limits

SERVICE: str = pb.DESCRIPTOR.services_by_name["IndexService"].full_name
NO_LIMIT = 2**63 - 1
DEFAULT_SOURCES = 1
"""Places given for each span of a streamed generation."""
MOST_LABELS = 4096
"""Of `more_documents`, in one response."""

Integers = NDArray[np.integer[Any]]
_DTYPES = {width: np.dtype(f"<u{width}") for width in (1, 2, 4, 8)}
_FEW = 2048
"""Narrowing fewer costs more than it saves, since NumPy hands over the GIL for each step."""


def write_integers(packed: pb.PackedIntegers, values: Integers, width: int = 4) -> None:
    """Store values that fit `width` bytes, and many of them as narrowly as the largest allows."""
    if len(values) > _FEW:
        width = np.min_scalar_type(values.max()).itemsize
    packed.width = width
    packed.data = values.astype(_DTYPES[width], copy=False).tobytes()


def read_integers(packed: pb.PackedIntegers) -> Integers:
    data, width = packed.data, packed.width
    if not data:
        return np.empty(0, np.uint32)
    if width not in _DTYPES:
        raise ArgumentError(f"packed integers have a width of 1, 2, 4 or 8 bytes, not {width}")
    if len(data) % width:
        raise ArgumentError(f"{len(data)} bytes are not a whole number of {width}-byte integers")
    return np.frombuffer(data, _DTYPES[width])


def write_queries(packed: pb.PackedQueries, tokens: Tokens, offsets: Ints) -> None:
    """The queries that lie between these offsets."""
    write_integers(packed.tokens, tokens[offsets[0] : offsets[-1]])
    write_integers(packed.lengths, offsets[1:] - offsets[:-1])


def column(repeated: Iterable[int]) -> Ints:
    return np.array(repeated, np.int64)


def write_occurrences(repeated: Any, occurrences: list[Occurrence]) -> None:
    add = repeated.add
    for document, offset, source, row, id_ in occurrences:
        add(document=document, offset=offset, source=source, row=row, id=id_)


def read_occurrences(repeated: Iterable[pb.Occurrence]) -> list[Occurrence]:
    return [
        Occurrence(o.document, o.offset, o.source, o.row, o.id if o.HasField("id") else None)
        for o in repeated
    ]


def write_occurrence_columns(
    columns: pb.LocateResponse.Columns, found: list[list[Occurrence]]
) -> None:
    cells: list[Any] = list(chain.from_iterable(chain.from_iterable(found)))
    document, offset, source, row, ids = (cells[column::5] for column in range(5))
    names: list[Any] = list(dict.fromkeys((None, *source, *ids)))
    number_of = dict(zip(names, count())).__getitem__
    columns.lengths.extend(map(len, found))
    columns.names.extend(names[1:])
    columns.document.extend(document)
    columns.offset.extend(offset)
    columns.source.extend(map(number_of, source))
    columns.row.extend(row)
    columns.id.extend(map(number_of, ids))


def read_occurrence_columns(columns: pb.LocateResponse.Columns) -> list[list[Occurrence]]:
    # Slicing makes a list, which is quicker than iterating over a field.
    name_of = [None, *columns.names[:]].__getitem__
    sources, ids = map(name_of, columns.source[:]), map(name_of, columns.id[:])
    fields = zip(columns.document[:], columns.offset[:], sources, columns.row[:], ids, strict=True)
    # Skips the named tuple's own constructor, which is Python code.
    rows = map(tuple.__new__, repeat(Occurrence), fields)
    return [list(islice(rows, length)) for length in columns.lengths[:]]


def optional(message: Any, field: str, default: Any = None) -> Any:
    return getattr(message, field) if message.HasField(field) else default


def write_info(info: Info, subset: pb.Subset | None, limits: Limits) -> pb.GetInfoResponse:
    # A file name that is not Unicode cannot go in a string field as it is.
    lost = [entry.encode(errors="backslashreplace").decode() for entry in info.lost]
    own: dict[str, Any] = {"lost": lost, "subset": subset, "limits": asdict(limits)}
    return pb.GetInfoResponse(**asdict(info) | own)


def read_info(message: pb.GetInfoResponse) -> tuple[Info, Limits]:
    values = {
        field.name: optional(message, field.name)
        if field.has_presence
        else getattr(message, field.name)
        for field in message.DESCRIPTOR.fields
    }
    limits, subset = values.pop("limits"), values["subset"]
    values["lost"] = tuple(message.lost)
    values["subset"] = None if subset is None else (subset.group, subset.groups)
    return Info(**values), Limits(*(getattr(limits, field.name) for field in fields(Limits)))
