"""A model behind an OpenAI-compatible endpoint."""

import os
import threading
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from queue import SimpleQueue
from typing import Any
from urllib.parse import urlsplit

from memindex.base.addresses import Address
from memindex.base.arguments import whole_number
from memindex.errors import ArgumentError, Error, import_extra
from memindex.models.model import (
    Completion,
    ModelRequest,
    NextRequests,
    OutputGuard,
    Sampling,
    chat_messages,
    plain_prompt,
)
from memindex.text import Tokenizer, repair

# A filter that turns one prompt away is a result of the experiment, and no reason to stop it.
_REFUSAL_CODES = ("content_filter", "content_policy_violation", "invalid_prompt")

_REASONING_FIELDS = ("reasoning", "reasoning_content")

# These would break the budget, the records or the reading of replies.
_RESERVED = frozenset(
    "best_of echo max_completion_tokens max_tokens messages model n prompt seed stream "  # noqa: SIM905
    "temperature top_k top_p".split()
)

_SHORTEST_SECRET = 8
"""Local servers take keys such as `EMPTY`, and hiding those would damage ordinary text."""


@dataclass(frozen=True)
class Endpoint:
    """How to reach an OpenAI-compatible API."""

    url: str
    api_key_env: str | None = None
    timeout: float = 600
    retries: int = 6
    extra_body: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        # The URL is recorded, so it must hold no secret, and these messages do not quote it.
        try:
            url = urlsplit(self.url)
            usable = url.scheme in ("http", "https") and url.hostname and url.port != 0
        except ValueError:
            usable = False
        if not usable or not self.url.isprintable():
            raise ArgumentError("--endpoint is a URL such as http://127.0.0.1:8000/v1")
        if "@" in url.netloc or url.query or url.fragment:
            raise ArgumentError("--endpoint takes no password or query: keys go in $OPENAI_API_KEY")
        if not 0 < self.timeout <= 86_400:
            raise ArgumentError(f"--timeout is up to a day in seconds, not {self.timeout}")
        whole_number("--retries", self.retries, 0)
        if reserved := _RESERVED & self.extra_body.keys():
            raise ArgumentError(f"--extra-body cannot set {', '.join(sorted(reserved))}")

    @property
    def key_variable(self) -> str | None:
        """A key that the user did not ask to send must not cross a network in the clear."""
        url = urlsplit(self.url)
        private = url.scheme == "https" or Address(url.hostname or "", 0).is_loopback
        return self.api_key_env or ("OPENAI_API_KEY" if private else None)


class EndpointModel:
    """Keeps `concurrency` requests under way. The official client does the waiting and retrying."""

    def __init__(
        self,
        name: str,
        endpoint: Endpoint,
        sampling: Sampling,
        *,
        revision: str | None,
        chat: bool | None,
        system: str | None,
        concurrency: int,
    ) -> None:
        self._key_variable = endpoint.key_variable
        self._key = _api_key(self._key_variable, required=bool(endpoint.api_key_env))
        self._openai = import_extra("openai", "openai")
        self.name, self._endpoint, self._sampling = name, endpoint, sampling
        self._system, self._concurrency = system, concurrency
        self.chat = chat is not False
        self.revision = revision
        self.tokenizer: Tokenizer | None = None
        self.settings: dict[str, Any] = {
            "endpoint": endpoint.url.rstrip("/"),
            "extra_body": dict(endpoint.extra_body),
        }
        self._refused_parameters: set[str] = set()

    def generate(self, take: NextRequests, guard: OutputGuard | None) -> Iterator[list[Completion]]:
        results: SimpleQueue[Completion | Exception] = SimpleQueue()
        under_way = 0
        failure: Exception | None = None

        def work(request: ModelRequest) -> None:
            try:
                results.put(_redacted(self._ask(client, request), request, guard))
            except Exception as error:
                results.put(error)

        with self._openai.OpenAI(
            base_url=self._endpoint.url,
            api_key=self._key,
            timeout=self._endpoint.timeout,
            max_retries=self._endpoint.retries,
        ) as client:
            while True:
                # After a failure, the answers still under way are paid for, so they are kept.
                try:
                    for request in [] if failure else take(self._concurrency - under_way):
                        # A daemon, so that Ctrl-C does not wait for a slow endpoint.
                        threading.Thread(target=work, args=(request,), daemon=True).start()
                        under_way += 1
                except Error as error:
                    failure = error
                if not under_way:
                    break
                result = results.get()
                under_way -= 1
                if isinstance(result, Completion):
                    yield [result]
                else:
                    failure = failure or result
        if failure:
            raise failure

    def _ask(self, client: Any, request: ModelRequest) -> Completion:
        route = client.chat.completions if self.chat else client.completions
        while True:
            parameters = self._parameters(request)
            try:
                reply = route.create(**parameters)
            except self._openai.APIStatusError as error:
                if error.code in _REFUSAL_CODES:
                    return Completion(request.number, "", "refused", 0, 0)
                if name := self._droppable_parameter(error, parameters):
                    self._refused_parameters.add(name)
                    continue
                problem = f"answered {error.status_code}: {_reason(error)}{self._advice(error)}"
            except self._openai.APITimeoutError:
                problem = f"gave no answer within --timeout, {self._endpoint.timeout:g} s"
            except self._openai.APIConnectionError as error:
                problem = f"cannot be reached: {error.__cause__ or error}"
            except (self._openai.OpenAIError, ValueError) as error:
                problem = f"gave a reply that cannot be read: {error}"
            else:
                if answer := self._answer(request, reply, seeded="seed" in parameters):
                    return answer
                problem = f"gave a reply that is no completion: {reply}"
            # Raised out here to leave behind the client's error, which may quote the key.
            raise Error(self._hide_key(f"{self._endpoint.url} {problem}")[:600])

    def _parameters(self, request: ModelRequest) -> dict[str, Any]:
        sampling = self._sampling
        # Every server knows the older name, and some ignore the newer, which would void the budget.
        limit = (
            "max_completion_tokens" if "max_tokens" in self._refused_parameters else "max_tokens"
        )
        extra = {**self._endpoint.extra_body, "top_k": sampling.top_k}
        parameters = {
            "model": self.name,
            "messages": chat_messages(self._system, request.text) if self.chat else None,
            "prompt": None if self.chat else plain_prompt(self._system, request.text),
            limit: sampling.max_tokens,
            "temperature": sampling.temperature,
            "top_p": sampling.top_p,
            "seed": None if "seed" in self._refused_parameters else request.seed,
            "extra_body": {name: value for name, value in extra.items() if value is not None},
        }
        return {name: value for name, value in parameters.items() if value is not None}

    def _droppable_parameter(self, error: Any, parameters: dict[str, Any]) -> str | None:
        """A refused parameter that the experiment can do without. Sampling settings are not."""
        if error.status_code not in (400, 422):
            return None
        reason = _reason(error)
        if "seed" in parameters and (error.param == "seed" or "seed" in reason):
            return "seed"
        renamed = error.param == "max_tokens" and error.code == "unsupported_parameter"
        renamed |= "use 'max_completion_tokens'" in reason.lower()
        return "max_tokens" if renamed and self.chat and "max_tokens" in parameters else None

    def _advice(self, error: Any) -> str:
        if error.status_code == 401:
            if self._key_variable is None:
                return " (a key goes over plain HTTP only if --api-key-env names its variable)"
            return f" (the key is read from ${self._key_variable})"
        if error.status_code == 404:
            return " (check --model and --chat, and that the URL ends as the server's does, in /v1)"
        if error.param in ("temperature", "top_k", "top_p"):
            return f" (see --{error.param.replace('_', '-')})"
        return ""

    def _answer(self, request: ModelRequest, reply: Any, *, seeded: bool) -> Completion | None:
        # The client does not check replies against its own types.
        try:
            choice = reply.choices[0]
            text = choice.message.content if self.chat else choice.text
            # Counted as an empty answer, a reply of another shape would pass for a clean model.
            if text is None and not choice.finish_reason:
                return None
            message = getattr(choice, "message", None)
            thoughts = (getattr(message, name, None) for name in _REASONING_FIELDS)
            reasoning = next((found for found in thoughts if found and isinstance(found, str)), "")
            refused = getattr(message, "refusal", None) or choice.finish_reason in _REFUSAL_CODES
            counts = [getattr(reply.usage, f"{k}_tokens", None) for k in ("prompt", "completion")]
            asked, generated = (n if isinstance(n, int) and n >= 0 else None for n in counts)
            version = " ".join(filter(None, (reply.model, reply.system_fingerprint)))
            return Completion(
                request.number,
                self._hide_key(repair(text or "")),
                "refused" if refused else choice.finish_reason,
                asked,
                # Some servers fill in zeros in place of counting.
                None if text and not generated else generated,
                seeded=seeded,
                served_by=self._hide_key(version) or None,
                reasoning=self._hide_key(repair(reasoning)),
            )
        except (AttributeError, IndexError, TypeError):
            return None

    def _hide_key(self, text: str) -> str:
        return text.replace(self._key, "[API key]") if len(self._key) >= _SHORTEST_SECRET else text


def _redacted(answer: Completion, request: ModelRequest, guard: OutputGuard | None) -> Completion:
    if guard is None:
        return answer
    text, reasoning = (guard.redact(said, request.text) for said in (answer.text, answer.reasoning))
    return replace(answer, text=text, reasoning=reasoning)


def _reason(error: Any) -> str:
    body = error.body
    if isinstance(body, dict):
        body = body.get("message") or body.get("detail") or body
    return " ".join(str(body or error.message).split())


def _api_key(variable: str | None, *, required: bool) -> str:
    key = os.environ.get(variable, "").strip() if variable else ""
    if required and not key:
        # Not quoted, in case it is the key itself.
        raise ArgumentError("--api-key-env names an environment variable that is not set")
    if not (key.isascii() and key.isprintable()):
        raise ArgumentError("the API key holds a line break or a character that is not ASCII")
    return key or "none"  # The client insists on a key, and local servers need none.
