"""Finding the sources among the inputs, and accounting for every other file."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from memindex.corpus.examining import bystanders
from memindex.corpus.examining.folder import Claim, Folder, NotCorpusError
from memindex.corpus.formats import FORMATS
from memindex.corpus.options import ReadOptions
from memindex.corpus.source import Source
from memindex.errors import ArgumentError, InputError
from memindex.files import is_url, natural_order, reading
from memindex.files.walking import Walk

if TYPE_CHECKING:
    from memindex.text import Tokenizer

Input = str | os.PathLike[str]

_REMOTE_THREADS = 8
_DATASET_PAPERS = re.compile(
    r"(readme|licen[cs]e|copying|notice|citation|changelog|datasheet|(md5|sha\d+)sums?|checksums?)"
    r"(\.(md|txt|rst|cff|bib))?|.*\.(log|md5|sha\d+)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Skipped:
    """A file that holds no documents and is not a known sidecar."""

    name: str
    reason: str


@dataclass(frozen=True)
class Discovery:
    """Every file under the inputs is read by a source, skipped, lost, or a known sidecar."""

    sources: tuple[Source, ...]
    skipped: tuple[Skipped, ...]
    lost: tuple[str, ...]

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
    exclude: Sequence[Input] = (),
) -> Discovery:
    """Settle how to read everything under some files, folders, patterns and URLs.

    `tokenizer` is one that the user named, whose end-of-text id may separate documents. Folders
    in `exclude` are left out. Only headers, sidecars and samples are read.
    """
    options = options or ReadOptions()
    if not inputs:
        raise ArgumentError("no inputs were given")
    walk = Walk(exclude)
    for given in inputs:
        walk.add(os.fspath(given))
    ledger = _Ledger(options, [Skipped(*entry) for entry in walk.skipped])
    for problem in walk.problems:
        ledger.lose(problem)
    for path, listing in walk.listings.items():
        ledger.add(Folder(path, listing.paths, listing.whole, options, tokenizer))
    return ledger.close()


class _Ledger:
    """Where each file has gone."""

    def __init__(self, options: ReadOptions, skipped: list[Skipped]) -> None:
        self._options = options
        self._sources: list[Source] = []
        self._skipped = skipped
        self._lost: list[str] = []
        self._first_names: dict[str, str] = {}
        self._named: set[str] = set()

    def lose(self, error: InputError) -> None:
        if not self._options.skip_bad:
            raise error
        self._lost.append(f"{error}; none of it was indexed")

    def add(self, folder: Folder) -> None:
        bystanders.set_aside(folder)
        claims = [claim for reader in FORMATS.values() for claim in reader.claim(folder)]
        claims.sort(key=lambda claim: natural_order(claim.name))
        found: list[Source] = []
        for claim, outcome in zip(claims, _map(_examine, claims, is_url(folder.path)), strict=True):
            if isinstance(outcome, NotCorpusError):
                self._skipped.append(Skipped(claim.name, str(outcome)))
            elif isinstance(outcome, InputError):
                self.lose(outcome)
            else:
                found += filter(self._is_new, outcome)
        self._skipped += (Skipped(*entry) for entry in folder.skipped)
        if not folder.whole:
            self._named.update(source.name for source in found)
        beside_ids = not all(source.is_text for source in found)
        for source in found:
            if beside_ids and folder.whole and _is_file_of_text(source) and not _is_prose(source):
                self._skipped.append(Skipped(source.name, "not data, in a folder of token files"))
            else:
                self._sources.append(source)

    def close(self) -> Discovery:
        self._set_aside_papers()
        if not self._sources:
            reasons = [*self._lost, *(f"{entry.name}: {entry.reason}" for entry in self._skipped)]
            more = [f"and {len(reasons) - 5:,} more"] if len(reasons) > 5 else []
            raise InputError("; ".join(["the inputs hold no documents", *reasons[:5], *more]))
        self._check_field_was_used()
        skipped = sorted(self._skipped, key=lambda entry: natural_order(entry.name))
        return Discovery(tuple(self._sources), tuple(skipped), tuple(self._lost))

    def _is_new(self, source: Source) -> bool:
        path = source.files[0].path
        real = os.path.realpath(path) if not is_url(path) else path
        if (first := self._first_names.setdefault(real, source.name)) != source.name:
            self._skipped.append(Skipped(source.name, f"the same file as {first}"))
        return first == source.name

    def _set_aside_papers(self) -> None:
        """A README or a configuration is a document among text files, but not beside a dataset."""
        if any(_is_file_of_text(source) and not _is_paper(source) for source in self._sources):
            return
        data = not all(map(_is_file_of_text, self._sources))
        kept = []
        for source in self._sources:
            if (complaint := source.layout.get("complaint")) and source.layout["has_rows"]:
                self.lose(InputError(complaint))
            elif complaint:
                self._skipped.append(Skipped(source.name, "it has no text or token field"))
            elif not data or not _is_file_of_text(source) or source.name in self._named:
                kept.append(source)
            elif source.name.lower().endswith(".log"):
                self._skipped.append(Skipped(source.name, "a log, beside a dataset"))
        self._sources = kept

    def _check_field_was_used(self) -> None:
        """`--field` settles the files that have it, so a misspelt one would pass unnoticed."""
        field = self._options.field
        used = {
            s.layout["field"].lower(): s for s in reversed(self._sources) if "field" in s.layout
        }
        if field and used and field.lower() not in used:
            source = next(iter(used.values()))
            raise InputError(
                f"no input has the field {field!r} that --field names; "
                f"{source.name} has {source.layout['field']!r}"
            )


_Outcome = list[Source] | NotCorpusError | InputError


def _examine(claim: Claim) -> _Outcome:
    try:
        with reading(claim.name):
            return claim.examine()
    except (NotCorpusError, InputError) as error:
        return error


def _map(
    function: Callable[[Claim], _Outcome], claims: Iterable[Claim], remote: bool
) -> Iterator[_Outcome]:
    if not remote:
        yield from map(function, claims)
        return
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(_REMOTE_THREADS) as pool:
        yield from pool.map(function, claims)


def _is_file_of_text(source: Source) -> bool:
    return source.format == "text"


def _is_paper(source: Source) -> bool:
    return "complaint" in source.layout or bool(_DATASET_PAPERS.fullmatch(source.files[0].basename))


def _is_prose(source: Source) -> bool:
    """Scripts and settings beside token files must not bring a second tokenizer into the index."""
    return _is_paper(source) or bool(re.search(r"\.(txt|md|rst)(\.\w+)?$", source.name, re.I))
