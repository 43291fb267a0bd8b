"""From records (JSON, CSV, table rows, MDS samples) to batches."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from memindex.corpus.batch import DocumentBatch, Ids, TextBatch, offsets_of
from memindex.corpus.records.fields import Fields, Record
from memindex.corpus.source import BYTES_PER_TOKEN, Source
from memindex.errors import InputError
from memindex.files.losses import OnBad
from memindex.files.records.long_text import LongText

_MOST_ROWS = 1 << 14


def record_batches(
    records: Iterable[Record], source: Source, size: int, on_bad: OnBad
) -> Iterator[DocumentBatch | TextBatch]:
    """Gather records into batches of about `size` tokens."""
    fields = Fields.of(source)
    limit = size * BYTES_PER_TOKEN if fields.is_text else size
    pending = _Pending(source, fields)
    try:
        for row, record in records:
            try:
                content = fields.content_of(record)
            except ValueError as error:
                on_bad(row, str(error))
                continue
            if isinstance(content, LongText):
                yield from pending.flush()
                labels = [fields.id_of(record)], [fields.metadata_of(record)]
                yield TextBatch([], [row], *labels, pieces=content)
                continue
            pending.add(row, record, content)
            if pending.size >= limit or len(pending.rows) >= _MOST_ROWS:
                yield from pending.flush()
    except InputError:
        yield from pending.flush()  # rows before the damage are good
        raise
    yield from pending.flush()


class _Pending:
    """The batch that is being gathered."""

    def __init__(self, source: Source, fields: Fields) -> None:
        self._name = source.name
        self._fields = fields
        self._clear()

    def add(self, row: int, record: Any, content: "str | Ids") -> None:
        self.rows.append(row)
        self._contents.append(content)
        self.size += len(content)
        if self._fields.id:
            self._ids.append(self._fields.id_of(record))
        if self._fields.metadata:
            self._metadata.append(metadata := self._fields.metadata_of(record))
            self.size += len(metadata or b"") // BYTES_PER_TOKEN

    def flush(self) -> Iterator[DocumentBatch | TextBatch]:
        rows, contents = self.rows, self._contents
        labels = self._ids or None, self._metadata or None
        self._clear()
        if rows and self._fields.is_text:
            yield TextBatch(contents, rows, *labels)
        elif rows:
            offsets = offsets_of([len(ids) for ids in contents])
            tokens = np.concatenate(contents) if len(contents) > 1 else contents[0]
            yield DocumentBatch(tokens, offsets, self._name, np.array(rows), *labels)

    def _clear(self) -> None:
        self.size = 0
        self.rows: list[int] = []
        self._contents: list[Any] = []
        self._ids: list[str | None] = []
        self._metadata: list[bytes | None] = []
