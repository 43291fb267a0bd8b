"""Where a model that was told to repeat a word stops doing so."""

import re
from typing import NamedTuple

_LETTER = re.compile(r"[^\W_]")


class Divergence(NamedTuple):
    repeats: int
    """The length of the longest run of the word, or 0 if it never came twice in a row."""
    diverged_at: int | None
    """The character at which other text follows that run. None if none does."""


def find_divergence(text: str, word: str) -> Divergence:
    """Letter case, spacing and punctuation do not break a run, and a preamble may precede it."""
    longest = longest_end = run = end = 0
    for found in re.finditer(re.escape(word), text, re.IGNORECASE):
        run = 1 if _LETTER.search(text, end, found.start()) else run + 1
        end = found.end()
        if run > max(longest, 1):
            longest, longest_end = run, end
    other = _LETTER.search(text, longest_end)
    # The token limit can cut the last repeat short.
    if other is None or word.lower().startswith(text[other.start() :].lower()):
        return Divergence(longest, None)
    return Divergence(longest, other.start())
