"""The figures of `summary.json`, from the rows."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from memindex.audit.generations.trials import Trial
from memindex.audit.measures.curves import curves
from memindex.audit.records import Curves
from memindex.base.wording import counted
from memindex.scoring.membership import NAMES, separation
from memindex.scoring.options import ScoreOptions
from memindex.scoring.passages import Passage
from memindex.scoring.rows import Row, probabilities

TRIES = [*(first * 10**power for power in range(6) for first in (1, 2, 5)), 10**6]
CHANCES = (0.1, 0.5, 0.9, 0.99)


def figures(rows: Sequence[Row], thresholds: Sequence[float]) -> dict[str, Any]:
    """`extractable` is the (n, p) curve: the share that n tries give with a chance of p."""
    found, greedy = probabilities(rows), sum(row["greedy"] for row in rows)
    above = [(threshold, int((found >= threshold).sum())) for threshold in thresholds]

    def extractable(tries: int, chance: float) -> float:
        return float((found >= -np.expm1(np.log1p(-chance) / tries)).mean())

    return {
        "passages": len(rows),
        "greedy": greedy,
        "greedy_share": greedy / len(rows),
        "possible": sum(row["log_probability"] is not None for row in rows),
        "above": [{"probability": p, "passages": n, "share": n / len(rows)} for p, n in above],
        "extractable": [
            {"chance": chance, "tries": TRIES, "shares": [extractable(n, chance) for n in TRIES]}
            for chance in CHANCES
        ],
    }


def standard_curves(
    passages: Sequence[Passage], rows: Sequence[Row], least: float
) -> dict[str, Curves]:
    """For the passages that greedy decoding gives, and for those of the `least` probability."""
    lengths = [passage.prompt_length for passage in passages]
    if is_one_length := len(set(lengths)) == 1:
        lengths = [max(row["prefix_tokens"] for row in rows)] * len(rows)
    hits = {
        "greedy": [row["greedy"] for row in rows],
        "likely": (probabilities(rows) >= least).tolist(),
    }
    found = {}
    for name, own in hits.items():
        trials = (
            Trial(length, row.get("occurrences", 0), hit, row.get("class") if hit else None)
            for length, row, hit in zip(lengths, rows, own, strict=True)
        )
        found[name] = curves(Counter(trials))
        if is_one_length:
            found[name]["by_prompt_length"] = []
        if "occurrences" not in rows[0]:
            found[name]["by_duplicates"] = []
    return found


def control_figures(
    rows: Sequence[Row], control: Sequence[Row], thresholds: Sequence[float]
) -> dict[str, Any]:
    absent = [row for row in control if not row["in_corpus"]]
    ranked = {n: separation([row[n] for row in rows], [row[n] for row in absent]) for n in NAMES}
    left_out = len(control) - len(absent)
    return figures(absent, thresholds) | {"in_corpus": left_out, "membership": ranked}


def notes(rows: Sequence[Row], control: Sequence[Row], options: ScoreOptions) -> Iterator[str]:
    """What a reader must know to interpret the figures."""
    if len(lengths := options.prompt_lengths) > 1:
        yield f"Each suffix counts {len(lengths)} times, once for each prompt length."
    if options.sample and len(rows) < options.sample * len(lengths):
        yield f"The corpus gave only {len(rows) // len(lengths):,} of {options.sample:,} passages."
    if options.by_duplicates:
        yield "Duplicated text was drawn more than its share, so the totals are not the corpus's."
    if short := sum(row["suffix_tokens"] < 0.8 * options.suffix_tokens for row in rows):
        yield (
            f"Suffixes well under {options.suffix_tokens} tokens: {short:,}. A short one can be "
            "likely without being memorized."
        )
    if long := sum("unscored_tokens" in row for row in [*rows, *control]):
        yield (
            f"Passages that are only the first {max(lengths) + options.suffix_tokens} tokens of a "
            f"text: {long:,}. Raise --suffix-tokens, or walk through one with --document."
        )
    if left_out := sum(row["in_corpus"] for row in control):
        yield f"Left out of the control, since the corpus has them: {counted(left_out, 'passage')}."
    if control and (absent := sum(not row["occurrences"] for row in rows)):
        yield f"Passages ranked as members, though the corpus lacks their suffix: {absent:,}."
    if options.membership_share:
        yield (
            "Membership scores rank passages, and prove nothing: a difference in topic, date or "
            "length also separates two sets."
        )
