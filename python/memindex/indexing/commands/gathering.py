"""Settling what `build` or `add` is to read, and with which tokenizer."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from memindex import corpus
from memindex.base.arguments import strings
from memindex.base.permissions import Readers
from memindex.base.progress import Progress
from memindex.corpus.batch import Ids
from memindex.errors import ArgumentError, ArgumentTypeError
from memindex.index.manifest import Manifest
from memindex.indexing.commands.options import Options
from memindex.indexing.documents import in_memory
from memindex.indexing.documents.in_memory import MemoryInput
from memindex.indexing.documents.inputs import FileInput, text_scale
from memindex.indexing.resources.budget import Budget
from memindex.indexing.storage.upkeep import Upkeep
from memindex.text import DEFAULT_TOKENIZER, Tokenizer, load_tokenizer

Inputs: TypeAlias = str | os.PathLike[str] | Iterable[Any]
"""Files, folders, patterns or URLs; or documents, each a sequence of token ids."""

NewInput: TypeAlias = FileInput | MemoryInput

_SKIPPED_LISTED = 20
_CHECKED_DOCUMENTS = 128
_CHECKED_TOKENS = 2**15


@dataclass(frozen=True)
class InputSet:
    """What there is to index."""

    inputs: Sequence[NewInput]
    tokenizer: Tokenizer | None
    found: corpus.Discovery
    has_text: bool

    @property
    def sources(self) -> list[corpus.Source]:
        return [given.source for given in self.inputs if isinstance(given, FileInput)]

    @property
    def evidence(self) -> list[corpus.Evidence]:
        """What the inputs of ids show about their tokenizer."""
        return [
            (i.source if isinstance(i, FileInput) else i).evidence
            for i in self.inputs
            if not i.is_text
        ]

    @property
    def readers(self) -> Readers:
        """Who can read all the inputs."""
        if len(self.sources) < len(self.inputs):
            return Readers()
        return Readers.of(file.path for source in self.sources for file in source.files)

    @property
    def tokens(self) -> int:
        return sum(given.tokens for given in self.inputs)

    @property
    def documents(self) -> int:
        return sum(
            i.source.documents if isinstance(i, FileInput) else len(i.batch) for i in self.inputs
        )

    @property
    def reader_memory(self) -> int:
        """The most that reading one source needs beyond its batches."""
        return max((source.memory for source in self.sources), default=0)

    @property
    def is_counted(self) -> bool:
        """Whether `tokens` comes from the sizes of token files, and is more than a guess."""
        return all(source.is_counted for source in self.sources)


def gather(
    inputs: Inputs | None,
    outputs: Sequence[Path],
    options: Options,
    tokenizer: Tokenizer | None,
    base: Manifest | None,
    budget: Budget,
    text_tokenizer: str = DEFAULT_TOKENIZER,
    flag_prefix: str = "--",
) -> InputSet:
    """Settle how to read the inputs. `base` is the index that they will join, if any.

    `outputs` are the folders that the command writes. `text_tokenizer` is for inputs that are all
    text, if no tokenizer is given. `flag_prefix` is as in `ReadOptions`.
    """
    progress = options.get("progress") or Progress()
    if (inputs is None) == (options.get("texts") is None):
        raise ArgumentError("give either inputs or texts")
    given = _as_sequence(inputs)
    earlier = Upkeep.of(base).evidence if base else ()

    def tokenizer_for(has_text: bool, ids: list[str]) -> Tokenizer | None:
        fold = options.get("fold", False)
        if ids and (fold or (tokenizer and tokenizer.fold)):
            raise ArgumentError(f"a --fold index is built from text, and {ids[0]} holds token ids")
        if tokenizer or not has_text:
            return tokenizer
        if base:
            raise ArgumentError("the index has no tokenizer for text: name one with --tokenizer")
        if text_tokenizer != DEFAULT_TOKENIZER and not ids:
            return load_tokenizer(text_tokenizer, fold=fold)
        progress.note(f"Tokenizing with GPT-2 ({DEFAULT_TOKENIZER}); --tokenizer names another.")
        return load_tokenizer(DEFAULT_TOKENIZER, fold=fold)

    if len(given) > 0 and all(isinstance(item, str | os.PathLike) for item in given):
        found = _discover(given, outputs, options, tokenizer, flag_prefix)
        _report(found, progress)
        used = tokenizer_for(found.has_text, [s.name for s in found.sources if not s.is_text])
        corpus.check_tokenizers(
            found.sources, used, chosen=used is tokenizer, earlier=earlier, flag_prefix=flag_prefix
        )
        scale = text_scale(found.sources, used)
        return InputSet(
            [FileInput.of(s, scale) for s in found.sources], used, found, found.has_text
        )

    _refuse(options, ("dtype", "field", "join_rows", "exclude", "skip_bad"), "files")
    if has_text := inputs is None:
        _refuse(options, ("eos",), "token ids")
    used = tokenizer_for(has_text, [] if has_text else ["this input"])
    documents = MemoryInput.of(
        in_memory.tokenized(options["texts"], used, budget.require)
        if has_text and used
        else in_memory.packed(given),
        options.get("ids"),
        options.get("metadata"),
        options.get("source", in_memory.SOURCE),
        options.get("eos"),
    )
    if used and not has_text:
        batch, largest = documents.batch, documents.evidence.largest_id
        check_documents(
            "this input", len(batch), lambda n, size: batch.document(n)[:size], largest, used
        )
    corpus.check_tokenizers([], used, earlier=[*earlier, documents.evidence])
    return InputSet([documents], used, corpus.Discovery(), has_text)


def check_documents(
    name: str, count: int, start_of: Callable[[int, int], Ids], largest: int, tokenizer: Tokenizer
) -> None:
    """Refuse a tokenizer that did not make some documents, whose largest id is known.

    `start_of(number, size)` gives the first tokens of one.
    """
    if largest >= tokenizer.vocab_size:
        raise ArgumentError(
            f"{name} holds id {largest}, but {tokenizer.name} has only {tokenizer.vocab_size:,} ids"
        )
    numbers = range(0, count, 1 + count // _CHECKED_DOCUMENTS)
    corpus.check_ids(
        name, [start_of(n, _CHECKED_TOKENS // len(numbers)) for n in numbers], tokenizer
    )


def _discover(
    paths: Sequence[Any],
    outputs: Sequence[Path],
    options: Options,
    tokenizer: Tokenizer | None,
    flag_prefix: str,
) -> corpus.Discovery:
    _refuse(options, ("ids", "metadata", "source"), "documents in memory")
    reading = corpus.ReadOptions(
        dtype=options.get("dtype"),
        eos=options.get("eos"),
        fields=tuple(strings("field", options.get("field"))),
        join_rows=bool(options.get("join_rows")),
        exclude=tuple(strings("exclude", options.get("exclude"), os.PathLike)),
        skip_bad=bool(options.get("skip_bad")),
        flag_prefix=flag_prefix,
    )
    found = corpus.discover(paths, reading, tokenizer=tokenizer, outputs=outputs)
    # The index may lie among its inputs, but it is not one of them.
    own = {*map(os.path.abspath, outputs), *map(os.path.realpath, outputs)}
    return replace(found, skipped=tuple(file for file in found.skipped if file.name not in own))


def _refuse(options: Mapping[str, object], names: Sequence[str], meant_for: str) -> None:
    for name in names:
        if options.get(name) is not None and options[name] is not False:
            raise ArgumentError(f"{name} is only for {meant_for}")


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
    unexpected = [file for file in found.skipped if not file.is_routine]
    for file in unexpected[:_SKIPPED_LISTED]:
        progress.warn(f"Skipped {file}")
    if (more := len(unexpected) - _SKIPPED_LISTED) > 0:
        progress.warn(f"Skipped {more:,} more files, which `memindex account` lists.")
