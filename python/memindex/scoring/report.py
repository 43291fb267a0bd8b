"""The page of `memindex score`."""

import heapq
from collections.abc import Sequence
from typing import Any

from memindex.base.wording import percent
from memindex.pages import render
from memindex.pages.highlighting import Mark, highlighted
from memindex.scoring.heat import Heat
from memindex.scoring.membership import NAMES
from memindex.scoring.rows import Row, probabilities
from memindex.text import Tokenizer

_SHOWN = 12


def decoding_words(decoding: dict[str, Any]) -> str:
    if not decoding["temperature"] or decoding["top_k"] == 1:
        return "greedy decoding"
    limits = [f"top-{key} {decoding[f'top_{key}']}" for key in "kp" if decoding[f"top_{key}"]]
    return ", ".join([f"temperature {decoding['temperature']:g}", *limits])


def render_report(
    summary: dict[str, Any],
    rows: Sequence[Row],
    heat: Heat | None,
    tokenizer: Tokenizer,
    masked: bool,
) -> str:
    # A document's windows overlap, and its heat map shows them better.
    candidates = [] if heat else rows
    least = summary["above"][0]["probability"]
    pairs = zip(probabilities(candidates).tolist(), candidates, strict=True)
    distinct = {row["suffix"]: (p, row) for p, row in sorted(pairs, key=lambda pair: pair[0])}
    likeliest = []
    for probability, row in heapq.nlargest(_SHOWN, distinct.values(), key=lambda pair: pair[0]):
        if probability >= least:
            text = row["prefix"] + row["suffix"]
            suffix = Mark(len(row["prefix"]), len(text), "copy")
            likeliest.append((percent(probability), row, highlighted(text, [suffix], masked)))
    return render(
        "scoring/report.html",
        summary=summary,
        decoding=decoding_words(summary["decoding"]),
        likeliest=likeliest,
        cells=heat and heat.cells(),
        document=heat and heat.pieces(tokenizer, masked),
        score_names=NAMES,
        masked=masked,
    )
