"""Finding the spans of generations, and telling memorization from noise."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from memindex._core import Batch
from memindex._core import audit as loops
from memindex.audit.evidence.sensitive import FLAGS
from memindex.audit.generation import EarlierTurns, Generation
from memindex.base.arrays import Ints, Tokens
from memindex.index.api import DEFAULT_MIN_LENGTH, Index
from memindex.index.queries import pack

MEMORIZED, PROMPT_ECHO, LOW_ENTROPY = LABELS = ("memorized", "prompt_echo", "low_entropy")

Columns: TypeAlias = tuple[Ints, Ints, Ints]
"""Generation, start and length, ordered by generation and then start."""


@dataclass(slots=True)
class LabelledSpan:
    generation: int
    start: int
    length: int
    char_start: int | None
    char_end: int | None
    label: str
    echo_tokens: int
    repeats: int
    """How often these tokens follow on, overlapping, as in periodic text. Usually 1."""
    hash: int
    """Equal for equal tokens."""
    text: str | None
    flags: tuple[str, ...]
    """The kinds of sensitive string that `text` holds."""


class Searched(NamedTuple):
    """Generations with their tokens, and spans that are yet to be labelled."""

    generations: Sequence[Generation]
    batch: Batch
    columns: Columns
    min_length: int


@dataclass(frozen=True)
class Scores:
    """The spans of some generations, and the tokens of each generation that they cover."""

    tokens: Tokens
    offsets: Ints
    echo: NDArray[np.bool_]
    """Whether each token repeats the prompt. Worked out only for generations with spans."""
    columns: Columns
    kept: NDArray[np.bool_]
    """Whether each row of `columns` counts in the filtered rate."""
    spans: list[LabelledSpan]
    """The rows of `columns`, without their repeats."""
    memorized: Ints
    filtered: Ints

    @property
    def sizes(self) -> Ints:
        return np.diff(self.offsets)

    def place_of(self, span: LabelledSpan) -> slice:
        """Where the span lies in `tokens` and `echo`."""
        start = int(self.offsets[span.generation]) + span.start
        return slice(start, start + span.length)

    def filtered_ranges(self, span: LabelledSpan) -> list[tuple[int, int]]:
        """The tokens of its generation that a span adds to the filtered rate."""
        if span.label != MEMORIZED:
            return []
        if not span.echo_tokens:
            return [(span.start, span.start + span.length)]
        changes = np.diff(~self.echo[self.place_of(span)], prepend=False, append=False)
        edges = (np.flatnonzero(changes) + span.start).tolist()
        return list(zip(edges[::2], edges[1::2], strict=True))


def score(
    index: Index, generations: Sequence[Generation], min_length: int = DEFAULT_MIN_LENGTH
) -> Scores:
    """Score generations that fit in memory, exactly as `check` does."""
    return label(index, search(index, generations, min_length))


def search(
    index: Index, generations: Sequence[Generation], min_length: int, threads: int | None = None
) -> Searched:
    batch = pack([g.content for g in generations], index.require_tokenizer, threads).batch
    spans = index.scan(batch, min_length)
    return Searched(generations, batch, (spans.query, spans.start, spans.length), min_length)


def label(index: Index, searched: Searched) -> Scores:
    generations, batch, columns, min_length = searched
    tokens, offsets = batch.tokens, batch.offsets
    prompts = _prompts(index, [generations[n] for n in np.unique(columns[0]).tolist()])
    echo = np.zeros(len(tokens), np.bool_)
    first, hashes, labels, echoed = loops.label_spans(
        (tokens, offsets), columns, prompts, min_length, echo
    )
    rows, repeats = np.unique(first, return_counts=True)
    number, start, length = (column[rows] for column in columns)
    texts, char_start, char_end = _texts(index, searched, (number, start, length))
    counting, flags = loops.inspect_texts([text or "" for text in texts])
    labels[rows[length * (1 - counting) < min_length / 2]] = LABELS.index(LOW_ENTROPY)
    fields = [
        *(column.tolist() for column in (number, start, length)),
        char_start,
        char_end,
        map(LABELS.__getitem__, labels[rows].tolist()),
        *(column.tolist() for column in (echoed[rows], repeats, hashes[rows])),
        texts,
        map(FLAGS.__getitem__, flags.tolist()),
    ]
    spans = list(map(LabelledSpan, *fields))
    kept = labels[first] == LABELS.index(MEMORIZED)
    memorized, filtered = loops.covered(offsets, columns, kept, echo)
    return Scores(tokens, offsets, echo, columns, kept, spans, memorized, filtered)


def _texts(
    index: Index, searched: Searched, spans: Columns
) -> tuple[list[str | None], list[int | None], list[int | None]]:
    """The text of each span, and its range of characters if its generation is text."""
    (number, start, length), batch = spans, searched.batch
    if (tokenizer := index.tokenizer) is None:
        return [None] * len(number), [None] * len(number), [None] * len(number)
    contents = [generation.content for generation in searched.generations]
    begins, ends = tokenizer.char_ranges_batch(
        contents, batch.tokens, batch.offsets, number, start, start + length
    )
    first, last = (np.where(edge < 0, np.array(None), edge).tolist() for edge in (begins, ends))
    columns = number.tolist(), start.tolist(), length.tolist(), first, last
    texts: list[str | None] = [
        content[begin:end]
        if isinstance(content := contents[n], str)
        else tokenizer.decode(content[at : at + size])
        for n, at, size, begin, end in zip(*columns, strict=True)
    ]
    return texts, first, last


def _prompts(index: Index, generations: list[Generation]) -> tuple[Tokens, Ints, Ints]:
    """Tokens, and where each prompt starts and stops in them.

    A conversation is there once, or a long one would take quadratic time.
    """
    pieces: list[str | Tokens] = []
    firsts, stops = [], []
    shared: object = None
    first = done = 0
    for generation in generations:
        parts: Sequence[str | Tokens]
        if isinstance(prompt := generation.prompt, EarlierTurns):
            parts, count = prompt.turns, prompt.count
        else:
            parts = prompt if isinstance(prompt, list) else [] if prompt is None else [prompt]
            count = len(parts)
        if parts is not shared or count < done:
            shared, first, done = parts, len(pieces), 0
        for part in parts[done:count]:
            if not isinstance(part, str) or (part and index.tokenizer):
                pieces += ("\n", part) if len(pieces) > first else (part,)
        done = count
        firsts.append(first)
        stops.append(len(pieces))
    batch = pack(pieces, index.require_tokenizer, 1).batch
    offsets = batch.offsets
    return batch.tokens, offsets[firsts], offsets[stops]
