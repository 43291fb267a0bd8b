"""Writing a corpus again without some of its documents."""

import os
import shutil
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import partial
from pathlib import Path

from memindex.contamination.search import Document
from memindex.corpus import Source
from memindex.corpus.formats.arrow import ArrowTable
from memindex.corpus.formats.csv import Csv
from memindex.corpus.formats.jsonl import Json
from memindex.corpus.formats.text import PlainText
from memindex.errors import ArgumentError
from memindex.files import File, is_url, public_name, rewriting
from memindex.files.kinds import Kind
from memindex.files.names import common_folder
from memindex.indexing.execution.parallel import in_parallel
from memindex.onepass import Corpus

_Copy = Callable[[File, Collection[int], Path], None]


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
        self._root = common_folder([*named, *(source.name for source in corpus.sources)])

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
            unfinished.rename(folder)
        finally:
            shutil.rmtree(unfinished, ignore_errors=True)

    def _write(self, folder: Path, source: Source) -> None:
        [file], rows, copy = source.files, self._dropped.get(source.name), _copier(source)
        steps = source.name.removeprefix(self._root).split("/")
        target = folder.joinpath(*("_" if step == ".." else step for step in steps))
        target.parent.mkdir(parents=True, exist_ok=True)
        if rows and copy:
            copy(file, rows, target)
        else:
            with file.open() as stream, target.open("xb") as written:
                shutil.copyfileobj(stream, written, 1 << 20)
        file.check_unchanged()  # or the rows may not be those that were searched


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
