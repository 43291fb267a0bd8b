"""What an `Index` needs from wherever the shards are: this process, a server or many servers."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, NoReturn, Protocol, TypeAlias, TypeVar, TypeVarTuple

from memindex._core import Batch, Cancellation, Searcher
from memindex.base.arrays import Ints, Tokens
from memindex.errors import Error
from memindex.index.results import DocumentRecord, Info, Label

Sought = TypeVar("Sought")
SearchSettings = TypeVarTuple("SearchSettings")
Found = TypeVar("Found")

NO_LIMIT = 2**63 - 1

cancellation: ContextVar[Cancellation | None] = ContextVar("cancellation", default=None)
"""What stops the searches of this thread or task."""


@contextmanager
def cancelled_by(cancel: Cancellation | None) -> Iterator[None]:
    """Queries inside the block raise `CancelledError` once `cancel` is cancelled."""
    previous = cancellation.set(cancel)
    try:
        yield
    finally:
        cancellation.reset(previous)


@dataclass(frozen=True, eq=False, slots=True)
class Operation(Generic[Sought, *SearchSettings, Found]):
    """One kind of search, described well enough for every backend and the server to run it.

    Its type arguments are what it looks for, the types of its settings, and its answer.
    """

    name: str
    """The method of the gRPC service. Its messages are `{name}Request` and `{name}Response`."""
    method: str
    """The method of `Index` that the server calls, with the request's fields as keywords."""
    search: Callable[[Searcher, Sought, *SearchSettings, Cancellation | None], Found]
    """The binding that searches the shards of one process."""
    combine: Callable[[list[Found], *SearchSettings], Found]
    """Makes one answer from those of consecutive groups of shards."""
    settings: tuple[str, ...] = ()
    """The fields of the request that hold the settings, in the order that `search` takes them."""
    columns: tuple[str, ...] = ()
    """The fields of the response that hold the arrays of the answer.

    They have a row for each query, unless a column `query` says whose each row is.
    """
    open_ended: Callable[[Mapping[str, Any]], bool] = lambda _: False
    """Whether a small request with these fields may take long, depending on the corpus."""


AnyOperation: TypeAlias = Operation[Any, *tuple[Any, ...], Any]


class Searches(dict[Any, Any]):
    """A backend's function for each operation. It takes queries, settings and a cancellation.

    A local one is the binding itself, since one Python call between would cost a short query 15%.
    """

    def __missing__(self, _: object) -> NoReturn:
        raise Error("this index is closed")

    if TYPE_CHECKING:

        def __getitem__(
            self, operation: Operation[Sought, *SearchSettings, Found]
        ) -> Callable[[Sought, *SearchSettings, Cancellation | None], Found]: ...


class Backend(Protocol):
    """Searches whole batches, with arguments that are already checked. Safe across threads."""

    searches: Searches

    @property
    def info(self) -> Info: ...

    def stored_tokenizer(self) -> bytes | None:
        """What `Tokenizer.from_bytes` reads, or None for an index of bare ids."""

    def document(self, number: int) -> DocumentRecord: ...

    def document_labels(self, numbers: Sequence[int]) -> list[Label]: ...

    def document_tokens(self, number: int, start: int, stop: int) -> Tokens:
        """A slice of a document, cut short at its end."""

    def read(self, documents: Ints, starts: Ints, stops: Ints) -> Batch:
        """Many slices at once."""

    def close(self) -> None: ...
