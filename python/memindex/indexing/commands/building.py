"""`build` and `add`: from inputs to a committed index."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Unpack, cast, overload

from memindex.errors import ArgumentError, ArgumentTypeError, DamagedIndexError, Error, InputError
from memindex.index.api import Index
from memindex.index.manifest import Manifest
from memindex.index.opening import Location, local_folder, open_index
from memindex.indexing.commands.change import Change, Outcome, Share
from memindex.indexing.commands.gathering import Inputs, InputSet, gather
from memindex.indexing.commands.options import AddOptions, Options
from memindex.indexing.resources.budget import Budget
from memindex.indexing.storage import folder as files
from memindex.indexing.storage import ledger
from memindex.indexing.storage.commit import stored_tokenizer
from memindex.text import load_tokenizer


@overload
def build(
    inputs: Inputs | None = ..., index: Location | None = ..., **options: Unpack[Options]
) -> Index: ...
@overload
def build(
    inputs: Inputs | None = ...,
    index: Location | None = ...,
    *,
    dry_run: bool = ...,
    task: Share | str | None = ...,
    **options: Unpack[Options],
) -> Index | Outcome: ...
def build(
    inputs: Inputs | None = None,
    index: Location | None = None,
    *,
    dry_run: bool = False,
    task: Share | str | None = None,
    **options: Unpack[Options],
) -> Index | Outcome:
    """Index files, folders, patterns and URLs, or documents of token ids, or `texts`.

    Keywords are the options of `memindex build`. Returns the open index; or, with `dry_run` or
    `task`, which commit nothing, an `Outcome`.
    """
    _refuse_unknown(options, Options)
    outcome = run_build(inputs, index, options, dry_run, task)
    return outcome if dry_run or task else open_index(index, threads=options.get("threads"))


@overload
def add(
    inputs: Inputs | None = ..., index: Location | None = ..., **options: Unpack[AddOptions]
) -> Index: ...
@overload
def add(
    inputs: Inputs | None = ...,
    index: Location | None = ...,
    *,
    dry_run: bool = ...,
    task: Share | str | None = ...,
    **options: Unpack[AddOptions],
) -> Index | Outcome: ...
def add(
    inputs: Inputs | None = None,
    index: Location | None = None,
    *,
    dry_run: bool = False,
    task: Share | str | None = None,
    **options: Unpack[AddOptions],
) -> Index | Outcome:
    """As `build`, but into an existing index, and only for the inputs that it lacks."""
    _refuse_unknown(options, AddOptions)
    outcome = run_add(inputs, index, cast(Options, options), dry_run, task)
    return outcome if dry_run or task else open_index(index, threads=options.get("threads"))


def run_build(
    inputs: Inputs | None,
    index: Location | None,
    options: Options,
    dry_run: bool,
    task: Share | str | None,
) -> Outcome:
    change = Change(local_folder(index), options, dry_run, task)
    folder, named = change.folder, options.get("tokenizer")
    files.check_usable(folder)
    tokenizer = None if named is None else load_tokenizer(named, fold=options.get("fold", False))
    gathered = gather(inputs, folder, options, tokenizer, None)
    with change.lock():
        try:
            current = Manifest.find(folder)
        except DamagedIndexError as error:
            if not options.get("overwrite"):
                raise DamagedIndexError(f"{error}. --overwrite builds the index anew") from error
            current = None
        if current and not options.get("overwrite"):
            if not (difference := _difference(folder, current, gathered, change.budget)):
                return change.unchanged(current, gathered)
            refusal = f"{folder} holds an index already, and {difference}; --overwrite replaces it"
            if not dry_run:
                raise Error(refusal)
            change.progress.warn(refusal)
        base = Manifest(upkeep={"shard_tokens": change.budget.shard_tokens})
        return change.extend(current, base, gathered)


def run_add(
    inputs: Inputs | None,
    index: Location | None,
    options: Options,
    dry_run: bool,
    task: Share | str | None,
) -> Outcome:
    change = Change(local_folder(index), options, dry_run, task)
    folder = change.folder
    Manifest.read(folder)  # before locking, which would make the folder
    with change.lock():
        current = Manifest.read(folder)
        tokenizer = stored_tokenizer(folder, current)
        if (named := options.get("tokenizer")) is not None:
            other = load_tokenizer(named, fold=bool(tokenizer and tokenizer.fold))
            if tokenizer and other.fingerprint != tokenizer.fingerprint:
                raise ArgumentError(
                    f"{folder} uses the tokenizer {tokenizer.name}, not {other.name}"
                )
            tokenizer = tokenizer or other
        gathered = gather(inputs, folder, options, tokenizer, current)
        held = {e.place: e.version for e in ledger.read(folder, current) if not e.erased}
        new = []
        for given in gathered.inputs:
            entry = ledger.Entry.of(given)
            if entry.place not in held:
                new.append(given)
            elif held[entry.place] != entry.version:
                raise InputError(
                    f"{given.name} has changed since it was indexed: take the old version out "
                    "with `memindex remove --no-tombstones --source`, then add it again"
                )
        if old := len(gathered.inputs) - len(new):
            change.progress.note(f"{old:,} of {len(gathered.inputs):,} inputs are indexed already.")
        if not new:
            return change.unchanged(current, gathered)
        return change.extend(current, current, replace(gathered, inputs=new))


def _difference(folder: Path, current: Manifest, gathered: InputSet, budget: Budget) -> str | None:
    """Why the index is not what this build would make."""
    held = {entry.place: entry for entry in ledger.read(folder, current)}
    for given in gathered.inputs:
        entry = ledger.Entry.of(given)
        if (old := held.pop(entry.place, None)) is None:
            return f"it lacks {given.name}, which `memindex add` would add"
        if old.version != entry.version:
            return f"{given.name} has changed since it was indexed"
        if old.stamp != entry.stamp:
            return f"{given.name} was named or read in another way"
    if others := sum(not entry.erased for entry in held.values()):
        return f"it has {others:,} other inputs"
    if gathered.tokenizer and not current.tokenizer:
        return "it has no tokenizer, which `memindex attach` would give it"
    stored, wanted = current.tokenizer, gathered.tokenizer
    if stored and wanted and stored.fingerprint != wanted.fingerprint:
        return f"it uses {stored.name}, {'with' if stored.fold else 'without'} --fold"
    if budget.shard_tokens not in (None, current.upkeep.get("shard_tokens")):
        return "it was built with another --shard-tokens"
    return None


def _refuse_unknown(options: Mapping[str, object], known: type) -> None:
    if unknown := options.keys() - known.__annotations__.keys():
        raise ArgumentTypeError(f"unknown option: {', '.join(sorted(unknown))}")
