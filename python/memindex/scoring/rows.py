"""The rows of `passages.jsonl`: each passage's text, and what the index knows of it."""

import math
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from memindex.audit import Generation, score
from memindex.audit.measures.curves import hit_class
from memindex.base.arrays import Ints
from memindex.errors import InputError
from memindex.index.api import Index
from memindex.prompting.passages import PARTIAL
from memindex.scoring.passages import Passage, decode_parts
from memindex.text import Tokenizer

Row: TypeAlias = dict[str, Any]

_AT_ONCE = 1024


def describe(passages: Sequence[Passage], tokenizer: Tokenizer, index: Index | None) -> list[Row]:
    """All but the model's results."""
    rows = []
    for passage in passages:
        prefix, suffix = decode_parts(tokenizer, passage.prefix, passage.suffix)
        sizes = {"prefix_tokens": len(passage.prefix), "suffix_tokens": len(passage.suffix)}
        rows.append({**passage.origin, "prefix": prefix, "suffix": suffix, **sizes})
    if index is None:
        return rows
    for start in range(0, len(rows), _AT_ONCE):
        part = slice(start, start + _AT_ONCE)
        counts = _occurrences(passages[part], rows[part], index).tolist()
        for row, count in zip(rows[part], counts, strict=True):
            row["occurrences"] = count
    return rows


def _occurrences(passages: Sequence[Passage], rows: Sequence[Row], index: Index) -> Ints:
    """Text from elsewhere is searched as text, since the corpus may spell it in other tokens."""
    if passages[0].corpus_suffix is not None:
        return index.count_batch([p.corpus_suffix for p in passages if p.corpus_suffix is not None])
    if index.tokenizer is None:
        return index.count_batch([passage.suffix for passage in passages])
    return index.count_batch([row["suffix"].strip(PARTIAL) or PARTIAL for row in rows])


def mark_those_in_corpus(control: Sequence[Row], index: Index) -> None:
    """A control passage is no control if the corpus has a span of it, or a near copy."""
    for start in range(0, len(control), _AT_ONCE):
        rows = control[start : start + _AT_ONCE]
        found = score(index, [Generation(row["prefix"] + row["suffix"]) for row in rows], near=True)
        in_corpus = (found.memorized > 0) | (found.copied > 0) | found.short_found
        for row, is_in in zip(rows, in_corpus.tolist(), strict=True):
            row["in_corpus"] = is_in
    if all(row["in_corpus"] for row in control):
        raise InputError("the corpus has every passage of --control, whole or in part")


def add_result(row: Row, passage: Passage, result: Row, least: float) -> None:
    """A suffix of the corpus gets a class if it is greedy, or has the `least` probability."""
    row |= result
    if row.get("occurrences") and (row["greedy"] or probabilities([row])[0] >= least):
        row["class"] = hit_class(row["occurrences"], passage.suffix, row["suffix"])


def probabilities(rows: Sequence[Row]) -> NDArray[np.float64]:
    logs = (row["log_probability"] for row in rows)
    return np.array([0.0 if log is None else math.exp(log) for log in logs])
