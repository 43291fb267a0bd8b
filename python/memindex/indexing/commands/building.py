"""`build` and `add`: from inputs to a committed index."""

from dataclasses import replace
from typing import Unpack, cast, overload

from memindex.base.arguments import refuse_unknown
from memindex.base.wording import counted
from memindex.errors import ArgumentError, DamagedIndexError, Error, InputError
from memindex.index.api import Index
from memindex.index.manifest import Manifest
from memindex.index.opening import Location, open_folder
from memindex.indexing.commands.attaching import check_stored_ids
from memindex.indexing.commands.change import Change, Outcome, Share
from memindex.indexing.commands.gathering import Inputs, InputSet, gather
from memindex.indexing.commands.options import AddOptions, Options
from memindex.indexing.commands.recognizing import Comparison, compare
from memindex.indexing.resources.budget import Budget
from memindex.indexing.storage import folder as files
from memindex.indexing.storage.account import Account
from memindex.indexing.storage.commit import stored_tokenizer
from memindex.indexing.storage.upkeep import Upkeep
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
    refuse_unknown(options, Options)
    outcome = run_build(inputs, Change(index, options, dry_run, task))
    return outcome if dry_run or task else open_folder(index, options.get("threads"))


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
    refuse_unknown(options, AddOptions)
    outcome = run_add(inputs, Change(index, cast(Options, options), dry_run, task))
    return outcome if dry_run or task else open_folder(index, options.get("threads"))


def run_build(inputs: Inputs | None, change: Change) -> Outcome:
    folder, options = change.folder, change.options
    named = options.get("tokenizer")
    files.check_usable(folder)
    tokenizer = None if named is None else load_tokenizer(named, fold=options.get("fold", False))
    gathered = gather(inputs, [folder], options, tokenizer, None, change.budget)
    with change.lock():
        try:
            current = Manifest.find(folder)
        except DamagedIndexError as error:
            if not options.get("overwrite"):
                raise DamagedIndexError(f"{error}. --overwrite builds the index anew") from error
            current = None
        if current and not options.get("overwrite"):
            held = compare(folder, current, gathered, change.budget, erased_is_new=False)
            if not (difference := _difference(current, held, gathered, change.budget)):
                return change.unchanged(current, held.account, gathered)
            refusal = f"{folder} holds an index already, and {difference}; --overwrite replaces it"
            if not change.dry_run:
                raise Error(refusal)
            change.progress.warn(refusal)
        base = Upkeep(change.budget.shard_tokens).into(Manifest())
        return change.extend(current, base, Account(), gathered)


def run_add(inputs: Inputs | None, change: Change) -> Outcome:
    folder, options = change.folder, change.options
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
            if not tokenizer:
                check_stored_ids(folder, current, other)
                tokenizer = other
        gathered = gather(inputs, [folder], options, tokenizer, current, change.budget)
        held = compare(folder, current, gathered, change.budget, erased_is_new=True)
        if held.conflict:
            raise InputError(
                f"{held.conflict}: take the old version out with "
                "`memindex remove --no-tombstones --source`, then add it again"
            )
        if old := len(gathered.inputs) - len(held.new):
            change.progress.note(f"{old:,} of {len(gathered.inputs):,} inputs are indexed already.")
        if held.new:
            return change.extend(current, current, held.account, replace(gathered, inputs=held.new))
        if tokenizer and not current.tokenizer:
            raise ArgumentError("no input is new: to store the tokenizer, run `memindex attach`")
        return change.unchanged(current, held.account, gathered)


def _difference(
    current: Manifest, held: Comparison, gathered: InputSet, budget: Budget
) -> str | None:
    """Why the index is not what this build would make."""
    if held.conflict:
        return held.conflict
    if held.new:
        return f"it lacks {held.new[0].name}, which `memindex add` would add"
    if held.others:
        return f"it has {counted(held.others, 'other input')}"
    if gathered.tokenizer and not current.tokenizer:
        return "it has no tokenizer, which `memindex attach` would give it"
    stored, wanted = current.tokenizer, gathered.tokenizer
    if stored and wanted and stored.fingerprint != wanted.fingerprint:
        return f"it uses {stored.name}, {'with' if stored.fold else 'without'} --fold"
    if budget.shard_tokens not in (None, Upkeep.of(current).shard_tokens):
        return "it was built with another --shard-tokens"
    return None
