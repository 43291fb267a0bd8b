"""The stored account of every file that was found, and every document that was read."""

import json
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from memindex.base.losses import ROWS_NAMED, Loss, Reason
from memindex.corpus import Discovery, Skip
from memindex.errors import Error
from memindex.index.manifest import Manifest
from memindex.index.opening import Location, local_folder
from memindex.indexing.documents.inputs import digest
from memindex.indexing.storage import ledger
from memindex.indexing.storage.commit import with_file
from memindex.indexing.storage.folder import load

# A sentence of format 1 starts with the name of the file, and may go on to quote it.
_OLD_SOURCE = re.compile(r".+?(?=, row \d|, [\d,]+ rows|: | (is|cannot|ends|has|holds) )")
_OLD_QUOTE = re.compile(r"( \(near )?b?['\"].*", re.DOTALL)


class SkippedFile(NamedTuple):
    name: str
    reason: Skip


@dataclass(frozen=True)
class Account:
    """Each file was read, skipped or lost. Each document read is in the index, or was erased."""

    skipped: tuple[SkippedFile, ...] = ()
    lost: tuple[Loss, ...] = ()
    """Rows that are not text are listed too, though they do not make the index incomplete."""
    documents_read: int = 0
    documents_erased: int = 0
    is_from_the_start: bool = True
    """False if the index once had format 1, which kept no skipped files or erased documents."""
    inputs: tuple[ledger.Entry, ...] = field(default=(), repr=False)

    @property
    def files(self) -> int:
        return self.files_read + len(self.skipped) + self.files_lost

    @property
    def files_read(self) -> int:
        return len({name for entry in self.inputs if not entry.erased for name in entry.files})

    @property
    def files_lost(self) -> int:
        """Those of which nothing was read."""
        return len({digest(loss.source) for loss in self.lost} - _hashed_names(self.inputs))

    @classmethod
    def read(cls, folder: Path, manifest: Manifest) -> "Account":
        inputs, lost = ledger.read(folder, manifest), tuple(map(_migrated, manifest.lost))
        if (name := manifest.records.get("account")) is None:
            documents = manifest.info().documents
            return cls((), lost, documents, is_from_the_start=not inputs, inputs=inputs)
        stored = json.loads(load(folder, name))
        stored["skipped"] = tuple(SkippedFile(name, Skip(why)) for name, why in stored["skipped"])
        stored["lost"] = lost + tuple(Loss(**loss) for loss in stored["lost"])
        return cls(**stored, inputs=inputs)

    def save(self, folder: Path, manifest: Manifest) -> Manifest:
        """The manifest with this account, which must agree with its shards."""
        documents = sum(shard.new_documents for shard in manifest.shards)
        if self.documents_read != documents + self.documents_erased:
            raise Error(
                f"{self.documents_read:,} documents were read, but {documents:,} are in the shards "
                f"and {self.documents_erased:,} were erased. This is a bug; nothing was committed"
            )
        # The manifest lists the losses that make the index incomplete, since queries report them.
        manifest = replace(manifest, lost=[x for x in self.lost if x.reason is not Reason.NOT_TEXT])
        stored = vars(self) | {
            "lost": [asdict(x) for x in self.lost if x.reason is Reason.NOT_TEXT]
        }
        del stored["inputs"]
        manifest = with_file(folder, manifest, "account", json.dumps(stored).encode())
        return with_file(folder, manifest, "inputs", ledger.to_bytes(self.inputs))

    def with_found(
        self, found: Discovery, read: Sequence[ledger.Entry] = (), lost: Iterable[Loss] = ()
    ) -> "Account":
        """After a search of the inputs, of which `read` were indexed with the losses `lost`.

        What became of a file this time replaces what became of it before. But a file that was
        indexed earlier is still in the index, and keeps its losses.
        """
        inputs = tuple({entry.place: entry for entry in (*self.inputs, *read)}.values())
        held = _hashed_names(inputs)
        skipped = [SkippedFile(file.name, file.reason) for file in found.skipped]
        skipped = [file for file in skipped if digest(file.name) not in held]
        left_out = {file.name for file in skipped} | {loss.source for loss in found.lost}
        replaced = (set(map(digest, left_out)) - held) | _hashed_names(read)
        earlier = self.without(lambda name: digest(name) in replaced)
        return replace(
            self,
            skipped=tuple(sorted([*earlier.skipped, *skipped])),
            lost=tuple(sorted({*earlier.lost, *found.lost, *merged(lost)}, key=str)),
            inputs=inputs,
        )

    def without(self, is_gone: Callable[[str], bool]) -> "Account":
        """With no record of what was skipped or lost in some files."""
        return replace(
            self,
            skipped=tuple(file for file in self.skipped if not is_gone(file.name)),
            lost=tuple(loss for loss in self.lost if not is_gone(loss.source)),
        )


def account(index: Location | None = None) -> Account:
    """What became of every file that `build` and `add` found."""
    folder = local_folder(index)
    return Account.read(folder, Manifest.read(folder))


def merged(losses: Iterable[Loss]) -> list[Loss]:
    """One loss for all the rows of a file that have the same reason."""
    kinds: dict[object, Loss] = {}
    for loss in losses:
        kind = (loss.source, loss.reason) if loss.rows else loss
        if first := kinds.get(kind):
            rows = (first.rows + loss.rows)[:ROWS_NAMED]
            loss = Loss(loss.source, loss.reason, rows, first.count + loss.count, first.detail)
        kinds[kind] = loss
    return list(kinds.values())


def _hashed_names(entries: Iterable[ledger.Entry]) -> set[str]:
    return {name for entry in entries for name in (entry.name, *entry.files)}


def _migrated(loss: Loss) -> Loss:
    if loss.source or not (
        source := _OLD_SOURCE.match(loss.detail) or re.match(r"\S+", loss.detail)
    ):
        return loss
    detail = source[0] + _OLD_QUOTE.sub("", loss.detail[source.end() :])
    return replace(loss, source=source[0], detail=detail)
