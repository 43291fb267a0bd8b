"""`memindex remove`, `compact`, `attach`, `verify` and `account`."""

import json
import sys
from dataclasses import asdict
from typing import Annotated, Any

from memindex import indexing
from memindex.base.wording import counted
from memindex.cli.build import changing_index
from memindex.cli.common import IndexOption, JsonOption, show, show_json, tell
from memindex.cli.options import Option, with_options
from memindex.cli.query_output import origin
from memindex.errors import ArgumentError
from memindex.index.opening import resolve
from memindex.indexing import Receipt
from memindex.indexing.commands.options import Resources

_LISTED = 20

DryRun = Annotated[bool, Option("--dry-run", help="Only show what would be done.")]


@with_options(Resources, "memory", "threads")
def remove(
    index: IndexOption = None,
    source: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="An input file, a folder of them, or a pattern."),
    ] = None,
    ids: Annotated[list[str] | None, Option("--id", metavar="ID", help="A document's id.")] = None,
    containing: Annotated[
        list[str] | None,
        Option(metavar="TEXT", help="Sought in text and metadata, whatever its case."),
    ] = None,
    documents: Annotated[
        str | None,
        Option(metavar="FILE", help="Rows of source, row and id, as `contamination` writes them."),
    ] = None,
    tombstones: Annotated[
        bool, Option(help="Keep hashes that stop a later add or build from restoring them.")
    ] = True,
    dry_run: DryRun = False,
    yes: Annotated[bool, Option("--yes", "-y", help="Do not ask first.")] = False,
    as_json: JsonOption = False,
    **resources: Any,
) -> None:
    """Erase the documents that meet any of the conditions."""
    with changing_index(index) as progress:
        receipt = indexing.remove(
            index,
            sources=source,
            ids=ids,
            containing=containing,
            documents=documents,
            tombstones=tombstones,
            dry_run=dry_run,
            confirm=None if yes else _ask,
            progress=progress,
            **resources,
        )
    if as_json:
        _show_as_json(receipt)
    if not receipt.documents:
        tell("No document matches, so nothing was removed.")
    elif receipt.status == "declined":
        tell("Nothing was removed.")
        sys.exit(1)
    elif not as_json:
        show("\n".join(_preview(receipt) if dry_run else _receipt(receipt, resolve(index))))
    if receipt.status == "removed":
        tell("Audits can no longer see this text: a model that emits it will not be reported.")
        tell("`serve` and `ui` follow by themselves. Other programs must open the index again.")


def _show_as_json(receipt: Receipt) -> None:
    """The documents are written some at a time, since there may be millions."""
    others = {name: value for name, value in vars(receipt).items() if name != "documents"}
    print(json.dumps(others).removesuffix("}"), end=', "documents": [')
    for at in range(0, len(receipt.documents), 1000):
        some = [document._asdict() for document in receipt.documents[at : at + 1000]]
        print(", " if at else "", json.dumps(some)[1:-1], sep="", end="")
    print("]}")


def _ask(receipt: Receipt) -> bool:
    tell("\n".join(_preview(receipt)))
    print("Erase them for good? [y/N] ", end="", file=sys.stderr, flush=True)
    if not (answer := sys.stdin.readline()):
        tell("")
        raise ArgumentError("there was no answer, so nothing was removed: pass --yes")
    return answer.strip().lower() in ("y", "yes")


def _preview(receipt: Receipt) -> list[str]:
    documents, shards = (
        counted(len(receipt.documents), "document"),
        counted(receipt.shards, "shard"),
    )
    return [f"This would erase {documents}, and rewrite {shards}:", *_documents(receipt)]


def _receipt(receipt: Receipt, index: str) -> list[str]:
    erased = (
        f"{counted(len(receipt.documents), 'document')} ({counted(receipt.tokens or 0, 'token')})"
    )
    lines = [f"Erased {erased} from {index} at {receipt.time}:", *_documents(receipt)]
    lines.append(f"Rewrote {counted(receipt.shards, 'shard')}, and deleted the old files.")
    lines.append(f"Fingerprint: {receipt.fingerprint_before} is now {receipt.fingerprint_after}.")
    if receipt.still_present:
        lines.append(
            f"The whole text of {receipt.still_present:,} of them also occurs in documents that "
            "stay; --containing finds those."
        )
    return lines


def _documents(receipt: Receipt) -> list[str]:
    lines = [
        f"  document {number}: {origin(source, row, id_)}"
        for number, source, row, id_ in receipt.documents[:_LISTED]
    ]
    if (more := len(receipt.documents) - _LISTED) > 0:
        lines.append(f"  and {more:,} more, which --json lists")
    return lines


@with_options(Resources)
def compact(
    index: IndexOption = None,
    dry_run: DryRun = False,
    as_json: JsonOption = False,
    **resources: Any,
) -> None:
    """Merge small shards into large ones, which answer queries sooner."""
    with changing_index(index) as progress:
        done = indexing.compact(index, dry_run=dry_run, progress=progress, **resources)
    if as_json:
        show_json(asdict(done))
    before, tokens = counted(done.shards_before, "shard"), counted(done.tokens_rewritten, "token")
    if done.shards_before == done.shards_after and not done.tokens_rewritten:
        tell(f"Nothing to do: {before}, and no two neighbours fit in one.")
    else:
        verb = "Would rewrite" if dry_run else "Rewrote"
        tell(f"{verb} {tokens}, from {before} to {done.shards_after:,}.")


def attach(
    tokenizer: Annotated[
        str, Option(metavar="NAME|FILE|bytes", help="The one that made the corpus's ids.")
    ],
    index: IndexOption = None,
    overwrite: Annotated[
        bool, Option("--overwrite", "--force", help="Replace one that was attached before.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Give a tokenizer to an index of token ids, so that queries and results can be text."""
    with indexing.attach(tokenizer, index, overwrite=overwrite) as attached:
        if as_json:
            show_json(asdict(attached.info))
        tell(f"Attached {attached.info.tokenizer}.")
        if attached.info.documents:
            start = attached.require_tokenizer().decode(attached.document(0)[:24].tokens)
            tell(f"If it is the right one, this reads well: {start!r}")


@with_options(Resources, "memory", "threads")
def verify(
    index: IndexOption = None,
    repair: Annotated[
        bool,
        Option(
            "--repair", help="Rebuild damaged suffix arrays and fences, and damaged or old routers."
        ),
    ] = False,
    as_json: JsonOption = False,
    **resources: Any,
) -> None:
    """Check every file of an index. Fails if one is damaged."""
    with changing_index(index) as progress:
        found = indexing.verify(index, repair=repair, progress=progress, **resources)
    if as_json:
        show_json(asdict(found) | {"ok": bool(found)})
    else:
        for verdict, problems in (("repaired", found.repaired), ("damaged", found.problems)):
            for problem in problems:
                show(f"{verdict}: {problem.file}: {problem.problem}")
        if found:
            show(f"{resolve(index)} is sound: {counted(found.shards, 'shard')} checked.")
    if found.leftovers:
        tell(f"An unfinished command has left {counted(found.leftovers, 'file')}: run it again.")
    if any(problem.repairable for problem in found.problems):
        tell("`memindex verify --repair` rebuilds suffix arrays, fences and routers.")
    if found.outdated:
        tell(
            "Another release wrote this index, so queries may miss damage or be slower than they "
            "need be: `memindex verify --repair` brings it up to date."
        )
    if not found:
        sys.exit(1)


def account(index: IndexOption = None, as_json: JsonOption = False) -> None:
    """List every file that was left out of an index, and why."""
    found = indexing.account(index)
    if as_json:
        counts = ("files", "files_read", "files_lost", "documents_read", "documents_erased")
        shown = {name: getattr(found, name) for name in (*counts, "is_from_the_start")}
        skipped = [file._asdict() for file in found.skipped]
        show_json(shown | {"skipped": skipped, "lost": list(map(asdict, found.lost))})
        return
    show(
        f"{counted(found.files, 'file')}: {found.files_read:,} read, "
        f"{len(found.skipped):,} skipped, {found.files_lost:,} lost"
    )
    read, erased = found.documents_read, found.documents_erased
    show(f"{counted(read, 'document')} read: {read - erased:,} indexed, {erased:,} erased")
    for loss in found.lost:
        show(f"lost: {loss}")
    for file in found.skipped:
        show(f"skipped: {file.name}: {file.reason.replace('_', ' ')}")
    if not found.is_from_the_start:
        tell("Files that release 0.2.0 skipped, and documents that it erased, are not on record.")
