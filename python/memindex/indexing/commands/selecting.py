"""Finding the documents that `remove` is asked to erase."""

import json
import math
import os
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise
from typing import Any

import numpy as np

from memindex._core.strings import ShellPattern
from memindex.base.progress import Progress, Stage
from memindex.corpus.batch import Ids
from memindex.errors import ArgumentError
from memindex.files.names import public_name
from memindex.indexing.commands.listed import ListedDocuments
from memindex.indexing.commands.receipt import Selected
from memindex.indexing.documents.inputs import Reading
from memindex.indexing.documents.stored import Label, ShardGroup
from memindex.indexing.documents.stream import Cursor, place
from memindex.text import Tokenizer, fold_text

_DECODED_TOKENS = 2**16
"""A longer document is searched in stretches of this many tokens."""
_REPEATED_TOKENS = 2**12
"""The end of a stretch is decoded again with the next, since a text may lie across the two."""


class Selection:
    """Documents that meet any of the conditions."""

    def __init__(
        self,
        sources: list[str],
        ids: list[str],
        texts: list[str],
        listing: str | os.PathLike[str] | None,
        tokenizer: Tokenizer | None,
    ) -> None:
        if not (sources or ids or texts or listing):
            raise ArgumentError(
                "say what to remove, with --source, --id, --containing or --documents"
            )
        if not all(value.strip() for value in (*sources, *texts)):
            raise ArgumentError("an empty --source or --containing would select every document")
        if texts and not tokenizer:
            raise ArgumentError("--containing needs a tokenizer: give one with `memindex attach`")
        self.listed = ListedDocuments(listing, _spellings) if listing else None
        self.source_names = {name for given in sources for name in _spellings(given)}
        self._folders = tuple(name.rstrip("/") + "/" for name in self.source_names)
        # The brackets in the name of a file are no pattern.
        patterns = (given for given in sources if not os.path.lexists(given))
        self._patterns = [ShellPattern(name) for given in patterns for name in _spellings(given)]
        self._ids, self._tokenizer = set(ids), tokenizer
        self._texts = {fold_text(text).strip() for text in texts}
        if tokenizer:
            # As the index holds it: a tokenizer may drop accents, or put spaces around marks.
            for tokens in map(tokenizer.encode, texts):
                if tokenizer.special_ids.isdisjoint(tokens.tolist()):
                    self._texts.add(fold_text(tokenizer.decode(tokens)).strip())
        self._texts.discard("")
        self.reads_text = bool(self._texts)
        self.has_source = lru_cache(1024)(self._has_source)

    def _has_source(self, source: str) -> bool:
        """By name, by another spelling of its path, by a folder above it, or by a pattern."""
        # A URL, or the label of documents in memory, is no path below the current folder.
        names = {source, os.path.realpath(source)} if os.path.isabs(source) else {source}
        return any(f"{name}/".startswith(self._folders) for name in names) or any(
            pattern.matches(source) for pattern in self._patterns
        )

    def find(self, group: ShardGroup, progress: Progress) -> Iterator[list[Selected]]:
        """The group's documents that meet a condition, some at a time."""
        in_text = self._search(group, progress) if self._texts else iter(())
        next_in_text = -1.0
        for first, labels in group.labels():
            found = []
            for number, label in enumerate(labels, first):
                while next_in_text < number:
                    next_in_text = next(in_text, math.inf)
                is_listed = self.listed and self.listed.has(*label[:3])
                if is_listed or number == next_in_text or self._has_label(label):
                    found.append(Selected(group.first_document + number, *label[:3]))
            if found:
                yield found
        if not self._texts:
            progress.advance(Stage.SEARCHING, group.tokens)

    def _has_label(self, label: Label) -> bool:
        source, _, id_, metadata = label
        if id_ in self._ids or self.has_source(source):
            return True
        if not self._texts or not (id_ or metadata):
            return False
        return self._occurs("\0".join([id_ or "", *_values(json.loads(metadata or b"{}"))]))

    def _occurs(self, text: str) -> bool:
        folded = fold_text(text)
        return any(sought in folded for sought in self._texts)

    def _search(self, group: ShardGroup, progress: Progress) -> Iterator[int]:
        assert self._tokenizer
        repeated = _REPEATED_TOKENS + 4 * max(map(len, self._texts))
        tokens: Ids = np.empty(0, np.uint32)
        for placed in place(group.read({}, Reading()), Cursor()):
            number, continues = placed.start.document, placed.start.offset > 0
            for batch in placed.batch.cut(_DECODED_TOKENS):
                for start, stop in pairwise(batch.offsets.tolist()):
                    earlier, tokens = tokens, batch.tokens[start:stop]
                    if continues:
                        tokens = np.concatenate([earlier[-repeated:], tokens])
                    if self._occurs(self._tokenizer.decode(tokens)):
                        yield number
                    continues = batch.unfinished  # such a batch holds only one document
                    if not continues:
                        number += 1
            progress.advance(Stage.SEARCHING, len(placed.batch.tokens))


def _spellings(source: str) -> set[str]:
    """The names that the index may know it by."""
    return set(map(public_name, (source, os.path.abspath(source), os.path.realpath(source))))


def _values(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _values(inner)
    elif value is not None:
        yield str(value)
