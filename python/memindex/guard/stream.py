"""The guard's two guarantees, for text that is already generated."""

import re
from collections.abc import Iterable, Iterator

from memindex._core import guard as native
from memindex.errors import ArgumentTypeError, Error
from memindex.guard.copies import Corpus
from memindex.text import repair

MARK = "███"
"""Stands for redacted text. It is no word and no gap, so its neighbours cannot join into a term."""

# Where text may be cut without leaving part of a word, which could be a term: before whitespace,
# and in text without spaces, before punctuation.
_PUNCTUATION = r"[!-/:-@\[-`{-~、。，]"
_WORD = re.compile(rf"\s*+\S(?:\S{{0,15}}?(?=\s)|\S{{15}}\S*?(?=\s|{_PUNCTUATION}))")
_WORD_END = re.compile(rf"\S(?:\s|{_PUNCTUATION})")

_CLEAN_WORDS = 2
"""Clean words in a row that end a redaction. One can look clean in mid-copy, being tokenized
without what follows it."""


class StreamFilter:
    """Takes generated text in chunks, and gives back what is safe to show. See `Guard.filter`.

    What it gives back does not depend on where the chunks are cut.
    """

    def __init__(
        self, matcher: native.TermMatcher | None, corpus: Corpus | None, prompt: str, redact: bool
    ) -> None:
        self.stopped = False
        """Whether it has ended the output, so that the request can be cancelled."""
        self.interventions = 0
        """How many stretches it has cut out."""
        prompt = _text(prompt)
        self._terms = matcher and matcher.filter(prompt)
        self._corpus, self._redact = corpus, redact
        self._written = bytearray(prompt.encode())
        # The first word has other tokens once the space before it is stripped.
        self._shown, self._stripped = bytearray(), bytearray()
        self._held = ""
        self._to_clear = 0
        self._finished = False

    def feed(self, text: str) -> str:
        """Take a chunk, and give the text that is now safe."""
        if self._finished:
            raise Error("this filter is finished: make one for each stream")
        if self.stopped:
            return ""
        text = _text(text)
        return self._pass(self._terms.feed(text) if self._terms else [text], last=False)

    def finish(self) -> str:
        """At the end of the stream, give what is safe of the text held back."""
        self._finished = True
        if self.stopped:
            return ""
        return self._pass(self._terms.finish() if self._terms else [], last=True)

    def run(self, chunks: Iterable[str]) -> Iterator[str]:
        """Filter a whole stream. No chunk is read after a stop."""
        for chunk in chunks:
            if safe := self.feed(chunk):
                yield safe
            if self.stopped:
                break
        if safe := self.finish():
            yield safe

    def _pass(self, pieces: list[str | None], last: bool) -> str:
        """Copies are judged second, on the very text that will be shown."""
        stop = not self._redact and None in pieces
        if stop:
            pieces = pieces[: pieces.index(None)]
        self.interventions += pieces.count(None)
        safe = "".join(MARK if piece is None else piece for piece in pieces)
        if self._corpus is not None:
            words = self._words(safe, last or stop)
            safe = "".join(self._judge(self._corpus, word) for word in words if not self.stopped)
        if stop and not self.stopped:
            self.stopped, self.interventions = True, 1
        return safe

    def _words(self, text: str, last: bool) -> list[str]:
        # An endless word is not searched again for each chunk of it.
        may_end = _WORD_END.search(self._held[-1:] + text)
        text, words, position = self._held + text, [], 0
        while found := may_end and _WORD.match(text, position):
            words.append(found[0])
            position = found.end()
        self._held = "" if last else text[position:]
        return [*words, text[position:]] if last and position < len(text) else words

    def _judge(self, corpus: Corpus, word: str) -> str:
        encoded = word.encode()
        if self._would_copy(corpus, encoded, self._written):
            first, self._to_clear = self._to_clear == 0, _CLEAN_WORDS
        else:
            first, self._to_clear = False, max(self._to_clear - 1, 0)
        self._written += encoded
        if first:
            self.interventions += 1
            word = word[: len(word) - len(word.lstrip())] + MARK
            if not self._redact or self._would_copy(corpus, word.encode()):
                self.stopped, word = True, ""
        elif self._to_clear:
            word = ""
        self._shown += word.encode()
        self._stripped += word.encode() if self._stripped else word.encode().lstrip()
        return word

    def _would_copy(self, corpus: Corpus, addition: bytes, *others: bytearray) -> bool:
        tails = corpus.tails([[self._shown, self._stripped, *others]])
        additions = [[addition] if text else [addition, addition.lstrip()] for text in tails.texts]
        [copies] = corpus.ask(corpus.copies(tails, additions))
        return bool(copies.any())


def _text(text: str) -> str:
    if not isinstance(text, str):
        raise ArgumentTypeError(f"a filter takes text, not {type(text).__name__}")
    return repair(text)
