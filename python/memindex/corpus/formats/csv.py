"""CSV and TSV with a column of text. Read as one document, their quoting would hide matches."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from memindex.corpus.examining.folder import Folder
from memindex.corpus.examining.sampling import first_records, with_fields
from memindex.corpus.records.batching import RecordLayout
from memindex.corpus.records.fields import Record
from memindex.corpus.source import BYTES_PER_TOKEN, Source
from memindex.files.account import OnBad
from memindex.files.kinds import Preview
from memindex.files.records.csv import csv_records


@dataclass(frozen=True)
class Csv(RecordLayout):
    """It is never cut into parts, since a line end may be inside quotes."""

    def records(self, source: Source, on_bad: OnBad) -> Iterator[Record]:
        return csv_records(source.files[0], on_bad)


def examine(folder: Folder, name: str, preview: Preview) -> Source:
    file = folder.file(name)
    source = Source(
        name=file.name,
        format="CSV",
        files=(file,),
        layout=Csv(),
        tokens=preview.size // BYTES_PER_TOKEN,
        documents=max(1, preview.head.count(b"\n") * preview.size // len(preview.head)),
        memory=preview.memory,
    )
    return with_fields(source, first_records(partial(csv_records, file), file.name), folder)
