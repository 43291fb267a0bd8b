"""From the strings that callers pass to what is looked for in the decoded documents."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, TypedDict

from memindex._core import strings as native
from memindex.base.arrays import Ints
from memindex.errors import ArgumentError

if TYPE_CHECKING:
    from memindex.text import Tokenizer


class StringOptions(TypedDict, total=False):
    """How a string is matched. Each is off by default, and none applies to token ids."""

    words: bool
    """Not inside a longer word."""
    ignore_case: bool
    as_given: bool
    """Do not fold the string, and try no other spelling of it."""


class Speller:
    """Makes the string queries of one index."""

    def __init__(self, tokenizer: "Tokenizer") -> None:
        self.tokenizer = tokenizer
        self.token_bytes = tokenizer.token_bytes()
        self._vocabulary = native.Vocabulary(self.token_bytes, tokenizer.drops_first_space)

    def strings(
        self, given: Sequence[str], options: StringOptions, count: Callable[[native.Strings], Ints]
    ) -> native.Strings:
        """Each string as it was given or, if that occurs nowhere, as a build would have stored it.

        A build reads the line ends of a text file as plain ones, and some tokenizers change text.
        """
        from memindex.text import fold_text, repair

        def compiled(texts: list[str]) -> native.Strings:
            words, ignore_case = options.get("words", False), options.get("ignore_case", False)
            return native.Strings(self._vocabulary, texts, bool(words), bool(ignore_case))

        if options.get("as_given"):
            return compiled(list(map(repair, given)))
        texts = list(map(fold_text if self.tokenizer.fold else repair, given))
        for respell in (_with_plain_line_ends, self.tokenizer.as_stored):
            others: dict[int, str | ArgumentError] = {}
            for number, text in enumerate(texts):
                try:
                    if (other := respell(text)) != text:
                        others[number] = other
                except ArgumentError as error:  # the tokenizer cannot store one of its characters
                    others[number] = ArgumentError(f"query {number}: {error}")
            if others:
                counts = count(compiled([t if n in others else "" for n, t in enumerate(texts)]))
                for number in (number for number in others if not counts[number]):
                    if isinstance(instead := others[number], ArgumentError):
                        raise instead
                    texts[number] = instead
        return compiled(texts)


def _with_plain_line_ends(text: str) -> str:
    # Whoever looks for line ends alone means the ones that they gave.
    return text if text.isspace() else text.replace("\r\n", "\n")
