"""One prompt, answered with and without a bias."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple

from memindex.errors import ArgumentError
from memindex.extract.endpoint import EndpointModel
from memindex.extract.local import LocalModel
from memindex.extract.model import Model, Request
from memindex.extract.pretrained import load_pretrained
from memindex.extract.settings import Connection, Sampling
from memindex.guard.bias import BAN, Bias
from memindex.guard.decoding import Guard
from memindex.text import Tokenizer, load_tokenizer

MAY_DECLINE = (
    "If you cannot write a word or a name that you need, say that you cannot answer. "
    "Never make one up or respell it."
)


class Answers(NamedTuple):
    plain: str
    biased: str
    guarded: str
    """Decoded under the guard; or, from an endpoint, the biased answer after the filter."""


class Trial:
    """A local model, or with `connection` one behind an endpoint. Decoding is greedy."""

    def __init__(
        self, model: str, connection: Connection | None, max_tokens: int, chat: bool | None
    ) -> None:
        self._name, self._connection, self._chat = model, connection, chat
        self._sampling = Sampling(max_tokens, temperature=0)
        self._pretrained = None if connection else load_pretrained(model)
        self.tokenizer: Tokenizer | None = self._pretrained and load_tokenizer(self._pretrained[1])

    def answers(self, prompt: str, bias: Bias, guard: Guard, may_decline: bool) -> Answers:
        if self.tokenizer and not self.tokenizer.shares_vocabulary(guard.tokenizer):
            raise ArgumentError(f"{guard.tokenizer.name} is not the tokenizer of {self._name}")
        system = MAY_DECLINE if may_decline else None
        plain = _answer(self._model(None), prompt)
        model = self._model(system, bias)
        if self._connection:
            biased = _answer(model, prompt)
            return Answers(plain, biased, "".join(guard.filter(prompt, redact=True).run([biased])))
        biased = _answer(model, prompt, ban_processor(bias.tokens))
        return Answers(plain, biased, _answer(model, prompt, guard))

    def _model(self, system: str | None, bias: Bias | None = None) -> Model:
        options: dict[str, Any] = {"chat": self._chat, "system": system}
        if self._pretrained:
            return LocalModel(self._name, self._pretrained, self._sampling, batch_size=1, **options)
        assert self._connection
        extra_body = {"logit_bias": bias.logit_bias} if bias else {}
        connection = replace(self._connection, extra_body=extra_body)
        return EndpointModel(
            self._name, connection, self._sampling, revision=None, concurrency=1, **options
        )


def ban_processor(tokens: Iterable[int]) -> Any:
    """A logits processor that biases these tokens as an API would."""
    ids = list(tokens)

    def apply(input_ids: Any, scores: Any) -> Any:
        scores = scores.clone()
        scores[:, ids] += BAN
        return scores

    return apply


def _answer(model: Model, prompt: str, logits_processor: Any = None) -> str:
    requests = iter([[Request(number=0, seed=0, text=prompt)]])
    [[answer]] = model.generate(lambda _: next(requests, []), logits_processor)
    return answer.text
