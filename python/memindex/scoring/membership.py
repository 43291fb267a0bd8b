"""Scores that rank passages by how familiar the model finds them. Higher is more familiar."""

import zlib
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

NAMES = {"loss": "Loss", "zlib": "zlib", "min_k": "Min-K%", "min_k_plus_plus": "Min-K%++"}

_FEW_FALSE = 0.05


def membership_scores(tokens: NDArray[np.float64], text: str, share: float) -> dict[str, float]:
    """`tokens` is as in `Likelihood`. The formulas are those of Zhang et al. 2024."""
    mean = tokens[0].mean()
    lowest = np.sort(tokens)[:, : max(1, int(share * tokens.shape[1]))].mean(axis=1)
    values = mean, mean / len(zlib.compress(text.encode())), *lowest
    return dict(zip(NAMES, map(float, values), strict=True))


def separation(members: Sequence[float], control: Sequence[float]) -> dict[str, float]:
    """How well one score tells the two apart, by the area under its ROC curve and one point."""
    ordered = np.sort(control)
    below, not_above = (np.searchsorted(ordered, members, side) for side in ("left", "right"))
    false_positives = len(ordered) - below
    return {
        "auroc": float((below + not_above).mean() / 2 / len(ordered)),
        "tpr_at_5_percent_fpr": float((false_positives <= _FEW_FALSE * len(ordered)).mean()),
    }
