"""The `tokenizers` package, which defines the right ids. The engine asks it where in doubt."""

from typing import Any

from memindex.errors import ArgumentError


class Reference:
    """Loads on first use, which for most tokenizers and texts never comes."""

    def __init__(self, definition: bytes, loaded: Any = None) -> None:
        self._definition = definition
        self._loaded = loaded

    def encode(self, text: str) -> list[int]:
        return list(self._encoding(text).ids)

    def locate(self, text: str) -> list[tuple[int, tuple[int, int]]]:
        """Each id, with the characters that it came from."""
        encoding = self._encoding(text)
        return list(zip(encoding.ids, encoding.offsets, strict=True))

    def decode(self, ids: list[int]) -> str:
        return str(self._tokenizer().decode(ids, skip_special_tokens=False))

    def _encoding(self, text: str) -> Any:
        tokenizer = self._tokenizer()
        try:
            return tokenizer.encode(text, add_special_tokens=False)
        except Exception as error:  # it raises no narrower type
            raise ArgumentError(f"the tokenizer cannot encode {text[:40]!r}: {error}") from error

    def _tokenizer(self) -> Any:
        if self._loaded is None:
            import tokenizers

            self._loaded = tokenizers.Tokenizer.from_buffer(self._definition)
        return self._loaded
