"""Writing a corpus again without some of its documents."""

import os
import re
import shutil
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import partial
from pathlib import Path

from memindex.base.permissions import Readers
from memindex.contamination.search import Document
from memindex.corpus import Source
from memindex.corpus.formats.arrow import ArrowTable
from memindex.corpus.formats.csv import Csv
from memindex.corpus.formats.jsonl import Json
from memindex.corpus.formats.text import PlainText
from memindex.corpus.outcomes import Skip, Skipped
from memindex.errors import ArgumentError
from memindex.files import File, is_url, public_name, rewriting
from memindex.files.account import Account
from memindex.files.kinds import Kind
from memindex.files.names import basename, common_folder
from memindex.files.walking import walk
from memindex.indexing.execution.parallel import in_parallel
from memindex.onepass import Corpus

_Copy = Callable[[File, Collection[int], Path], None]

_COPIED = (Skip.DOCUMENTATION, Skip.SETTINGS, Skip.EMPTY, Skip.NOT_TEXT)
"""The other files that are not read may hold the same documents, or describe them row by row."""
_CHECKSUMS = re.compile(r"(.*\.)?(md5|sha\d+|checksum)(sum)?s?(\.\w+)?", re.IGNORECASE)


def check_folder(folder: Path, inputs: Sequence[str], out: Path | None) -> None:
    """Refuse a folder in which the clean corpus would mix with other files."""
    real = folder.resolve()
    for given in inputs:
        if not is_url(given) and real.is_relative_to(Path(given).expanduser().resolve()):
            raise ArgumentError(f"--clean {folder} is part of the corpus: name a folder outside it")
    if out and out.resolve().is_relative_to(real):
        raise ArgumentError(f"--out {out} would be part of the clean corpus: name another folder")
    if real.exists() and (not real.is_dir() or any(real.iterdir())):
        raise ArgumentError(f"--clean {folder} is not empty: name a new folder")


def why_unwritable(sources: Sequence[Source]) -> str | None:
    for source in sources:
        if source.joined or source.packed:
            return f"the rows of {source.name} are not whole documents"
        if not _copier(source):
            return f"{source.name} is {source.format}, which memindex cannot write"
    return None


class CleanCopy:
    """A corpus that is to be written to a folder, which appears only when it is whole."""

    def __init__(self, folder: Path, corpus: Corpus, inputs: Sequence[str]) -> None:
        self.folder, self._corpus = folder, corpus
        self._dropped: defaultdict[str, set[int]] = defaultdict(set)
        # Paths start at the folder that was named, or else at the one that holds every file.
        paths = (os.path.abspath(os.path.expanduser(given)) for given in inputs)
        named = [public_name(path) + "/" for path in paths if os.path.isdir(path)]
        self._others = _files_without_documents(corpus.found.skipped, inputs)
        names = [*named, *self._others, *(source.name for source in corpus.sources)]
        self._root = common_folder(names)
        self.not_copied = [one for one in corpus.found.skipped if one.name not in self._others]

    def leave_out(self, documents: Iterable[Document]) -> None:
        for document in documents:
            self._dropped[document.source].add(document.row)

    def write(self) -> None:
        folder, corpus = self.folder.resolve(), self._corpus
        unfinished = folder.with_name(f".{folder.name}.{os.urandom(4).hex()}.tmp")
        unfinished.mkdir(parents=True)
        try:
            corpus.readers.restrict(unfinished)
            in_parallel(partial(self._write, unfinished), corpus.sources, corpus.budget.threads)
            for name, file in self._others.items():
                _copy_whole(file, Readers.of([file.path]).create(self._target(unfinished, name)))
            unfinished.rename(folder)
        finally:
            shutil.rmtree(unfinished, ignore_errors=True)

    def _write(self, folder: Path, source: Source) -> None:
        [file], rows, copy = source.files, self._dropped.get(source.name), _copier(source)
        target = self._target(folder, source.name)
        if rows and copy:
            copy(file, rows, target)
        else:
            target.touch(exist_ok=False)
            _copy_whole(file, target)
        file.check_unchanged()  # or the rows may not be those that were searched

    def _target(self, folder: Path, name: str) -> Path:
        steps = name.removeprefix(self._root).split("/")
        target = folder.joinpath(*("_" if step == ".." else step for step in steps))
        target.parent.mkdir(parents=True, exist_ok=True)
        return target


def _files_without_documents(skipped: Sequence[Skipped], inputs: Sequence[str]) -> dict[str, File]:
    """By their public names, those that are still right for the clean corpus."""
    wanted = {one.name for one in skipped if one.reason in _COPIED}
    wanted = {name for name in wanted if not _CHECKSUMS.fullmatch(basename(name))}
    listings = walk(inputs, Account(skip_bad=True)).values() if wanted else ()
    return {
        public_name(path): listing.file(name)
        for listing in listings
        for name, path in listing.paths.items()
        if public_name(path) in wanted and (is_url(path) or os.path.isfile(path))
    }


def _copy_whole(file: File, target: Path) -> None:
    with file.open() as stream, target.open("wb") as written:
        shutil.copyfileobj(stream, written, 1 << 20)


def _copier(source: Source) -> _Copy | None:
    if len(source.files) > 1:
        return None
    match source.layout:
        case Json(lines=True):
            return rewriting.copy_lines
        case Json(member=member):
            return partial(rewriting.copy_json, member=member)
        case Csv():
            return rewriting.copy_csv
        case PlainText(separator=str(separator)):
            return partial(rewriting.copy_divided, separator=separator)
        case PlainText():
            return lambda *_: None  # the file is the document
        case ArrowTable() if source.format == Kind.PARQUET:
            return rewriting.copy_parquet
    return None
