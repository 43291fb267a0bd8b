"""Plain text and source code: a document a file, unless `--eos` divides it."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

from memindex.corpus.examining.folder import Folder
from memindex.corpus.records.batching import Document, batched
from memindex.corpus.source import BYTES_PER_TOKEN, Batches, Layout, Source, TextBatch
from memindex.errors import InputError
from memindex.files import File
from memindex.files.account import OnBad
from memindex.files.kinds import Preview
from memindex.files.plain_text import open_text

_PIECE = 1 << 21
_HAS_SEPARATORS = (
    "it is read as one document; if <|endoftext|> divides it, pass --eos with that token's id "
    "(50256 for GPT-2)"
)


@dataclass(frozen=True)
class PlainText(Layout):
    separator: str | None = None

    def read(self, source: Source, size: int, on_bad: OnBad) -> Batches:
        if self.separator:
            yield from batched(_documents(_runs(source.files[0], self.separator)), source, size)
            return
        with open_text(source.files[0]) as text:
            first = text.read(_PIECE)
        if len(first) < _PIECE:
            yield TextBatch([first], [0])
        else:
            yield TextBatch([], [0], pieces=_pieces(source.files[0]))


def examine(folder: Folder, name: str, preview: Preview) -> Source:
    file = folder.file(name)
    is_divided = preview.head.count(b"<|endoftext|>") > 1 and ".txt" in name.lower()
    return Source(
        name=file.name,
        format="text",
        files=(file,),
        layout=PlainText(),
        is_text=True,
        tokens=preview.size // BYTES_PER_TOKEN + 1,
        boundaries="a document a file",
        memory=preview.memory,
        notes=(_HAS_SEPARATORS,) if is_divided and folder.options.eos is None else (),
    )


def divided(source: Source, separator: str) -> Source:
    """The same file, with a document between each two occurrences of `separator`."""
    try:
        with open_text(source.files[0]) as text:
            head = text.read(_PIECE)
    except InputError:
        return source  # reading it reports the damage, or records it
    if not (count := head.count(separator)):
        note = f"--eos is {separator!r}, which is not in its first {_PIECE:,} characters"
        source = replace(source, notes=(*source.notes, note))
        if len(head) < _PIECE:
            return source
    return replace(
        source,
        layout=PlainText(separator),
        documents=1 + count * source.tokens * BYTES_PER_TOKEN // len(head),
        boundaries=f"at {separator!r}",
    )


def _pieces(file: File) -> Iterator[str]:
    with open_text(file) as text:
        yield from iter(partial(text.read, _PIECE), "")


def _runs(file: File, separator: str) -> Iterator[tuple[str, bool]]:
    """The text without its separators, in pieces, each with whether a document ends there."""
    held = ""
    for piece in _pieces(file):
        *whole, held = (held + piece).split(separator)
        yield from ((text, True) for text in whole)
        if len(held) > _PIECE + len(separator):  # its end may be the start of a separator
            yield held[: -len(separator)], False
            held = held[-len(separator) :]
    yield held, True


def _documents(runs: Iterator[tuple[str, bool]]) -> Iterator[Document]:
    def long_text(first: str) -> Iterator[str]:
        yield first
        for text, ends in runs:
            yield text
            if ends:
                return

    for row, (text, ends) in enumerate(runs):
        if not ends:
            yield row, (pieces := long_text(text)), None, None
            deque(pieces, maxlen=0)
        elif text.strip("\n"):
            yield row, text, None, None
