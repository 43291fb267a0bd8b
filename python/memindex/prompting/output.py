"""A worker's output file, which is also all the state that resuming needs."""

import fcntl
import hashlib
import os
import re
import time
from collections.abc import Generator, Iterator, Mapping, Sequence, Set
from pathlib import Path
from typing import Any, Self, TypeAlias

import orjson

from memindex.base.permissions import Readers
from memindex.errors import ArgumentError, InputError, StorageError
from memindex.index.api import Index
from memindex.index.opening import Location

SavedGeneration: TypeAlias = dict[str, Any]

_SYNC_SECONDS = 5
"""A killed process loses nothing that it wrote. This bounds what a power cut can lose."""


def run_name(label: str, strategy: str, experiment: Mapping[str, Any]) -> str:
    """Equal for equal experiments only, so that many can share a folder."""
    try:
        digest = hashlib.sha256(orjson.dumps(experiment, option=orjson.OPT_SORT_KEYS)).hexdigest()
    except orjson.JSONEncodeError as error:
        raise ArgumentError(f"an option cannot be recorded as JSON: {error}") from error
    readable = re.sub(r"[^a-z0-9]+", "-", label.rpartition("/")[2].lower()).strip("-")[:60]
    return f"{readable or 'model'}-{strategy}-{digest[:10]}"


def readers_of(index: Index | None, *inputs: Location | None) -> Readers:
    """A model is an input too. One from the Hub or an endpoint is not on disk, and so private."""
    paths = [Path(path).expanduser() for path in inputs if path is not None]
    files = [file for path in paths for file in path.rglob("*") if file.is_file()]
    return Readers.of([*([] if index is None else [index.folder]), *paths, *files])


def saved_records(path: Path, needed: Set[str]) -> Generator[SavedGeneration, None, int]:
    """The whole lines of a worker's file, which have the `needed` fields. Returns their bytes."""
    size = 0
    with path.open("rb") as lines:
        for row, line in enumerate(lines, 1):
            if not line.endswith(b"\n"):
                break
            size += len(line)
            if line.isspace():
                continue
            try:
                record = orjson.loads(line)
            except orjson.JSONDecodeError:
                record = None
            if not (isinstance(record, dict) and record.keys() >= needed):
                raise InputError(f"{path}, line {row}, is damaged: delete it to make it again")
            yield record
    return size


class OutputFile:
    """One generation a line, appended as it arrives, by one process at a time."""

    def __init__(self, folder: Path, run: str, task: tuple[int, int], readers: Readers) -> None:
        worker, workers = task
        self.path = folder / f"{run}.{worker}-of-{workers}.jsonl"
        self._readers = readers
        readers.make_folder(folder)
        for other in folder.glob(f"{run}.*-of-*.jsonl"):
            before = other.stem.rpartition("-of-")[2]
            if before.isdigit() and int(before) != workers and other.stat().st_size:
                raise ArgumentError(
                    f"{other} is part of this run, and dividing it anew would repeat prompts: "
                    f"use --task I/{before}, or another --seed or --out"
                )
        self._file = readers.create(self.path).open("ab", buffering=0)
        try:
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self._file.close()
            raise ArgumentError(
                f"another worker is writing {self.path}: give each its own --task I/N"
            ) from None
        self._synced = time.monotonic()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._file:
            os.fsync(self._file.fileno())
            if not self.path.stat().st_size:
                self.path.unlink()

    def replay(self, needed: Set[str]) -> Iterator[SavedGeneration]:
        """What earlier runs wrote. A last line that a kill cut short is removed."""
        self._file.truncate((yield from saved_records(self.path, needed)))

    def append(self, records: Sequence[SavedGeneration]) -> None:
        data = b"".join(orjson.dumps(r, option=orjson.OPT_APPEND_NEWLINE) for r in records)
        try:
            while data:
                data = data[self._file.write(data) :]
            if time.monotonic() - self._synced > _SYNC_SECONDS:
                os.fsync(self._file.fileno())
                self._synced = time.monotonic()
        except OSError as error:
            raise StorageError(f"cannot write {self.path}: {error.strerror}") from error

    def write_summary(self, summary: Mapping[str, Any]) -> None:
        text = orjson.dumps(summary, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE)
        self._readers.create(self.path.with_suffix(".summary.json")).write_bytes(text)
