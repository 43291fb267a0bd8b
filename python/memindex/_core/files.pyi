"""Splitting a stream of JSON into records of bounded size."""

from typing import final

@final
class Splitter:
    """`limits` are bytes, values, depth, long_string and long_bytes, as rust/files has them."""

    def __new__(
        cls, lines: bool, member: str | None, first_row: int, limits: tuple[int, int, int, int, int]
    ) -> Splitter: ...
    @property
    def is_cut_short(self) -> bool:
        """The stream has ended inside an array."""

    def feed(
        self, chunk: bytes
    ) -> tuple[list[tuple[int, bytes, str | None]], list[tuple[int, str, bytes]]]:
        """The records that end in this chunk, and pieces of long strings. `b""` ends the stream.

        A record is its row, its JSON, and the name of a limit that it is over. A piece is its row,
        the string that its record has in its place, and its text, which is still escaped.
        """
