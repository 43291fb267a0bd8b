"""Nothing but ids, perhaps with a separator between documents: nanoGPT and its many relatives."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from memindex.corpus.batch import DocumentBatch
from memindex.corpus.examining.folder import EMPTY, Claim, Folder, NotCorpusError
from memindex.corpus.examining.survey import survey_stream
from memindex.corpus.ids.boundaries import without
from memindex.corpus.ids.stream import Extent, TokenStream
from memindex.corpus.ids.widths import headerless_dtype
from memindex.corpus.source import Cut, Evidence, Source
from memindex.errors import InputError
from memindex.files.compression import codec_of, split_suffix
from memindex.files.losses import OnBad
from memindex.files.plain_text import refuse_lfs_pointer

_SUFFIXES = (".bin", ".npy", ".ds", ".u16", ".u32")
_ONE_DOCUMENT = "no separator was found, so this is one document; --eos ID names one"


def claim(folder: Folder) -> Iterator[Claim]:
    for name in folder.ending_in(_SUFFIXES):
        yield folder.claim([name], partial(_examine, folder, name))
    if folder.options.dtype and not folder.whole:
        for match in folder.unclaimed(r"[^.]*|.*\.(tok|tokens|dat|raw|ids)"):
            yield folder.claim([match.string], partial(_examine, folder, match.string))
    if folder.has("train.bin") and folder.has("meta.pkl"):
        folder.ignore("input.txt")  # the same text, which a second tokenizer must not read


def stream_source(
    format_name: str,
    extents: list[Extent],
    dtype: str,
    folder: Folder,
    evidence: Evidence | None = None,
    separator: int | None = None,
) -> Source:
    """A source for `read` and `cuts` here, whatever header its files have."""
    with TokenStream(extents, dtype) as stream:
        if not len(stream):
            raise NotCorpusError(EMPTY)
        source = Source(
            name=extents[0][0].name,
            format=format_name,
            files=tuple(file for file, _, _ in extents),
            tokens=len(stream),
            documents=1,
            dtype=dtype,
            separator=separator,
            evidence=evidence or Evidence(),
            layout={"separated": True, "extents": [[start, stop] for _, start, stop in extents]},
        )
        source = survey_stream(source, stream.sample(), folder)
    if source.separator is not None and source.separator > np.iinfo(dtype).max:
        raise InputError(f"--eos {source.separator} is too large for the ids of {source.name}")
    return replace(source, notes=(_ONE_DOCUMENT,)) if source.separator is None else source


def read(source: Source, size: int, on_bad: OnBad) -> Iterator[DocumentBatch]:
    with _stream(source) as stream:
        start = source.start or _first_token(source, stream)
        stop = len(stream) if source.stop is None else source.stop
        row, continues = source.first_row, False
        for at in range(start, stop, size):
            tokens = stream.read(at, min(at + size, stop))
            marks = np.empty(0, np.int64)
            if source.separator is not None:
                marks = np.flatnonzero(tokens == source.separator)
            unfinished = not len(marks) or bool(marks[-1] < len(tokens) - 1)
            ends = np.append(marks, len(tokens)) if unfinished else marks
            offsets = np.append(0, ends - np.arange(len(ends)))
            rows = np.arange(row, row + len(ends))
            tokens = without(tokens, marks)
            yield DocumentBatch(
                tokens, offsets, source.name, rows, None, None, continues, unfinished
            )
            row, continues = row + len(marks), unfinished


def cuts(source: Source, parts: int) -> Iterator[Cut]:
    """Rows are counted in separators, so this reads everything up to the last cut."""
    if source.separator is None:
        return
    with _stream(source) as stream:
        targets = np.arange(1, parts) * (len(stream) / parts)
        row = 0
        for marks in stream.find(source.separator, _first_token(source, stream), len(stream)):
            found = np.searchsorted(marks + 1, targets)
            for index in found[found < len(marks)].tolist():
                position = int(marks[index]) + 1
                yield Cut(position, row + index + 1, position / len(stream))
            row += len(marks)
            if not len(targets := targets[found == len(marks)]):
                return


def _examine(folder: Folder, name: str) -> list[Source]:
    file, head = folder.file(name), folder.head(name)
    if not file.size:
        raise NotCorpusError(EMPTY)
    refuse_lfs_pointer(head, file.name)
    if codec_of(head, name) and split_suffix(name)[1]:
        raise InputError(f"{file.name}: token files are not read compressed; decompress it first")
    if head.startswith((b"PK\x03\x04", b"\x80\x02\x8a\x0a\x6c\xfc", b"GGUF", b"lmgg")):
        raise NotCorpusError("a model or a pickle, which memindex never loads")
    dtype = headerless_dtype(file, folder.options.dtype)
    characters = Evidence("the alphabet in meta.pkl", "nanoGPT writes that file", stated=True)
    evidence = characters if folder.has("meta.pkl") else None
    return [stream_source("raw ids", [(file, 0, file.size)], dtype, folder, evidence)]


def _stream(source: Source) -> TokenStream:
    ranges = zip(source.files, source.layout["extents"], strict=True)
    return TokenStream([(file, a, b) for file, (a, b) in ranges], source.dtype or "")


def _first_token(source: Source, stream: TokenStream) -> int:
    """A separator that opens the file stands before the first document, not after an empty one."""
    return int(stream.read(0, 1)[0] == source.separator)
