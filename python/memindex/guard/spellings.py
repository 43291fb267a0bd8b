"""The ways to write a term that folding case and compatibility forms does not make equal."""

import re
import unicodedata
from collections.abc import Iterator
from itertools import groupby, islice, permutations, product

from memindex._core import guard as native
from memindex.guard.terms import Terms
from memindex.text import Tokenizer, fold_characters

# As `Kind::Gap` in the scanner. At either end of a term, as in "A*", they are plain characters.
_GAP = r"\s\-_*‐-―−"
_INNER_GAP = re.compile(f"(?<=[^{_GAP}])[{_GAP}]+(?=[^{_GAP}])")

_MOST_SPELLINGS = 256

# Denied " Paris", a model may write "the city ofparis". Other words are left free to take a term
# as their end, as "lock" does in "locksmith".
_LEADS = ("and", "are", "at", "called", "from", "in", "is", "named", "of", "the", "to", "was")
_SHORTEST_LED = 4
"""A shorter term follows these by chance, as in "ingot"."""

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


def forms(term: str, allowed: set[str]) -> list[str]:
    """The term and those of its plurals that are not among the folded `allowed` words."""
    composed = unicodedata.normalize("NFKC", term)
    kept = (p for p in plurals(composed) if fold_characters(p.split()[-1]) not in allowed)
    return [term, *kept]


def _apart(form: str) -> str:
    return _INNER_GAP.sub(" ", fold_characters(form)).strip()


def _led(term: str, vocabulary: native.Vocabulary, wanted: set[str]) -> list[str]:
    """Run on from a common short word, unless that makes a word: "form" leaves "inform"."""
    apart = _apart(term)
    if len(apart) < _SHORTEST_LED or not apart[0].islower():
        return []
    led = (lead + apart for lead in _LEADS)
    return [text for text in led if text not in wanted and not vocabulary.has_word(text)]


def _spellings(form: str, vocabulary: native.Vocabulary) -> Iterator[str]:
    """With its words apart or run together, and stacked accents in each equivalent order."""
    apart = _apart(form)
    yield apart
    # Denied a name, a model may write "Jerry. Cuomo". In "a palm. Oil" the stop is meant.
    if all(word[0].isupper() for word in form.split()):
        yield from (apart.replace(" ", stop) for stop in (".", ". ", ",", ", "))
    choices = [_alternatives(kind, "".join(run)) for kind, run in groupby(apart, _kind)]
    joined = map("".join, islice(product(*choices), _MOST_SPELLINGS))
    # "no table" must not ban "notable".
    yield from (s for s in (*joined, apart.replace(" ", "")) if not vocabulary.has_word(s))


def _kind(character: str) -> str:
    return "space" if character == " " else "marks" if unicodedata.combining(character) else "text"


def _alternatives(kind: str, run: str) -> list[str]:
    if kind == "space":
        return [" ", ""]
    if kind == "marks" and 1 < len(run) <= 3:
        canonical = unicodedata.normalize("NFD", run)
        orders = map("".join, permutations(run))
        return [order for order in orders if unicodedata.normalize("NFD", order) == canonical]
    return [run]


def visible_bytes(tokenizer: Tokenizer) -> list[bytes]:
    """What each token adds to decoded text, from which special tokens are dropped."""
    special = tokenizer.special_ids
    return [b"" if n in special else token for n, token in enumerate(tokenizer.token_bytes())]


def compile_terms(terms: Terms, vocabulary: native.Vocabulary) -> native.TermMatcher:
    allowed = set(map(fold_characters, terms.allowed))
    spellings = {
        spelling
        for term in terms.banned
        for form in forms(term, allowed)
        for spelling in _spellings(form, vocabulary)
    }
    wanted = {word[:size] for word in allowed for size in range(len(word) + 1)}
    spellings.update(text for term in terms.banned for text in _led(term, vocabulary, wanted))
    return native.TermMatcher(vocabulary, sorted(spellings), list(terms.allowed))
