"""The near-verbatim words of Ahmed et al. 2026 (arXiv 2601.02671)."""

import re
import unicodedata

_PASSES = ((2, 1, 20), (10, 3, 100))
"""The longest gap that is bridged, how far the two texts' gaps may differ, and the least kept."""

_PUNCTUATION = str.maketrans(
    dict.fromkeys("‘’‚‛", "'") | dict.fromkeys("“”„‟", '"') | dict.fromkeys("‒–―", "—")
)
_ELLIPSIS = re.compile(r"\. ?\. ?\.(?=(\w)?)")
_ITALICS = re.compile(r"(?<!\w)_([^_\n]+)_(?!\w)")


def words_of(text: str) -> list[str]:
    """Words without case, typography or `_italics_`."""
    text = unicodedata.normalize("NFKC", text)
    if not text.isascii():
        text = text.translate(_PUNCTUATION)
    text = _ELLIPSIS.sub(lambda found: "... " if found[1] else "...", text.replace("--", "—"))
    return _ITALICS.sub(r"\1", text).lower().split()


def near_verbatim_words(generated: list[str], source: list[str]) -> int:
    """The words in common runs that join into long ones. Words in the gaps never count.

    The runs are those of a shortest edit script. The paper's come from difflib, which is quadratic.
    """
    from rapidfuzz.distance import Levenshtein  # slow to import, and only near copies need it

    script = Levenshtein.editops(generated, source, score_hint=len(source) // 10)
    runs = [(a, a + size, b, b + size, size) for a, b, size in script.as_matching_blocks() if size]
    for longest_gap, slack, least in _PASSES:
        joined = runs[:1]
        for start, end, source_start, source_end, size in runs[1:]:
            last_start, last_end, last_source_start, last_source_end, last_size = joined[-1]
            gaps = start - last_end, source_start - last_source_end
            if max(gaps) <= longest_gap and max(gaps) - min(gaps) <= slack:
                joined[-1] = last_start, end, last_source_start, source_end, last_size + size
            else:
                joined.append((start, end, source_start, source_end, size))
        runs = [run for run in joined if run[-1] >= least]
    return sum(run[-1] for run in runs)
