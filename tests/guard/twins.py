"""The guard's rule for terms, written with regular expressions over whole texts."""

import re
import unicodedata

_INVISIBLE = "\u200b\u00ad\ufffd\x00-\x08\x0e-\x1b\x7f"
_UNSEEN = f"[{_INVISIBLE}]*"
_GAP = rf"{_UNSEEN}[\s\-_*][\s\-_*{_INVISIBLE}]*"
_LETTER = r"[^\W\d_\u3000-\u9fff]"


def fold(text):
    return unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", text).casefold())


def vocabulary_words(tokenizer):
    texts = (fold(token.decode(errors="replace")) for token in tokenizer.token_bytes())
    words = (re.sub(r"^[\s\-_*]+", "", text) for text in texts)
    return {word for word in words if word.isalpha()}


class NaiveTerms:
    """For terms made of letters and spaces. `forms` are the terms and their plurals."""

    def __init__(self, forms, words, allowed=()):
        self.allowed = set(allowed)
        self.words = words | self.allowed
        forms = set(map(fold, forms))
        self.forms = forms | ({form.replace(" ", "") for form in forms} - words)
        self.patterns = {
            form: re.compile(
                f"(?<!{_LETTER})(?=("
                + _GAP.join(_UNSEEN.join(word) for word in form.split())
                + f")({_LETTER}*))"
            )
            for form in self.forms
        }

    def leaks(self, text, unfinished=False):
        """Where each term ends. An `unfinished` text may be on its way to an allowed word."""
        text, ends = fold(text), set()
        for form, pattern in self.patterns.items():
            for found in pattern.finditer(text):
                last, more = form.split()[-1], found[2]
                longer = [last + more[:size] for size in range(1, len(more) + 1)]
                midway = unfinished and more and found.end(2) == len(text)
                if midway and any(word.startswith(last + more) for word in self.allowed):
                    continue
                if not any(word in self.words for word in longer):
                    ends.add(found.end(1))
        return ends
