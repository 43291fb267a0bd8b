"""A scripted model that wants to write given texts, in whatever tokens it is left."""

import random
import re
import textwrap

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


def wrapped(text, width, start=""):
    indents = {"initial_indent": start, "subsequent_indent": start}
    return textwrap.fill(text, width, break_long_words=False, **indents)


def edited(text, chance):
    """Some words are changed, added or dropped, and the lines may be wrapped again."""
    rate, words = chance.choice([0, 0.03, 0.1, 0.2]), re.findall(r"\s*\S+", text)
    for at in range(len(words)):
        if chance.random() < rate:
            words[at] = chance.choice(["", " heron", " purple violins" + words[at], words[at][:-1]])
    text = "".join(words)
    return chance.choice([text, text, wrapped(text, 40), wrapped(text, 60, "> ")])


def with_slips(guard, text, prompt, chance):
    """The output of a model that wants `text`. When stopped, it changes a token and goes on."""
    tokenizer = guard.tokenizer
    noise = np.random.default_rng(0).random((1, tokenizer.vocab_size), np.float32)
    slips = [tokenizer.encode(word)[0] for word in (" the", ",", "\n", " so", " green", "s")]
    ids = tokenizer.encode(prompt).tolist()
    size = len(ids)
    for token in tokenizer.encode(text):
        scores = noise.copy()
        scores[0, chance.sample(slips, 3)], scores[0, token] = (2, 3, 4), 5
        ids.append(int(guard.apply([ids], scores, [size], in_place=True).argmax()))
    return tokenizer.decode(ids[size:])
