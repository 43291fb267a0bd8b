"""Web archives: the extracted text of WET files, and the pages of WARC files.

A row is a record with content. Requests and the crawler's notes are not rows.
"""

import codecs
from collections.abc import Iterator
from dataclasses import dataclass
from io import BufferedReader
from types import SimpleNamespace
from typing import Any, cast

from memindex.base.losses import Reason
from memindex.corpus.examining.folder import Folder
from memindex.corpus.records.batching import Document, batched
from memindex.corpus.records.fields import as_metadata
from memindex.corpus.records.shards import TOO_LARGE
from memindex.corpus.source import BYTES_PER_TOKEN, Batches, Layout, Source
from memindex.errors import InputError
from memindex.files import read_exactly
from memindex.files.account import LeftOutError, OnBad, bad_row
from memindex.files.compression import open_decompressed
from memindex.files.kinds import Kind, Preview, classify
from memindex.files.limits import CORPUS_ROWS
from memindex.files.plain_text import NOT_UTF8

_WITHOUT_CONTENT = ("warcinfo", "request", "metadata", "revisit")
_MEDIA = ("image/", "audio/", "video/", "font/")
_TEXT_KINDS = (Kind.TEXT, Kind.JSON, Kind.JSON_LINES, Kind.EMPTY)
_HTML_PER_TEXT = 8
_LONGEST_HTML = 1 << 23  # its tree takes many times that


@dataclass(frozen=True)
class _Warc(Layout):
    def read(self, source: Source, size: int, on_bad: OnBad) -> Batches:
        return batched(_documents(source, on_bad), source, size)


def examine(folder: Folder, name: str, preview: Preview) -> Source:
    file = folder.file(name)
    size = preview.size // _HTML_PER_TEXT if b"msgtype=response" in preview.head else preview.size
    return Source(
        name=file.name,
        format="WARC",
        files=(file,),
        layout=_Warc(),
        is_text=True,
        tokens=size // BYTES_PER_TOKEN,
        documents=max(1, preview.head.count(b"\nWARC-Type:") * preview.size // len(preview.head)),
        boundaries="a document a page",
        memory=preview.memory,
    )


def _documents(source: Source, on_bad: OnBad) -> Iterator[Document]:
    from fastwarc import ArchiveIterator

    name, row = source.name, 0
    record: Any
    with open_decompressed(source.files[0]) as stream:
        # The library asks where it is, which a decompressed stream cannot say.
        content: Any = SimpleNamespace(read=cast(BufferedReader, stream).read1, tell=lambda: 0)
        for record in ArchiveIterator(content, parse_http=False, stream_detect=False):
            # The library takes a record that is cut short for a whole one.
            headers, size = record.headers, record.content_length
            if not headers.get("Content-Length", "").isdecimal():
                raise InputError(f"{name} ends early: it is truncated or damaged")
            data = read_exactly(record.reader, min(size, CORPUS_ROWS.bytes + 1), name)
            for start in range(len(data), size, 1 << 20):
                read_exactly(record.reader, min(1 << 20, size - start), name)
            if headers.get("WARC-Type", "").lower() in _WITHOUT_CONTENT:
                continue
            url = headers.get("WARC-Target-URI", "").strip("<>")
            labels = {"url": url, "date": headers.get("WARC-Date")}
            metadata = as_metadata({key: value for key, value in labels.items() if value})
            try:
                yield (
                    row,
                    _text(record, data),
                    headers.get("WARC-Record-ID") or url or None,
                    metadata,
                )
            except LeftOutError as error:
                on_bad(row, error.loss.reason, error.loss.detail)
            row += 1


def _text(record: Any, data: bytes) -> str:
    media, charset = record.headers.get("Content-Type", "").lower(), None
    if is_http := media.startswith("application/http"):
        try:
            record.set_bytes_content(data)
            record.parse_http(auto_decode="all")
            media, charset = (record.http_content_type or "").lower(), record.http_charset
            data = (
                data if len(data) > CORPUS_ROWS.bytes else record.reader.read(CORPUS_ROWS.bytes + 1)
            )
        except (OSError, ValueError):
            raise bad_row("", 0, "its HTTP response cannot be decoded") from None
    kind = Kind.TEXT if media.startswith("text/") else classify("", data[:8192])
    if media.startswith(_MEDIA) or kind is Kind.MEDIA:
        raise bad_row("", 0, f"it is {Kind.MEDIA}", Reason.NOT_TEXT)
    if len(data) > CORPUS_ROWS.bytes or ("html" in media and len(data) > _LONGEST_HTML):
        detail = TOO_LARGE if "html" not in media else "its HTML is over the limit of 8 MiB"
        raise bad_row("", 0, detail, Reason.TOO_LARGE)
    if kind not in _TEXT_KINDS or data.startswith(b"%PDF-"):
        raise bad_row("", 0, "it is a PDF or other file that is not read", Reason.UNKNOWN_FORMAT)
    if is_http or "html" in media:
        return _page_text(data, charset, "html" in media)
    try:
        return data.removeprefix(codecs.BOM_UTF8).decode()
    except UnicodeDecodeError:
        raise bad_row("", 0, f"it {NOT_UTF8}") from None


def _page_text(data: bytes, charset: str | None, is_html: bool) -> str:
    """What a reader sees. Tags and entities would divide the sentences that a model learned."""
    from resiliparse.extract.html2text import extract_plain_text
    from resiliparse.parse.encoding import detect_encoding, map_encoding_to_html5
    from resiliparse.parse.html import HTMLTree

    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:  # the response says what else it is, or the page does
        encoding = (
            map_encoding_to_html5(charset)
            if charset
            else detect_encoding(data, from_html_meta=True)
        )
        text = data.decode(encoding or "utf-8", "replace")
    if not is_html:
        return text
    tree = HTMLTree.parse(text)
    body = extract_plain_text(tree, list_bullets=False, noscript=True)
    return f"{tree.title}\n\n{body}" if tree.title else body
