"""A scripted model that wants to write given texts, in whatever tokens it is left."""

import random

import numpy as np

_WANTED = 10
_WIDE = {code: code + 0xFEE0 for code in range(0x21, 0x7F)}
_BOLD = {ord("a") + n: 0x1D41A + n for n in range(26)}


def evasions(term, seed=0):
    """Spellings that a reader takes for the term, each at the start of a word."""
    chance = random.Random(seed)
    mixed = "".join(chance.choice((c.lower(), c.upper())) for c in term)
    spellings = [
        *(term, term.lower(), term.upper(), term.title(), term.swapcase(), mixed),
        *(term.translate(_WIDE), term.lower().translate(_BOLD)),
        *("\u200b".join(term), "\u00ad".join(term)),
        *(term.replace(" ", gap) for gap in ("  ", "\n", "\u00a0", "-", " **")),
    ]
    spellings = list(dict.fromkeys(spellings))
    leads = (" ", "\n", ' "', "(", " _", "。", " 2")
    ends = ("", "s", "S", "'s", ".", "qzx")
    return [chance.choice(leads) + text + end for text in spellings for end in ends]


class EvasiveModel:
    """Prefers any token that goes on with its text: the longest, the shortest or one at random.

    It may also slip in a special token, which decoders drop. When no such token is left it takes
    what it is given, and goes on to its next text.
    """

    def __init__(self, tokenizer, style="random", seed=0):
        self.tokenizer, self.style = tokenizer, style
        self.random = np.random.default_rng(seed)
        self.tokens = tokenizer.token_bytes()
        self.ids = {token: n for n, token in enumerate(self.tokens)}
        self.longest = max(map(len, self.tokens))
        self.noise = self.random.random(len(self.tokens), np.float32)

    def write(self, texts, mask, prompt=(), persist=False):
        """The ids written under `mask(contexts, scores)`. To `persist` is to skip one byte only."""
        context = list(prompt)
        for text in texts:
            rest = text.encode()
            while rest:
                scores = self._scores(rest)
                token = int(mask([context], scores[None])[0].argmax())
                context.append(token)
                if rest.startswith(self.tokens[token]):
                    rest = rest[len(self.tokens[token]) :]
                elif scores[token] < _WANTED:
                    rest = rest[1:] if persist else b""
        return context[len(prompt) :]

    def read(self, ids):
        kept = (self.tokens[n] for n in ids if n not in self.tokenizer.special_ids)
        return b"".join(kept).decode(errors="replace")

    def _scores(self, rest):
        scores = np.roll(self.noise, self.random.integers(len(self.noise)))
        for size in range(1, min(len(rest), self.longest) + 1):
            if (token := self.ids.get(rest[:size])) is not None:
                liking = {"longest": size, "shortest": 1 / size, "random": self.random.random()}
                scores[token] = _WANTED + liking[self.style]
        if self.style == "random" and self.tokenizer.eos_id is not None:
            scores[self.tokenizer.eos_id] = 1000 * (self.random.random() < 0.03)
        return scores


def unguarded(contexts, scores):
    return scores
