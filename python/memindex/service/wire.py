"""Between the messages of the wire contract and the types of the index."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, fields
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from memindex._core import Batch
from memindex._core.strings import Strings
from memindex.base.arrays import Ints, Tokens
from memindex.errors import ArgumentError
from memindex.index.results import Info, Occurrence
from memindex.service import index_pb2 as pb
from memindex.service.limits import Limits

SERVICE: str = pb.DESCRIPTOR.services_by_name["IndexService"].full_name
DEFAULT_SOURCES = 1
"""Places given for each span of a streamed generation."""
MOST_LABELS = 4096
"""Of `more_documents`, in one response."""

Integers = NDArray[np.integer[Any]]
_DTYPES = {width: np.dtype(f"<u{width}") for width in (1, 2, 4, 8)}
_FEW = 2048
"""Finding a narrower width for fewer values takes longer than sending them as they are."""


class DecodedRequest(NamedTuple):
    """A request, as the server has read it."""

    fields: Any
    """The message, without its queries."""
    batch: Batch = Batch(())
    """The queries, with no tokens for those that are text."""
    texts: Sequence[tuple[int, str]] = ()
    is_packed: bool = False

    def queries(self) -> list[Tokens | str]:
        tokens, offsets = self.batch.tokens, self.batch.offsets.tolist()
        queries: list[Tokens | str] = [tokens[start:stop] for start, stop in pairwise(offsets)]
        for number, text in self.texts:
            queries[number] = text
        return queries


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


def string_options(strings: Strings) -> dict[str, bool]:
    # The client has chosen the spellings, and every group of a cluster must use them.
    return {"words": strings.words, "ignore_case": strings.ignore_case, "as_given": True}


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
