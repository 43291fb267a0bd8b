"""The `Index` that users, commands, the server, the audit and the guard all call."""

import weakref
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from memindex._core import Batch
from memindex.base.arguments import whole_number
from memindex.base.arrays import Tokens
from memindex.errors import ArgumentError
from memindex.index.backend import NO_LIMIT, Backend
from memindex.index.document import Document
from memindex.index.ids import FoldedIds, sample_of_ids
from memindex.index.local import LocalBackend
from memindex.index.operations import QueryMethods
from memindex.index.operations.matches import DEFAULT_MIN_LENGTH as DEFAULT_MIN_LENGTH
from memindex.index.queries import Encoded, Queries, pack
from memindex.index.results import Info, Label
from memindex.index.strings import Speller
from memindex.index.tracing import Words

if TYPE_CHECKING:
    from memindex.text import Tokenizer


class Index(QueryMethods):
    """A searchable corpus, local or remote. Get one from `memindex.open` or `memindex.build`.

    A query is token ids or a `str`. A match is a run of its tokens that occurs inside one document.
    An `Index` is safe across threads, pickles, and works after `fork`.
    """

    def __init__(self, backend: Backend, threads: int | None = None) -> None:
        self.backend = backend
        self._threads = threads
        self._tokenizer: Tokenizer | None = None
        self._is_folded = backend.info.fold
        self._folded_ids: FoldedIds | None = None
        self._own_speller: Speller | None = None
        self._own_words: Words | None = None
        self._batch_of_ids = Batch.of_one
        if self._is_folded:
            index = weakref.proxy(self)  # so that dropping an index still unmaps it at once
            self._batch_of_ids = lambda ids: index.encode((ids,)).batch

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        return Index, (self.backend, self._threads)

    def __repr__(self) -> str:
        info = self.info
        return f"<Index: {info.tokens:,} tokens, {info.documents:,} documents, {info.tokenizer}>"

    def close(self) -> None:
        self.backend.close()

    @property
    def info(self) -> Info:
        return self.backend.info

    @property
    def folder(self) -> Path | None:
        """Where the index is stored, or None if it is on a server."""
        return self.backend.folder if isinstance(self.backend, LocalBackend) else None

    # Ids

    @property
    def tokenizer(self) -> "Tokenizer | None":
        """The stored tokenizer, loaded on first use; None for an index of bare ids."""
        if self._tokenizer is None and (stored := self.stored_tokenizer()):
            from memindex.text import Tokenizer

            self._tokenizer = Tokenizer.from_bytes(stored)
        return self._tokenizer

    def stored_tokenizer(self) -> bytes | None:
        """The tokenizer's file, as `Tokenizer.from_bytes` reads it."""
        return self.backend.stored_tokenizer()

    def require_tokenizer(self) -> "Tokenizer":
        if (tokenizer := self.tokenizer) is None:
            raise ArgumentError(
                "this index has no tokenizer, so it takes token ids and not text: build it with "
                "--tokenizer, or attach one with `memindex attach --tokenizer NAME`"
            )
        return tokenizer

    def checked_tokenizer(self) -> "Tokenizer":
        """As `require_tokenizer`, once a sample of the stored ids has shown nothing against it."""
        tokenizer = self.require_tokenizer()
        if tokenizer.has_vocabulary and tokenizer.reproduces(sample_of_ids(self.backend)) is False:
            raise ArgumentError(
                f"the index's ids are not those of its tokenizer, {tokenizer.name}, so text would "
                "match nothing: build it again with the right --tokenizer"
            )
        return tokenizer

    def shares_ids(self, tokenizer: "Tokenizer", *, folded_ok: bool = False) -> bool | None:
        """Whether the ids of `tokenizer` can be searched as they are.

        An index of bare ids is judged by a sample of them, and gives None if that is too small.
        With `folded_ok`, only the vocabularies are compared.
        """
        if tokenizer.fingerprint == self.info.tokenizer_fingerprint:
            return True
        if (own := self.tokenizer) is None:
            return tokenizer.reproduces(sample_of_ids(self.backend))
        return (folded_ok or own.fold == tokenizer.fold) and own.shares_vocabulary(tokenizer)

    def require_ids_of(self, tokenizer: Any, *, folded_ok: bool = False) -> None:
        """Raise unless `shares_ids` is True. `tokenizer` is whatever `load_tokenizer` takes."""
        from memindex.text import load_tokenizer

        other, info = load_tokenizer(tokenizer), self.info
        if shared := self.shares_ids(other, folded_ok=folded_ok):
            return
        if shared is None:
            raise ArgumentError(
                f"the index has no tokenizer, and too few ids to show that they are those of "
                f"{other.name}: attach one with `memindex attach --tokenizer NAME`"
            )
        if info.tokenizer is None:
            raise ArgumentError(f"the index holds the ids of another tokenizer than {other.name}")
        folded = " on folded text" if info.fold else ""
        raise ArgumentError(
            f"the index uses the tokenizer {info.tokenizer}{folded}, so ids of {other.name} would "
            "match nothing: send text instead"
        )

    def encode(self, queries: Queries) -> Encoded:
        """The queries as checked ids, which every query method takes in their place."""
        if isinstance(queries, Encoded):
            return queries
        encoded = pack(queries, self.require_tokenizer, self._threads)
        if self._is_folded and not all(isinstance(q, str) for q in encoded.given or [None]):
            self._check_folded(encoded.batch)
        return encoded

    _encode = encode

    def _checked(self, batch: Batch) -> Batch:
        """The quick way for queries that are all ids."""
        if self._is_folded and batch.size:
            self._check_folded(batch)
        return batch

    def _speller(self) -> Speller:
        if self._own_speller is None:
            self._own_speller = Speller(self.require_tokenizer())
        return self._own_speller

    def _words(self) -> Words:
        if self._own_words is None:
            self._own_words = Words(self._speller().token_bytes)
        return self._own_words

    def _check_folded(self, batch: Batch) -> None:
        if self._folded_ids is None:
            self._folded_ids = FoldedIds(self.require_tokenizer())
        self._folded_ids.check(batch)

    # Documents

    def document(self, number: int | str) -> Document:
        """By its number, or by its id if given a `str`. Finding an id reads all the ids."""
        if isinstance(number, str):
            number = self._number_of(number)
        return Document(self.backend, lambda: self.tokenizer, self._document_number(number))

    def labels(self, numbers: Iterable[int]) -> list[Label]:
        """The length, source, row and id of many documents at once."""
        return self.backend.document_labels(list(map(self._document_number, numbers)))

    def tokens(self, document: int, start: int, stop: int) -> Tokens:
        """As `document(number)[start:stop].tokens`, without reading the label."""
        start, stop = whole_number("start", start, 0), whole_number("stop", stop, 0)
        return self.backend.document_tokens(
            self._document_number(document), start, max(start, stop)
        )

    def read(self, documents: ArrayLike, starts: ArrayLike, stops: ArrayLike) -> Batch:
        """As `tokens`, for many slices at once. The result has `.tokens` and `.offsets`."""
        columns = [np.asarray(column) for column in (documents, starts, stops)]
        if any(c.ndim != 1 or len(c) != len(columns[0]) for c in columns):
            raise ArgumentError("documents, starts and stops must be flat, and of equal length")
        if not len(columns[0]):
            return Batch(())
        for name, column in zip(("a document number", "start", "stop"), columns, strict=True):
            whole_number(name, column.min(), 0)
        self._document_number(columns[0].max())
        numbers, first, stop = (
            np.minimum(c.astype(np.uint64), NO_LIMIT).astype(np.int64) for c in columns
        )
        return self.backend.read(numbers, first, np.maximum(first, stop))

    def _number_of(self, id_: str) -> int:
        found = self.search([], id=id_)
        if not found.total:
            raise ArgumentError(f"no document has the id {id_[:200]!r}")
        if found.total > 1:
            numbers = ", ".join(map(str, found.documents))
            raise ArgumentError(
                f"{found.total:,} documents have the id {id_[:200]!r}: "
                f"give the number of one, such as {numbers}"
            )
        return found.documents[0]

    def _document_number(self, number: int) -> int:
        number = whole_number("a document number", number, 0)
        if number >= (documents := self.backend.info.documents):
            raise ArgumentError(f"no document {number}: the index has {documents}, counted from 0")
        return number
