"""How much distinct text a model has given away."""

from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from memindex.audit import Scores
from memindex.base.arrays import Ints, Tokens
from memindex.text import Tokenizer


class UniqueBytes:
    """Counts the bytes of filtered spans, less any `window` tokens in a row that came out before.

    Comparing text, and not places in the corpus, counts a licence once however many documents
    hold it.
    """

    def __init__(self, tokenizer: Tokenizer, window: int) -> None:
        self.total = 0
        self._tokenizer = tokenizer
        # A multilinear hash, modulo 2^64.
        self._factors = np.random.default_rng(0).integers(0, 1 << 64, window, np.uint64)
        self._seen: set[int] = set()

    def add(self, scores: Scores) -> None:
        stretches: list[list[int]] = []
        for generation, start, stop in sorted(
            (span.generation, *part)
            for span in scores.spans
            for part in scores.filtered_ranges(span)
        ):
            if stretches and stretches[-1][0] == generation and start < stretches[-1][2]:
                stretches[-1][2] = max(stretches[-1][2], stop)
            else:
                stretches.append([generation, start, stop])
        for generation, start, stop in stretches:
            self.add_stretch(scores.tokens[scores.offsets[generation] :][start:stop])

    def add_stretch(self, tokens: Tokens) -> None:
        # Taking out an echo can leave less than a window, which is then compared whole.
        factors = self._factors[: len(tokens)]
        hashes = sliding_window_view(tokens.astype(np.uint64) + 1, len(factors)) @ factors
        old = np.ones(len(hashes), np.bool_)
        old[np.unique(hashes, return_index=True)[1]] = False
        listed = hashes.tolist()
        old |= np.fromiter(map(self._seen.__contains__, listed), np.bool_, len(listed))
        self._seen.update(listed)
        covered = np.convolve(old, np.ones(len(factors), np.bool_))
        self.total += int(self._sizes[tokens[~covered]].sum())

    @cached_property
    def _sizes(self) -> Ints:
        return np.fromiter(map(len, self._tokenizer.token_bytes()), np.int64)
