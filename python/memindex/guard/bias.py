"""A `logit_bias` for hosted APIs, which can ban a token only everywhere or nowhere."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

from memindex._core import guard as native
from memindex.base.arguments import whole_number
from memindex.errors import ArgumentError
from memindex.guard.spellings import Words, compile_terms, forms, visible_bytes
from memindex.guard.terms import Terms, TermSource, as_terms
from memindex.text import Tokenizer, load_tokenizer

BAN = -100
"""The strongest bias that the APIs take."""

DEFAULT_LIMIT = 1024


@dataclass(frozen=True)
class Bias:
    logit_bias: dict[str, int]
    """For the request: token ids, as strings, each with -100."""
    tokens: dict[int, str]
    """What each of those tokens spells."""
    harmed: list[str]
    """Other words whose usual spelling needs one of them: first those harmed in mid-sentence, last
    those harmed only in capitals, and in each group the commonest first."""


def logit_bias(
    terms: TermSource, tokenizer: object, *, allow: Iterable[str] = (), limit: int = DEFAULT_LIMIT
) -> Bias:
    """Ban each token that spells a term, and the rarest piece of each other usual spelling.

    `tokenizer` must be the model's own. More than `limit` entries is an error.
    """
    terms, limit = as_terms(terms, allow), whole_number("limit", limit, 1)
    if not terms.banned:
        raise ArgumentError("name at least one term")
    tokenizer = load_tokenizer(tokenizer)
    tokens = visible_bytes(tokenizer)
    matcher = compile_terms(terms, tokens, native.ModelVocabulary(tokens))
    banned = set(matcher.whole_tokens())
    _ban_rarest_pieces(terms, tokenizer, tokens, banned)
    if len(banned) > limit:
        raise ArgumentError(
            f"these terms need {len(banned):,} entries, and the limit is {limit:,}: name fewer, "
            "raise the limit if the API takes more, or use the guard or its streaming filter"
        )
    spelled = {token: tokens[token].decode(errors="backslashreplace") for token in sorted(banned)}
    harmed = _harmed(terms, tokenizer, tokens, matcher, banned)
    return Bias({str(token): BAN for token in spelled}, spelled, harmed)


def _usual_spellings(text: str) -> list[str]:
    """In each usual case, at the start of the text, of a line, and after a space."""
    words = text.split(" ")
    titled = " ".join(word[:1].upper() + word[1:] for word in words)
    cases = (text, text.lower(), text.capitalize(), titled, text.title(), text.upper())
    return [lead + case for case in dict.fromkeys(cases) for lead in (" ", "", "\n")]


def _encode(tokenizer: Tokenizer, texts: Sequence[str]) -> list[list[int]]:
    flat, offsets = tokenizer.encode_batch(texts)
    ids = flat.tolist()
    return [ids[start:stop] for start, stop in pairwise(offsets.tolist())]


def _ban_rarest_pieces(
    terms: Terms, tokenizer: Tokenizer, tokens: list[bytes], banned: set[int]
) -> None:
    words = Words(tokens, terms.allowed)
    wanted_spellings = [text for word in terms.allowed for text in _usual_spellings(word)]
    wanted = set(tokenizer.encode_batch(wanted_spellings)[0].tolist())

    def rarity(token: int) -> tuple[bool, int]:
        # Vocabularies run roughly from the commonest token to the rarest.
        return token not in wanted, token

    spellings = [
        text
        for term in terms.banned
        for form in forms(term, words)[:2]
        for text in _usual_spellings(form)
    ]
    choices = [[t for t in ids if tokens[t].strip()] for ids in _encode(tokenizer, spellings)]
    # Spellings with only common pieces go first, since their banned piece may be in others too.
    for pieces in sorted(filter(None, choices), key=lambda pieces: max(map(rarity, pieces))):
        if banned.isdisjoint(pieces):
            banned.add(max(pieces, key=rarity))


def _harmed(
    terms: Terms,
    tokenizer: Tokenizer,
    tokens: list[bytes],
    matcher: native.TermMatcher,
    banned: set[int],
) -> list[str]:
    """The ordinary words are the vocabulary's own, and those that the user allows."""
    texts = (token.decode(errors="replace") for token in tokens)
    words = [
        *terms.allowed,
        *(text[1:] for text in texts if text[:1] == " " and text[1:].isalpha()),
    ]
    pieces = {tokens[token].decode(errors="ignore").strip().lower() for token in banned}
    suspect = re.compile("|".join(map(re.escape, pieces)))
    spellings = [
        text for word in words if suspect.search(word.lower()) for text in _usual_spellings(word)
    ]
    hit = [
        text
        for text, ids in zip(spellings, _encode(tokenizer, spellings), strict=True)
        if not banned.isdisjoint(ids)
    ]
    first: dict[str, str] = {}
    hit.sort(key=lambda text: (text.isupper(), not text.startswith(" ")))
    for word in map(str.strip, hit):
        first.setdefault(word.lower(), word)
    return [word for word in first.values() if not _is_term(matcher, word)]


def _is_term(matcher: native.TermMatcher, word: str) -> bool:
    stream = matcher.filter("")
    return None in stream.feed(word) + stream.finish()
