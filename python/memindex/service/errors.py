"""The errors of the service, and how any error crosses the wire."""

from typing import NamedTuple

from grpc import StatusCode

from memindex.errors import ArgumentError, CancelledError, DamagedIndexError, Error


class UnavailableError(Error):
    """The server, or some of its shards, cannot be reached now."""


class OverloadedError(Error):
    """The server holds as much work as it may."""


class AuthenticationError(Error):
    """The server did not accept the token."""


class IndexChangedError(Error):
    """The server's index is not the one that the caller relies on."""


class AnswerTooLargeError(ArgumentError):
    """The answer would pass a limit. A request with fewer queries may not."""


TOO_LARGE = ("memindex-error", "answer-too-large")
"""The trailer that tells `AnswerTooLargeError` from other invalid arguments."""

_CODES: dict[type[Error], StatusCode] = {
    ArgumentError: StatusCode.INVALID_ARGUMENT,
    AuthenticationError: StatusCode.UNAUTHENTICATED,
    CancelledError: StatusCode.DEADLINE_EXCEEDED,
    DamagedIndexError: StatusCode.DATA_LOSS,
    IndexChangedError: StatusCode.FAILED_PRECONDITION,
    OverloadedError: StatusCode.RESOURCE_EXHAUSTED,
    UnavailableError: StatusCode.UNAVAILABLE,
}
_TYPES = {code.value[0]: kind for kind, code in _CODES.items()} | {
    # A server that stops cancels the calls that outlast its grace.
    StatusCode.CANCELLED.value[0]: UnavailableError
}


class Failure(NamedTuple):
    """An error as plain data. An exception would keep its request alive through its traceback."""

    kind: type[Error]
    message: str

    @classmethod
    def of(cls, error: Error) -> "Failure":
        # A file name that is not Unicode cannot go on the wire as it is.
        return cls(type(error), str(error).encode(errors="backslashreplace").decode())

    @property
    def status(self) -> StatusCode:
        codes = (code for kind, code in _CODES.items() if issubclass(self.kind, kind))
        return next(codes, StatusCode.INTERNAL)


def error_of(code: int, message: str) -> Error:
    return _TYPES.get(code, Error)(message)
