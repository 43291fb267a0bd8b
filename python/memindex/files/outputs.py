"""The folder of results, which a failed or interrupted run leaves as it was."""

import os
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO, NamedTuple, Self

import orjson

from memindex.base.permissions import Readers
from memindex.errors import ArgumentError

SUMMARY, REPORT = "summary.json", "report.html"
ITEMS, DOCUMENTS = "items.jsonl", "documents.jsonl"

_BUFFER = 1 << 20
"""Large, because each write to the system gives up the GIL and has to wait for it again."""


class Kind(NamedTuple):
    """What one command writes."""

    names: tuple[str, ...]
    marker: str
    """A key that only its summary.json has."""
    noun: str

    def check(self, folder: Path, inputs: Iterable[str]) -> None:
        """Refuse a folder in which the results would replace other files."""
        if folder.exists() and not folder.is_dir():
            raise ArgumentError(f"--out {folder} is a file: name a folder")
        existing = [folder / name for name in self.names if (folder / name).exists()]
        if existing and not self.wrote(folder):
            raise ArgumentError(
                f"{existing[0]} is not from an earlier {self.noun}: name another --out"
            )
        if read := set(map(os.path.realpath, existing)) & set(map(os.path.realpath, inputs)):
            raise ArgumentError(f"{read.pop()} is both read and written: name another --out")

    def wrote(self, folder: str | os.PathLike[str]) -> bool:
        """Whether this command wrote the files of those names in the folder."""
        with suppress(OSError, ValueError, AttributeError):
            summary = orjson.loads(Path(folder, SUMMARY).read_bytes())
            return bool(summary.keys() >= {"memindex", self.marker})
        return False


class Outputs:
    """Files under temporary names, which take their own when the block ends without an error."""

    def __init__(
        self,
        folder: Path,
        names: Iterable[str],
        inputs: Iterable[str],
        readers: Readers,
        kind: Kind,
    ) -> None:
        self._folder, self._kind = folder, kind
        kind.check(folder, inputs)
        self._made = readers.make_folder(folder)
        suffix = os.urandom(4).hex()
        self._files: dict[str, BinaryIO] = {
            name: readers.create(folder / f".{name}.{suffix}.tmp").open("wb", _BUFFER)
            for name in names
        }

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        try:
            if failure is None:
                self._commit()
        finally:
            for file in self._files.values():
                Path(file.name).unlink(missing_ok=True)
                with suppress(OSError):
                    file.close()
            if self._made:
                with suppress(OSError):
                    self._folder.rmdir()

    def _commit(self) -> None:
        for file in self._files.values():
            file.close()
        for name in self._kind.names:
            if name in self._files:
                os.replace(self._files[name].name, self._folder / name)
            else:
                (self._folder / name).unlink(missing_ok=True)

    def write_summary(self, summary: object, report: str) -> None:
        self._files[REPORT].write(report.encode())
        layout = orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE
        self._files[SUMMARY].write(orjson.dumps(summary, option=layout))

    def write_lines(self, name: str, rows: Iterable[object]) -> None:
        lines = map(partial(orjson.dumps, option=orjson.OPT_APPEND_NEWLINE), rows)
        self._files[name].writelines(lines)
