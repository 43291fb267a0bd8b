"""One state of an index, as typed records. The core reads, checks and writes their file."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from memindex import _core
from memindex.base.losses import Loss
from memindex.errors import IndexNotFoundError
from memindex.index.results import Info


@dataclass(frozen=True)
class ShardEntry:
    name: str
    tokens: int
    """Without the overlap."""
    documents: int
    """A first document that began in an earlier shard is counted."""
    continues_at: int
    """Tokens of the first document that lie in earlier shards."""
    overlap: int
    """Tokens at the end that belong to the next shard."""
    content_hash: str
    bytes: int
    checked: bool = False
    """Whether it has page checksums."""

    @property
    def new_documents(self) -> int:
        return self.documents - (self.continues_at > 0)

    def is_stored(self, folder: Path) -> bool:
        """Whether its files are all there, at full length."""
        return _core.shard_is_stored(folder, json.dumps(vars(self)))


@dataclass(frozen=True)
class DerivedEntry:
    """A file that each commit makes from the shards, such as a router."""

    kind: str
    variant: int
    file: str
    bytes: int


@dataclass(frozen=True)
class TokenizerEntry:
    file: str
    """It holds `Tokenizer.to_bytes()`."""
    name: str
    fingerprint: str
    fold: bool


@dataclass(frozen=True)
class Manifest:
    """Documents are numbered through the shards, in their order."""

    shards: list[ShardEntry] = field(default_factory=list)
    derived: list[DerivedEntry] = field(default_factory=list)
    tokenizer: TokenizerEntry | None = None
    records: dict[str, str] = field(default_factory=dict)
    """The name of each small file that `indexing` keeps, by kind."""
    packed: bool = False
    lost: list[Loss] = field(default_factory=list)
    upkeep: dict[str, Any] = field(default_factory=dict)
    """What `indexing` must remember, and has a type for. Queries never read it."""
    format: int = _core.FORMAT_VERSION
    """The one that it was read from."""

    @classmethod
    def parse(cls, stored: _core.Manifest) -> "Manifest":
        fields = stored.fields()
        del fields["superseded"]  # only the core uses it
        fields["shards"] = [ShardEntry(**shard) for shard in fields["shards"]]
        fields["derived"] = [DerivedEntry(**entry) for entry in fields["derived"]]
        fields["tokenizer"] = fields["tokenizer"] and TokenizerEntry(**fields["tokenizer"])
        fields["lost"] = [Loss(**loss) for loss in fields["lost"]]
        return cls(**fields, format=stored.format)

    @classmethod
    def read(cls, folder: Path) -> "Manifest":
        return cls.parse(_core.Manifest.read(folder))

    @classmethod
    def find(cls, folder: Path) -> "Manifest | None":
        """As `read`, but None if nothing was ever committed to the folder."""
        try:
            return cls.read(folder)
        except IndexNotFoundError:
            return None

    def to_core(self) -> _core.Manifest:
        fields = vars(self) | {"lost": [asdict(loss) for loss in self.lost]}
        text = json.dumps(fields, default=vars, ensure_ascii=False)
        # A file name that is not UTF-8 has lone surrogates, which Rust does not accept.
        return _core.Manifest(text.encode(errors="replace").decode())

    def commit(self, folder: Path) -> None:
        """Make this the folder's state, after a change that leaves the shards as they are."""
        self.to_core().write(folder)

    def first_documents(self) -> list[int]:
        """The number of each shard's first document."""
        return self.to_core().first_documents()

    def groups(self, count: int) -> list[range]:
        """The shards' numbers in consecutive groups of about equal size. Some may be empty."""
        return [range(*group) for group in self.to_core().groups(count)]

    def read_tokenizer(self, folder: Path) -> bytes | None:
        return self.to_core().read_tokenizer(folder)

    def info(self) -> Info:
        tokenizer = self.tokenizer
        return Info(
            **self.to_core().totals(),
            shards=len(self.shards),
            tokenizer=tokenizer.name if tokenizer else None,
            tokenizer_fingerprint=tokenizer.fingerprint if tokenizer else None,
            fold=tokenizer.fold if tokenizer else False,
            format=self.format,
            packed=self.packed,
            lost=tuple(map(str, self.lost)),
        )
