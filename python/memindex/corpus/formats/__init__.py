"""One module for each format. None hands a file on to another: this one decides.

Formats that are known by their companion files claim those first. Each file that is left is then
recognized by its own content and name, or refused.
"""

from collections.abc import Callable, Iterator
from functools import partial

from memindex.corpus.examining import known_names
from memindex.corpus.examining.folder import Claim, Folder
from memindex.corpus.formats import (
    arrow,
    csv,
    datatrove,
    deduplicate,
    dolma,
    infinigram,
    jsonl,
    litdata,
    llmc,
    mds,
    megatron,
    npy,
    raw,
    tar,
    text,
    warc,
)
from memindex.corpus.outcomes import NoDocumentsError, RefusedError, Skip
from memindex.corpus.source import Source
from memindex.files.compression import plain_name
from memindex.files.kinds import JSON_SUFFIXES, Kind, Preview

_WITH_COMPANIONS = (megatron, mds, litdata, infinigram, deduplicate, datatrove, dolma, llmc, arrow)
_BY_KIND: dict[Kind, Callable[[Folder, str, Preview], Source]] = {
    Kind.PARQUET: arrow.examine,
    Kind.ARROW: arrow.examine,
    Kind.JSON_LINES: jsonl.examine,
    Kind.JSON: jsonl.examine,
    Kind.CSV: csv.examine,
    Kind.TEXT: text.examine,
    Kind.TAR: tar.examine,
    Kind.WARC: warc.examine,
    Kind.NUMPY: npy.examine,
}


def claims(folder: Folder) -> Iterator[Claim]:
    """One for every wanted file, but for those that `folder` lists as skipped."""
    known_names.skip_known_names(folder)
    for module in _WITH_COMPANIONS:
        yield from module.claim(folder)
    for match in folder.unclaimed():
        yield folder.claim([match.string], partial(_examine, folder, match.string))


def _examine(folder: Folder, name: str) -> Source:
    if folder.is_special(name):
        raise NoDocumentsError(Skip.NOT_TEXT, "not a regular file")
    file = folder.file(name)
    preview = Preview.of(file)
    kind, stem = preview.kind, plain_name(name)
    refused = partial(RefusedError.of, file.name)
    if known_names.UNFINISHED.fullmatch(name) and folder.whole:
        raise refused("it is an unfinished download", "finish it")
    if kind is Kind.EMPTY:
        raise NoDocumentsError
    if name.startswith(".") and folder.whole:
        raise refused("it is hidden, but named like data", "to index it, name it as an input")
    if known_names.PICKLE.fullmatch(name) and kind is not Kind.TEXT:
        raise refused("it is a pickle, which memindex never loads", "save its data as JSON Lines")
    if kind is Kind.MEDIA or (kind is Kind.BINARY and known_names.NOT_TEXT.fullmatch(name)):
        raise NoDocumentsError(Skip.NOT_TEXT, str(Kind.MEDIA))
    if kind in (Kind.BINARY, Kind.TEXT) and raw.is_named_for_ids(folder, name, kind):
        return raw.examine(folder, name, preview)
    if kind is Kind.JSON and "." in stem and not stem.endswith(JSON_SUFFIXES) and not preview.codec:
        kind = Kind.TEXT  # a notebook or a configuration, and not a list of records
    if preview.head.startswith(b"filedesc://"):
        raise refused("it is a web archive of the old ARC format", "convert it to WARC")
    if kind is Kind.ARCHIVE:
        raise refused("it is an archive", "unpack it to index what it holds")
    if kind is Kind.BINARY:
        raise refused(f"it is {kind}")
    return _BY_KIND[kind](folder, name, preview)
