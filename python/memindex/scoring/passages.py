"""The passages to score, in the model's tokens: from a file, a document or the corpus."""

import hashlib
import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from rapidfuzz.distance import Prefix

from memindex.base.arrays import Tokens
from memindex.errors import ArgumentError
from memindex.index.api import Index
from memindex.prompting.passages import PARTIAL, draw_passages
from memindex.scoring.inputs import FileRow
from memindex.scoring.options import ScoreOptions
from memindex.text import Tokenizer

_USUAL_STRIDE = 10


@dataclass(frozen=True)
class Passage:
    prefix: Tokens
    suffix: Tokens
    origin: dict[str, Any]
    """Written with its results."""
    prompt_length: int
    """Which of the requested lengths it stands for."""
    corpus_suffix: Tokens | None = None
    """The suffix as the index stores it, if it was taken from there."""

    @cached_property
    def key(self) -> str:
        """Equal for passages that the model cannot tell apart."""
        ids = np.concatenate(([len(self.prefix)], self.prefix, self.suffix)).astype("<u4")
        return hashlib.blake2b(ids.tobytes(), digest_size=16).hexdigest()


def decode_parts(tokenizer: Tokenizer, prefix: Tokens, suffix: Tokens) -> tuple[str, str]:
    """They are decoded together, since some tokenizers drop the space that starts a text."""
    whole = tokenizer.decode(np.concatenate((prefix, suffix)))
    cut = Prefix.similarity(tokenizer.decode(prefix), whole)
    return whole[:cut], whole[cut:]


class Cutter:
    """Makes passages: one for each prompt length, all with the same suffix."""

    def __init__(self, options: ScoreOptions, tokenizer: Tokenizer) -> None:
        self._options, self._tokenizer = options, tokenizer
        self._lengths = options.prompt_lengths
        self._prefix, self._suffix = max(self._lengths), options.suffix_tokens

    def of_rows(self, rows: list[FileRow]) -> Iterator[Passage]:
        for row in rows:
            suffix, origin = row.suffix, row.origin
            if row.prefix is None:
                ids = self._ids(row, suffix)
                whole = self._prefix + self._suffix
                # A short text is split in the same proportion.
                cut = max(1, min(len(ids), whole) * self._prefix // whole)
                if len(ids) > whole:
                    origin = origin | {"unscored_tokens": len(ids) - whole}
                    ids = ids[:whole].copy()
                parts = ids[:cut], ids[cut:]
            elif isinstance(row.prefix, str) and isinstance(suffix, str):
                parts = self._encode_parts(row.prefix, suffix)
            else:
                parts = self._ids(row, row.prefix), self._ids(row, suffix)
            if not len(parts[1]):
                raise row.error("it has no tokens to score after its prefix")
            if self._options.prompt_tokens is None:
                yield Passage(*parts, origin, self._prefix)
                continue
            if len(self._lengths) > 1 and len(parts[0]) < self._prefix:
                raise row.error(
                    f"its prefix has {len(parts[0])} tokens, too few to compare prompts of up to "
                    f"{self._prefix}"
                )
            for length in self._lengths:
                yield Passage(parts[0][-length:], parts[1], origin, length)

    def of_sample(self, index: Index, count: int) -> Iterator[Passage]:
        options, is_shared = self._options, index.shares_ids(self._tokenizer)
        sample = draw_passages(
            index, self._prefix, self._suffix, options.seed, options.by_duplicates
        )
        for number in range(min(count, sample.size or count)):
            drawn = sample.draw(number)
            suffix = drawn.tokens[self._prefix :]
            origin = {"document": drawn.document, "offset": drawn.offset + self._prefix}
            parts = drawn.tokens[: self._prefix], suffix
            if not is_shared:
                before, after = decode_parts(index.require_tokenizer(), *parts)
                parts = self._encode_parts(before.lstrip(PARTIAL), after.rstrip(PARTIAL))
            for length in self._lengths if len(parts[1]) else ():
                # The lengths count the index's tokens, so the model's are cut in proportion.
                kept = math.ceil(len(parts[0]) * length / self._prefix)
                yield Passage(parts[0][-kept:], parts[1], origin, length, suffix)

    def of_document(self, ids: Tokens, is_stored: bool) -> Iterator[Passage]:
        """Windows whose suffixes cover all but the first prefix. `offset` is where each starts."""
        last = len(ids) - self._suffix
        if last < self._prefix:
            raise ArgumentError(
                f"the document has {len(ids)} tokens, and --prompt-tokens and --suffix-tokens "
                f"need {self._prefix + self._suffix}"
            )
        stride = self._options.stride or min(_USUAL_STRIDE, self._suffix)
        for start in [*range(self._prefix, last, stride), last]:
            suffix = ids[start : start + self._suffix]
            for length in self._lengths:
                prefix, stored = ids[start - length : start], suffix if is_stored else None
                yield Passage(prefix, suffix, {"offset": start}, length, stored)

    def _encode_parts(self, prefix: str, suffix: str) -> tuple[Tokens, Tokens]:
        """The tokens of the joined text, as in training. One that spans the cut is the suffix's."""
        alone, whole = self._tokenizer.encode(prefix), self._tokenizer.encode(prefix + suffix)
        cut = Prefix.similarity(alone.tolist(), whole.tolist())
        return whole[:cut], whole[cut:]

    def _ids(self, row: FileRow, part: str | list[int]) -> Tokens:
        if isinstance(part, str):
            return self._tokenizer.encode(part)
        size = self._tokenizer.vocab_size
        if wrong := [token for token in part if not 0 <= token < size]:
            raise row.error(f"the model's tokenizer has ids from 0 to {size - 1}, not {wrong[0]}")
        return np.array(part, np.uint32)
