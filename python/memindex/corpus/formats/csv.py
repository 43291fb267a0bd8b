"""CSV and TSV with a column of text. Read as one document, their quoting would hide matches."""

from collections.abc import Iterator
from functools import partial

from memindex.corpus.batch import DocumentBatch, TextBatch
from memindex.corpus.examining.folder import Claim, Folder
from memindex.corpus.examining.preview import Preview
from memindex.corpus.examining.sampling import first_records, with_fields
from memindex.corpus.formats import text
from memindex.corpus.records.batching import record_batches
from memindex.corpus.records.fields import NoContentError
from memindex.corpus.source import BYTES_PER_TOKEN, Cut, Source
from memindex.errors import InputError
from memindex.files.losses import OnBad
from memindex.files.records.csv import CSV_SUFFIXES, csv_records


def claim(folder: Folder) -> Iterator[Claim]:
    for name in folder.ending_in(CSV_SUFFIXES):
        yield folder.claim([name], partial(_examine, folder, name))


def read(source: Source, size: int, on_bad: OnBad) -> Iterator[DocumentBatch | TextBatch]:
    return record_batches(csv_records(source.files[0], on_bad), source, size, on_bad)


def cuts(source: Source, parts: int) -> list[Cut]:
    return []  # a line end may be inside quotes


def _examine(folder: Folder, name: str) -> list[Source]:
    file = folder.file(name)
    preview = Preview.of(file)
    rows = max(1, preview.head.count(b"\n") * preview.size // len(preview.head))
    tokens = preview.size // BYTES_PER_TOKEN
    source = Source(file.name, "CSV", (file,), tokens, rows, memory=preview.memory)
    try:
        return [with_fields(source, first_records(partial(csv_records, file), file.name), folder)]
    except NoContentError as error:
        complaint = InputError(f"{error}; its first row must be the header")
        return text.examine_as_fallback(folder, name, complaint, has_rows=True)
    except InputError as error:
        return text.examine_as_fallback(folder, name, error, has_rows=True)
