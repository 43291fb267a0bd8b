"""From records (JSON, CSV, table rows, samples of a shard) to batches."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from memindex.base.losses import Reason
from memindex.corpus.batch import DocumentBatch, Ids, offsets_of
from memindex.corpus.records.choosing import field_options
from memindex.corpus.records.fields import Fields, MissingFieldError, Record
from memindex.corpus.records.values import Text
from memindex.corpus.source import BYTES_PER_TOKEN, Batches, Layout, Source, TextBatch
from memindex.errors import InputError
from memindex.files.account import OnBad
from memindex.files.records.fields import listed

Document = tuple[int, Text | Ids, str | None, bytes | None]
"""Its row, its content, its id and its metadata."""

_MOST_ROWS = 1 << 14


@dataclass(frozen=True)
class RecordLayout(Layout):
    """Each row is a record, in which `Source.fields` finds the document."""

    @abstractmethod
    def records(self, source: Source, on_bad: OnBad) -> Iterator[Record]:
        """Those of this part. It must work before the fields are chosen."""

    def read(self, source: Source, size: int, on_bad: OnBad) -> Batches:
        assert source.fields
        return batched(documents(self.records(source, on_bad), source.fields, on_bad), source, size)


def documents(records: Iterable[Record], fields: Fields, on_bad: OnBad) -> Iterator[Document]:
    content: Text | Ids
    for row, record in records:
        try:
            if fields.is_text:
                content = fields.text_of(record)
                if others := fields.unread_fields(record, content):
                    on_bad(row, Reason.MISSING_FIELD, _other_text(fields, others))
            else:
                content = fields.ids_of(record)
        except MissingFieldError as error:
            others = fields.unread_fields(record, "") if isinstance(record, dict) else []
            on_bad(
                row,
                Reason.MISSING_FIELD,
                _other_text(fields, others, False) if others else str(error),
            )
        except ValueError as error:
            on_bad(row, Reason.MALFORMED, str(error))
        else:
            yield row, content, fields.id_of(record), fields.metadata_of(record)


def batched(found: Iterable[Document], source: Source, size: int) -> Batches:
    """Gather documents into batches of about `size` tokens, counting their labels too."""
    unit = BYTES_PER_TOKEN if source.is_text else 1
    pending: list[Any] = []
    held = 0
    try:
        for document in found:
            row, content, name, metadata = document
            if not isinstance(content, str | np.ndarray):
                yield from _batch(pending, source)
                yield TextBatch([], [row], [name], [metadata], pieces=content)
                pending, held = [], 0
                continue
            pending.append(document)
            held += len(content) + len(name or "") + len(metadata or b"")
            if held >= size * unit or len(pending) >= _MOST_ROWS:
                yield from _batch(pending, source)
                pending, held = [], 0
    except InputError:
        yield from _batch(pending, source)  # rows before the damage are good
        raise
    yield from _batch(pending, source)


def _batch(pending: list[Any], source: Source) -> Batches:
    if not pending:
        return
    rows, contents, ids, metadata = map(list, zip(*pending, strict=True))
    labels = ids if any(ids) else None, metadata if any(metadata) else None
    if source.is_text:
        yield TextBatch(contents, rows, *labels)
    else:
        offsets = offsets_of(list(map(len, contents)))
        tokens = np.concatenate(contents) if len(contents) > 1 else contents[0]
        yield DocumentBatch(tokens, offsets, source.name, np.array(rows), *labels)


def _other_text(fields: Fields, others: list[str], has_own: bool = True) -> str:
    leave = f"; {field_options(fields.flag, fields.content)} leaves that out" if has_own else ""
    if len(others) > 8 or any(len(key) > 60 or key.count(" ") > 2 for key in others):
        # Such keys may be someone's text, which a loss never quotes.
        return f"it has text in other fields{leave}"
    every = field_options(fields.flag, [*fields.content, *others])
    return f"it has text in {listed(others)} that is not read; {every} indexes all{leave}"
