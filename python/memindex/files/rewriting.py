"""Copying a file without some of its rows. All else stays: the other bytes, and the compression."""

import io
import re
import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

from memindex import _core
from memindex.files import File
from memindex.files.compression import codec_of, open_compressing, open_decompressed
from memindex.files.records.csv import csv_line_counts
from memindex.files.records.tables import open_table

_CHUNK = 1 << 20
_GROUP_BYTES = 1 << 26
_END_OF_LIST = re.compile(rb"[\s,]*\]")
_BETWEEN_ELEMENTS = b", \t\r\n"


@contextmanager
def _copying(file: File, target: Path) -> Iterator[tuple[BinaryIO, BinaryIO]]:
    codec = codec_of(file.head(16), file.basename)
    with open_compressing(target, codec) as written, open_decompressed(file) as read:
        yield read, written


def copy_lines(file: File, dropped: Collection[int], target: Path) -> None:
    with _copying(file, target) as (read, written):
        row = 0
        for piece in iter(partial(read.readline, _CHUNK), b""):
            if row not in dropped:
                written.write(piece)
            row += piece.endswith(b"\n")


def copy_divided(file: File, dropped: Collection[int], target: Path, separator: str) -> None:
    """A row is the text up to a separator, and that separator."""
    mark, row, held = separator.encode(), 0, b""
    with _copying(file, target) as (read, written):
        for chunk in iter(partial(read.read, _CHUNK), b""):
            *whole, rest = (held + chunk).split(mark)
            written.write(
                b"".join(text + mark for n, text in enumerate(whole, row) if n not in dropped)
            )
            row, held = row + len(whole), rest[-len(mark) :]  # a separator may start there
            if row not in dropped:
                written.write(rest[: -len(mark)])
        if row not in dropped:
            written.write(held)


def copy_csv(file: File, dropped: Collection[int], target: Path) -> None:
    with _copying(file, target) as (read, written):
        lines = io.TextIOWrapper(read, "utf-8", newline="")
        for row, count in enumerate(csv_line_counts(file), -1):
            text = "".join(islice(lines, count))
            if row not in dropped:
                written.write(text.encode())


def copy_json(file: File, dropped: Collection[int], target: Path, member: str | None) -> None:
    """Values that follow each other, or the elements of arrays, or of one object's `member`."""
    splitter = _core.files.Splitter(False, member, 0, (), (sys.maxsize,) * 5)
    held, chunk = bytearray(), b"start"
    follows_kept = False  # whether the list has an element so far, so that the next needs a comma
    with _copying(file, target) as (read, written):
        while chunk:
            held += (chunk := read.read(_CHUNK))
            for row, value, _, _ in splitter.feed(chunk)[0]:
                if member is not None:  # the splitter also gives what lies around the list
                    if (row := row - 1) < 0:
                        written.write(held[: (end := held.index(value[:-2]) + len(value) - 2)])
                        del held[:end]
                        continue
                    if _END_OF_LIST.match(held):
                        break
                gap = bytes(held[: held.index(value)])
                del held[: len(gap) + len(value)]
                if row == 0 or gap.strip(_BETWEEN_ELEMENTS):  # a list starts here
                    written.write(gap)
                    follows_kept = False
                if row not in dropped:
                    written.write(gap + value if follows_kept else value)
                    follows_kept = True
        written.write(held)


def copy_parquet(file: File, dropped: Collection[int], target: Path) -> None:
    """The schema, its metadata and each column's compression stay. No row group grows."""
    import pyarrow
    import pyarrow.parquet

    with file.open() as stream:
        group = pyarrow.parquet.read_metadata(stream).row_group(0)
    columns = map(group.column, range(group.num_columns))
    codecs = {c.path_in_schema: c.compression.replace("UNCOMPRESSED", "NONE") for c in columns}
    # A list's values may get another path when they are written, so one codec is named for all.
    compression = codecs if len(set(codecs.values())) > 1 else min(codecs.values())
    with (
        open_table(file) as table,
        pyarrow.parquet.ParquetWriter(target, table.schema, compression=compression) as writer,
    ):
        first = 0
        for number in range(len(table.group_sizes())):
            kept: list[Any] = []
            size = 0
            for rows in table.slices(table.schema.names, number, number + 1):
                cuts = [n for n in range(len(rows)) if first + n in dropped]
                kept += (
                    rows[a + 1 : b] for a, b in zip([-1, *cuts], [*cuts, len(rows)], strict=True)
                )
                first, size = first + len(rows), size + rows.nbytes
                if size > _GROUP_BYTES:
                    writer.write_table(pyarrow.Table.from_batches(kept))
                    kept, size = [], 0
            if any(map(len, kept)):
                writer.write_table(pyarrow.Table.from_batches(kept))
