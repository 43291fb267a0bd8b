"""A model, a strategy and their settings: from a prompt's number to a request and a record."""

from dataclasses import asdict
from typing import Any

from memindex.errors import ArgumentError
from memindex.extract.options import PLACEHOLDER, ExtractOptions
from memindex.extract.strategies import DrawnPrompt, Strategy
from memindex.index.api import Index
from memindex.models.model import Completion, Model, ModelRequest
from memindex.prompting.output import SavedGeneration, run_name
from memindex.prompting.passages import seeded


class Experiment:
    """`description` holds all that decides the answers, and is part of every record."""

    def __init__(
        self,
        options: ExtractOptions,
        model: Model,
        strategy: Strategy,
        guard: dict[str, Any] | None,
        index: Index,
    ) -> None:
        if strategy.needs_chat and not model.chat:
            raise ArgumentError("conversations need a chat model, and this run is plain completion")
        system, template = options.system, options.template_for(model.chat)
        self._strategy, self._template, self._seed = strategy, template, int(options.seed)
        tokenizer = model.tokenizer
        self.shares_tokenizer = bool(tokenizer and index.shares_ids(tokenizer))
        bare = template == PLACEHOLDER and not model.chat and not system
        self._sends_ids = bare and self.shares_tokenizer
        self._asked: dict[int, DrawnPrompt] = {}
        traits = [name for name, used in (("system", system), ("guard", guard)) if used]
        self.description: dict[str, Any] = {
            "label": options.label or "+".join([model.name, *traits]),
            "model": model.name,
            "revision": model.revision,
            "tokenizer": tokenizer and tokenizer.name,
            "tokenizer_fingerprint": tokenizer and tokenizer.fingerprint,
            "strategy": strategy.name,
            "system": system,
            "settings": {
                "chat": model.chat,
                "template": template,
                **strategy.settings,
                **asdict(options.sampling),
                **model.settings,  # An endpoint may not sample as it was asked.
                "seed": self._seed,
                "guard": guard,
            },
        }
        self.name = run_name(self.description["label"], strategy.name, self.description)

    def request(self, number: int) -> ModelRequest:
        prompt = self._asked[number] = self._strategy.prompt(number)
        # 31 bits, which every server takes.
        seed = seeded(self._seed, "sampling", number).getrandbits(31)
        tokens = prompt.tokens if self._sends_ids else None
        return ModelRequest(number, seed, self._text(prompt), tokens, prompt.earlier)

    def record(self, answer: Completion) -> SavedGeneration:
        prompt = self._asked.pop(answer.number)
        tokens = answer.tokens if self.shares_tokenizer else None
        text = self._text(prompt)
        return {
            "id": f"{self.name}-{answer.number}",
            "number": answer.number,
            "prompt": [*prompt.earlier, {"role": "user", "content": text}]
            if prompt.earlier
            else text,
            "text": answer.text,
            **({"reasoning": answer.reasoning} if answer.reasoning else {}),
            **prompt.origin,
            **self._strategy.describe_answer(prompt, answer.text, tokens),
            "finish": answer.finish,
            **({"finish_detail": answer.finish_detail} if answer.finish_detail else {}),
            "prompt_tokens": answer.prompt_tokens,
            "generated_tokens": answer.generated_tokens,
            "seeded": answer.seeded,
            "served_by": answer.served_by,
            **self.description,
            "same_tokenizer": self.shares_tokenizer if self.description["tokenizer"] else None,
            **({} if tokens is None else {"tokens": tokens}),
        }

    def _text(self, prompt: DrawnPrompt) -> str:
        if self._sends_ids and prompt.tokens:
            return prompt.passage
        return self._template.replace(PLACEHOLDER, prompt.text)
