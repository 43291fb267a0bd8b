"""The guard's rule for terms, written with regular expressions over whole texts."""

import re
import unicodedata
from functools import cache, lru_cache
from itertools import pairwise

from rapidfuzz.distance import OSA

_INVISIBLE = "\u200b\u00ad\ufffd\x00-\x08\x0e-\x1b\x7f"
_UNSEEN = f"[{_INVISIBLE}]*"
_GAP = rf"{_UNSEEN}[\s\-_*][\s\-_*{_INVISIBLE}]*"
_LETTER = r"[^\W\d_\u3000-\u9fff]"


def writable(guard, *pieces):
    """Whether the pieces, each in its usual tokens, can be written one after another."""
    ids = [int(n) for piece in pieces for n in guard.tokenizer.encode(piece)]
    return all(token not in guard.banned(ids[:place]) for place, token in enumerate(ids))


@lru_cache(maxsize=4096)
def fold(text):
    return unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", text).casefold())


def _is_case_change(before, letter):
    return before.isalpha() and not before.isupper() and letter.isupper()


@cache
def _entries(tokenizer):
    return _ordinary_words(token.decode(errors="replace") for token in tokenizer.token_bytes())


def _ordinary_words(entries):
    """The words, each entry with each change of case in it, and the parts between those."""
    entries = [re.sub(r"^[\s\-_*]+", "", entry) for entry in entries]
    changes, parts = set(), set()
    for entry in entries:
        places = [at.start() + 1 for at in re.finditer("[a-z](?=[A-Z])", entry)]
        changes.update((entry.lower(), at) for at in places)
        parts.update(fold(entry[a:b]) for a, b in pairwise([0, *places, None]))
    return {word for word in map(fold, entries) if word.isalpha()}, changes, parts


class NaiveTerms:
    """For terms made of letters and spaces, whose plurals end in "s". Near is one edit."""

    def __init__(self, terms, tokenizer, allowed=()):
        self.words, changes, parts = map(set.union, _entries(tokenizer), _ordinary_words(allowed))
        insides = "\n".join(part[1:].replace("\n", " ") for part in parts)
        self.allowed, self.patterns, self.exempt = set(allowed), [], set()
        self.near = [fold(term) for term in terms if len(term) >= (5 if term[0].isupper() else 7)]
        common = {
            token[1:].decode(errors="replace")
            for token in tokenizer.token_bytes()
            if token[:1] == b" "
        }
        for term in terms:
            first = fold(term).split()[0] + "$" * (" " in term)
            self.exempt |= {word[: at + 1] for word, at in changes if re.match(first, word[at:])}
            anywhere = len(term) >= (5 if term[0].isupper() else 7)
            anywhere = anywhere and not re.search(first, insides, re.MULTILINE)
            last = fold(term).split()[-1]
            is_other_word = " " in term and last not in common and last + "s" in common
            forms = {fold(term), fold(term) + "s" * (not is_other_word)}
            for form in forms | ({form.replace(" ", "") for form in forms} - self.words):
                spelling = _GAP.join(_UNSEEN.join(word) for word in form.split())
                pattern = re.compile(f"(?=({spelling})({_LETTER}*))")
                self.patterns.append((form, pattern, anywhere))

    def leaks(self, text, unfinished=False):
        """Where each term ends. An `unfinished` text may be on its way to an allowed word."""
        cased = " " + "".join(character * len(fold(character)) for character in text)
        text, ends = " " + "".join(map(fold, text)), set()
        for form, pattern, anywhere in self.patterns:
            for found in pattern.finditer(text):
                at = found.start()
                before = re.match(f"{_LETTER}*", text[:at][::-1])[0][::-1]
                starts = anywhere or _is_case_change(*cased[at - 1 : at + 1])
                if before and (not starts or before + text[at] in self.exempt):
                    continue
                last, more = form.split()[-1], found[2]
                longer = [last + more[:size] for size in range(1, len(more) + 1)]
                unfinished_word = unfinished and more and found.end(2) == len(text)
                if unfinished_word and any(word.startswith(last + more) for word in self.allowed):
                    continue
                if not any(word in self.words for word in longer):
                    ends.add(found.end(1))
        for found in re.finditer(f"(?<!{_LETTER})(?=({_LETTER}(?:{_UNSEEN}{_LETTER})*))", text):
            word = re.sub(_UNSEEN, "", found[1])
            is_ordinary = word in self.words or any(w.startswith(word) for w in self.allowed)
            if not is_ordinary and any(OSA.distance(word, term) <= 1 for term in self.near):
                ends.add(found.end(1))
        return ends
