"""The errors of the service, and how any error crosses the wire."""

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


def status_of(error: Error) -> StatusCode:
    codes = (code for kind, code in _CODES.items() if isinstance(error, kind))
    return next(codes, StatusCode.INTERNAL)


def error_of(code: int, message: str) -> Error:
    return _TYPES.get(code, Error)(message)
