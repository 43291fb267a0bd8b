"""Which inputs an index holds, so that none is added twice and a changed one is noticed."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

from memindex.base.losses import Loss, Reason
from memindex.corpus import Source
from memindex.corpus.source import Evidence
from memindex.index.manifest import Manifest
from memindex.indexing.documents.in_memory import MemoryInput
from memindex.indexing.documents.inputs import FileInput, digest
from memindex.indexing.storage import folder as files


class Entry(NamedTuple):
    """All hashed, since a name may be the very thing that a user has erased."""

    name: str
    place: str
    version: str
    stamp: str
    erased: bool = False

    @classmethod
    def of(cls, given: FileInput | MemoryInput) -> "Entry":
        return cls(digest(given.name), digest(given.place), digest(given.version), given.stamp)


def read(folder: Path, manifest: Manifest) -> list[Entry]:
    name = manifest.records.get("inputs")
    return [Entry(*entry) for entry in json.loads(files.load(folder, name))] if name else []


def to_bytes(entries: Iterable[Entry]) -> bytes:
    """The last entry for each place."""
    return json.dumps(list({entry.place: entry for entry in entries}.values())).encode()


def other_losses(manifest: Manifest, names: Iterable[str]) -> list[Loss]:
    """What `--skip-bad` left out, but for these inputs. Each loss starts with its input's name."""
    prefixes = tuple(name + mark for name in names for mark in ", :")
    return [loss for loss in manifest.lost if not str(loss).startswith(prefixes)]


def as_losses(sentences: Iterable[str]) -> list[Loss]:
    return [Loss("", Reason.UNRECORDED, detail=sentence) for sentence in sentences]


def witnesses(manifest: Manifest | None) -> list[Source]:
    """Stand-ins for the sources that showed most about the tokenizer of an index."""
    stored = manifest.upkeep.get("evidence", []) if manifest else []
    return [Source("the index", "", (), 0, 0, evidence=Evidence(**entry)) for entry in stored]


def evidence(sources: Sequence[Source]) -> list[dict[str, Any]]:
    """What `witnesses` will need."""
    found = [source.evidence for source in sources if not source.is_text]
    if not found:
        return []
    named = max(found, key=lambda entry: (entry.stated, bool(entry.name)))
    largest = max(entry.largest_id for entry in found)
    # A reason may quote the name of a file.
    return [asdict(Evidence(named.name, "as its inputs showed", named.stated, largest))]
