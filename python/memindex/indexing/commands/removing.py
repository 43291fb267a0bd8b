"""`remove`: erasing documents, by rewriting the shards that hold them."""

from array import array
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from numbers import Integral
from pathlib import Path, PurePath

import numpy as np

from memindex.base.arguments import strings
from memindex.base.progress import Progress, Stage
from memindex.base.wording import counted
from memindex.index.manifest import Manifest
from memindex.index.opening import Location, local_folder
from memindex.indexing.commands.receipt import Chunk, Receipt, SelectedDocuments
from memindex.indexing.commands.selecting import Selection
from memindex.indexing.documents.inputs import Reading, digest
from memindex.indexing.documents.stored import ShardGroup, groups_of, searcher_of
from memindex.indexing.documents.stream import Cursor, place
from memindex.indexing.execution.parallel import by_size, in_parallel
from memindex.indexing.execution.rewriting import rewrite
from memindex.indexing.resources.budget import Budget
from memindex.indexing.storage import folder as files
from memindex.indexing.storage.account import Account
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
    documents: str | PurePath | None = None,
    tombstones: bool = True,
    dry_run: bool = False,
    confirm: Callable[[Receipt], bool] | None = None,
    memory: int | str | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Receipt:
    """Erase every document that has one of these sources or ids, or contains one of these texts.

    `documents` is a file that lists others by `source`, `row` and perhaps `id`.
    `confirm` is shown what would go, and may decline.
    """
    folder, progress = local_folder(index), progress or Progress()
    budget = Budget.of(memory, threads, None)
    with nullcontext() if dry_run else files.locked_index(folder):
        manifest = Manifest.read(folder)
        tokenizer = stored_tokenizer(folder, manifest)
        selection = Selection(
            strings("sources", sources, PurePath),
            strings("ids", ids, Integral),
            strings("containing", containing),
            documents,
            tokenizer,
        )
        earlier, account = read_records(folder, manifest, budget), Account.read(folder, manifest)
        groups, selected = _find(groups_of(folder, manifest), selection, budget, progress)
        before = manifest.info()
        shards = sum(len(group.shards) for group in groups)
        time = datetime.now(UTC).isoformat(timespec="seconds")
        receipt = Receipt("dry run", selected, shards, before.fingerprint, time)
        if selection.listed and (absent := selection.listed.not_found):
            receipt = replace(receipt, not_found=absent)
            progress.warn(
                f"The index lacks {absent:,} of the documents that {documents} lists. They were "
                "erased before, or the corpus was indexed under another path or has changed."
            )
        if dry_run:
            return receipt
        updated = _account_after(account, selection, selected, tombstones)
        if not selected:
            if updated != account:  # a file may be on record, though no document is from it
                progress.note("No document is from that source, but its record was taken out.")
            # A loss of format 1 may quote the text, and the account has it without the quote.
            if updated != account or not set(manifest.lost) <= set(account.lost):
                manifest = updated.save(folder, manifest)
                manifest.commit(folder)
            tidy(folder, manifest)
            return replace(receipt, status="nothing matched")
        # Tombstones are held twice for a moment: as an array, and as the bytes of their file.
        size = 2 * RECORD.itemsize * (len(earlier) + len(selected))
        budget.require(_READING_MEMORY + size, f"erasing {counted(len(selected), 'document')}")
        if confirm and not confirm(receipt):
            return replace(receipt, status="declined")
        tidy(folder, manifest)
        kept = rewrite(folder, manifest, groups, budget, progress)
        manifest = replace(manifest, shards=kept)
        records, still_present = _tombstones(folder, manifest, groups, tokenizer, budget)
        if tombstones:
            manifest = with_file(
                folder, manifest, "tombstones", b"".join([earlier.data, records.data])
            )
        del earlier, records  # the commit needs the memory
        after = commit(folder, updated.save(folder, manifest), budget).info()
    return replace(
        receipt,
        status="removed",
        fingerprint_after=after.fingerprint,
        tokens=before.tokens - after.tokens,
        still_present=still_present,
    )


def _find(
    groups: list[ShardGroup], selection: Selection, budget: Budget, progress: Progress
) -> tuple[list[ShardGroup], SelectedDocuments]:
    """The groups that lose documents, and those documents."""

    results: dict[ShardGroup, tuple[ShardGroup, list[Chunk]]] = {}

    def find_in_part(group: ShardGroup, part: ShardGroup) -> tuple[bytes, list[Chunk]]:
        chunks, numbers = [], array("q")
        for found in selection.find(part, progress):
            chunks.append(Chunk.of(found))
            numbers.extend(one.document - group.first_document for one in found)
            if len(chunks) % 16 == 0:
                budget.require(_READING_MEMORY // 4, "listing the documents found so far")
        return numbers.tobytes(), chunks

    def find(group: ShardGroup, threads: int) -> None:
        parts = group.parts(4 * threads) if threads > 1 and selection.reads_text else [group]
        found = in_parallel(partial(find_in_part, group), parts, threads)
        dropped = np.frombuffer(b"".join(numbers for numbers, _ in found), np.int64)
        results[group] = replace(group, dropped=dropped), [c for _, some in found for c in some]

    budget.require(_READING_MEMORY, "searching the index")
    tokens, threads = sum(g.tokens for g in groups), budget.threads_with(2 * _READING_MEMORY)
    progress.begin(Stage.SEARCHING, tokens)
    by_size(find, groups, lambda group: group.tokens <= tokens // threads, threads)
    progress.end(Stage.SEARCHING)
    ordered = [results[group] for group in groups]
    selected = SelectedDocuments(chunk for _, chunks in ordered for chunk in chunks)
    return [group for group, chunks in ordered if chunks], selected


def _tombstones(
    folder: Path,
    after: Manifest,
    groups: list[ShardGroup],
    tokenizer: Tokenizer | None,
    budget: Budget,
) -> tuple[Records, int]:
    """For the dropped documents; and how many of their texts stay in other documents."""
    remaining = searcher_of(folder, after, budget.threads)
    records = np.empty(sum(len(group.dropped) for group in groups), RECORD)
    done = still_present = 0
    for group in groups:
        whole = ShardGroup(folder, group.shards, group.first_document)
        for placed in place(whole.read({}, Reading()), Cursor()):
            numbers = group.dropped_among(placed.start.document, len(placed.batch))
            if numbers and not placed.start.offset:
                new, present = records_of(placed.batch, numbers, tokenizer, remaining)
                records[done : done + len(new)] = new
                done, still_present = done + len(new), still_present + present
    return records, still_present


def _account_after(
    account: Account, selection: Selection, selected: SelectedDocuments, tombstones: bool
) -> Account:
    """With tombstones, the entry of an erased input stays, so that `build` does not miss it."""
    sources = {one.source for one in selected} | {loss.source for loss in account.lost}
    gone = set(map(digest, {*selection.source_names, *filter(selection.has_source, sources)}))
    inputs = tuple(
        entry._replace(erased=True) if entry.name in gone else entry
        for entry in account.inputs
        if tombstones or entry.name not in gone
    )
    erased = account.documents_erased + len(selected)
    return replace(account.without(selection.has_source), inputs=inputs, documents_erased=erased)
