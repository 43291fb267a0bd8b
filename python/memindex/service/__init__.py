"""An index behind gRPC: the server, its clients, and a front for many servers.

`memindex.open("grpc://host:port")` is the blocking client. This package adds the `Verify` stream
and the asyncio client.
"""

from memindex.service.client.aio import AsyncIndex, open_async
from memindex.service.client.stream import Verdict, VerifiedSpan, verify
from memindex.service.errors import (
    AuthenticationError,
    IndexChangedError,
    OverloadedError,
    UnavailableError,
)

__all__ = [
    "AsyncIndex",
    "AuthenticationError",
    "IndexChangedError",
    "OverloadedError",
    "UnavailableError",
    "Verdict",
    "VerifiedSpan",
    "open_async",
    "verify",
]
