"""What a task reads: files, documents in memory, or the shards of an index."""

import hashlib
import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, fields, replace
from os import stat
from os.path import realpath
from typing import Any, Protocol, TypeAlias, cast

from memindex import corpus
from memindex.base.losses import Loss
from memindex.corpus import DocumentBatch, Source
from memindex.corpus.source import BYTES_PER_TOKEN
from memindex.files import is_url
from memindex.text import Tokenizer

Bounds: TypeAlias = dict[str, Any]
"""Names a part of an input, in JSON values. An empty one is the whole."""

_as_json = json.JSONEncoder(sort_keys=True).encode
_IDENTIFYING_BYTES = 2**12
_SAMPLED_SOURCES = 8
_SAMPLED_TOKENS = 2**15


@dataclass(frozen=True)
class Reading:
    """The arguments of `corpus.read`."""

    tokenizer: Tokenizer | None = None
    threads: int = 1
    skip_bad: bool = False
    on_loss: Callable[[Loss], None] = lambda _: None
    batch_tokens: int = 2**20
    from_row: int = 0
    """Only for text, where it saves tokenizing the rows before."""


class Input(Protocol):
    @property
    def tokens(self) -> int:
        """Exact or estimated."""

    @property
    def stamp(self) -> str:
        """Differs whenever the documents or their labels may."""

    @property
    def is_text(self) -> bool: ...

    def cuts(self, tokens: int) -> list[tuple[Bounds, int]]:
        """Consecutive parts of about that many tokens if it can be cut, each with its size."""

    def read(self, bounds: Bounds, reading: Reading) -> Iterator[DocumentBatch]: ...


@dataclass(frozen=True, slots=True)
class FileInput:
    source: Source
    name: str
    stamp: str
    tokens: int
    is_text: bool

    @classmethod
    def of(cls, source: Source, text_scale: float) -> "FileInput":
        tokens = max(1, round(source.tokens * (text_scale if source.is_text else 1)))
        # Two files of one size and time, read in one way, have the same `Source.stamp`.
        return cls(source, source.name, digest(source.name, source.stamp), tokens, source.is_text)

    @property
    def identity(self) -> str | None:
        """The same after the file is moved, or when it is seen through another mount point.

        Some content is included, because a new file can get a deleted one's inode, size and time.
        """
        if not is_url((file := self.source.files[0]).path):
            with suppress(OSError), open(file.path, "rb", buffering=0) as stream:
                ends = hashlib.sha256(stream.read(_IDENTIFYING_BYTES))
                stream.seek(max(0, file.size - _IDENTIFYING_BYTES))
                ends.update(stream.read(_IDENTIFYING_BYTES))
                return digest(stat(file.path).st_ino, self.version, ends.hexdigest())
        return None

    @property
    def place(self) -> str:
        """The same however the path was spelled."""
        file = self.source.files[0]
        return file.name if is_url(file.path) else realpath(file.path)

    @property
    def version(self) -> str:
        return repr([(file.size, file.version) for file in self.source.files])

    def cuts(self, tokens: int) -> list[tuple[Bounds, int]]:
        parts = corpus.split(self.source, -(-tokens * self.source.tokens // self.tokens))
        return [(self._difference(part), round(self.tokens * part.share)) for part in parts]

    def _difference(self, part: Source) -> Bounds:
        """Plans hold only this, since a whole source may hold a URL's password."""
        values = {field.name: getattr(part, field.name) for field in fields(part)}
        return {key: value for key, value in values.items() if value != getattr(self.source, key)}

    def read(self, bounds: Bounds, reading: Reading) -> Iterator[DocumentBatch]:
        part = replace(self.source, **bounds) if bounds else self.source
        return corpus.read(part, **vars(reading))


def text_scale(sources: Sequence[corpus.Source], tokenizer: Tokenizer | None) -> float:
    """How many tokens text really gives for each that its reader expects."""
    texts = [source for source in sources if source.is_text]
    if not tokenizer or not texts:
        return 1.0
    tokens = size = 0.0
    for source in texts[:: -(-len(texts) // _SAMPLED_SOURCES)]:
        batches = corpus.read(
            source, tokenizer, threads=1, skip_bad=True, batch_tokens=_SAMPLED_TOKENS
        )
        with closing(cast(Any, batches)):
            sample = next((batch.tokens for batch in batches if len(batch.tokens)), None)
        if sample is not None:
            size += source.tokens
            tokens += source.tokens * len(sample) / max(1, len(tokenizer.decode(sample).encode()))
    return BYTES_PER_TOKEN * tokens / size if size else 1.0


def digest(*values: object) -> str:
    """A name for some JSON values."""
    return hashlib.sha256(_as_json(values).encode()).hexdigest()[:16]
