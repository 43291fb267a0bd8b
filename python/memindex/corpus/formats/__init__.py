"""One module for each format. Each recognizes its files, reads them, and says where to cut."""

from collections.abc import Iterable, Iterator
from typing import Protocol

from memindex.corpus.batch import DocumentBatch, TextBatch
from memindex.corpus.examining.folder import Claim, Folder
from memindex.corpus.formats import (
    arrow,
    csv,
    datatrove,
    deduplicate,
    dolma,
    infinigram,
    jsonl,
    llmc,
    mds,
    megatron,
    npy,
    raw,
    text,
)
from memindex.corpus.source import Cut, Source
from memindex.files.losses import OnBad


class Format(Protocol):
    def claim(self, folder: Folder) -> Iterable[Claim]:
        """Take this format's files, and its sidecars, from those that are left in a folder."""

    def read(self, source: Source, size: int, on_bad: OnBad) -> Iterator[DocumentBatch | TextBatch]:
        """Rows in batches of about `size` tokens, with offsets from 0."""

    def cuts(self, source: Source, parts: int) -> Iterable[Cut]:
        """Ascending places that divide a whole source into about that many parts, if it can."""


# In the order that they claim: sidecars and magic numbers before file extensions.
FORMATS: dict[str, Format] = {
    "Megatron": megatron,
    "MDS": mds,
    "infini-gram": infinigram,
    "deduplicate-text-datasets": deduplicate,
    "datatrove": datatrove,
    "NumPy": npy,
    "Dolma": dolma,
    "llm.c": llmc,
    "Parquet": arrow,
    "Arrow": arrow,
    "raw ids": raw,
    "JSON": jsonl,
    "CSV": csv,
    "text": text,
}
