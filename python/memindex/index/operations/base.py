"""What the classes of query methods have in common."""

from collections.abc import Callable, Coroutine
from typing import TYPE_CHECKING, Any, Concatenate, Generic, ParamSpec, TypeVar, overload

from memindex._core import Batch
from memindex.index.backend import Backend, cancellation
from memindex.index.queries import Encoded, Queries, Query
from memindex.index.strings import Speller
from memindex.index.tracing import Words

P = ParamSpec("P")
T = TypeVar("T")

cancel = cancellation.get
"""Gives the last argument of every search."""


class Searchable:
    """What a query method may use. `Index` provides it."""

    backend: Backend
    _batch_of_ids: Callable[[Query], Batch]
    """The quick way for one query that is not text."""

    if TYPE_CHECKING:

        def _encode(self, queries: Queries) -> Encoded: ...

        def _checked(self, batch: Batch) -> Batch: ...

        def _speller(self) -> Speller: ...

        def _words(self) -> Words: ...


class Asynchronous:
    """Marks a class on which the query methods are coroutines."""


if TYPE_CHECKING:

    class query_method(Generic[P, T]):
        """Gives a method its plain type on `Index`, and a coroutine's type on `AsyncIndex`."""

        def __init__(self, method: Callable[Concatenate[Any, P], T]) -> None: ...

        @overload
        def __get__(
            self, index: Asynchronous, owner: type
        ) -> Callable[P, Coroutine[Any, Any, T]]: ...
        @overload
        def __get__(self, index: object, owner: type) -> Callable[P, T]: ...
        def __get__(self, index: object, owner: type) -> Any: ...

else:

    def query_method(method):
        return method
