"""English plurals of a term, right or commonly misspelled.

No library serves: inflect takes over a second to import, and inflection makes "kine" of "cow".
"""

import re

_IRREGULAR = {
    "child": "children",
    "foot": "feet",
    "goose": "geese",
    "man": "men",
    "mouse": "mice",
    "ox": "oxen",
    "person": "people",
    "tooth": "teeth",
    "woman": "women",
}
_ENDINGS = [
    (r"(?<=[^aeiou])y", ("ies", "ys")),
    (r"(?<=\ws)is", ("es",)),
    (r"(?:(?<=[sxz])|(?<=[cs]h))", ("es",)),
    (r"(?:(?<=l)|(?<=[eo]a)|(?<=thie))f|(?<=[lnw]i)fe", ("ves", r"\g<0>s")),
    (r"(?<=[^aeiou]o)", ("s", "es")),
    (r"(?<=[^\W\d_])", ("s",)),
]


def plurals(term: str) -> list[str]:
    """English plurals of the last word, the likeliest first."""
    stem, space, word = term.rpartition(" ")
    forms = []
    if irregular := _IRREGULAR.get(word.lower()):
        forms.append(stem + space + word[0] + irregular[1:])
    for ending, replacements in _ENDINGS:
        if found := re.search(f"(?:{ending})$", term, re.IGNORECASE):
            return forms + [term[: found.start()] + found.expand(new) for new in replacements]
    return forms
