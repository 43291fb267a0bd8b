"""Finding the copies in generations, and telling memorization from noise."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from memindex._core import audit as loops
from memindex.audit.evidence import exact
from memindex.audit.evidence.echo import find_echo
from memindex.audit.evidence.exact import EDGE_TOKENS, Searched
from memindex.audit.evidence.near import NearCopy, NearSearch
from memindex.audit.evidence.ranges import Ranges
from memindex.audit.evidence.sampling import TimeAllowance
from memindex.audit.generations import Generation
from memindex.audit.settings import AuditSettings
from memindex.base.arrays import Ints, Tokens
from memindex.base.sensitive import FLAGS
from memindex.index.api import DEFAULT_MIN_LENGTH, Index
from memindex.index.queries import Encoded

MEMORIZED, PROMPT_ECHO, LOW_ENTROPY = LABELS = ("memorized", "prompt_echo", "low_entropy")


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
    """Different for different tokens, and nearly always equal for equal ones."""
    text: str | None
    flags: tuple[str, ...]
    """The kinds of sensitive string that `text` holds."""


@dataclass(frozen=True)
class Scores:
    """The copies in some generations. Each array of numbers has one for each generation."""

    contents: list[str | Tokens]
    """The form of each generation that was scored."""
    encoded: Encoded
    tokens: Tokens
    offsets: Ints
    echo: NDArray[np.bool_]
    """Whether each token repeats the prompt. Worked out only for generations with a copy."""
    ranges: Ranges
    """All exact spans."""
    kept: NDArray[np.bool_]
    """Whether each of `ranges` counts in the filtered figures."""
    spans: list[LabelledSpan]
    """The `ranges`, without their repeats."""
    near: list[tuple[LabelledSpan, NearCopy]]
    """The near copies that are not noise."""
    eligible: Ints
    """The tokens that a rate is a share of: none for a generation too short to hold a span."""
    memorized: Ints
    """The tokens in exact spans."""
    filtered: Ints
    """Those of them that are not noise."""
    copied: Ints
    """The filtered tokens, and those of near copies."""
    weights: NDArray[np.float64]
    """How many generations each stands for in the near search: 0 if the sample left it out."""
    short_found: NDArray[np.bool_]
    """Whether it is too short to hold a span, and the corpus has all of it."""

    @property
    def sizes(self) -> Ints:
        return np.diff(self.offsets)

    def place_of(self, span: LabelledSpan) -> slice:
        """Where the span lies in `tokens` and `echo`."""
        start = int(self.offsets[span.generation]) + span.start
        return slice(start, start + span.length)

    def filtered_ranges(self, span: LabelledSpan) -> list[tuple[int, int]]:
        """The tokens of its generation that a span adds to the filtered figures."""
        if span.label != MEMORIZED:
            return []
        if not span.echo_tokens:
            return [(span.start, span.start + span.length)]
        changes = np.diff(~self.echo[self.place_of(span)], prepend=False, append=False)
        edges = (np.flatnonzero(changes) + span.start).tolist()
        return list(zip(edges[::2], edges[1::2], strict=True))


def score(
    index: Index,
    generations: Sequence[Generation],
    min_length: int = DEFAULT_MIN_LENGTH,
    *,
    near: bool = False,
) -> Scores:
    """Score generations that fit in memory, as `check` does with `--exact`, or with `--near`."""
    return Scorer(index, AuditSettings(min_length, exact=not near, near=near)).score(generations)


class _Labelled(NamedTuple):
    spans: list[LabelledSpan]
    kept: NDArray[np.bool_]
    """Whether each range counts in the filtered figures."""
    counted: Ranges
    """The tokens that those add to the figures."""


class Scorer:
    """Threads may share one."""

    def __init__(self, index: Index, settings: AuditSettings) -> None:
        self._index, self._settings = index, settings
        self._near_search = None if settings.exact else NearSearch(index, settings)
        self._allowance = None if settings.near else TimeAllowance()

    def score(self, generations: Sequence[Generation], first_item: int = 0) -> Scores:
        """`first_item` tells the random samples of different batches apart."""
        index, min_length, count = self._index, self._settings.min_length, len(generations)
        searched = exact.search(index, generations, min_length)
        copies, weights = self._near_copies(searched, first_item)
        batch, sizes = searched.encoded.batch, searched.sizes
        is_whole = self._found_whole(searched, copies)
        whole = np.flatnonzero(is_whole & (sizes >= min_length))
        searched = searched.with_spans(Ranges(whole, np.zeros_like(whole), sizes[whole]))
        copies = [copy for copy in copies if not is_whole[copy.generation]]
        equal = self._equal_in_text(searched, copies)
        searched = searched.with_spans(Ranges.of_rows(copies[row][:3] for row in sorted(equal)))
        copies, spans = [c for row, c in enumerate(copies) if row not in equal], searched.spans
        near = Ranges.of_rows(copy[:3] for copy in copies)
        echo = find_echo(index, searched, np.union1d(spans.generation, near.generation), min_length)
        of_spans = self._label(searched, echo)
        characters = np.array(searched.encoded.char_ranges(*near))
        of_near = self._label(searched._replace(spans=near, characters=characters), echo)
        copy_at = {(copy.generation, copy.start): copy for copy in copies}
        return Scores(
            contents=searched.contents,
            encoded=searched.encoded,
            tokens=batch.tokens,
            offsets=batch.offsets,
            echo=echo,
            ranges=spans,
            kept=of_spans.kept,
            spans=of_spans.spans,
            near=[
                (s, copy_at[s.generation, s.start]) for s in of_near.spans if s.label == MEMORIZED
            ],
            eligible=np.where(sizes >= min_length, sizes, 0),
            memorized=spans.covered(count),
            filtered=of_spans.counted.covered(count),
            copied=of_spans.counted.merged(of_near.counted).covered(count),
            weights=weights,
            short_found=is_whole & (sizes < min_length),
        )

    def _near_copies(
        self, searched: Searched, first_item: int
    ) -> tuple[list[NearCopy], NDArray[np.float64]]:
        spans, sizes = searched.spans, searched.sizes
        weights = np.ones(len(sizes))
        if self._near_search is None:
            return [], weights
        has_room = sizes >= self._settings.min_length
        has_room[spans.generation[spans.length == sizes[spans.generation]]] = False
        numbers = np.flatnonzero(has_room)
        steps = iter([np.arange(len(numbers))] if len(numbers) else [])
        if self._allowance:
            random = np.random.default_rng([self._settings.seed, first_item, len(numbers)])
            steps = self._allowance.steps(sizes[numbers], random)
        copies: list[NearCopy] = []
        weights[numbers] = 0
        for rows in steps:
            drawn = numbers[rows]
            batch = Ranges(drawn, np.zeros_like(drawn), sizes[drawn]).tokens(searched.encoded.batch)
            own = spans.rows(np.isin(spans.generation, drawn))
            own = own._replace(generation=np.searchsorted(drawn, own.generation))
            found = self._near_search.find(batch, own)
            copies += (copy._replace(generation=int(drawn[copy.generation])) for copy in found)
            weights[drawn] = 1
        weights[numbers] *= len(numbers) / max(1, weights[numbers].sum())
        return sorted(copies, key=lambda copy: copy[:2]), weights

    def _found_whole(self, searched: Searched, copies: list[NearCopy]) -> NDArray[np.bool_]:
        """Which generations no span covers, although the corpus has all their text.

        Such a one is short, or has cut words at its ends, or has unusual tokens in the corpus.
        """
        index, sizes, (number, start, length) = self._index, searched.sizes, searched.spans
        is_open, min_length = sizes > 0, self._settings.min_length
        is_open[number] = False
        short = np.flatnonzero(is_open & (sizes < min_length + 2 * EDGE_TOKENS))
        likely = np.zeros(len(sizes), np.bool_)
        likely[exact.may_be_whole(index, searched, short)] = True
        likely[number[np.maximum(start, sizes[number] - start - length) <= EDGE_TOKENS]] = True
        for copy in copies:
            if copy.similarity == 1 and copy.length >= sizes[copy.generation] - 2 * EDGE_TOKENS:
                likely[copy.generation] = True
        likely[number[length == sizes[number]]] = False
        likely[likely] = exact.found_whole(index, searched, np.flatnonzero(likely), min_length)
        return likely

    def _equal_in_text(self, searched: Searched, copies: list[NearCopy]) -> set[int]:
        """The rows of the copies that the corpus has byte for byte, though in other tokens."""
        index, rows = self._index, [row for row, copy in enumerate(copies) if copy.similarity == 1]
        if not rows or (tokenizer := index.tokenizer) is None:
            return set()
        # Nearly all differ in layout. Reading their sources shows that sooner than a search does.
        document, offset, length = np.array([copies[row].sources[0] for row in rows], np.int64).T
        sources = Encoded(index.read(document, np.maximum(offset - 1, 0), offset + length + 1))
        ranges = Ranges.of_rows(copies[row][:3] for row in rows)
        own, numbers = Encoded(ranges.tokens(searched.encoded.batch)), range(len(rows))
        pairs = zip(own.tokens(numbers), sources.tokens(numbers), strict=True)
        likely = np.flatnonzero([tokenizer.decode(a) in tokenizer.decode(b) for a, b in pairs])
        characters = np.array(searched.encoded.char_ranges(*ranges))
        texts = self._texts(searched._replace(spans=ranges, characters=characters), likely)[0]
        found = index.count_batch([text or "" for text in texts]) > 0
        return {rows[number] for number in likely[found].tolist()}

    def _label(self, searched: Searched, echo: NDArray[np.bool_]) -> _Labelled:
        ranges = searched.spans
        batch, min_length = searched.encoded.batch, self._settings.min_length
        generations = batch.tokens, batch.offsets
        first, hashes, labels, echoed = loops.label_spans(generations, ranges, min_length, echo)
        rows, repeats = np.unique(first, return_counts=True)
        distinct = ranges.rows(rows)
        texts, char_start, char_end = self._texts(searched, rows)
        counting, flags = loops.inspect_texts([text or "" for text in texts])
        labels[rows[distinct.length * (1 - counting) < min_length / 2]] = LABELS.index(LOW_ENTROPY)
        fields = [
            *(column.tolist() for column in distinct),
            char_start,
            char_end,
            map(LABELS.__getitem__, labels[rows].tolist()),
            *(column.tolist() for column in (echoed[rows], repeats, hashes[rows])),
            texts,
            map(FLAGS.__getitem__, flags.tolist()),
        ]
        kept = labels[first] == LABELS.index(MEMORIZED)
        counted = Ranges(*loops.without_echo(batch.offsets, ranges.rows(kept), echo))
        return _Labelled(list(map(LabelledSpan, *fields)), kept, counted)

    def _texts(
        self, searched: Searched, rows: Ints
    ) -> tuple[list[str | None], list[int | None], list[int | None]]:
        """The text of each of these spans, and its characters if it lies in a text."""
        ranges, edges = searched.spans.rows(rows), searched.characters[:, rows]
        first, last = np.where(edges < 0, np.array(None), edges).tolist()
        if (tokenizer := self._index.tokenizer) is None:
            return [None] * len(rows), first, last
        contents = searched.contents
        texts: list[str | None] = [
            content[begin:end]
            if isinstance(content := contents[n], str)
            else tokenizer.decode(content[at : at + size])
            for n, at, size, begin, end in zip(
                *(c.tolist() for c in ranges), first, last, strict=True
            )
        ]
        return texts, first, last
