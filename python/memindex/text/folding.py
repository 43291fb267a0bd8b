"""What is done to text before it is tokenized."""

import re
import unicodedata

import numpy as np

from memindex.arrays import Ints

_PUNCTUATION = str.maketrans(dict.fromkeys('"‘’‚‛“”„‟«»', "'") | dict.fromkeys("‐‑‒–—―−", "-"))


def repair(text: str) -> str:
    """`text` with U+FFFD for each surrogate, which UTF-8 cannot hold. The length is kept."""
    return re.sub("[\ud800-\udfff]", "\ufffd", text)


def fold_characters(text: str) -> str:
    """`text` without case or compatibility forms. Each character is folded by itself."""
    return "".join(
        unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", c).casefold())
        for c in repair(text)
    )


def fold_text(text: str) -> str:
    """`text` as a folded index sees it."""
    return fold_with_origins(text)[0]


def fold_with_origins(text: str) -> tuple[str, Ints]:
    folded: list[str] = []
    origins = []
    for position, original in enumerate(text):
        for character in fold_characters(original).translate(_PUNCTUATION):
            if not (character.isspace() and folded[-1:] == [" "]):
                folded.append(" " if character.isspace() else character)
                origins.append(position)
    return "".join(folded), np.array(origins, np.int64)
