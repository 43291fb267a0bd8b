"""Settling what `build` or `add` is to read, and with which tokenizer."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from memindex import corpus
from memindex.base.progress import Progress
from memindex.errors import ArgumentError, ArgumentTypeError
from memindex.index.manifest import Manifest
from memindex.indexing.commands.options import Options
from memindex.indexing.documents import in_memory
from memindex.indexing.documents.in_memory import MemoryInput
from memindex.indexing.documents.inputs import FileInput, text_scale
from memindex.indexing.storage import ledger
from memindex.text import DEFAULT_TOKENIZER, Tokenizer, load_tokenizer

Inputs: TypeAlias = str | os.PathLike[str] | Iterable[Any]
"""Files, folders, patterns or URLs; or documents, each a sequence of token ids."""

_SKIPPED_LISTED = 20
_ARROW_POOL = 48 * 2**20
"""What Arrow's allocator keeps for a thread that reads."""


@dataclass(frozen=True)
class InputSet:
    """What there is to index."""

    inputs: Sequence[FileInput | MemoryInput]
    tokenizer: Tokenizer | None
    found: corpus.Discovery
    has_text: bool

    @property
    def sources(self) -> list[corpus.Source]:
        return [given.source for given in self.inputs if isinstance(given, FileInput)]

    @property
    def witnesses(self) -> list[corpus.Source]:
        """Sources, or stand-ins for them, that may show which tokenizer was used."""
        return [i.source if isinstance(i, FileInput) else i.witness for i in self.inputs]

    @property
    def tokens(self) -> int:
        return sum(given.tokens for given in self.inputs)

    @property
    def documents(self) -> int:
        return sum(given.documents for given in self.inputs)

    @property
    def reader_memory(self) -> int:
        """The most that reading one source needs beyond its batches."""
        pooled = any(source.format in ("Parquet", "Arrow") for source in self.sources)
        return max([pooled * _ARROW_POOL, *(source.memory for source in self.sources)])

    @property
    def is_counted(self) -> bool:
        """Whether `tokens` comes from the sizes of token files, and is more than a guess."""
        return all(source.dtype and source.padding is None for source in self.sources)


def gather(
    inputs: Inputs | None,
    folder: Path,
    options: Options,
    tokenizer: Tokenizer | None,
    base: Manifest | None,
) -> InputSet:
    """Settle how to read the inputs. `base` is the index that they will join, if any."""
    progress, fold = options.get("progress") or Progress(), options.get("fold", False)
    texts = options.get("texts")
    if (inputs is None) == (texts is None):
        raise ArgumentError("give either inputs or texts")
    given = _as_sequence(inputs)
    are_paths = len(given) > 0 and all(isinstance(item, str | os.PathLike) for item in given)
    found = corpus.Discovery((), (), ())
    if are_paths:
        if labels := {"ids", "metadata", "source"} & options.keys():
            raise ArgumentError(f"{min(labels)} is only for documents in memory, not for files")
        reading = corpus.ReadOptions(
            options.get("dtype"),
            options.get("eos"),
            options.get("field"),
            bool(options.get("skip_bad")),
        )
        found = corpus.discover(given, reading, tokenizer=tokenizer, exclude=[folder])
        _report(found, progress)
    has_text, chosen = found.has_text or texts is not None, tokenizer is not None
    if has_text and tokenizer is None:
        if base:
            raise ArgumentError(f"{folder} has no tokenizer for text: name one with --tokenizer")
        progress.note(f"Tokenizing with GPT-2 ({DEFAULT_TOKENIZER}); --tokenizer names another.")
        tokenizer = load_tokenizer(DEFAULT_TOKENIZER, fold=fold)
    if fold or (tokenizer and tokenizer.fold):
        tokenized = [source.name for source in found.sources if not source.is_text]
        if tokenized or not has_text:
            name = tokenized[0] if tokenized else "this input"
            raise ArgumentError(f"a --fold index is built from text, and {name} holds token ids")
    corpus.check_tokenizers([*ledger.witnesses(base), *found.sources], tokenizer, chosen=chosen)
    if are_paths:
        scale = text_scale(found.sources, tokenizer)
        return InputSet([FileInput.of(s, scale) for s in found.sources], tokenizer, found, has_text)
    documents = MemoryInput.of(
        given if texts is None else texts,
        None if texts is None else tokenizer,
        options.get("ids"),
        options.get("metadata"),
        options.get("source", in_memory.SOURCE),
        options.get("eos"),
    )
    corpus.check_tokenizers([*ledger.witnesses(base), documents.witness], tokenizer)
    return InputSet([documents], tokenizer, found, has_text)


def _as_sequence(inputs: Any) -> Any:
    if inputs is None:
        return []
    if isinstance(inputs, str | os.PathLike):
        return [inputs]
    if hasattr(inputs, "__array__"):
        return np.atleast_1d(inputs.__array__())
    if isinstance(inputs, bytes | Mapping) or not isinstance(inputs, Iterable):
        raise ArgumentTypeError(f"inputs are paths or documents, not {type(inputs).__name__}")
    return list(inputs)


def _report(found: corpus.Discovery, progress: Progress) -> None:
    for note in found.notes:
        progress.warn(note)
    for skipped in found.skipped[:_SKIPPED_LISTED]:
        progress.warn(f"Skipped {skipped.name}: {skipped.reason}")
    if (more := len(found.skipped) - _SKIPPED_LISTED) > 0:
        progress.warn(f"Skipped {more:,} more files, which --json lists.")
