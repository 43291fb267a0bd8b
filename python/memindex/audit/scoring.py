"""Finding the spans of generations, and telling memorization from noise."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise, starmap
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from memindex._core import Batch
from memindex._core import audit as loops
from memindex.arrays import Ints, Tokens
from memindex.audit.generation import Generation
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


class Searched(NamedTuple):
    """Generations with their tokens and spans: the part of the work that frees the GIL."""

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
        (tokens, offsets), columns, (prompts.tokens, prompts.offsets), min_length, echo
    )
    rows, repeats = np.unique(first, return_counts=True)
    number, start, length = (column[rows] for column in columns)
    texts = _texts(index, searched, number, start, start + length)

    spans = []
    table = (rows, number, start, length, labels[rows], echoed[rows], repeats, hashes[rows])
    for (text, begin, end), row, n, at, size, code, echo_tokens, times, digest in zip(
        texts, *(column.tolist() for column in table), strict=True
    ):
        if text and size * (1 - loops.counting_share(text)) < min_length / 2:
            code = labels[row] = LABELS.index(LOW_ENTROPY)
        spans.append(
            LabelledSpan(n, at, size, begin, end, LABELS[code], echo_tokens, times, digest, text)
        )
    kept = labels[first] == LABELS.index(MEMORIZED)
    memorized, filtered = loops.covered(offsets, columns, kept, echo)
    return Scores(tokens, offsets, echo, columns, kept, spans, memorized, filtered)


def found_whole(index: Index, searched: Searched) -> NDArray[np.bool_]:
    """Which generations are too short to have a span, and yet occur in the corpus in full."""
    offsets, tokens = searched.batch.offsets, searched.batch.tokens
    sizes = np.diff(offsets)
    found = np.zeros(len(sizes), np.bool_)
    short = np.flatnonzero((sizes > 0) & (sizes < searched.min_length))
    if len(short):
        bounds = zip(offsets[short].tolist(), offsets[short + 1].tolist(), strict=True)
        found[short] = index.count_batch([tokens[start:stop] for start, stop in bounds]) > 0
    # In the middle of a document, the first word has other tokens than at the start of a text.
    contents = ((n, searched.generations[n].content) for n in short[~found[short]].tolist())
    texts = {n: text.strip() for n, text in contents if isinstance(text, str) and text.strip()}
    if texts:
        spellings = [space + text for text in texts.values() for space in ("", " ")]
        found[list(texts)] = index.count_batch(spellings).reshape(-1, 2).any(axis=1)
    return found


def _texts(
    index: Index, searched: Searched, number: Ints, start: Ints, stop: Ints
) -> Iterator[tuple[str | None, int | None, int | None]]:
    """The text of each range of tokens, and its characters if its generation is text."""
    tokenizer, tokens, offsets = index.tokenizer, searched.batch.tokens, searched.batch.offsets
    numbers, firsts = np.unique(number, return_index=True)
    own_rows = starmap(slice, pairwise([*firsts.tolist(), len(number)]))
    for n, rows in zip(numbers.tolist(), own_rows, strict=True):
        content, ids = searched.generations[n].content, tokens[offsets[n] : offsets[n + 1]]
        if tokenizer and isinstance(content, str):
            begins, ends = tokenizer.char_ranges(content, start[rows], stop[rows], ids)
            for begin, end in zip(begins.tolist(), ends.tolist(), strict=True):
                yield content[begin:end], begin, end
        else:
            for first, last in zip(start[rows].tolist(), stop[rows].tolist(), strict=True):
                yield tokenizer.decode(ids[first:last]) if tokenizer else None, None, None


def _prompts(index: Index, generations: list[Generation]) -> Batch:
    def query(generation: Generation) -> str | Tokens | tuple[()]:
        prompt = generation.prompt
        prompt = "\n".join(filter(None, prompt)) if isinstance(prompt, list) else prompt
        return () if prompt is None or (isinstance(prompt, str) and not index.tokenizer) else prompt

    return pack(list(map(query, generations)), index.require_tokenizer, 1).batch
