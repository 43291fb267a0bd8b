"""The tokenizer that an index stores."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import compress
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from memindex._core import text as native
from memindex.base.arrays import Ints, Tokens
from memindex.errors import ArgumentError, ArgumentTypeError
from memindex.text.reference import Reference
from memindex.text.reproducing import reproduces
from memindex.text.stored import TokenizerHeader, pack, unpack

_PIECE = 1 << 22
"""Characters of a streamed text that are encoded at a time."""

_FEW, _SHORT = 4, 1 << 15
"""Texts, and characters in each, past which abridging the vocabulary saves little."""


class Tokenizer:
    """Text to ids and back. It pickles, and is safe across threads and `fork`.

    Get one from `load_tokenizer` or `Index.tokenizer`. `threads=None` is one for each core.
    """

    def __init__(
        self, header: TokenizerHeader, definition: bytes, engine: native.Engine | None = None
    ) -> None:
        self._header = header
        self._definition = definition
        self._compiled = self._loaded = engine
        self._abridged: tuple[frozenset[str], native.Engine] | None = None
        self.name = header.name
        self.vocab_size = header.vocab_size
        """One more than the largest id."""
        self.eos_id = header.eos_id
        self.special_ids = frozenset(header.special_ids)
        self.fold = bool(header.fold)
        self.has_vocabulary = bool(definition)
        """False for `bytes`, whose ids are the bytes of UTF-8."""
        rules = f"{header.digest} {header.fold}".encode()
        self.fingerprint = hashlib.sha256(rules).hexdigest()[:32]
        """Equal for tokenizers with the same vocabulary, rules and folding, under any name."""

    def __repr__(self) -> str:
        return f"<Tokenizer {self.name!r}{', folded' * self.fold}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return Tokenizer.from_bytes, (self.to_bytes(),)

    def to_bytes(self) -> bytes:
        return pack(self._header, self._definition)

    @staticmethod
    @lru_cache(maxsize=2)  # so that an index which is opened again is not compiled again
    def from_bytes(data: bytes) -> "Tokenizer":
        return Tokenizer(*unpack(data))

    def folded(self) -> "Tokenizer":
        """This tokenizer, with every text folded first."""
        header = self._header._replace(fold=native.FOLD_VERSION)
        return Tokenizer(header, self._definition, self._compiled)

    def unfolded(self) -> "Tokenizer":
        """This tokenizer as a model uses it, with no folding."""
        header = self._header._replace(fold=0)
        return Tokenizer(header, self._definition, self._compiled) if self.fold else self

    def token_bytes(self) -> list[bytes]:
        """What each id adds to the middle of a text, as UTF-8; perhaps part of a character."""
        return self._any_engine().token_bytes()

    @property
    def drops_first_space(self) -> bool:
        """Whether `decode` leaves out the space that the first token's bytes start with."""
        return self._any_engine().drops_first_space

    def as_stored(self, text: str) -> str:
        """How `text` reads in the middle of a document's tokens: folded, and normalized.

        Under BERT, "F(x)" is stored as "f ( x )". No space is added at either end. Text that
        would become the unknown token is an error, since that token stands for other text too.
        """
        text = native.fold_text(text) if self.fold else native.repair(text)
        if self._any_engine().stores_unchanged(text):
            return text
        words = text.strip()
        before, after = text.split(words) if words else (text, "")
        # Tokenizers drop whitespace at the ends of a text, so it is tried between two letters.
        before, after = (space and self._spelled(f"a{space}a")[1:-1] for space in (before, after))
        return before + self._spelled(words) + after

    def _spelled(self, text: str) -> str:
        engine, ids = self._any_engine(), self.encode(text)
        unknown = ids[ids == engine.unknown_id]
        if len(unknown) and len(unknown) > text.count(engine.spell(unknown[:1]).strip()):
            lacking = (c for c in dict.fromkeys(text) if engine.unknown_id in self.encode(c))
            raise ArgumentError(
                f"the tokenizer {self.name} cannot store {next(lacking, text[:40])!r}, so the "
                "index cannot tell whether the corpus has it"
            )
        return engine.spell(ids).strip(" ")

    def shares_vocabulary(self, other: "Tokenizer") -> bool:
        """Whether ids mean the same to both, but for special tokens that one of them adds."""
        if self._header.digest == other._header.digest:
            return True
        small, large = sorted((self, other), key=lambda tokenizer: tokenizer.vocab_size)
        if not large.special_ids.issuperset(range(small.vocab_size, large.vocab_size)):
            return False
        return small.token_bytes() == large.token_bytes()[: small.vocab_size]

    def reproduces(self, runs: Iterable[ArrayLike]) -> bool | None:
        """Whether these runs of ids came from this tokenizer; None if they are too few to tell.

        A run may be cut anywhere, hold separators and padding, and be spelled in unusual tokens. A
        thousand varied ids are usually enough, and at most 16,384 are looked at.
        """
        return reproduces(self, runs)

    def encode(self, text: str) -> Tokens:
        texts = [text]
        return self.engine(texts).encode_batch(texts, self.fold, None)[0]

    def encode_batch(self, texts: Iterable[str], threads: int | None = None) -> tuple[Tokens, Ints]:
        """All the texts' ids, end to end, and their offsets."""
        if isinstance(texts, str):
            raise ArgumentTypeError("expected many texts: put a single one in a list")
        texts = list(texts)
        return self.engine(texts).encode_batch(texts, self.fold, threads)

    def encode_pieces(self, pieces: Iterable[str], threads: int | None = None) -> Iterator[Tokens]:
        """The ids of `"".join(pieces)`, a bounded number at a time."""
        stream = native.StreamEncoder(self.engine(), self.fold, threads)
        held: list[str] = []
        size = 0
        for piece in pieces:
            for start in range(0, len(piece), _PIECE):
                held.append(piece[start : start + _PIECE])
                size += len(held[-1])
                if size >= _PIECE:
                    yield stream.push("".join(held), False)
                    held, size = [], 0
        yield stream.push("".join(held), True)

    def char_ranges(
        self, text: str, starts: ArrayLike, stops: ArrayLike, ids: Tokens | None = None
    ) -> tuple[Ints, Ints]:
        """For each range of the ids of `text`, the characters that it covers whole.

        Passing the `ids`, as `encode` gave them, saves encoding the text again.
        """
        first, last = _ranges(starts, stops)
        whole = text, len(first), 0, 0 if ids is None else len(ids)
        ids = None if ids is None else np.ascontiguousarray(ids)
        return self.engine([text]).char_ranges([whole], ids, first, last, self.fold)

    def char_ranges_batch(
        self,
        texts: Sequence[object],
        tokens: Tokens,
        offsets: Ints,
        query: Ints,
        starts: Ints,
        stops: Ints,
    ) -> tuple[Ints, Ints]:
        """As `char_ranges`, where range i lies in `texts[query[i]]`; -1 where that is no `str`.

        `query` is ascending, and text n has the ids `tokens[offsets[n] : offsets[n + 1]]`.
        """
        numbers, counts = np.unique(query, return_counts=True)
        is_text = [isinstance(texts[n], str) for n in numbers.tolist()]
        chosen = [
            (cast(str, texts[n]), count, offsets[n], offsets[n + 1])
            for n, count in compress(zip(numbers.tolist(), counts.tolist(), strict=True), is_text)
        ]
        found = np.full((2, len(query)), -1, np.int64)
        if chosen:
            rows = np.repeat(is_text, counts)
            engine = self.engine([text for text, *_ in chosen])
            ranges = _ranges(starts[rows], stops[rows])
            found[:, rows] = engine.char_ranges(
                chosen, np.ascontiguousarray(tokens), *ranges, self.fold
            )
        return found[0], found[1]

    def decode(self, ids: ArrayLike) -> str:
        """The text of `ids`, special tokens included. An id past the vocabulary is U+FFFD."""
        numbers = np.minimum(_naturals("ids", ids), self.vocab_size)
        engine = self._any_engine()
        engine = engine if engine.decodes_to_token_bytes else self.engine()
        return engine.decode(numbers.astype(np.uint32))

    # No engine is a cached_property, whose lock a forked child could inherit while it is held.

    def engine(self, texts: list[str] | None = None) -> native.Engine:
        """An engine that encodes those texts, or any.

        Compiling a whole vocabulary would take most of a one-off command's time. So the first few
        short texts get an engine that is abridged to the tokens they can use.
        """
        if self._compiled is not None:
            return self._compiled
        only_for = None
        if texts is not None and len(texts) <= _FEW and all(map(_is_short, texts)):
            if (abridged := self._abridged) is None:
                only_for = "\n".join(map(native.fold_text if self.fold else native.repair, texts))
            # A search also tries each text after a space, and the abridged engine allows for that.
            elif all({text, text.removeprefix(" ")} & abridged[0] for text in texts):
                return abridged[1]
        engine = self._load(self._header.fast, only_for)
        if engine.is_abridged:
            self._abridged = frozenset(texts or ()), engine
        else:
            self._compiled, self._abridged = engine, None
        self._loaded = engine
        return engine

    def _any_engine(self) -> native.Engine:
        """An engine that knows each token's bytes. That takes no compiling."""
        if self._loaded is None:
            self._loaded = self._load(fast=False)
        return self._loaded

    def _load(self, fast: bool, only_for: str | None = None) -> native.Engine:
        if not self.has_vocabulary:
            return native.Engine.of_bytes()
        reference = Reference(self._definition)
        return native.Engine(self._definition, self.vocab_size, fast, reference, only_for)


def _is_short(text: object) -> bool:
    return isinstance(text, str) and len(text) <= _SHORT


def _ranges(starts: ArrayLike, stops: ArrayLike) -> tuple[NDArray[np.uintp], NDArray[np.uintp]]:
    first, last = _naturals("starts", starts), _naturals("stops", stops)
    if len(first) != len(last):
        raise ArgumentError(f"there are {len(first)} starts but {len(last)} stops")
    return first, last


def _naturals(name: str, values: ArrayLike) -> NDArray[np.uintp]:
    array = np.asarray(values)
    if array.ndim != 1 or (array.size and array.dtype.kind not in "iu"):
        raise ArgumentTypeError(f"{name} must be a flat sequence of integers")
    if array.size and array.min() < 0:
        raise ArgumentError(f"{name} cannot be negative, as {array.min()} is")
    return array.astype(np.uintp)
