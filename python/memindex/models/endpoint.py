"""A model behind an OpenAI-compatible endpoint."""

import logging
import os
import random
import threading
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from queue import SimpleQueue
from typing import Any
from urllib.parse import urlsplit

from memindex.base.addresses import Address
from memindex.base.arguments import whole_number
from memindex.errors import ArgumentError, Error
from memindex.models import replies, servers
from memindex.models.connection import Connection, Reply
from memindex.models.context import ContextCheck
from memindex.models.model import (
    Completion,
    ModelRequest,
    NextRequests,
    OutputGuard,
    Sampling,
    guarded,
)
from memindex.text import Tokenizer, repair

# These would break the budget, the records or the reading of replies.
_RESERVED = frozenset(
    "best_of echo max_completion_tokens max_tokens messages model n prompt seed stream "  # noqa: SIM905
    "temperature".split()
)

_SHORTEST_SECRET = 8
"""Local servers take keys such as `EMPTY`, and hiding those would damage ordinary text."""

_DAY = 86_400
_LONG_WAIT = 30
"""Seconds. A longer wait is announced, since it would look like a hang."""

_BUSY = (408, 409, 429, 502, 503, 504)
_OF_ONE_PROMPT = (200, 400, 413, 422, 500)
"""The statuses of errors that may spare other prompts."""
_MOST_FAILURES_IN_A_ROW = 10


class UnansweredError(Error):
    """The endpoint failed on some prompts, in a way that did not stop others from being asked."""

    def __init__(self, reason: str, prompts: int = 1) -> None:
        super().__init__(reason)
        self.prompts = prompts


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
        if not 0 < self.timeout <= _DAY:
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
    """Keeps `concurrency` requests under way."""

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
        self._key = _api_key(endpoint.key_variable, required=bool(endpoint.api_key_env))
        self._connection = Connection(endpoint.url, self._key, endpoint.timeout)
        self.name, self._endpoint, self._sampling = name, endpoint, sampling
        self._system, self._concurrency = system, concurrency
        self.chat = chat is not False
        self.revision = revision
        self.tokenizer: Tokenizer | None = None
        self._refused_parameters: set[str] = set()
        self._stopping = threading.Event()

        models = self._send("models", None, lambda reply: reply.status in _BUSY)
        if models.status in _BUSY:
            raise self._failure(models)
        server = self._server = servers.server_of(models.body)
        self._context = ContextCheck(self._prompt_tokens)
        self._may_add_template = not self.chat
        self._fields = servers.sampling_fields(server, sampling, endpoint.extra_body)
        self.settings: dict[str, Any] = {
            "endpoint": endpoint.url.rstrip("/"),
            "extra_body": dict(endpoint.extra_body),
            **servers.sampling_settings(server, self._fields),
        }

    def generate(self, take: NextRequests, guard: OutputGuard | None) -> Iterator[list[Completion]]:
        results: SimpleQueue[Completion | Exception] = SimpleQueue()
        under_way = in_a_row = 0
        unanswered: list[str] = []
        failure: Exception | None = None

        def work(request: ModelRequest) -> None:
            try:
                results.put(guarded(self._whole_answer(request), request.text, guard))
            except Exception as error:
                results.put(error)

        self._stopping.clear()
        try:
            while True:
                try:
                    for request in [] if failure else take(self._concurrency - under_way):
                        # A daemon, so that Ctrl-C does not wait for a slow endpoint.
                        threading.Thread(target=work, args=(request,), daemon=True).start()
                        under_way += 1
                except Error as error:
                    failure = error
                if not under_way:
                    break
                if failure:  # The answers under way are paid for, so only retries are given up.
                    self._stopping.set()
                result = results.get()
                under_way -= 1
                if isinstance(result, Completion):
                    in_a_row = 0
                    yield [result]
                elif isinstance(result, UnansweredError):
                    unanswered.append(str(result))
                    if (in_a_row := in_a_row + 1) == _MOST_FAILURES_IN_A_ROW:
                        reason = f"{result} (stopped after {in_a_row} errors in a row)"
                        failure = failure or UnansweredError(reason, len(unanswered))
                else:
                    failure = failure or result
        finally:
            self._stopping.set()
        if failure:
            raise failure
        if unanswered:
            raise UnansweredError(unanswered[0], len(unanswered))

    def _whole_answer(self, request: ModelRequest) -> Completion:
        """An answer to the prompt as it was sent, and not to a part of it."""
        request = request._replace(earlier=request.messages(self._system)[:-1])
        answer = self._ask(request, self._sampling.max_tokens)
        if self._may_add_template and servers.is_ollama(self._server, answer.served_by):
            # A letter alone is one token, after a start token and a space at most.
            if self._prompt_tokens(ModelRequest(0, 0, "a")) > 3:
                raise self._error(
                    "is Ollama, which puts the prompts of this model into its chat template: "
                    "leave out --no-chat, or use a model with no template"
                )
            self._may_add_template = False
        may_shorten = servers.may_shorten_prompts(self._server, answer.served_by)
        if may_shorten and not self._context.was_whole(request, answer):
            problem = (
                f"has too small a context for prompt {request.number} and its answer: raise it "
                "(Ollama's OLLAMA_CONTEXT_LENGTH, llama.cpp's --ctx-size), or lower --max-tokens"
            )
            raise UnansweredError(str(self._error(problem)))
        return answer

    def _prompt_tokens(self, request: ModelRequest) -> int:
        return self._ask(request, 1).prompt_tokens or 0

    def _ask(self, request: ModelRequest, max_tokens: int) -> Completion:
        def withheld(reply: Reply, error: dict[str, Any]) -> Completion | None:
            reason = self._clean(error["message"])
            return replies.withheld(request.number, reply.status, error, reason)

        def may_pass(reply: Reply) -> bool:
            if not (error := replies.error_of(reply)) or withheld(reply, error):
                return False
            return reply.status in (200, *_BUSY) or reply.status >= 500

        while True:
            parameters = self._parameters(request, max_tokens)
            reply = self._send(
                "chat/completions" if self.chat else "completions", parameters, may_pass
            )
            if not (error := replies.error_of(reply)):
                answer = replies.completion(request.number, reply.body, self.chat, self._clean)
            elif not (answer := withheld(reply, error)) and (
                name := self._droppable_parameter(reply.status, error, parameters)
            ):
                self._refused_parameters.add(name)
                continue
            if answer is None:
                raise self._failure(reply)
            if "top_k" in parameters and servers.ignores_top_k(answer.served_by):
                raise self._error("is Ollama or TGI, which ignore top-k here: leave out --top-k")
            return replace(answer, seeded="seed" in parameters)

    def _send(self, path: str, body: Any, may_pass: Callable[[Reply], bool]) -> Reply:
        """Sends again while there is no reply, or one with a fault that may pass."""
        reply: Reply | None
        for attempt in range(self._endpoint.retries + 1):
            wait = min(8, 2 ** min(attempt, 4) / 2) * random.uniform(0.75, 1)
            try:
                reply = self._connection.send(path, body)
            except OSError as error:
                reply, cause = None, getattr(error, "reason", error)
            else:
                if not may_pass(reply):
                    break
                if reply.retry_after is not None and reply.retry_after >= 0:
                    wait = reply.retry_after
            if attempt == self._endpoint.retries or not self._waited(wait):
                break
        if reply:
            return reply
        if isinstance(cause, TimeoutError):
            raise self._error(f"gave no answer within --timeout, {self._endpoint.timeout:g} s")
        raise self._error(f"cannot be reached: {cause}")

    def _waited(self, seconds: float) -> bool:
        """False if the run is stopping."""
        if seconds > _DAY:
            raise self._error(f"asks for a wait of {seconds:,.0f} s, which is over a day")
        if seconds > _LONG_WAIT:
            logging.getLogger(__name__).warning("Waiting %.0f s, as the endpoint asks.", seconds)
        return not self._stopping.wait(seconds)

    def _parameters(self, request: ModelRequest, max_tokens: int) -> dict[str, Any]:
        # Every server knows the older name, and some ignore the newer, which would void the budget.
        refused = self._refused_parameters
        limit = "max_completion_tokens" if "max_tokens" in refused else "max_tokens"
        parameters = {"model": self.name, limit: max_tokens, **self._fields}
        if "seed" not in refused:
            parameters["seed"] = request.seed
        if self.chat:
            return parameters | {"messages": request.messages(None)}
        return parameters | {"prompt": request.plain(None)}

    def _droppable_parameter(
        self, status: int, error: dict[str, Any], parameters: dict[str, Any]
    ) -> str | None:
        """A refused parameter that the experiment can do without. Sampling settings are not."""
        if status not in (400, 422):
            return None
        reason, name = error["message"], error.get("param")
        if "seed" in parameters and (name == "seed" or "seed" in reason):
            return "seed"
        renamed = name == "max_tokens" and error.get("code") == "unsupported_parameter"
        renamed |= "use 'max_completion_tokens'" in reason.lower()
        return "max_tokens" if renamed and self.chat and "max_tokens" in parameters else None

    def _failure(self, reply: Reply) -> Error:
        if not (error := replies.error_of(reply)):
            return self._error(f"gave a reply that is no completion: {reply.body}")
        what = (
            "gave a reply that is an error" if reply.status == 200 else f"answered {reply.status}"
        )
        failure = self._error(f"{what}: {error['message']}{self._advice(reply.status, error)}")
        return UnansweredError(str(failure)) if reply.status in _OF_ONE_PROMPT else failure

    def _advice(self, status: int, error: dict[str, Any]) -> str:
        if status == 401:
            if (variable := self._endpoint.key_variable) is None:
                return " (a key goes over plain HTTP only if --api-key-env names its variable)"
            return f" (the key is read from ${variable})"
        if status == 404:
            return " (check --model and --chat, and that the URL ends as the server's does, in /v1)"
        if error.get("param") in ("temperature", "top_k", "top_p"):
            return f" (see --{error['param'].replace('_', '-')})"
        return ""

    def _error(self, problem: str) -> Error:
        return Error(self._clean(f"{self._endpoint.url} {problem}")[:600])

    def _clean(self, text: str) -> str:
        """Text from the server, fit to be saved: whole characters, and never the key."""
        text = repair(text)
        return text.replace(self._key, "[API key]") if len(self._key) >= _SHORTEST_SECRET else text


def _api_key(variable: str | None, *, required: bool) -> str:
    key = os.environ.get(variable, "").strip() if variable else ""
    if required and not key:
        # Not quoted, in case it is the key itself.
        raise ArgumentError("--api-key-env names an environment variable that is not set")
    if not (key.isascii() and key.isprintable()):
        raise ArgumentError("the API key holds a line break or a character that is not ASCII")
    return key
