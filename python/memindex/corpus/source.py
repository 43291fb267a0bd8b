"""One input of a build: its files, and everything that was settled about how to read them."""

import hashlib
import json
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields, is_dataclass
from typing import TYPE_CHECKING, Any

from memindex.corpus.batch import DocumentBatch
from memindex.files import File
from memindex.files.account import OnBad

if TYPE_CHECKING:
    from memindex.corpus.records.fields import Fields

BYTES_PER_TOKEN = 3
"""For estimates. Prose is nearer 4 and code nearer 2."""


@dataclass(frozen=True)
class TextBatch:
    """Documents that are yet to be tokenized. A long one is alone, and comes in pieces."""

    texts: list[str]
    rows: list[int]
    ids: list[str | None] | None = None
    metadata: list[bytes | None] | None = None
    pieces: Iterable[str] | None = None

    def halves(self) -> Iterator["TextBatch"]:
        middle = len(self.rows) // 2
        for half in slice(middle), slice(middle, None):
            labels = self.ids and self.ids[half], self.metadata and self.metadata[half]
            yield TextBatch(self.texts[half], self.rows[half], *labels)


Batches = Iterator[DocumentBatch | TextBatch]


@dataclass(frozen=True, slots=True)
class Cut:
    """A place between two documents, where a part may start."""

    position: int
    """As `Source.start`."""
    row: int
    share: float
    """The fraction of the source that lies before it."""


@dataclass(frozen=True)
class Layout(ABC):
    """Where a format keeps its rows. The fields of a subclass are part of `Source.stamp`."""

    @abstractmethod
    def read(self, source: "Source", size: int, on_bad: OnBad) -> Batches:
        """The rows of this part, in batches of about `size` tokens."""

    def cuts(self, source: "Source", parts: int) -> Iterable[Cut]:
        """Ascending places that divide a whole source into about that many parts, if it can."""
        return ()

    def not_text(self) -> list[str]:
        """The fields that the format declares to hold images or recordings."""
        return []


@dataclass(frozen=True, slots=True)
class Evidence:
    """What a tokenized source shows of the tokenizer that made it."""

    name: str | None = None
    reason: str = ""
    stated: bool = False
    """A companion file gives the name. Otherwise it is inferred from the ids."""
    largest_id: int = -1
    """In a sample, separators aside."""


@dataclass(frozen=True, slots=True)
class Source:
    """Documents that can be read on their own, in any process that can reach the files."""

    name: str
    format: str
    files: tuple[File, ...]
    layout: Layout

    # How the rows become documents.
    is_text: bool = False
    dtype: str | None = None
    """As NumPy spells it."""
    fields: "Fields | None" = None
    separator: int | None = None
    """An id at which rows are divided, and which is dropped."""
    trimmed: tuple[int, ...] = ()
    """Ids that are dropped from both ends of each document, in this order."""
    joined: bool = False
    """The rows are the lines of one document."""

    # What is known or estimated about them.
    tokens: int = 0
    documents: int = 1
    rows: int | None = None
    """How many the file says that it has. Reading must account for each."""
    padded: bool = False
    packed: bool = False
    """Rows are training windows, not documents."""
    evidence: Evidence = Evidence()
    memory: int = 0
    """Bytes that reading needs beyond a few batches."""
    boundaries: str = "a document a row"
    """Where the format says that documents start, in words."""
    notes: tuple[str, ...] = ()

    # Which part this is.
    start: int = 0
    stop: int | None = None
    """In a unit of the layout's choosing. `None` is the end."""
    first_row: int = 0
    share: float = 1.0
    """This part's fraction of the whole."""

    @property
    def is_counted(self) -> bool:
        """Whether `tokens` comes from the size of a token file, and is more than a guess."""
        return self.dtype is not None and not self.padded

    @property
    def stamp(self) -> str:
        """Changes when a file does, or the way that it is read. Indexes store it."""
        files = [(file.size, file.version) for file in self.files]
        how = self.is_text, self.dtype, self.fields, self.separator, self.trimmed, self.joined
        settings = json.dumps([files, self.format, self.layout, how], default=_settings_of)
        return hashlib.sha256(settings.encode()).hexdigest()[:32]


def _settings_of(record: Any) -> dict[str, Any]:
    """Defaults are left out, so that a new setting does not change the stamps of old inputs."""
    assert is_dataclass(record), record
    values = ((own, getattr(record, own.name)) for own in fields(record) if own.compare)
    return {own.name: value for own, value in values if value != own.default}
