"""Splitting a stream of JSON into records of bounded size."""

from collections.abc import Sequence
from typing import TypeAlias, final

from memindex.base.arrays import Tokens

_Record: TypeAlias = tuple[int, bytes, list[tuple[str, Tokens]] | None, str | None]

@final
class Splitter:
    """`limits` are bytes, values, depth, long_string and long_bytes, as rust/files has them."""

    def __new__(
        cls,
        lines: bool,
        member: str | None,
        first_row: int,
        id_fields: Sequence[str],
        limits: tuple[int, int, int, int, int],
    ) -> Splitter: ...
    @property
    def is_cut_short(self) -> bool:
        """The stream has ended inside an array."""

    def feed(self, chunk: bytes) -> tuple[list[_Record], list[tuple[int, str, bytes]]]:
        """The records that end in this chunk, and pieces of long strings. `b""` ends the stream.

        A record is its row, its JSON, the lists of ids that were taken out of that, and the name of
        a limit that it is over. A piece is its row, the string that its record has in its place,
        and its text, which is still escaped.
        """
