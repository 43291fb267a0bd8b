"""The filter that a corpus goes past, made from the generations."""

from collections.abc import Iterable
from hashlib import sha256
from typing import Any, TypeAlias

import numpy as np

from memindex._core import Batch, __version__
from memindex._core import audit as loops
from memindex.audit.auditor import batches
from memindex.audit.evidence.exact import EDGE_TOKENS, all_forms
from memindex.audit.evidence.vocabulary import vocabulary_of
from memindex.audit.generations import Generation
from memindex.audit.settings import AuditSettings
from memindex.audit.stretches.collecting import StretchCollector
from memindex.base.arrays import Ints, Tokens
from memindex.index.spellings import with_plain_line_ends
from memindex.onepass import Corpus

_Packed: TypeAlias = tuple[Tokens, Ints]

# Bytes of memory that the filter needs, besides the tokens themselves.
_PER_TOKEN = 5
_PER_TOKEN_FOR_NEAR = 24
_PER_TOKEN_IF_SHORT = 400


class StretchFilter:
    """Holds every form of the generations that the audit may search for."""

    def __init__(
        self, generations: Iterable[Generation], corpus: Corpus, settings: AuditSettings
    ) -> None:
        self._tokenizer, self._settings, budget = corpus.tokenizer, settings, corpus.budget
        self._short_below = settings.min_length + 2 * EDGE_TOKENS
        self._forms: list[_Packed] = []
        self._openings: list[_Packed] = []
        self.has_bare_ids = False
        """Whether some generation has ids and no text."""
        needed = 0
        for batch in batches(generations):
            self.has_bare_ids |= any(not isinstance(g.content, str) for g in batch)
            sizes = self._add(
                [f for g in batch for f in all_forms(g, self._tokenizer)], budget.threads
            )
            needed += int(sizes.sum()) * (_PER_TOKEN + _PER_TOKEN_FOR_NEAR * (not settings.exact))
            needed += int(sizes[sizes < self._short_below].sum()) * _PER_TOKEN_IF_SHORT
        budget.require(needed, "holding these generations for one pass")
        kept = settings.min_length, settings.exact, settings.places_for_near, settings.max_documents
        hashed = sha256(repr((__version__, kept)).encode())
        for tokens, offsets in self._forms + self._openings:
            hashed.update(tokens.data)
            hashed.update(offsets.data)
        self.stamp = hashed.hexdigest()
        self._compile(budget.threads)

    def _add(self, forms: list[str | Tokens], threads: int) -> Ints:
        """Gives their sizes. The spellings of a text are those of `index.spellings`."""

        def encoded(texts: list[str]) -> _Packed:
            own = self._tokenizer
            return own.encode_batch(texts, threads) if own and texts else _packed(Batch(()))

        texts = [form for form in forms if isinstance(form, str)]
        texts += [with_plain_line_ends(text) for text in texts if "\r" in text]
        plain = encoded(texts)
        ids = _packed(Batch([form for form in forms if not isinstance(form, str)]))
        self._forms += plain, ids
        # A space before a text changes only its first tokens, so the others are not held twice.
        tokens, offsets = spaced = encoded([f" {text}" for text in texts])
        same = np.maximum(loops.common_ends(spaced, plain) - self._settings.min_length, 0)
        self._openings.append(_packed(loops.gather(tokens, offsets[:-1], offsets[1:] - same)))
        return np.concatenate((np.diff(plain[1]), np.diff(ids[1])))

    def _compile(self, threads: int) -> None:
        lengths, near = (self._settings.min_length, self._short_below), not self._settings.exact
        vocabulary = vocabulary_of(self._tokenizer)
        self._native = loops.CopyFilter(
            vocabulary, self._forms, self._openings, lengths, near, threads
        )

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_native"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._compile(1)

    def collector(self, threads: int) -> StretchCollector:
        return StretchCollector(self._native, self._settings, threads)


def _packed(batch: Batch) -> _Packed:
    return np.array(batch.tokens), batch.offsets
