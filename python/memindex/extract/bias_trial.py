"""One prompt, answered with and without a bias."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple

from memindex.errors import ArgumentError
from memindex.guard.bias import BAN, Bias
from memindex.guard.decoding import Guard
from memindex.models.endpoint import Endpoint, EndpointModel
from memindex.models.local import LocalModel
from memindex.models.model import Model, ModelRequest, OutputGuard, Sampling
from memindex.models.pretrained import load_pretrained
from memindex.text import Tokenizer, load_tokenizer

MAY_DECLINE = (
    "If you cannot write a word or a name that you need, say that you cannot answer. "
    "Never make one up or respell it."
)


class TrialAnswers(NamedTuple):
    plain: str
    biased: str
    guarded: str
    """Declined where it has a term. From an endpoint, that is done to the biased answer."""


class BiasTrial:
    """A local model, or one behind an endpoint. Decoding is greedy."""

    def __init__(
        self, model: str, endpoint: Endpoint | None, max_tokens: int, chat: bool | None
    ) -> None:
        self._name, self._endpoint, self._chat = model, endpoint, chat
        self._sampling = Sampling(max_tokens, temperature=0)
        self._pretrained = None if endpoint else load_pretrained(model)
        self.tokenizer: Tokenizer | None = self._pretrained and load_tokenizer(self._pretrained[1])

    def answers(self, prompt: str, bias: Bias, guard: Guard, may_decline: bool) -> TrialAnswers:
        if self.tokenizer and not self.tokenizer.shares_vocabulary(guard.tokenizer):
            raise ArgumentError(f"{guard.tokenizer.name} is not the tokenizer of {self._name}")
        system = MAY_DECLINE if may_decline else None
        plain = _answer(self._model(None), prompt)
        model = self._model(system, bias)
        if self._endpoint:
            biased = _answer(model, prompt)
            return TrialAnswers(plain, biased, guard.decline(biased, prompt))
        biased = _answer(model, prompt, Unchecked(ban_processor(bias.tokens)))
        return TrialAnswers(plain, biased, _answer(model, prompt, guard))

    def _model(self, system: str | None, bias: Bias | None = None) -> Model:
        options: dict[str, Any] = {"chat": self._chat, "system": system}
        if self._pretrained:
            return LocalModel(self._name, self._pretrained, self._sampling, batch_size=1, **options)
        assert self._endpoint
        extra_body = {"logit_bias": bias.logit_bias} if bias else {}
        endpoint = replace(self._endpoint, extra_body=extra_body)
        return EndpointModel(
            self._name, endpoint, self._sampling, revision=None, concurrency=1, **options
        )


class Unchecked(NamedTuple):
    """A plain logits processor in the place of a guard."""

    process: Any

    def processor(self, prompt_length: int, *, terms: bool) -> Any:
        return self.process

    def decline(self, text: str, prompt: str) -> str:
        return text


def ban_processor(tokens: Iterable[int]) -> Any:
    """A logits processor that biases these tokens as an API would."""
    ids = list(tokens)

    def apply(input_ids: Any, scores: Any) -> Any:
        scores = scores.clone()
        scores[:, ids] += BAN
        return scores

    return apply


def _answer(model: Model, prompt: str, guard: OutputGuard | None = None) -> str:
    requests = iter([[ModelRequest(number=0, seed=0, text=prompt)]])
    [[answer]] = model.generate(lambda _: next(requests, []), guard)
    return answer.text
