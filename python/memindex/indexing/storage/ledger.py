"""The record of which inputs an index holds."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from memindex.index.manifest import Manifest
from memindex.indexing.documents.in_memory import MemoryInput
from memindex.indexing.documents.inputs import FileInput, digest
from memindex.indexing.storage.folder import load


class Entry(NamedTuple):
    """Names are hashed, since a name may be the very thing that a user has erased."""

    name: str
    place: str
    version: str
    stamp: str | None
    """None if it was indexed under format 1, and has not been compared with the index since."""
    erased: bool = False
    identity: str | None = None
    files: Sequence[str] = ()

    @classmethod
    def of(cls, given: FileInput | MemoryInput) -> "Entry":
        if isinstance(given, MemoryInput):
            return cls(digest(given.name), digest(given.stamp), digest(given.stamp), given.stamp)
        name, place, version = map(digest, (given.name, given.place, given.version))
        files = [digest(file.name) for file in given.source.files]
        return cls(name, place, version, given.source.stamp, False, given.identity, files)


def read(folder: Path, manifest: Manifest) -> tuple[Entry, ...]:
    name = manifest.records.get("inputs")
    stored = json.loads(load(folder, name)) if name else []
    if isinstance(stored, list):
        return tuple(_from_format_1(Entry(*entry)) for entry in stored)
    return tuple(Entry(*entry) for entry in stored["inputs"])


def to_bytes(entries: Sequence[Entry]) -> bytes:
    return json.dumps({"inputs": entries}).encode()


def _from_format_1(entry: Entry) -> Entry:
    """The stamp of a file also covered estimates and messages, so it cannot be computed again."""
    was_in_memory = entry.place == entry.version
    return entry if was_in_memory else entry._replace(stamp=None, files=[entry.name])
