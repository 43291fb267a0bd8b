"""What a sample of ids shows: separators, padding, packed windows and the tokenizer.

A wrong guess would drop real tokens, while no guess only leaves separators in the index. So each
rule asks for evidence that ordinary text does not produce.
"""

import re
from dataclasses import replace
from functools import lru_cache
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np

from memindex import _core
from memindex.corpus.batch import DocumentBatch, Ids
from memindex.corpus.examining.folder import Folder
from memindex.corpus.ids.boundaries import edge_runs, trim
from memindex.corpus.ids.vocabularies import VOCABULARIES, vocabularies_reaching
from memindex.corpus.source import Evidence, Source

if TYPE_CHECKING:
    from memindex.text import Tokenizer

_SHORTEST_WINDOW = 128
_LAST_SMALL_ID = 3  # up to here, ids are special in some vocabularies and punctuation in others
_LAST_BYTE_ID = 300  # about here the single bytes end, and with them the line end
_KNOWN_SEPARATORS = [s for v in VOCABULARIES for s in v.separators if s > _LAST_SMALL_ID]
_ENDS = re.compile(r"(?i)\W*(end.?of.?(text|sentence|doc\w*)|eo[sd]|sep)\W*|</s>")
_STARTS = re.compile(r"(?i)\W*((begin|start).?of.?(text|sentence)|bos|cls)\W*|<s>")
_OF_A_TURN = re.compile(r"(?i).*(im_|eo[tm]_id|turn|header|user|assistant|system|unk|\|end\|).*")
_ONE_DOCUMENT = "no separator was found, so this is one document; --eos ID names one"


class Survey:
    """Decides from `sample`, the user's options, and the special tokens of their tokenizer."""

    def __init__(self, folder: Folder, sample: Ids) -> None:
        self._eos = folder.options.eos
        self._tokenizer = folder.tokenizer
        self._sample = sample
        self._largest = int(sample.max())
        self._may_be_gpt2 = 40000 < self._largest < 50257  # in which small ids are punctuation

    def stream_separator(self, opens_with_one: bool = False) -> int | None:
        """For ids with no rows, of which the sample starts and ends as the file does.

        `opens_with_one` says that the format puts a separator before the first document.
        """
        first, last = self._sample[[0, -1]].tolist()
        if (separator := self._separator_among([last, first])) is not None or self._tokenizer:
            return separator
        is_small = first <= _LAST_SMALL_ID and not self._may_be_gpt2
        if opens_with_one and (is_small or first == self._largest):
            return int(first)
        # Unknown vocabularies too keep their special ids last.
        gaps = np.diff(np.flatnonzero(self._sample == self._largest))
        is_varied = len(np.unique(gaps)) >= 4 and self._largest > _LAST_BYTE_ID
        found = self._largest in (first, last) and is_varied and self._stands_out(self._largest)
        return self._largest if found else None

    def of_stream(self, source: Source, separator: int | None) -> Source:
        if separator is None:
            source = replace(source, boundaries="none: one document", notes=(_ONE_DOCUMENT,))
        else:
            documents = max(1, self._count(separator) * source.tokens // len(self._sample))
            trimmed = self._markers_beside(separator)
            source = replace(
                source, boundaries=f"id {separator}", documents=documents, trimmed=trimmed
            )
        return self._with_evidence(source, separator)

    def of_rows(self, source: Source, rows: DocumentBatch, recorded: bool) -> Source:
        trimmed: list[int] = []
        if (padding := _padding(rows)) is not None:
            source, rows, trimmed = replace(source, padded=True), trim(rows, padding), [padding]
        elif _are_windows(rows):
            edges = [
                t for t, always in (_commonest_edge(rows, end) for end in (True, False)) if always
            ]
            separator = self._separator_among([t for t in edges if t > _LAST_SMALL_ID])
            markers = () if separator is None else self._markers_beside(separator)
            source = replace(source, packed=True, separator=separator, trimmed=markers)
            return self._with_evidence(source, separator)
        if self._eos is not None:
            # Where the writer recorded the boundaries, a separator inside a document is quoted.
            if recorded and edge_runs(rows, self._eos)[1].any():
                trimmed.append(self._eos)
            else:
                source = replace(source, separator=self._eos)
            rows = trim(rows, self._eos)
        for at_end in (True, False):
            token, always = _commonest_edge(rows, at_end)
            if token <= _LAST_SMALL_ID and self._may_be_gpt2 and not (at_end or trimmed):
                always = False  # such as the `#` that starts each file of Markdown
            # A row that was cut short has lost its separator, so a known one need not end all.
            if self._is_marker(token) or (
                always and self._marks_rows(token, rows, at_end and recorded)
            ):
                trimmed.append(token)
                rows = trim(rows, token)
        return self._with_evidence(replace(source, trimmed=tuple(trimmed)), source.separator)

    def _separator_among(self, edges: list[int]) -> int | None:
        """The id that divides a run of documents. `edges` are ids that start or end the run."""
        if self._eos is not None:
            return self._eos
        if not self._tokenizer:
            fitting = (s for v in vocabularies_reaching(self._largest) for s in v.separators)
            # A few damaged ids that are larger must not hide it.
            near = (
                s
                for s in _KNOWN_SEPARATORS
                if s < self._largest and np.count_nonzero(self._sample > s) <= 8
            )
            return next(
                (s for s in chain(fitting, near) if s in edges or self._stands_out(s)), None
            )
        # The `eos_id` of a chat model ends a turn, and is not what divides its corpus.
        markers, others = _special_ids(self._tokenizer)
        counts = {token: self._count(token) for token in markers}
        frequent = [t for t in markers if counts[t] and 2 * counts[t] >= max(counts.values())]
        beyond = [t for t in edges if t >= self._tokenizer.vocab_size and self._stands_out(t)]
        present = (t for t in (*edges, self._tokenizer.eos_id) if t in others and self._count(t))
        return next(iter([*frequent, *present, *beyond]), None)

    def _markers_beside(self, separator: int) -> tuple[int, ...]:
        """The other half of `BOS text EOS`: special ids that always stand next to the separator."""
        places = np.flatnonzero(self._sample[1:-1] == separator) + 1
        found = []
        for neighbours in self._sample[places + 1], self._sample[places - 1]:
            values, counts = np.unique(neighbours, return_counts=True)
            for token in values[counts > 0.9 * len(places)].tolist():
                small = max(token, separator) <= _LAST_SMALL_ID and len(places) >= 8
                alone = (
                    small and not self._tokenizer and self._count(token) <= 1.1 * len(places) + 2
                )
                if token != separator and (alone or self._is_marker(token)):
                    found.append(token)
        return tuple(dict.fromkeys(found))

    def _marks_rows(self, token: int, rows: DocumentBatch, is_appended: bool) -> bool:
        """Whether an id at the same end of every row is a separator, and not part of the text.

        `is_appended` says that it is where the writer would have put one.
        """
        _, at_edge = edge_runs(rows, token)
        if np.count_nonzero(~at_edge) > len(rows) // 100:
            return False
        if self._tokenizer and token < self._tokenizer.vocab_size:
            return token in _special_ids(self._tokenizer)[1]
        lengths = len(np.unique(np.diff(rows.offsets)))
        if token == self._largest > _LAST_BYTE_ID:
            return lengths >= 4
        is_long = len(rows.tokens) >= 32 * len(rows)  # so a full stop would occur inside too
        is_possible = token <= _LAST_SMALL_ID or (is_appended and is_long and token > _LAST_BYTE_ID)
        return lengths >= 8 and is_possible

    def _is_marker(self, token: int) -> bool:
        """Whether it is known to start or end documents."""
        return token in (_special_ids(self._tokenizer)[0] if self._tokenizer else _KNOWN_SEPARATORS)

    def _stands_out(self, token: int) -> bool:
        """The ids just below a vocabulary's end are its rarest words; its separator is not rare."""
        below = np.count_nonzero((self._sample < token) & (self._sample >= token - 256))
        return token > _LAST_SMALL_ID and self._count(token) >= 3 + 8 * int(below) / 256

    def _count(self, token: int | None) -> int:
        return int(np.count_nonzero(self._sample == token))

    def _with_evidence(self, source: Source, separator: int | None) -> Source:
        dropped = [token for token in (separator, *source.trimmed) if token is not None]
        evidence, text = source.evidence, self._sample
        for vocabulary in vocabularies_reaching(self._largest):
            shown = [token for token in dropped if token in vocabulary.separators]
            if shown and self._count(shown[0]) and not evidence.name:
                reason = f"its separator is {shown[0]}, and its ids reach {self._largest}"
                evidence = Evidence(vocabulary.name, reason)
        for token in dropped:
            text = text[text != token]
        largest = int(text.max()) if len(text) else -1
        if largest > _core.MAX_ID:  # damage, which reading reports with its row
            largest = -1
        if self._eos is not None and not self._count(self._eos):
            note = f"--eos {self._eos} does not occur in a sample of {len(self._sample):,} ids"
            source = replace(source, notes=(*source.notes, note))
        return replace(source, evidence=replace(evidence, largest_id=largest))


@lru_cache(maxsize=1)
def _special_ids(tokenizer: "Tokenizer") -> tuple[list[int], set[int]]:
    """Those named as the end or else the start of a document, and all that are not of a chat."""
    names = {token: tokenizer.decode([token]) for token in sorted(tokenizer.special_ids)}
    markers = [t for kind in (_ENDS, _STARTS) for t in names if kind.fullmatch(names[t])]
    return markers, {token for token in names if not _OF_A_TURN.fullmatch(names[token])}


def _commonest_edge(rows: DocumentBatch, at_end: bool) -> tuple[int, bool]:
    """The id that ends most rows, or starts most, or else -1; and whether all rows have it."""
    filled = np.diff(rows.offsets) > 0
    filled[-1] &= not (at_end and rows.unfinished)
    edge = rows.tokens[rows.offsets[1:][filled] - 1 if at_end else rows.offsets[:-1][filled]]
    values, counts = np.unique(edge, return_counts=True)
    if not len(edge) or 2 * counts.max() < len(edge):
        return -1, False
    return int(values[counts.argmax()]), len(values) == 1


def _are_windows(rows: DocumentBatch) -> bool:
    lengths = np.diff(rows.offsets)
    if len(lengths) > 4:
        lengths = lengths[:-1]  # the last window of a file may be short
    if len(lengths) < 2 or lengths[0] < _SHORTEST_WINDOW or (lengths != lengths[0]).any():
        return False
    matrix = rows.tokens[: lengths.sum()].reshape(len(lengths), -1)
    return bool((matrix != matrix[0]).any())  # copies of one document have equal lengths too


def _padding(rows: DocumentBatch) -> int | None:
    """An id that fills rows of one length, in runs of varied length, and occurs nowhere else."""
    lengths = np.diff(rows.offsets)
    if rows.unfinished or (lengths != lengths[0]).any():
        return None
    matrix = rows.tokens.reshape(len(lengths), -1)
    if (lowest := int(matrix.min())) < 0:
        return lowest if edge_runs(rows, lowest)[1].all() else None
    for edge in (matrix[:, -1], matrix[:, 0]):
        values, counts = np.unique(edge, return_counts=True)
        token = int(values[counts.argmax()])
        runs = np.unique(np.count_nonzero(matrix == token, axis=1))
        needed = 1 if token in _KNOWN_SEPARATORS else 3
        varied = np.count_nonzero((runs > 1) & (runs < lengths[0])) >= needed
        if varied and edge_runs(rows, token)[1].all():
            return token
    return None
