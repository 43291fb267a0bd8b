"""The one mutable file of an index. It names the others, and renaming it commits a change."""

import hashlib
import json
from dataclasses import asdict, dataclass, field
from itertools import accumulate
from pathlib import Path
from typing import Any

from memindex import _core
from memindex.base.atomic import write_atomically
from memindex.errors import DamagedIndexError, Error, IndexNotFoundError
from memindex.index.results import Info

MANIFEST = "manifest.json"
_MAGIC = "memindex"


@dataclass(frozen=True)
class ShardEntry:
    """A shard's file stem, and the summary that its writer gave."""

    name: str
    tokens: int
    documents: int
    continues_at: int
    overlap: int
    content_hash: str
    bytes: int

    @property
    def new_documents(self) -> int:
        return self.documents - (self.continues_at > 0)


@dataclass(frozen=True)
class RouterEntry:
    file: str
    window: int
    bytes: int


@dataclass(frozen=True)
class TokenizerEntry:
    file: str
    sha256: str
    """Of the file, which holds `Tokenizer.to_bytes()`."""
    name: str
    fingerprint: str
    fold: bool


@dataclass(frozen=True)
class Manifest:
    """One committed state. Documents are numbered through the shards, in this order."""

    shards: list[ShardEntry]
    routers: list[RouterEntry]
    tokenizer: TokenizerEntry | None = None
    max_query_tokens: int | None = None
    packed: bool = False
    lost: list[str] = field(default_factory=list)
    upkeep: dict[str, Any] = field(default_factory=dict)
    """What `build`, `add` and `remove` remember. Queries never read it."""

    def first_documents(self) -> list[int]:
        """The number of each shard's first document."""
        ends = accumulate(shard.new_documents for shard in self.shards)
        return [end - shard.documents for end, shard in zip(ends, self.shards, strict=True)]

    def info(self) -> Info:
        tokenizer = self.tokenizer
        content = _core.combine_content_hashes([(s.content_hash, s.documents) for s in self.shards])
        return Info(
            tokens=sum(shard.tokens for shard in self.shards),
            documents=sum(shard.new_documents for shard in self.shards),
            shards=len(self.shards),
            tokenizer=tokenizer.name if tokenizer else None,
            fingerprint=_digest([content, tokenizer.fingerprint if tokenizer else None])[:32],
            tokenizer_fingerprint=tokenizer.fingerprint if tokenizer else None,
            fold=tokenizer.fold if tokenizer else False,
            bytes=sum(s.bytes for s in self.shards) + sum(r.bytes for r in self.routers),
            format=_core.FORMAT_VERSION,
            max_query_tokens=self.max_query_tokens,
            packed=self.packed,
            lost=tuple(self.lost),
        )

    @classmethod
    def read(cls, folder: Path) -> "Manifest":
        path = folder / MANIFEST
        try:
            stored = json.loads(path.read_bytes())
            if stored["magic"] != _MAGIC:
                raise ValueError("its magic is wrong")
            if stored["format"] > _core.FORMAT_VERSION:
                raise Error(
                    f"{folder} has format {stored['format']}, and this memindex reads up to "
                    f"{_core.FORMAT_VERSION}: upgrade memindex"
                )
            body = stored["index"]
            if stored["sha256"] != _digest(body):
                raise ValueError("its checksum is wrong")
            body["shards"] = [ShardEntry(**shard) for shard in body["shards"]]
            body["routers"] = [RouterEntry(**router) for router in body["routers"]]
            body["tokenizer"] = body["tokenizer"] and TokenizerEntry(**body["tokenizer"])
            return cls(**body)
        except (FileNotFoundError, NotADirectoryError):
            raise IndexNotFoundError(
                f"no index at {folder}: run `memindex build` (again, if one was interrupted), "
                "or name another with --index or $MEMINDEX_INDEX"
            ) from None
        except OSError as error:
            raise Error(f"cannot read {path}: {error.strerror}") from error
        except (ValueError, KeyError, TypeError) as error:
            raise DamagedIndexError(f"{path} is not a sound memindex manifest: {error}") from error

    def commit(self, folder: Path) -> None:
        """Make this the folder's state. The files it names must be synced already."""
        body = asdict(self)
        stored = {"magic": _MAGIC, "format": _core.FORMAT_VERSION, "sha256": _digest(body)}
        write_atomically(folder / MANIFEST, json.dumps(stored | {"index": body}, indent=1).encode())


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()
