"""The naive twin of `memindex.scoring.likelihood`: one whole forward pass."""

import math
from typing import Any

from memindex.errors import import_extra


def plain_scores(
    model: Any, sequences: list[list[int]], suffix: int, temperature: float = 1, top_k: int = 40
) -> list[tuple[float | None, bool]]:
    """For sequences of one length: the log probability of each suffix, and whether it is greedy."""
    torch = import_extra("torch", "hf")
    ids = torch.tensor(sequences)
    with torch.inference_mode():
        logits = model(ids, use_cache=False).logits[:, -suffix - 1 : -1] / temperature
        if top_k:
            logits.masked_fill_(logits < logits.topk(top_k).values[..., -1:], -math.inf)
        true = ids[:, -suffix:]
        totals = logits.log_softmax(-1).gather(-1, true[..., None]).sum((1, 2)).tolist()
        greedy = (logits.argmax(-1) == true).all(1).tolist()
    return list(zip([t if t > -math.inf else None for t in totals], greedy, strict=True))
