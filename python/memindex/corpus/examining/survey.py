"""What a sample of ids shows: the separator, padding, packed windows and the tokenizer.

A wrong guess would drop real tokens, while no guess only leaves separators in the index. So each
rule asks for evidence that ordinary text does not produce.
"""

from dataclasses import replace

import numpy as np

from memindex import _core
from memindex.corpus.batch import DocumentBatch, Ids
from memindex.corpus.examining.folder import Folder
from memindex.corpus.ids.boundaries import edge_runs, trim
from memindex.corpus.ids.vocabularies import VOCABULARIES, vocabularies_reaching
from memindex.corpus.source import Evidence, Source

SAMPLE_TOKENS = 1 << 18

_SHORTEST_WINDOW = 128
_SMALL_SEPARATORS = (0, 1, 2)  # in other vocabularies these are punctuation
_LARGE_SEPARATORS = [s for v in VOCABULARIES for s in v.separators if s not in _SMALL_SEPARATORS]


def survey_stream(source: Source, sample: Ids, folder: Folder) -> Source:
    """For a file with nothing but ids. `sample` starts and ends as the file does."""
    if source.separator is None:
        source = _with_stream_separator(source, sample, folder, edges=sample[[0, -1]].tolist())
    separators = np.count_nonzero(sample == source.separator)
    documents = max(1, int(separators) * source.tokens // len(sample))
    return _with_largest_id(replace(source, splits=True, documents=documents), sample)


def survey_rows(source: Source, sample: DocumentBatch, folder: Folder, recorded: bool) -> Source:
    """For a file of rows. `recorded` says that its writer calls them documents."""
    if not len(sample.tokens):
        return replace(source, separator=folder.options.eos)
    windows = _are_windows(sample)
    if (padding := _padding(sample)) is not None:
        source, sample, windows = replace(source, padding=padding), trim(sample, padding), False
    if windows:
        edged = _edge_separator(sample, folder)
        source = _with_stream_separator(source, sample.tokens, folder, edges=[edged])
        return _with_largest_id(replace(source, packed=True, splits=True), sample.tokens)
    if folder.options.eos is not None:
        source = replace(source, separator=folder.options.eos, splits=not recorded)
    elif (separator := _edge_separator(sample, folder)) is not None:
        source = _with_separator(source, separator, sample.tokens)
    return _with_largest_id(source, sample.tokens)


def _with_stream_separator(
    source: Source, sample: Ids, folder: Folder, edges: list[int | None]
) -> Source:
    if folder.options.eos is not None:
        return replace(source, separator=folder.options.eos)
    own = folder.tokenizer.eos_id if folder.tokenizer else None
    if own is not None and (sample == own).any():
        return replace(source, separator=own)
    for vocabulary in vocabularies_reaching(int(sample.max())):
        for separator in vocabulary.separators:
            if separator in edges or _stands_out(sample, separator):
                return _with_separator(source, separator, sample)
    return source


def _stands_out(sample: Ids, separator: int) -> bool:
    """The ids just below a vocabulary's end are its rarest words; its separator is not rare."""
    if separator in _SMALL_SEPARATORS:
        return False
    count = np.count_nonzero(sample == separator)
    neighbours = np.count_nonzero((sample < separator) & (sample >= separator - 256)) / 256
    return bool(count >= 3 + 8 * neighbours)


def _edge_separator(sample: DocumentBatch, folder: Folder) -> int | None:
    """A known separator that ends every document, or starts every one."""
    filled = np.diff(sample.offsets) > 0
    firsts = sample.tokens[sample.offsets[:-1][filled]]
    lasts = sample.tokens[sample.offsets[1:][filled] - 1]
    own = folder.tokenizer.eos_id if folder.tokenizer else None
    for edge in (lasts[: len(lasts) - sample.unfinished], firsts):
        if not len(edge) or (edge != (token := int(edge[0]))).any():
            continue
        if token == own or (token in _LARGE_SEPARATORS and not folder.tokenizer):
            return token
        varied = len(np.unique(np.diff(sample.offsets))) >= 8
        if token in _SMALL_SEPARATORS and varied and not folder.tokenizer:
            _, at_edge = edge_runs(sample, token)
            if np.count_nonzero(~at_edge) <= len(edge) // 100:
                return token
    return None


def _are_windows(sample: DocumentBatch) -> bool:
    lengths = np.diff(sample.offsets)
    if len(lengths) > 4:
        lengths = lengths[:-1]  # the last window of a file may be short
    if len(lengths) < 2 or lengths[0] < _SHORTEST_WINDOW or (lengths != lengths[0]).any():
        return False
    rows = sample.tokens[: lengths.sum()].reshape(len(lengths), -1)
    return bool((rows != rows[0]).any())  # copies of one document have equal lengths too


def _padding(sample: DocumentBatch) -> int | None:
    """An id that fills rows of one length, in runs of varied length, and occurs nowhere else."""
    lengths = np.diff(sample.offsets)
    if sample.unfinished or (lengths != lengths[0]).any():
        return None
    rows = sample.tokens.reshape(len(lengths), -1)
    if (lowest := int(rows.min())) < 0:
        return lowest if edge_runs(sample, lowest)[1].all() else None
    for edge in (rows[:, -1], rows[:, 0]):
        values, counts = np.unique(edge, return_counts=True)
        token = int(values[counts.argmax()])
        runs = np.unique(np.count_nonzero(rows == token, axis=1))
        known = token in _LARGE_SEPARATORS
        varied = np.count_nonzero((runs > 1) & (runs < lengths[0])) >= (1 if known else 3)
        if varied and edge_runs(sample, token)[1].all():
            return token
    return None


def _with_separator(source: Source, separator: int, sample: Ids) -> Source:
    source = replace(source, separator=separator)
    largest = int(sample.max())
    for vocabulary in vocabularies_reaching(largest):
        if separator in vocabulary.separators and not source.evidence.name:
            reason = f"its separator is {separator}, and its ids reach {largest}"
            return replace(source, evidence=Evidence(vocabulary.name, reason))
    return source


def _with_largest_id(source: Source, sample: Ids) -> Source:
    if source.separator is not None:
        sample = sample[sample != source.separator]
    largest = int(sample.max()) if len(sample) else -1
    if largest > _core.MAX_ID:  # damage, which reading reports with its row
        largest = -1
    return replace(source, evidence=replace(source.evidence, largest_id=largest))
