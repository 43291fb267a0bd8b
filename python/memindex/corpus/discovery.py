"""Finding the sources among the inputs, and accounting for every other file."""

import os
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from memindex.base.losses import Loss, Reason
from memindex.corpus import formats
from memindex.corpus.applying import apply_options
from memindex.corpus.examining.folder import Claim, Folder
from memindex.corpus.neighbours import Ambiguous, Outcome, settle, with_doubts
from memindex.corpus.options import ReadOptions
from memindex.corpus.outcomes import NoDocumentsError, RefusedError, Skip, Skipped
from memindex.corpus.source import Source
from memindex.errors import ArgumentError, InputError
from memindex.files import is_url, natural_order, reading
from memindex.files.account import Account
from memindex.files.walking import walk

if TYPE_CHECKING:
    from memindex.text import Tokenizer

Input = str | os.PathLike[str]

_REMOTE_THREADS = 8
_NAMED_IN_ERRORS = 5


@dataclass(frozen=True)
class Discovery:
    """Each of the `files` that were found is read by a source, or skipped, or lost."""

    sources: tuple[Source, ...] = ()
    skipped: tuple[Skipped, ...] = ()
    lost: tuple[Loss, ...] = ()
    """Only with `skip_bad`."""
    files: int = 0

    @property
    def has_text(self) -> bool:
        return any(source.is_text for source in self.sources)

    @property
    def packed(self) -> bool:
        return any(source.packed for source in self.sources)

    @property
    def notes(self) -> tuple[str, ...]:
        """What a user should know about how the sources will be read, each said once."""
        names: dict[str, list[str]] = {}
        for source in self.sources:
            for note in source.notes:
                names.setdefault(note, []).append(source.name)
        return tuple(
            f"{first}{f' and {len(others):,} more' if others else ''}: {note}"
            for note, (first, *others) in names.items()
        )


def discover(
    inputs: Sequence[Input],
    options: ReadOptions | None = None,
    *,
    tokenizer: "Tokenizer | None" = None,
    outputs: Sequence[Input] = (),
) -> Discovery:
    """Settle how to read everything under some files, folders, patterns and URLs.

    `tokenizer` is one that the user named, whose special ids may separate documents. `outputs` are
    folders that the command writes. Only headers, companion files and samples are read.
    """
    options = options or ReadOptions()
    if not inputs:
        raise ArgumentError("no inputs were given")
    account = Account(options.skip_bad)
    listings = walk(inputs, account, options.exclude, outputs)
    excluded = {loss.source: loss for loss in account.losses if loss.reason is Reason.EXCLUDED}
    skipped = [Skipped(name, Skip.EXCLUDED, loss.detail) for name, loss in excluded.items()]
    skipped += (Skipped(name, Skip.NOT_LISTED, why) for name, why in account.ignored.items())
    found: list[Outcome | Ambiguous] = []
    for path, listing in listings.items():
        folder = Folder(path, listing, options, tokenizer)
        found += with_doubts(folder, _examined(folder, excluded))
        skipped += folder.skipped
    outcomes = settle(found)
    sources = list(_distinct((o for o in outcomes if isinstance(o, Source)), skipped))
    skipped += (outcome for outcome in outcomes if isinstance(outcome, Skipped))
    refusals = [outcome for outcome in outcomes if isinstance(outcome, RefusedError)]
    if not sources or (refusals and not options.skip_bad):
        raise _error(refusals, skipped, sources)
    return _closed(account, apply_options(sources, options, tokenizer), skipped, refusals)


def _examined(folder: Folder, excluded: Container[str]) -> list[tuple[str, Outcome]]:
    """The first wanted file of each claim, and what is to become of it."""
    claims = sorted(formats.claims(folder), key=lambda claim: natural_order(claim.names[0]))
    for claim in claims:
        companions = (folder.name_of(name) for name in claim.names[1:] if name in folder.wanted)
        detail = f"a companion of {claim.names[0]}"
        folder.skipped += (Skipped(name, Skip.COMPANION, detail) for name in companions)
    claims = [claim for claim in claims if folder.name_of(claim.names[0]) not in excluded]
    if is_url(folder.path):
        from concurrent.futures import ThreadPoolExecutor

        with ThreadPoolExecutor(_REMOTE_THREADS) as pool:
            results = list(pool.map(partial(_examine, folder), claims))
    else:
        results = [_examine(folder, claim) for claim in claims]
    return [(c.names[0], result) for c, result in zip(claims, results, strict=True) if result]


def _examine(folder: Folder, claim: Claim) -> Outcome | None:
    name = folder.name_of(claim.names[0])
    try:
        with reading(name):
            return claim.examine()
    except NoDocumentsError as error:
        return Skipped(name, error.reason, str(error))
    except InputError as error:
        return RefusedError.because_of(name, error)


def _distinct(sources: Iterable[Source], skipped: list[Skipped]) -> Iterator[Source]:
    """Without those that are links to an earlier one."""
    first_names: dict[str, str] = {}
    for source in sources:
        path = source.files[0].path
        first = first_names.setdefault(
            path if is_url(path) else os.path.realpath(path), source.name
        )
        if first == source.name:
            yield source
        else:
            detail = f"the same file as {first}"
            skipped += (Skipped(file.name, Skip.DUPLICATE, detail) for file in source.files)


def _error(
    refusals: list[RefusedError], skipped: list[Skipped], sources: list[Source]
) -> InputError:
    """It is a `RefusedError` only if going on without these files would leave something to read."""
    if not refusals:
        reasons = [str(entry) for entry in sorted(skipped, key=lambda entry: entry.is_routine)]
        return InputError(_listed(["the inputs hold no documents", *reasons], "; "))
    first, *others = refusals
    message = str(first)
    if others:
        message += f". Nor can these be read: {_listed([e.loss.source for e in others], ', ')}"
    if not sources:
        return InputError(message)
    error = RefusedError.saying(first.loss, message)
    error.patterns = _patterns([refusal.loss.source for refusal in refusals], sources)
    return error


def _patterns(refused: list[str], sources: list[Source]) -> list[str]:
    """Patterns that match the refused files, and no file that is read."""
    counts = Counter(os.path.splitext(name)[1] for name in refused)
    read = {os.path.splitext(file.name)[1] for source in sources for file in source.files}
    shared = {
        suffix for suffix, count in counts.items() if suffix[1:].isalnum() and count > 1
    } - read
    alone = [name for name in refused if os.path.splitext(name)[1] not in shared]
    return [*sorted(f"*{suffix}" for suffix in shared), *alone]


def _listed(items: list[str], separator: str) -> str:
    more = len(items) - _NAMED_IN_ERRORS
    return separator.join([*items[:_NAMED_IN_ERRORS], f"and {more:,} more"] if more > 0 else items)


def _closed(
    account: Account, sources: list[Source], skipped: list[Skipped], refusals: list[RefusedError]
) -> Discovery:
    """Enter every outcome, and check that each file has exactly one."""
    for source in sources:
        for file in source.files:
            account.read(file.name)
    for refusal in refusals:
        account.lose(refusal.loss)
    for entry in skipped:
        account.ignore(entry.name, entry.detail)
    account.close()
    left = {
        e.name: e
        for e in reversed(skipped)
        if e.name in account.ignored or e.reason is Skip.EXCLUDED
    }
    return Discovery(
        tuple(sources),
        tuple(left[name] for name in sorted(left.keys() - account.files_read, key=natural_order)),
        tuple(loss for loss in account.losses if loss.reason is not Reason.EXCLUDED),
        len(account.found),
    )
