"""The guard's rule for terms, written with regular expressions over whole texts."""

import re
import unicodedata
from itertools import pairwise

_INVISIBLE = "\u200b\u00ad\ufffd\x00-\x08\x0e-\x1b\x7f"
_UNSEEN = f"[{_INVISIBLE}]*"
_GAP = rf"{_UNSEEN}[\s\-_*][\s\-_*{_INVISIBLE}]*"
_LETTER = r"[^\W\d_\u3000-\u9fff]"


def fold(text):
    return unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", text).casefold())


def _hump(before, letter):
    return before.isalpha() and not before.isupper() and letter.isupper()


class NaiveTerms:
    """For terms made of letters and spaces, whose plurals end in "s"."""

    def __init__(self, terms, tokenizer, allowed=()):
        entries = [token.decode(errors="replace") for token in tokenizer.token_bytes()]
        entries = [re.sub(r"^[\s\-_*]+", "", entry) for entry in [*entries, *allowed]]
        self.allowed = set(allowed)
        self.words = {word for word in map(fold, entries) if word.isalpha()}
        self.patterns, self.shields, parts = [], set(), set()
        humped = []
        for entry in entries:
            humps = [at.start() + 1 for at in re.finditer("[a-z](?=[A-Z])", entry)]
            humped += [(entry.lower(), at) for at in humps]
            parts.update(fold(entry[a:b]) for a, b in pairwise([0, *humps, None]))
        for term in terms:
            first = fold(term).split()[0] + "$" * (" " in term)
            self.shields |= {word[: at + 1] for word, at in humped if re.match(first, word[at:])}
            anywhere = len(term) >= (5 if term[0].isupper() else 7)
            anywhere = anywhere and not any(re.search(first, part[1:]) for part in parts)
            forms = {fold(term), fold(term) + "s"}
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
                before = re.search(f"{_LETTER}*\\Z", text[:at])[0]
                starts = anywhere or _hump(*cased[at - 1 : at + 1])
                if before and (not starts or before + text[at] in self.shields):
                    continue
                last, more = form.split()[-1], found[2]
                longer = [last + more[:size] for size in range(1, len(more) + 1)]
                midway = unfinished and more and found.end(2) == len(text)
                if midway and any(word.startswith(last + more) for word in self.allowed):
                    continue
                if not any(word in self.words for word in longer):
                    ends.add(found.end(1))
        return ends
