"""A stored document, read only as far as it is asked for."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from memindex.base.arrays import Tokens
from memindex.errors import ArgumentError
from memindex.index.backend import Backend

if TYPE_CHECKING:
    from memindex.text import Tokenizer


class Document:
    """`document[a:b]` is a part of it, by token, with the same attributes and nothing read yet."""

    def __init__(
        self,
        backend: Backend,
        tokenizer: Callable[[], "Tokenizer | None"],
        number: int,
    ) -> None:
        self._backend = backend
        self._tokenizer = tokenizer
        self.number = number
        length, self.source, self.row, self.id, self.metadata = backend.document(number)
        self._range = range(length)

    def __len__(self) -> int:
        return len(self._range)

    def __getitem__(self, part: slice) -> "Document":
        if not isinstance(part, slice) or part.step not in (None, 1):
            raise ArgumentError("a document takes a slice of tokens with no step, as in [100:200]")
        sliced = object.__new__(Document)
        vars(sliced).update(vars(self), _range=self._range[part])
        return sliced

    def __repr__(self) -> str:
        return f"<Document {self.number}: {len(self)} tokens, {self.source!r} row {self.row}>"

    @property
    def start(self) -> int:
        """Where this part begins in the whole document."""
        return self._range.start

    @property
    def tokens(self) -> Tokens:
        return self._backend.document_tokens(self.number, self.start, self.start + len(self))

    @property
    def text(self) -> str | None:
        """The decoded tokens, or None if the index has no tokenizer."""
        tokenizer = self._tokenizer()
        return tokenizer.decode(self.tokens) if tokenizer else None
