"""The methods of the service, as worker threads run them. Those of queries are all alike."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, pairwise
from typing import Any

from memindex._core import Batch
from memindex.index.api import Index
from memindex.index.queries import Encoded
from memindex.service import index_pb2 as pb
from memindex.service import search
from memindex.service.forms import FORMS, AnswerForm
from memindex.service.limits import Limits, check_lengths
from memindex.service.wire import DecodedRequest

_SHORT_STRING = 3


@dataclass
class Work:
    """Requests of one method, with equal settings, that are answered together."""

    requests: Sequence[DecodedRequest]
    index: Index
    limits: Limits
    tokens: int = 0
    """How many were searched, for the metrics."""

    def encoded(self) -> Encoded:
        """The queries of all the requests, in order, with text tokenized."""
        if len(self.requests) == 1 and not self.requests[0].texts:
            encoded = self.index.encode(self.requests[0].batch)
        else:
            encoded = self.index.encode(self._queries())
        self.count(encoded.batch)
        return encoded

    def ids_and_strings(self) -> Encoded | list[Any]:
        """The same, with text left as it is."""
        if not any(request.texts for request in self.requests):
            return self.encoded()
        for request in self.requests:
            self.count(request.batch)
        return self._queries()

    def _queries(self) -> list[Any]:
        return [query for request in self.requests for query in request.queries()]

    def count(self, batch: Batch) -> None:
        """Add queries to the metrics, unless one is too long."""
        check_lengths(batch, self.limits.query_tokens, self.index.info.max_query_tokens)
        self.tokens += batch.size


@dataclass(frozen=True, eq=False)
class Method:
    name: str
    request_type: Any
    run: Callable[..., list[Any]]
    """Takes a `Work`, and its settings as keywords. Gives a response for each request."""
    settings: Sequence[str] = ()
    """The fields that must be equal in requests that are answered together."""
    open_ended: Callable[[DecodedRequest, Mapping[str, Any]], bool] = lambda *_: False
    """Whether a small request, with these settings, may take long."""

    def settings_of(self, request: DecodedRequest) -> dict[str, Any]:
        """Those that the request gives. `Index` has the defaults of the others."""
        given = {}
        for field, value in request.fields.ListFields():
            if field.name == "strings":
                given.update({option.name: True for option, _ in value.ListFields()})
            elif field.name in self.settings:
                given[field.name] = value
        return given


def _answer(form: AnswerForm, work: Work, **settings: Any) -> list[Any]:
    queries = work.ids_and_strings() if form.takes_strings else work.encoded()
    found = form.ask(work.index, queries, work.limits, **settings)
    bounds = accumulate((len(request.batch) for request in work.requests), initial=0)
    responses = []
    for request, (first, stop) in zip(work.requests, pairwise(bounds), strict=True):
        responses.append(form.response_type())
        form.write(responses[-1], request, found, slice(first, stop))
    return responses


def _is_open_ended(form: AnswerForm, request: DecodedRequest, settings: Mapping[str, Any]) -> bool:
    # Much of the vocabulary holds a short string, and `words` looks at what is beside each place.
    is_slow = form.takes_strings and any(
        len(text) <= _SHORT_STRING or settings.get("words") for _, text in request.texts
    )
    return is_slow or form.operation.open_ended(settings)


def _method_of(form: AnswerForm) -> Method:
    name, settings = form.operation.name, form.operation.settings + form.other_settings
    return Method(
        name, form.request_type, partial(_answer, form), settings, partial(_is_open_ended, form)
    )


def _search(work: Work, **options: Any) -> list[pb.SearchResponse]:
    (request,) = work.requests  # open-ended requests are never joined
    work.count(request.batch)
    return [search.answer(work.index, request, options, work.limits)]


QUERY_METHODS = [
    *map(_method_of, FORMS),
    Method("Search", pb.SearchRequest, _search, open_ended=lambda *_: True),
]
