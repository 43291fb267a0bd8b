"""Plain text and source code, a document a file. It claims whatever is left."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from memindex.corpus.batch import TextBatch
from memindex.corpus.examining.folder import Claim, Folder, NotCorpusError
from memindex.corpus.examining.preview import Preview
from memindex.corpus.records.fields import NoContentError
from memindex.corpus.source import BYTES_PER_TOKEN, Cut, Source
from memindex.errors import InputError
from memindex.files.compression import plain_name
from memindex.files.losses import OnBad
from memindex.files.plain_text import NOT_UTF8, TEXT_SUFFIXES, open_text
from memindex.files.records.json import is_json_lines, starts_with_record
from memindex.files.records.tables import ARROW_FILE, PARQUET

_BINARY_MAGICS = (b"%PDF", b"\xff\xd8\xff", b"GIF8", b"ID3")
_PIECE = 1 << 21
_QUOTED = "read as one text, quoting and all; if its rows are documents, name their --field"


def claim(folder: Folder) -> Iterator[Claim]:
    for match in folder.unclaimed():
        yield folder.claim([match.string], partial(_examine, folder, match.string))


def read(source: Source, size: int, on_bad: OnBad) -> Iterator[TextBatch]:
    with open_text(source.files[0]) as text:
        first = text.read(_PIECE)
        if len(first) < _PIECE:
            yield TextBatch([first], [0])
            return
    yield TextBatch([], [0], pieces=_pieces(source))


def cuts(source: Source, parts: int) -> list[Cut]:
    return []


def examine_as_fallback(
    folder: Folder, name: str, complaint: InputError, has_rows: bool
) -> list[Source]:
    """For JSON or CSV with no usable records: among text files it is one more, and else a fault."""
    preview = Preview.of(folder.file(name))
    is_data = preview.codec or preview.size > 1 << 24 or not folder.whole
    if (has_rows and is_data) or b"\0" in preview.head:
        raise complaint
    layout = {"complaint": str(complaint), "has_rows": has_rows}
    notes = (_QUOTED,) if has_rows else ()
    return [replace(_source(folder, name, preview), layout=layout, notes=notes)]


def _examine(folder: Folder, name: str) -> list[Source]:
    from memindex.corpus.formats import arrow, jsonl

    if folder.is_special(name):
        raise NotCorpusError("not a regular file")
    file = folder.file(name)
    preview = Preview.of(file)
    stem = plain_name(name)
    if preview.head.startswith((PARQUET + b"\x15", ARROW_FILE + b"\0")) and not preview.codec:
        return arrow.examine(folder, name)
    is_binary = b"\0" in preview.head[:8192] or preview.head.startswith(_BINARY_MAGICS)
    if is_binary and not stem.endswith(TEXT_SUFFIXES):
        raise NotCorpusError("not UTF-8 text, and of no known format")
    if is_binary and preview.head.count(b"\0") > len(preview.head) // 4:
        raise InputError(f"{file.name} is full of zero bytes, so it is damaged or {NOT_UTF8}")
    # Dumps are often JSON Lines under another name, such as `RS_2019-04.zst`.
    if starts_with_record(preview.head) and is_json_lines(preview.head):
        try:
            return jsonl.examine(folder, name)
        except NoContentError as error:
            if error.has_rows and "." not in stem:
                raise
            return [replace(_source(folder, name, preview), notes=(_QUOTED,) * error.has_rows)]
        except InputError:
            pass  # text that only starts like JSON
    return [_source(folder, name, preview)]


def _source(folder: Folder, name: str, preview: Preview) -> Source:
    file = folder.file(name)
    return Source(
        name=file.name,
        format="text",
        files=(file,),
        tokens=preview.size // BYTES_PER_TOKEN + 1,
        documents=1,
        is_text=True,
        boundaries="a document a file",
        memory=preview.memory,
    )


def _pieces(source: Source) -> Iterator[str]:
    with open_text(source.files[0]) as text:
        yield from iter(partial(text.read, _PIECE), "")
