"""The tokenizer that an index stores."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import orjson
from numpy.typing import ArrayLike

from memindex.arrays import Ints, Tokens
from memindex.text.folding import fold_text, fold_with_origins, repair


class Tokenizer:
    """Text to ids and back. It pickles, and is safe across threads and `fork`."""

    def __init__(self, name: str, definition: str | None, eos_id: int | None, fold: bool) -> None:
        self.name, self._definition, self.eos_id, self.fold = name, definition, eos_id, fold

    def __reduce__(self) -> tuple[Any, ...]:
        return Tokenizer.from_bytes, (self.to_bytes(),)

    def to_bytes(self) -> bytes:
        return orjson.dumps([self.name, self._definition, self.eos_id, self.fold])

    @staticmethod
    def from_bytes(data: bytes) -> "Tokenizer":
        return Tokenizer(*orjson.loads(data))

    @cached_property
    def _engine(self) -> Any:
        import tokenizers

        return self._definition and tokenizers.Tokenizer.from_str(self._definition)

    @cached_property
    def fingerprint(self) -> str:
        return hashlib.sha256(orjson.dumps([self._definition, self.fold])).hexdigest()[:32]

    @cached_property
    def vocab_size(self) -> int:
        return int(self._engine.get_vocab_size()) if self._engine else 256

    @cached_property
    def special_ids(self) -> frozenset[int]:
        added = self._engine.get_added_tokens_decoder() if self._engine else {}
        return frozenset(number for number, token in added.items() if token.special)

    def token_bytes(self) -> list[bytes]:
        """What each id adds to the middle of a text, as UTF-8; perhaps part of a character."""
        if not self._engine:
            return [bytes([byte]) for byte in range(256)]
        plain = [*range(33, 127), *range(161, 173), *range(174, 256)]
        moved = [byte for byte in range(256) if byte not in plain]
        table = {chr(b): b for b in plain} | {chr(256 + i): b for i, b in enumerate(moved)}
        tokens = [self._engine.id_to_token(i) or "" for i in range(self.vocab_size)]
        if type(self._engine.decoder).__name__ != "ByteLevel":
            return [token.replace("▁", " ").encode() for token in tokens]
        return [
            bytes(map(table.__getitem__, t)) if set(t) <= table.keys() else t.encode()
            for t in tokens
        ]

    def encode(self, text: str) -> Tokens:
        text = fold_text(text) if self.fold else repair(text)
        if not self._engine:
            return np.frombuffer(text.encode(), np.uint8).astype(np.uint32)
        return np.array(self._engine.encode(text, add_special_tokens=False).ids, np.uint32)

    def encode_batch(self, texts: Sequence[str], threads: int | None = None) -> tuple[Tokens, Ints]:
        parts = [np.empty(0, np.uint32), *map(self.encode, texts)]
        return np.concatenate(parts), np.cumsum([len(part) for part in parts], dtype=np.int64)

    def encode_pieces(self, pieces: Iterable[str], threads: int | None = None) -> Iterator[Tokens]:
        """The ids of `"".join(pieces)`, a bounded number at a time."""
        yield self.encode("".join(pieces))

    def char_ranges(self, text: str, starts: Ints, stops: Ints) -> tuple[Ints, Ints]:
        seen, origins = (
            fold_with_origins(text) if self.fold else (repair(text), np.arange(len(text)))
        )
        if self._engine:
            spans = self._engine.encode(seen, add_special_tokens=False).offsets
        else:
            spans = [(i, i + 1) for i, character in enumerate(seen) for _ in character.encode()]
        first, last = np.array([*spans, (len(seen), len(seen))], np.int64).T
        origins = np.append(origins, len(text))
        begin = origins[first[starts]]
        return begin, np.where(stops > starts, origins[last[stops - 1] - 1] + 1, begin)

    def decode(self, ids: ArrayLike) -> str:
        numbers = np.asarray(ids).tolist()
        if not self._engine:
            return bytes(numbers).decode(errors="replace")
        return str(self._engine.decode(numbers, skip_special_tokens=False))
