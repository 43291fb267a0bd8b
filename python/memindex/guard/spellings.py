"""The ways to write a term that folding does not make equal, and where in a word each may start."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from itertools import accumulate, groupby, islice, permutations, product

from memindex._core import guard as native
from memindex.guard.terms import Terms
from memindex.text import Tokenizer, fold_characters

# As `Kind::Gap` in the scanner. At either end of a term, as in "A*", they are plain characters.
_GAP = r"\s\-_*‐-―−"
_INNER_GAP = re.compile(f"(?<=[^{_GAP}])[{_GAP}]+(?=[^{_GAP}])")

_MOST_SPELLINGS = 256

_INSIDE, _HUMP, _START = range(3)
"""As `Place` in the scanner: any letter, the capital in "myParis", or the start of a word."""
_HUMP_PLACE = re.compile("(?<=[a-z])(?=[A-Z])")
_SHORTEST_INSIDE, _SHORTEST_NAME_INSIDE = 7, 5
"""A shorter term lies inside rare words by chance, as "lamb" in "flamboyant"."""

# Denied " Paris", a model may write "the city ofparis", and "comparison" keeps it from `_INSIDE`.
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


class _Hosts:
    """The ordinary words that have a term inside them, and so limit where it may start."""

    def __init__(self, tokens: list[bytes], allowed: Iterable[str]) -> None:
        words = b"\n".join([*tokens, *map(str.encode, allowed), b""]).decode(errors="replace")
        parts = fold_characters(_HUMP_PLACE.sub("\n", words))
        self._insides = re.sub(r"(?<![^\W\d_])[^\W\d_]", "", parts)  # without first letters
        self._shields: dict[str, set[str]] = {}
        for word in re.findall("(?<![a-zA-Z])[a-zA-Z]*[a-z][A-Z][a-zA-Z]*", words):
            for at in (hump.start() for hump in _HUMP_PLACE.finditer(word)):
                for head in accumulate(word[at:].lower() + "\n"):
                    self._shields.setdefault(head, set()).add(word[: at + 1].lower())

    def place(self, term: str, heads: list[str]) -> int:
        shortest = _SHORTEST_NAME_INSIDE if term[0].isupper() else _SHORTEST_INSIDE
        if len(term) < shortest or not term[0].isalpha():
            return _HUMP
        return _HUMP if any(head in self._insides for head in heads) else _INSIDE

    def shields(self, heads: list[str]) -> set[str]:
        """The start of each word that has the term after a hump: "mcd" for "Donald"."""
        return {shield for head in heads for shield in self._shields.get(head, ())}


def _head(form: str) -> str:
    """What a host would hold. Of several words, the first would be the host's end."""
    first, *others = _apart(form).split(" ")
    return first + "\n" * bool(others)


def compile_terms(
    terms: Terms, tokens: list[bytes], vocabulary: native.Vocabulary
) -> native.TermMatcher:
    allowed, hosts = set(map(fold_characters, terms.allowed)), _Hosts(tokens, terms.allowed)
    wanted = {word[:size] for word in allowed for size in range(len(word) + 1)}
    spellings: list[set[str]] = [set(), set(), set()]
    shields: set[str] = set()
    for term in terms.banned:
        its_forms = forms(term, allowed)
        heads = list(map(_head, its_forms))
        place = hosts.place(term, heads)
        spellings[place].update(s for form in its_forms for s in _spellings(form, vocabulary))
        shields |= hosts.shields(heads)
        if place != _INSIDE:
            spellings[_START].update(_led(term, vocabulary, wanted))
    return native.TermMatcher(
        vocabulary, list(map(sorted, spellings)), sorted(shields), list(terms.allowed)
    )
