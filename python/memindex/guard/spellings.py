"""The ways to write a term that folding does not make equal, and where in a word each may start."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from itertools import accumulate, groupby, islice, permutations, product

from memindex._core import guard as native
from memindex.guard.plurals import plurals
from memindex.guard.terms import Terms
from memindex.text import Tokenizer, fold_characters

# As `CharacterKind::Gap` in Rust. At either end of a term, as in "A*", they are plain characters.
_GAP = r"\s\-_*‐-―−"
_INNER_GAP = re.compile(f"(?<=[^{_GAP}])[{_GAP}]+(?=[^{_GAP}])")

_MOST_SPELLINGS = 256

_AT_ANY_LETTER, _AT_CASE_CHANGE, _AT_WORD_START = range(3)
"""As `Place` in the scanner: any letter, the capital in "myParis", or the start of a word."""
_CASE_CHANGE = re.compile("(?<=[a-z])(?=[A-Z])")
_SHORTEST_INSIDE, _SHORTEST_NAME_INSIDE = 7, 5
"""A shorter term lies inside rare words by chance, as "lamb" in "flamboyant"."""

# If " Paris" is banned, a model may write "the city ofparis". The term cannot be banned after every
# letter, because of "comparison", so it is banned after these words.
_SHORT_WORDS = ("and", "are", "at", "called", "from", "in", "is", "named", "of", "the", "to", "was")
_SHORTEST_AFTER_SHORT_WORD = 4
"""A shorter term follows these by chance, as in "ingot"."""


def forms(term: str, allowed: set[str]) -> list[str]:
    """The term and those of its plurals that are not among the folded `allowed` words."""
    composed = unicodedata.normalize("NFKC", term)
    kept = (p for p in plurals(composed) if fold_characters(p.split()[-1]) not in allowed)
    return [term, *kept]


def _folded_words(form: str) -> str:
    return _INNER_GAP.sub(" ", fold_characters(form)).strip()


def _after_short_words(
    term: str, vocabulary: native.ModelVocabulary, allowed_starts: set[str]
) -> list[str]:
    """The term joined to each short word, but for real words, such as "inform" for "form"."""
    apart = _folded_words(term)
    if len(apart) < _SHORTEST_AFTER_SHORT_WORD or not apart[0].islower():
        return []
    joined = (word + apart for word in _SHORT_WORDS)
    return [text for text in joined if text not in allowed_starts and not vocabulary.has_word(text)]


def _spellings(form: str, vocabulary: native.ModelVocabulary) -> Iterator[str]:
    """With its words apart or run together, and stacked accents in each equivalent order."""
    apart = _folded_words(form)
    yield apart
    # If a name is banned, a model may write "Jerry. Cuomo". In "a palm. Oil" the full stop is real.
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


class _ContainingWords:
    """The ordinary words that have a term inside them, and so limit where it may start."""

    def __init__(self, tokens: list[bytes], allowed: Iterable[str]) -> None:
        words = b"\n".join([*tokens, *map(str.encode, allowed), b""]).decode(errors="replace")
        split = fold_characters(_CASE_CHANGE.sub("\n", words))
        self._insides = re.sub(r"(?<![^\W\d_])[^\W\d_]", "", split)  # without first letters
        self._prefixes: dict[str, set[str]] = {}
        for word in re.findall("(?<![a-zA-Z])[a-zA-Z]*[a-z][A-Z][a-zA-Z]*", words):
            for at in (change.start() for change in _CASE_CHANGE.finditer(word)):
                for part in accumulate(word[at:].lower() + "\n"):
                    self._prefixes.setdefault(part, set()).add(word[: at + 1].lower())

    def place(self, term: str, parts: list[str]) -> int:
        """Where in a word the term can be banned without banning an ordinary word."""
        shortest = _SHORTEST_NAME_INSIDE if term[0].isupper() else _SHORTEST_INSIDE
        if len(term) < shortest or not term[0].isalpha():
            return _AT_CASE_CHANGE
        return _AT_CASE_CHANGE if any(part in self._insides for part in parts) else _AT_ANY_LETTER

    def exempt_prefixes(self, parts: list[str]) -> set[str]:
        """The start of each word that has the term after a change of case: "mcd" for "Donald"."""
        return {prefix for part in parts for prefix in self._prefixes.get(part, ())}


def _contained_part(form: str) -> str:
    """What a containing word would hold: the first word, ending there if more words follow."""
    first, *others = _folded_words(form).split(" ")
    return first + "\n" * bool(others)


def compile_terms(
    terms: Terms, tokens: list[bytes], vocabulary: native.ModelVocabulary
) -> native.TermMatcher:
    allowed, containing = (
        set(map(fold_characters, terms.allowed)),
        _ContainingWords(tokens, terms.allowed),
    )
    allowed_starts = {word[:size] for word in allowed for size in range(len(word) + 1)}
    spellings: list[set[str]] = [set(), set(), set()]
    exempt_prefixes: set[str] = set()
    for term in terms.banned:
        its_forms = forms(term, allowed)
        parts = list(map(_contained_part, its_forms))
        place = containing.place(term, parts)
        spellings[place].update(s for form in its_forms for s in _spellings(form, vocabulary))
        exempt_prefixes |= containing.exempt_prefixes(parts)
        if place != _AT_ANY_LETTER:
            spellings[_AT_WORD_START].update(_after_short_words(term, vocabulary, allowed_starts))
    return native.TermMatcher(
        vocabulary, list(map(sorted, spellings)), sorted(exempt_prefixes), list(terms.allowed)
    )
