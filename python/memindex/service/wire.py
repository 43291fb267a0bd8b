"""Between the messages of the wire contract and the types of the index."""

from collections.abc import Iterable
from dataclasses import asdict, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from memindex.arrays import Ints, Tokens
from memindex.errors import ArgumentError
from memindex.index.results import Info, Occurrence
from memindex.service import index_pb2 as pb
from memindex.service.limits import Limits

SERVICE: str = pb.DESCRIPTOR.services_by_name["IndexService"].full_name
NO_LIMIT = 2**63 - 1

Integers = NDArray[np.integer[Any]]
_DTYPES = {width: np.dtype(f"<u{width}") for width in (1, 2, 4)}
_FEW = 2048
"""Narrowing fewer costs more than it saves, since NumPy hands over the GIL for each step."""


def write_integers(packed: pb.PackedIntegers, values: Integers) -> None:
    """Store values from 0 to 2^32 - 1, and many of them as narrowly as the largest allows."""
    largest = int(values.max()) if len(values) > _FEW else NO_LIMIT
    packed.width = width = 1 if largest < 1 << 8 else 2 if largest < 1 << 16 else 4
    packed.data = values.astype(_DTYPES[width], copy=False).tobytes()


def read_integers(packed: pb.PackedIntegers) -> Integers:
    data, width = packed.data, packed.width
    if not data:
        return np.empty(0, np.uint32)
    if width not in _DTYPES:
        raise ArgumentError(f"packed integers have a width of 1, 2 or 4 bytes, not {width}")
    if len(data) % width:
        raise ArgumentError(f"{len(data)} bytes are not a whole number of {width}-byte integers")
    return np.frombuffer(data, _DTYPES[width])


def write_queries(packed: pb.PackedQueries, tokens: Tokens, offsets: Ints) -> None:
    """The queries that lie between these offsets."""
    write_integers(packed.tokens, tokens[offsets[0] : offsets[-1]])
    write_integers(packed.lengths, np.diff(offsets))


def offsets_of(lengths: Integers | list[int]) -> Ints:
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, dtype=np.int64, out=offsets[1:])
    return offsets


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
