"""The last step of every change, and the small files that go with it."""

from dataclasses import replace
from pathlib import Path

from memindex import _core
from memindex.errors import DamagedIndexError
from memindex.index.manifest import Manifest, TokenizerEntry
from memindex.indexing.resources.budget import Budget
from memindex.indexing.storage import folder as files
from memindex.indexing.storage.journal import Journal
from memindex.text import Tokenizer


def commit(folder: Path, manifest: Manifest, budget: Budget) -> Manifest:
    """Make these shards the folder's state, with new derived files, and delete all other files."""
    return Manifest.parse(manifest.to_core().commit(folder, budget.threads, budget.spare()))


def tidy(folder: Path, manifest: Manifest | None) -> None:
    """Delete what interrupted commands have left, but not the shards that they finished."""
    if manifest is None:
        try:
            Manifest.find(folder)
        except DamagedIndexError:
            return  # without a sound manifest, leftovers look the same as the files of the index
    committed = manifest.shards if manifest else []
    finished = {s.name for s in Journal(folder).shards()} - {s.name for s in committed}
    kinds = ["journal", "plan"] if finished else []
    kinds += [] if manifest else ["tombstones"]
    kept = {path.name for kind in kinds for path in folder.glob(f"{kind}-*")}
    files.sweep(folder, manifest, finished | kept)


def with_file(folder: Path, manifest: Manifest, kind: str, data: bytes) -> Manifest:
    """The manifest with one of its records written anew."""
    return replace(manifest, records=manifest.records | {kind: _core.store(folder, kind, data)})


def with_tokenizer(folder: Path, manifest: Manifest, tokenizer: Tokenizer) -> Manifest:
    file = _core.store(folder, "tokenizer", tokenizer.to_bytes())
    entry = TokenizerEntry(file, tokenizer.name, tokenizer.fingerprint, tokenizer.fold)
    return replace(manifest, tokenizer=entry)


def stored_tokenizer(folder: Path, manifest: Manifest) -> Tokenizer | None:
    data = manifest.read_tokenizer(folder)
    return Tokenizer.from_bytes(data) if data else None
