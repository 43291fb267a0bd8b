"""One input of a build: its files, and everything that was settled about how to read them."""

import hashlib
from dataclasses import dataclass, field, fields
from typing import Any

from memindex.files import File

BYTES_PER_TOKEN = 3
"""For estimates. Prose is nearer 4 and code nearer 2."""


@dataclass(frozen=True, slots=True)
class Evidence:
    """What a tokenized source shows of the tokenizer that made it."""

    name: str | None = None
    reason: str = ""
    stated: bool = False
    """A header or sidecar gives the name. Otherwise it is inferred from the ids."""
    largest_id: int = -1
    """In a sample, separators aside."""


@dataclass(frozen=True, slots=True)
class Source:
    """Documents that can be read on their own, in any process that can reach the files."""

    name: str
    format: str
    files: tuple[File, ...]
    tokens: int
    """Exact or estimated."""
    documents: int
    """Exact or estimated."""
    is_text: bool = False
    dtype: str | None = None
    """As NumPy spells it."""
    boundaries: str = "a document a row"
    """Where the format says that documents start, in words."""
    separator: int | None = None
    """An id that marks documents, and is dropped from their edges."""
    splits: bool = False
    """The separator also divides a row."""
    padding: int | None = None
    """An id that fills rows, and is dropped from their edges."""
    packed: bool = False
    """Rows are training windows, not documents."""
    evidence: Evidence = Evidence()
    memory: int = 0
    """Bytes that reading needs beyond a few batches."""
    notes: tuple[str, ...] = ()
    layout: dict[str, Any] = field(default_factory=dict, hash=False)
    """The format's own settings, as JSON values."""
    start: int = 0
    stop: int | None = None
    """Which part this is, in a unit of the format's choosing. `None` is the end."""
    first_row: int = 0
    share: float = 1.0
    """This part's fraction of the whole."""
    tokens_by_rows: int | None = None
    """What the number of rows suggested, where `tokens` is a better estimate."""

    @property
    def stamp(self) -> str:
        """Changes when a file does, or the way that it is read.

        Indexes store it, so a change to any field, even an estimate, makes `build` take an
        existing index for one of other inputs.
        """
        files = [(file.name, file.size, file.version) for file in self.files]  # with no signature
        values = {own.name: getattr(self, own.name) for own in fields(self) if own.name != "files"}
        if (by_rows := values.pop("tokens_by_rows")) is not None:
            values["tokens"] = by_rows
        settings = list(values.values())
        return hashlib.sha256(ascii((files, settings)).encode()).hexdigest()[:32]


@dataclass(frozen=True, slots=True)
class Cut:
    """A place between two documents, where a part may start."""

    position: int
    """As `Source.start`."""
    row: int
    share: float
    """The fraction of the source that lies before it."""
