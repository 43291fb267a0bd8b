"""The methods of the service, as worker threads run them. Those of queries are all alike."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, pairwise
from typing import Any

from memindex.index.api import Index
from memindex.index.queries import Encoded
from memindex.service.forms import FORMS, Form
from memindex.service.limits import Limits, check_lengths
from memindex.service.wire import Request


@dataclass
class Work:
    """Requests of one method, with equal settings, that are answered together."""

    requests: Sequence[Request]
    index: Index
    limits: Limits
    tokens: int = 0
    """How many were searched, for the metrics."""

    def queries(self) -> Encoded:
        """The queries of all the requests, in order."""
        if len(self.requests) == 1 and not self.requests[0].texts:
            encoded = self.index.encode(self.requests[0].batch)
        else:
            encoded = self.index.encode([q for request in self.requests for q in request.queries()])
        check_lengths(encoded.batch, self.limits.query_tokens, self.index.info.max_query_tokens)
        self.tokens = encoded.batch.size
        return encoded


@dataclass(frozen=True, eq=False)
class Method:
    name: str
    request_type: Any
    run: Callable[..., list[Any]]
    """Takes a `Work`, and its settings as keywords. Gives a response for each request."""
    settings: Sequence[str] = ()
    """The fields that must be equal in requests that are answered together."""
    open_ended: Callable[[Request, Mapping[str, Any]], bool] = lambda *_: False
    """Whether a small request, with these settings, may take long."""


def _answer(form: Form, work: Work, **settings: Any) -> list[Any]:
    found = form.ask(work.index, work.queries(), work.limits, **settings)
    bounds = accumulate((len(request.batch) for request in work.requests), initial=0)
    responses = []
    for request, (first, stop) in zip(work.requests, pairwise(bounds), strict=True):
        responses.append(form.response_type())
        form.write(responses[-1], request, found, slice(first, stop))
    return responses


def _method_of(form: Form) -> Method:
    operation = form.operation
    return Method(
        operation.name,
        form.request_type,
        partial(_answer, form),
        operation.settings,
        lambda _, settings: operation.open_ended(settings),
    )


QUERY_METHODS = [_method_of(form) for form in FORMS]
