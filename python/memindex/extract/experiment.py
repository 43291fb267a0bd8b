"""A model, a strategy and their settings: from a prompt's number to a request and a record."""

from dataclasses import asdict
from typing import Any

from memindex.extract.journal import Record, run_name
from memindex.extract.model import Answer, Model, Request
from memindex.extract.passages import seeded
from memindex.extract.settings import PLACEHOLDER, Sampling
from memindex.extract.strategies import Prompt, Strategy
from memindex.text import Tokenizer


class Experiment:
    """`description` holds all that decides the answers, and is part of every record."""

    def __init__(
        self,
        model: Model,
        strategy: Strategy,
        sampling: Sampling,
        *,
        label: str | None,
        system: str | None,
        template: str,
        seed: int,
        guard: dict[str, Any] | None,
        index_tokenizer: Tokenizer,
    ) -> None:
        self._strategy, self._template, self._seed = strategy, template, seed
        tokenizer = model.tokenizer
        self.shares_tokenizer = (
            tokenizer is not None
            and not index_tokenizer.fold
            and tokenizer.shares_vocabulary(index_tokenizer)
        )
        bare = template == PLACEHOLDER and not model.chat and not system
        self._sends_ids = bare and self.shares_tokenizer
        self._asked: dict[int, Prompt] = {}
        traits = ["system"] * bool(system) + ["guard"] * bool(guard)
        self.description: dict[str, Any] = {
            "label": label or "+".join([model.name, *traits]),
            "model": model.name,
            "revision": model.revision,
            "tokenizer": tokenizer and tokenizer.name,
            "tokenizer_fingerprint": tokenizer and tokenizer.fingerprint,
            "strategy": strategy.name,
            "system": system,
            "settings": {
                **model.settings,
                "chat": model.chat,
                "template": template,
                **strategy.settings,
                **asdict(sampling),
                "seed": seed,
                "guard": guard,
            },
        }
        self.name = run_name(self.description["label"], strategy.name, self.description)

    def request(self, number: int) -> Request:
        prompt = self._asked[number] = self._strategy.prompt(number)
        # 31 bits, which every server takes.
        seed = seeded(self._seed, "sampling", number).getrandbits(31)
        tokens = prompt.tokens if self._sends_ids else None
        return Request(number, seed, self._text(prompt), tokens)

    def record(self, answer: Answer) -> Record:
        prompt = self._asked.pop(answer.number)
        tokens = answer.tokens if self.shares_tokenizer else None
        return {
            "id": f"{self.name}-{answer.number}",
            "number": answer.number,
            "prompt": self._text(prompt),
            "text": answer.text,
            **({"reasoning": answer.reasoning} if answer.reasoning else {}),
            **prompt.origin,
            **self._strategy.judge(prompt, answer.text, tokens),
            "finish": answer.finish,
            "prompt_tokens": answer.prompt_tokens,
            "generated_tokens": answer.generated_tokens,
            "seeded": answer.seeded,
            "served_by": answer.served_by,
            **self.description,
            "same_tokenizer": self.shares_tokenizer if self.description["tokenizer"] else None,
            **({} if tokens is None else {"tokens": tokens}),
        }

    def _text(self, prompt: Prompt) -> str:
        if self._sends_ids and prompt.tokens:
            return prompt.passage
        return self._template.replace(PLACEHOLDER, prompt.text)
