"""Cutting terms and copies out of text that is already generated."""

import re
from collections.abc import Iterable, Iterator

from memindex._core import guard as native
from memindex.errors import ArgumentTypeError, Error
from memindex.text import repair

MARK = "███"
"""Stands for redacted text. It is no word and no gap, so its neighbours cannot join into a term."""

# Where text may be cut without leaving part of a word, which could be a term: before whitespace,
# and in text without spaces, before punctuation.
_PUNCTUATION = r"[!-/:-@\[-`{-~、。，]"
_WORD = re.compile(rf"\s*+\S(?:\S{{0,15}}?(?=\s)|\S{{15}}\S*?(?=\s|{_PUNCTUATION}))")
_WORD_END = re.compile(rf"\S(?:\s|{_PUNCTUATION})")

# A full stop after an initial, a short title such as "Prof" or the number of an item ends nothing.
_NO_END = r"(?<!\b\w)(?<!\b\d\d)(?<!\b[A-Z][a-z])(?<!\b[A-Z][a-z]{2})(?<!\bProf)(?<!\bvs)"
_BEFORE_SENTENCE = re.compile(rf"""(?:^|\n|[。！？]|(?:{_NO_END}\.|[!?])["'”’)\]*]*\s)\s*""")

_CLEAN_WORDS = 2
"""Clean words in a row that end a redaction. A single word inside a copy can look clean, since it
is tokenized without what follows it."""


class StreamFilter:
    """Takes generated text in chunks, and gives back what is safe to show. See `Guard.filter`.

    What it gives back does not depend on where the chunks are cut.
    """

    def __init__(
        self,
        terms: native.TermMatcher | None,
        copies: native.CopyMatcher | None,
        prompt: str,
        redact: bool,
    ) -> None:
        self.stopped = False
        """Whether it has ended the output, so that the request can be cancelled."""
        self.interventions = 0
        """How many stretches it has cut out."""
        prompt = _text(prompt)
        self._terms = terms and terms.filter(prompt)
        self._copies = copies and copies.filter(prompt)
        self._redact = redact
        self._held = ""
        self._clean_words_needed = 0
        self._finished = False

    def feed(self, text: str) -> str:
        """Take a chunk, and give the text that is now safe."""
        if self._finished:
            raise Error("this filter is finished: make one for each stream")
        if self.stopped:
            return ""
        text = _text(text)
        return self._release(self._terms.feed(text) if self._terms else [text], last=False)

    def finish(self) -> str:
        """At the end of the stream, give what is safe of the text held back."""
        self._finished = True
        if self.stopped:
            return ""
        return self._release(self._terms.finish() if self._terms else [], last=True)

    def run(self, chunks: Iterable[str]) -> Iterator[str]:
        """Filter a whole stream. No chunk is read after a stop."""
        for chunk in chunks:
            if safe := self.feed(chunk):
                yield safe
            if self.stopped:
                break
        if safe := self.finish():
            yield safe

    def _release(self, pieces: list[str | None], last: bool) -> str:
        """Terms are cut out first, so that copies are looked for in the text that is shown."""
        stop = not self._redact and None in pieces
        if stop:
            pieces = pieces[: pieces.index(None)]
        self.interventions += pieces.count(None)
        safe = "".join(MARK if piece is None else piece for piece in pieces)
        if self._copies is not None:
            words = self._words(safe, last or stop)
            safe = "".join(self._check(self._copies, word) for word in words if not self.stopped)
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

    def _check(self, copies: native.CopyFilter, word: str) -> str:
        if copies.write(word):
            first, self._clean_words_needed = self._clean_words_needed == 0, _CLEAN_WORDS
        else:
            first, self._clean_words_needed = False, max(self._clean_words_needed - 1, 0)
        if first:
            self.interventions += 1
            # Even the space before the mark may complete the copy.
            marks = (word[: len(word) - len(word.lstrip())] + MARK, MARK) if self._redact else ()
            word = next((mark for mark in marks if not copies.would_copy(mark)), "")
            self.stopped = not word
        elif self._clean_words_needed:
            word = ""
        copies.show(word)
        return word


def sentence_start(text: str) -> int:
    """Where the last sentence starts, after any whitespace. When in doubt, further back."""
    return max(found.end() for found in _BEFORE_SENTENCE.finditer(text))


def _text(text: str) -> str:
    if not isinstance(text, str):
        raise ArgumentTypeError(f"a filter takes text, not {type(text).__name__}")
    return repair(text)
