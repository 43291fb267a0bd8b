"""`remove`: erasing documents, by rewriting the shards that hold them."""

from array import array
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from dataclasses import replace
from datetime import UTC, datetime
from numbers import Integral
from pathlib import Path, PurePath
from typing import cast

import numpy as np

from memindex import _core
from memindex.base.progress import Progress, Stage
from memindex.base.wording import counted
from memindex.errors import ArgumentTypeError
from memindex.index.manifest import Manifest
from memindex.index.opening import Location, local_folder
from memindex.indexing.commands.receipt import Chunk, Receipt, SelectedDocuments
from memindex.indexing.commands.selecting import Selection
from memindex.indexing.documents.inputs import Reading, digest
from memindex.indexing.documents.stored import ShardGroup, groups_of, searcher_of
from memindex.indexing.documents.stream import Cursor, place
from memindex.indexing.execution.parallel import in_parallel
from memindex.indexing.execution.rewriting import rewrite
from memindex.indexing.resources.budget import Budget
from memindex.indexing.storage import folder as files
from memindex.indexing.storage import ledger
from memindex.indexing.storage.commit import commit, stored_tokenizer, tidy, with_file
from memindex.indexing.storage.tombstones import RECORD, Records, read_records, records_of
from memindex.text import Tokenizer

_READING_MEMORY = 48 * 2**20
"""For each thread that reads stored documents."""


def remove(
    index: Location | None = None,
    *,
    sources: str | PurePath | Iterable[str | PurePath] | None = None,
    ids: str | int | Iterable[str | int] | None = None,
    containing: str | Iterable[str] | None = None,
    tombstones: bool = True,
    dry_run: bool = False,
    confirm: Callable[[Receipt], bool] | None = None,
    memory: int | str | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Receipt:
    """Erase every document that has one of these sources or ids, or contains one of these texts.

    `confirm` is shown what would go, and may decline.
    """
    folder, progress = local_folder(index), progress or Progress()
    budget = Budget.of(memory, threads, None)
    with nullcontext() if dry_run else files.locked_index(folder):
        manifest = Manifest.read(folder)
        tokenizer = stored_tokenizer(folder, manifest)
        selection = Selection(
            _listed("sources", sources, PurePath),
            _listed("ids", ids, Integral),
            _listed("containing", containing),
            tokenizer,
        )
        named = selection.source_names
        earlier, entries = read_records(folder, manifest, budget), ledger.read(folder, manifest)
        groups, selected = _find(groups_of(folder, manifest), selection, budget, progress)
        before = manifest.info()
        shards = sum(len(group.shards) for group in groups)
        time = datetime.now(UTC).isoformat(timespec="seconds")
        receipt = Receipt("dry run", selected, shards, before.fingerprint, time)
        if dry_run:
            return receipt
        if not selected:
            if named:  # an input may be on record, though none of its documents is left
                manifest = _without_sources(folder, manifest, entries, named, tombstones)
                manifest.commit(folder)
            tidy(folder, manifest)  # a killed `remove` may have left the old shards
            return replace(receipt, status="nothing matched")
        # Tombstones are held twice for a moment: as an array, and as the bytes of their file.
        size = 2 * RECORD.itemsize * (len(earlier) + len(selected))
        budget.require(_READING_MEMORY + size, f"erasing {counted(len(selected), 'document')}")
        if confirm and not confirm(receipt):
            return replace(receipt, status="declined")
        tidy(folder, manifest)
        kept = rewrite(folder, manifest, [[group] for group in groups], budget, progress)
        manifest = replace(manifest, shards=kept)
        records, still_present = _tombstones(folder, manifest, groups, tokenizer, budget)
        if tombstones:
            manifest = with_file(
                folder, manifest, "tombstones", b"".join([earlier.data, records.data])
            )
        del earlier, records  # the commit needs the memory
        gone = set(filter(selection.has_source, (document.source for document in selected)))
        manifest = _without_sources(folder, manifest, entries, gone | named, tombstones)
        after = commit(folder, manifest, budget).info()
    return replace(
        receipt,
        status="removed",
        fingerprint_after=after.fingerprint,
        tokens=before.tokens - after.tokens,
        still_present=still_present,
    )


def _listed(name: str, values: object, *kinds: type) -> list[str]:
    """Strict, since `None` or bytes taken for text would erase the wrong documents."""
    if values is None:
        return []
    several = isinstance(values, Iterable) and not isinstance(values, str | bytes)
    listed = list(cast(Iterable[object], values)) if several else [values]
    for value in listed:
        if not isinstance(value, (str, *kinds)):
            raise ArgumentTypeError(f"{name} must hold strings, not {value!r}")
    return list(map(str, listed))


def _find(
    groups: list[ShardGroup], selection: Selection, budget: Budget, progress: Progress
) -> tuple[list[ShardGroup], SelectedDocuments]:
    """The groups that lose documents, and those documents."""

    def find(group: ShardGroup) -> tuple[ShardGroup, list[Chunk]]:
        chunks, numbers = [], array("q")
        for found in selection.find(group, progress):
            chunks.append(Chunk.of(found))
            numbers.extend(one.document - group.first_document for one in found)
            if len(chunks) % 16 == 0:
                budget.require(_READING_MEMORY // 4, "listing the documents found so far")
        return replace(group, dropped=np.frombuffer(numbers, np.int64)), chunks

    budget.require(_READING_MEMORY, "searching the index")
    progress.begin(Stage.SEARCHING, sum(group.tokens for group in groups))
    results = in_parallel(find, groups, budget.threads_with(2 * _READING_MEMORY))
    progress.end(Stage.SEARCHING)
    selected = SelectedDocuments(chunk for _, chunks in results for chunk in chunks)
    return [group for group, chunks in results if chunks], selected


def _tombstones(
    folder: Path,
    after: Manifest,
    groups: list[ShardGroup],
    tokenizer: Tokenizer | None,
    budget: Budget,
) -> tuple[Records, int]:
    """For the dropped documents; and how many of their texts stay in other documents.

    A tombstone for such a text names its label too, or a rebuild would lose the other documents.
    """
    remaining = searcher_of(folder, after, budget.threads)
    records = np.empty(sum(len(group.dropped) for group in groups), RECORD)
    done = still_present = 0
    for group in groups:
        whole = ShardGroup(folder, group.shards, group.first_document)
        for placed in place(whole.read({}, Reading()), Cursor()):
            batch = placed.batch
            numbers = group.dropped_among(placed.start.document, len(batch))
            if placed.start.offset or not numbers:
                continue
            present = remaining.count(_core.Batch(list(map(batch.document, numbers)))) > 0
            filled = np.diff(batch.offsets)[numbers] > 0
            new = records[done : done + len(numbers)]
            new[:] = records_of(batch, numbers, tokenizer)
            new["label"][filled & ~present] = 0
            done += len(numbers)
            still_present += int(np.count_nonzero(filled & present))
    return records, still_present


def _without_sources(
    folder: Path, manifest: Manifest, entries: list[ledger.Entry], gone: set[str], remember: bool
) -> Manifest:
    names = set(map(digest, gone))
    entries = [
        entry._replace(erased=True) if entry.name in names else entry
        for entry in entries
        if remember or entry.name not in names
    ]
    lost = ledger.other_losses(manifest, gone)
    return with_file(folder, replace(manifest, lost=lost), "inputs", ledger.to_bytes(entries))
