"""The last step of every change: routers, the manifest's rename, and deleting what is left over."""

import hashlib
from dataclasses import replace
from pathlib import Path

from memindex import _core
from memindex.index.local import read_tokenizer_file
from memindex.index.manifest import Manifest, RouterEntry, ShardEntry, TokenizerEntry
from memindex.indexing.documents.cutting import OVERLAP
from memindex.indexing.resources.budget import Budget
from memindex.indexing.storage import folder as files
from memindex.indexing.storage.journal import Journal
from memindex.text import Tokenizer

_KEY_BYTES_A_TOKEN = 4
"""The most memory that computing a shard's router keys takes."""


def commit(folder: Path, manifest: Manifest, budget: Budget) -> Manifest:
    """Commit these shards, with new routers that reuse what they can of `manifest.routers`."""
    shards = manifest.shards
    previous = {router.window: folder / router.file for router in manifest.routers}
    largest = max((shard.tokens for shard in shards), default=0)
    threads = budget.threads_with(largest * _KEY_BYTES_A_TOKEN + 2**24)
    routers = []
    for window in router_windows(shards):
        path = folder / files.fresh_name("router")
        stems = [folder / shard.name for shard in shards]
        try:
            _core.write_router(path, window, stems, previous.get(window), threads)
        except BaseException:
            files.discard(folder, path.name)
            raise
        routers.append(RouterEntry(path.name, window, path.stat().st_size))
    limit = OVERLAP if any(shard.overlap for shard in shards) else None
    manifest = replace(manifest, routers=routers, max_query_tokens=limit)
    manifest.commit(folder)
    files.sweep(folder, manifest)
    return manifest


def router_windows(shards: list[ShardEntry]) -> list[int]:
    return _core.router_windows(len(shards)) if shards else []


def tidy(folder: Path, manifest: Manifest | None) -> None:
    """Delete the debris of interrupted commands, but not the shards that they finished."""
    finished = {shard.name for shard in Journal(folder).shards()} - files.named_files(manifest)
    kinds = ["journal", "plan"] if finished else []
    kinds += [] if manifest else ["tombstones"]
    kept = {files.stem_of(path.name) for kind in kinds for path in folder.glob(f"{kind}-*")}
    files.sweep(folder, manifest, finished | kept)


def with_file(folder: Path, manifest: Manifest, kind: str, data: bytes) -> Manifest:
    """The manifest with one of its upkeep files written anew."""
    named = manifest.upkeep.get("files", {}) | {kind: files.store(folder, kind, data)}
    return replace(manifest, upkeep=manifest.upkeep | {"files": named})


def with_tokenizer(folder: Path, manifest: Manifest, tokenizer: Tokenizer) -> Manifest:
    data = tokenizer.to_bytes()
    entry = TokenizerEntry(
        files.store(folder, "tokenizer", data),
        hashlib.sha256(data).hexdigest(),
        tokenizer.name,
        tokenizer.fingerprint,
        tokenizer.fold,
    )
    return replace(manifest, tokenizer=entry)


def stored_tokenizer(folder: Path, manifest: Manifest) -> Tokenizer | None:
    data = read_tokenizer_file(folder, manifest)
    return Tokenizer.from_bytes(data) if data else None
