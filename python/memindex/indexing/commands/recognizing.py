"""Which of the given inputs an index holds already, so that none is added twice or kept stale."""

from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

import numpy as np

from memindex.index.api import Index
from memindex.index.manifest import Manifest
from memindex.index.opening import open_folder
from memindex.indexing.commands.gathering import InputSet, NewInput
from memindex.indexing.documents.inputs import Reading
from memindex.indexing.documents.stream import Cursor, place
from memindex.indexing.resources.budget import Budget
from memindex.indexing.storage import ledger
from memindex.indexing.storage.account import Account
from memindex.indexing.storage.commit import stored_tokenizer
from memindex.indexing.storage.tombstones import Tombstones, read_records

_COMPARED_DOCUMENTS = 8
_COMPARED_TOKENS = 2**10
_MOST_PLACES = 100


@dataclass
class Comparison:
    account: Account
    """The index's own, with the stamps and identities that were missing filled in."""
    new: list[NewInput] = field(default_factory=list)
    conflict: str | None = None
    """About an input that the index holds in another form."""
    others: int = 0
    """How many inputs of the index were not given."""


def compare(
    folder: Path, manifest: Manifest, gathered: InputSet, budget: Budget, *, erased_is_new: bool
) -> Comparison:
    @cache
    def opened() -> tuple[Index, Tombstones, Reading]:
        reading = Reading(stored_tokenizer(folder, manifest), skip_bad=True, batch_tokens=2**12)
        return open_folder(folder, 1), Tombstones(read_records(folder, manifest, budget)), reading

    result = Comparison(Account.read(folder, manifest))
    entries = list(result.account.inputs)
    held = [(n, e) for n, e in enumerate(entries) if not (e.erased and erased_is_new)]
    by_place = {entry.place: (number, entry) for number, entry in held}
    by_identity = {entry.identity: (number, entry) for number, entry in held if entry.identity}
    unseen = {number for number, entry in held if not entry.erased}
    for given in gathered.inputs:
        now = ledger.Entry.of(given)
        if not (found := by_place.get(now.place) or by_identity.get(now.identity or "")):
            result.new.append(given)
            continue
        number, old = found
        unseen.discard(number)
        if old.version != now.version:
            result.conflict = f"{given.name} has changed since it was indexed"
        elif old.stamp == now.stamp or (not old.stamp and _holds_first_documents(given, *opened())):
            entries[number] = old._replace(stamp=now.stamp, identity=old.identity or now.identity)
        else:
            moved = "" if old.place == now.place else ", under another path"
            result.conflict = f"{given.name} was read in another way when it was indexed{moved}"
        if result.conflict:
            break
    account = replace(result.account, inputs=tuple(entries))
    return replace(result, account=account, others=len(unseen))


def _holds_first_documents(
    given: NewInput, index: Index, tombstones: Tombstones, reading: Reading
) -> bool:
    """For an entry of format 1, whose stamp is unknown: read a little, and look in the index.

    A majority is enough, since some documents may have been removed without tombstones.
    """
    if given.is_text and not reading.tokenizer:
        return False
    if (first := next(place(given.read({}, reading), Cursor()), None)) is None:
        return True
    batch, found = first.batch[:_COMPARED_DOCUMENTS], []
    for number in np.flatnonzero(~tombstones.barred(batch, reading.tokenizer)).tolist():
        if len(tokens := batch.document(number)):
            places = index.locate(tokens[:_COMPARED_TOKENS], limit=_MOST_PLACES)
            starts = index.labels(one.document for one in places if not one.offset)
            is_whole = any(batch.unfinished or one.length == len(tokens) for one in starts)
            found.append(is_whole or len(places) == _MOST_PLACES)
    return not found or 2 * sum(found) > len(found)
