"""The exact spans of generations, in whichever of their forms the corpus has most of."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from memindex.audit.evidence.ranges import Ranges
from memindex.audit.generations import Generation
from memindex.base.arrays import Ints, Tokens
from memindex.errors import ArgumentError
from memindex.index.api import Index
from memindex.index.queries import Encoded

if TYPE_CHECKING:
    from memindex.text import Tokenizer

EDGE_TOKENS = 4
"""The tokens at each end of a text that may differ from the corpus's because a word was cut."""

_LABELS_AT_ONCE = 1 << 14

# Byte-level vocabularies write the bytes that do not print as the characters from U+0100 on.
_UNPRINTED = [*range(0x21), *range(0x7F, 0xA1), 0xAD]
_BYTES_OF_MARKERS = {0x100 + number: byte for number, byte in enumerate(_UNPRINTED)}
_ONLY_BYTE_MARKERS = re.compile("[!-~\xa1-\xac\xae-\u0143]*")


class Searched(NamedTuple):
    """Generations with their spans, which are yet to be labelled."""

    generations: Sequence[Generation]
    contents: list[str | Tokens]
    """The form of each that is scored: its text, or else ids."""
    encoded: Encoded
    spans: Ranges
    characters: Ints
    """Two rows: where each span starts and ends in its text, or -1 if it is in ids."""

    @property
    def sizes(self) -> Ints:
        return np.diff(self.encoded.batch.offsets)

    def with_spans(self, found: Ranges) -> "Searched":
        """With some that were found by their text, in place of those that they contain."""
        if not len(found.start):
            return self
        both = Ranges(*map(np.concatenate, zip(self.spans, found, strict=True)))
        order = np.lexsort((-both.length, both.start, both.generation))
        ends = (both.generation << 32 | both.start + both.length)[order]
        order = order[np.diff(np.maximum.accumulate(ends), prepend=-1) > 0]
        characters = np.hstack((self.characters, self.encoded.char_ranges(*found)))
        return self._replace(spans=both.rows(order), characters=characters[:, order])


def search(index: Index, generations: Sequence[Generation], min_length: int) -> Searched:
    """A record may have ids and text that differ. The one with the larger share in spans wins."""

    def scan(contents: list[str | Tokens]) -> tuple[Searched, NDArray[np.float64]]:
        spans = index.scan(contents, min_length)
        assert spans.queries is not None
        characters = np.array(spans.columns()[3:] or np.full((2, len(spans)), -1))
        searched = Searched(
            generations, contents, spans.queries, Ranges.of_spans(spans), characters
        )
        return searched, searched.spans.covered(len(contents)) / np.maximum(searched.sizes, 1)

    tokenizer = index.tokenizer
    contents = [generation.content for generation in generations]
    others: list[tuple[int, Tokens]] = []
    for number, generation in enumerate(generations):
        if tokenizer and not _is_plain(generation):
            contents[number], rest = _forms(generation, tokenizer)
            others += [(number, ids) for ids in rest]
    searched, shares = scan(contents)
    own = searched.encoded.tokens(number for number, _ in others)
    others = [o for o, ids in zip(others, own, strict=True) if not np.array_equal(o[1], ids)]
    if not others:
        return searched
    best = shares.copy()
    for (number, ids), share in zip(others, scan([ids for _, ids in others])[1], strict=True):
        if share > best[number]:
            contents[number], best[number] = ids, share
    return scan(contents)[0] if (best > shares).any() else searched


def all_forms(generation: Generation, tokenizer: "Tokenizer | None") -> list[str | Tokens]:
    """Whatever `search` may scan for it."""
    if not tokenizer or _is_plain(generation):
        return [generation.content]
    first, others = _forms(generation, tokenizer)
    return [first, *others]


def _is_plain(generation: Generation) -> bool:
    """Nearly all records have only a text with ordinary spaces."""
    return generation.ids is None and type(text := generation.content) is str and " " in text


def _has_markers(text: str) -> bool:
    """Whether a faulty server joined the names of tokens, where it should have decoded them."""
    return " " not in text and ("Ġ" in text or "▁" in text)


def _without_markers(text: str) -> str:
    if _ONLY_BYTE_MARKERS.fullmatch(text):
        return text.translate(_BYTES_OF_MARKERS).encode("latin-1").decode(errors="replace")
    return text.translate({ord("Ġ"): " ", ord("▁"): " ", ord("Ċ"): "\n", ord("ĉ"): "\t"})


def _forms(generation: Generation, tokenizer: "Tokenizer") -> tuple[str | Tokens, list[Tokens]]:
    """The form that wins a tie, and the others."""
    content, others = generation.content, []
    if (ids := generation.ids if isinstance(content, str) else content) is not None:
        ids = np.asarray(ids, np.uint32)
        # A model's ids are not folded, and it may spell a word in other ids than the corpus does.
        if not tokenizer.fold:
            others.append(ids)
        if tokenizer.fold or not isinstance(content, str):
            others.append(tokenizer.encode(tokenizer.decode(ids)))
    if not isinstance(content, str):
        return others[0], others[1:]
    if _has_markers(content):
        return _without_markers(content), [tokenizer.encode(content), *others]
    return content, others


def found_whole(
    index: Index, searched: Searched, numbers: Ints, min_length: int
) -> NDArray[np.bool_]:
    """Whether the corpus has the ids, or the text, of each of these generations from end to end.

    Whitespace around a short answer is no part of it.
    """
    if not len(numbers):
        return np.zeros(0, np.bool_)
    sizes = searched.sizes[numbers]
    whole = Ranges(numbers, np.zeros_like(numbers), sizes).tokens(searched.encoded.batch)
    found = index.count_batch(Encoded(whole)) > 0
    if (tokenizer := index.tokenizer) and not found.all():
        texts = []
        for number, size in zip(numbers[~found].tolist(), sizes[~found].tolist(), strict=True):
            content = searched.contents[number]
            text = content if isinstance(content, str) else tokenizer.decode(content)
            texts.append(text.strip() if size < min_length else text)
        distinct = list(set(texts))
        counts = dict(zip(distinct, index.count_batch(distinct).tolist(), strict=True))
        found[~found] = [counts[text] > 0 for text in texts]
    return found


def may_be_whole(index: Index, searched: Searched, numbers: Ints) -> Ints:
    """Those whose inner tokens the corpus has. That is much cheaper to ask than for their text."""
    length = searched.sizes[numbers] - 2 * EDGE_TOKENS
    possible = length <= 0
    inner = Ranges(numbers, np.full_like(numbers, EDGE_TOKENS), length).rows(~possible)
    if not possible.all():
        possible[~possible] = index.count_batch(Encoded(inner.tokens(searched.encoded.batch))) > 0
    return numbers[possible]


def require_long_document(index: Index, min_length: int) -> None:
    """Refuse a corpus that cannot hold a span, since it would give every model a rate of 0."""
    info, longest = index.info, 0
    if info.tokens > info.documents * (min_length - 1):
        return
    for first in range(0, info.documents, _LABELS_AT_ONCE):
        labels = index.labels(range(first, min(first + _LABELS_AT_ONCE, info.documents)))
        if (longest := max(longest, *(label.length for label in labels))) >= min_length:
            return
    raise no_long_document(longest, min_length)


def no_long_document(longest: int, min_length: int) -> ArgumentError:
    return ArgumentError(
        f"no document of the corpus is as long as --min-length {min_length}, so nothing could be "
        f"found: the longest has {longest:,} tokens. If the corpus's rows are the lines of a text, "
        "read it with --join-rows. Otherwise lower --min-length"
    )
