"""Generations given as ids. Another tokenizer's would match nothing, and pass for a clean model."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from memindex._core import Batch
from memindex.audit.generations.parts import AmbiguousError, Part, UnreadableError
from memindex.base.arrays import Tokens
from memindex.errors import ArgumentError, Error
from memindex.index.api import Index

if TYPE_CHECKING:
    from memindex.text import Tokenizer

SAME_AS_INDEX = "index"

_SAMPLE = 1 << 14
"""The ids of one file and one model that are tested."""


def declared_tokenizer(index: Index, name: str | None) -> "Tokenizer | None":
    """The tokenizer that the ids must bear out, if there is one to test them with."""
    from memindex.text import load_tokenizer

    if name in (None, SAME_AS_INDEX, index.info.tokenizer):
        return index.tokenizer and index.tokenizer.unfolded()
    tokenizer = load_tokenizer(str(name))
    if (shared := index.shares_ids(tokenizer, folded_ok=True)) is None:
        raise ArgumentError(
            f"the index has no tokenizer, and too few ids to compare with {name}: if they are "
            f"that tokenizer's, say so with --tokenizer {SAME_AS_INDEX}"
        )
    if not shared:
        raise ArgumentError(
            f"the ids of {name} are not those of the index's tokenizer, and would match nothing: "
            "save the generations as text"
        )
    return tokenizer


class IdChecker:
    """For one file. Accepts ids that are said to be the index's, and that bear that out."""

    def __init__(self, index: Index, tokenizer: "Tokenizer | None", is_declared: bool) -> None:
        self._index, self._tokenizer, self._is_declared = index, tokenizer, is_declared
        self._samples: dict[str, list[Tokens]] = {}
        """For each model, ids that are yet to be tested."""
        self._sizes: dict[str, int] = {}
        self._prompts_fit: dict[str, bool] = {}

    @property
    def is_undecided(self) -> bool:
        return bool(self._samples)

    def content(self, ids: Any, record: Mapping[str, Any]) -> Tokens:
        """The ids of a generation that has no text."""
        info = self._index.info
        fingerprint, name = record.get("tokenizer_fingerprint"), record.get("tokenizer")
        is_proven = bool(fingerprint) and fingerprint in (
            info.tokenizer_fingerprint,
            self._tokenizer and self._tokenizer.fingerprint,
        )
        is_named = not fingerprint and name and name == info.tokenizer
        if not (is_proven or is_named or self._is_declared):
            raise AmbiguousError(
                "it has ids that are not known to be the index's, and any others would score 0%. "
                f"If they are the index's, pass --tokenizer {SAME_AS_INDEX}; if not, save the "
                "generations as text"
            )
        if (tokens := _as_tokens(ids)) is None:
            raise UnreadableError("its ids are not all whole numbers from 0 up")
        if self._tokenizer is None:
            return tokens
        if (largest := int(np.max(tokens, initial=0))) >= self._tokenizer.vocab_size:
            raise AmbiguousError(
                f"it has id {largest}, and the index's tokenizer, {self._tokenizer.name}, has "
                f"only {self._tokenizer.vocab_size:,}: save the generations as text"
            )
        model = _model_of(record)
        if not is_proven and (size := self._sizes.get(model, 0)) < _SAMPLE:
            self._samples.setdefault(model, []).append(tokens)
            self._sizes[model] = size + len(tokens)
            if size + len(tokens) >= _SAMPLE:
                self._test(model)
        return tokens

    def finish(self) -> None:
        """Test the ids of models that gave less than a full sample."""
        for model in list(self._samples):
            self._test(model)

    def beside_text(self, ids: Any) -> Tokens | None:
        """Ids that were saved with their text, if they could be the index's."""
        tokens = _as_tokens(ids)
        if tokens is None or self._tokenizer is None:
            return tokens
        return tokens if np.max(tokens, initial=0) < self._tokenizer.vocab_size else None

    def prompt(self, part: Part, record: Mapping[str, Any]) -> Tokens | None:
        """A prompt of ids. None if they are another tokenizer's: the prompt is then not known."""
        tokens, tokenizer = self.beside_text(part.prompt), self._tokenizer
        if tokens is None or tokenizer is None:
            return tokens
        if (model := _model_of(record)) not in self._prompts_fit:
            ids = None if part.ids is None else self.beside_text(part.ids)
            if part.text and ids is not None:
                fits = part.text.strip()[:50] in tokenizer.decode(ids)
            else:
                fits = part.text is None or tokenizer.reproduces([tokens]) is not False
            self._prompts_fit[model] = fits
        return tokens if self._prompts_fit[model] else None

    def _test(self, model: str) -> None:
        runs = self._samples.pop(model)
        if self._tokenizer and self._tokenizer.reproduces(runs) is False:
            raise WrongTokenizerError(
                f"its ids do not bear out {self._tokenizer.name}: decoded and encoded again, they "
                "come back as other ids. Save the generations as text"
            )


class WrongTokenizerError(Exception):
    """The ids of a file, some of which have been scored, are not what they are said to be."""


def _model_of(record: Mapping[str, Any]) -> str:
    return str(record.get("tokenizer") or record.get("model"))


def _as_tokens(ids: Any) -> Tokens | None:
    try:
        return Batch([ids]).tokens
    except Error:
        return None
