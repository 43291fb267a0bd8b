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

_SHORTEST_FOR_TWO_EDITS = 8
_NUMBER = re.compile(rf"[+(]*\d[\d().,/{_GAP}]*")
_SHORTEST_NUMBER = 7
"""In digits. A shorter one would be found in dates, versions and prices."""
_LONGEST_NAME = 4
"""In words."""
_MIDDLE_INITIAL = re.compile(r"(?<=\S) (?:[^\W\d]\. ?|[^\W\d] )*[^\W\d]\.?(?= \S)")


class Words:
    """The ordinary words: those that the user allows, and the vocabulary's in lower case."""

    def __init__(self, tokens: list[bytes], allowed: Iterable[str]) -> None:
        self.allowed = set(map(fold_characters, allowed))
        self._tokens = set(tokens)

    def is_common(self, word: str) -> bool:
        return f" {word.lower()}".encode() in self._tokens


def _is_name(term: str) -> bool:
    return all(word[0].isupper() for word in term.split())


def _is_long(term: str) -> bool:
    """Whether other words are unlikely to hold it, or to come close to it, by chance."""
    return len(term) >= (_SHORTEST_NAME_INSIDE if term[0].isupper() else _SHORTEST_INSIDE)


def forms(term: str, words: Words) -> list[str]:
    """The term, and those of its plurals that are not other words."""
    *others, last = (composed := unicodedata.normalize("NFKC", term)).split() or [term]
    # "does" is not the plural of "Jane Doe", nor of "Doe". But "cows" is that of "Cow".
    if others:
        is_no_noun = _is_name(term) or not words.is_common(last)
    else:
        is_no_noun = _is_name(term) and not _is_long(term) and not words.is_common(last)

    def is_other_word(word: str) -> bool:
        return fold_characters(word) in words.allowed or (is_no_noun and words.is_common(word))

    return [term, *(form for form in plurals(composed) if not is_other_word(form.split()[-1]))]


def _other_forms(term: str, words: Words) -> Iterator[str]:
    """A name turned round or without middle initials, no accents, a number with commas."""
    parts = term.replace(",", " ").split()
    if 1 < len(parts) <= _LONGEST_NAME and _is_name(term):
        first = len(term.partition(",")[0].split()) if "," in term else -1
        front, back = " ".join(parts[first:]), " ".join(parts[:first])
        yield from (f"{front}, {back}", f"{front},{back}")
        if "," in term or not all(map(words.is_common, parts)):  # "Mark Price", but "a price mark"
            yield f"{front} {back}"
        if (short := _MIDDLE_INITIAL.sub("", term)) != term:
            yield short
    bare = re.sub("(?<=[a-zA-Z])[\u0300-\u036f]+", "", unicodedata.normalize("NFD", term))
    if not term.isascii() and not all(map(words.is_common, bare.split())):
        yield bare
    for digits in _numbers(term)[:1]:
        yield from (
            ",".join(re.findall(r"\d+", term)),
            f"{int(digits):,}" if digits[0] != "0" else digits,
        )


def _numbers(term: str) -> list[str]:
    """The digits of a long number; and of a telephone number, also without its country code."""
    if not _NUMBER.fullmatch(folded := fold_characters(term)):
        return []
    groups = re.findall(r"\d+", folded)
    numbers = ["".join(groups), *(["".join(groups[1:])] if folded[0] == "+" else [])]
    return [digits for digits in numbers if len(digits) >= _SHORTEST_NUMBER]


def _edits(term: str, words: Words) -> int:
    """How far a spelling may be from the term, and still be taken for it."""
    if not _is_long(term):
        return 0
    is_rare = not all(map(words.is_common, term.split()))
    return 2 if is_rare and sum(map(str.isalpha, term)) >= _SHORTEST_FOR_TWO_EDITS else 1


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
    if _is_name(form):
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
        if not _is_long(term) or not term[0].isalpha():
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
    words, containing = Words(tokens, terms.allowed), _ContainingWords(tokens, terms.allowed)
    allowed_starts = {word[:size] for word in words.allowed for size in range(len(word) + 1)}
    spellings: list[set[str]] = [set(), set(), set()]
    exempt_prefixes: set[str] = set()
    names: set[str] = set()
    for term in terms.banned:
        its_forms = forms(term, words)
        parts = list(map(_contained_part, its_forms))
        place = containing.place(term, parts)
        spellings[place].update(s for form in its_forms for s in _spellings(form, vocabulary))
        others = [f for f in _other_forms(term, words) if fold_characters(f) not in words.allowed]
        spellings[_AT_WORD_START].update(map(_folded_words, others))
        if _is_name(term):
            names.update(map(_folded_words, its_forms + others))
        exempt_prefixes |= containing.exempt_prefixes(parts)
        if place != _AT_ANY_LETTER:
            spellings[_AT_WORD_START].update(_after_short_words(term, vocabulary, allowed_starts))
    numbers = [digits for term in terms.banned for digits in _numbers(term)]
    return native.TermMatcher(
        vocabulary,
        (list(map(sorted, spellings)), sorted(names), numbers),
        [(term, edits) for term in terms.banned if (edits := _edits(term, words))],
        sorted(exempt_prefixes),
        list(terms.allowed),
    )
