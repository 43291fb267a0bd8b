"""Who may call. The index gives out corpus text, so it is closed unless the operator opens it."""

import ssl
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import grpc

from memindex.base.access_tokens import same_token
from memindex.base.addresses import Address
from memindex.errors import ArgumentError
from memindex.service.credentials import read_pem

_HEALTH = "/grpc.health.v1.Health/"
_SHORTEST_TOKEN = 16


@dataclass(frozen=True)
class Tls:
    """PEM data. With `client_ca`, clients must show a certificate that it signed."""

    certificate: bytes
    key: bytes = field(repr=False)
    client_ca: bytes | None = None

    @classmethod
    def read(cls, certificate: Path, key: Path, client_ca: Path | None) -> "Tls":
        tls = cls(read_pem(certificate), read_pem(key), read_pem(client_ca) if client_ca else None)
        try:
            # gRPC would say only that it failed to bind.
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(certificate, key, password="")
        except ssl.SSLError as error:
            raise ArgumentError(
                f"{certificate} and {key} are not a certificate and its unencrypted key"
            ) from error
        return tls

    def credentials(self) -> grpc.ServerCredentials:
        pairs = [(self.key, self.certificate)]
        return grpc.ssl_server_credentials(pairs, self.client_ca, self.client_ca is not None)


@dataclass(frozen=True)
class Access:
    token: str | None = field(default=None, repr=False)
    tls: Tls | None = None
    waive_token: bool = False
    waive_tls: bool = False

    @property
    def needs_own_token(self) -> bool:
        """Other users of the machine can reach a loopback address too."""
        return self.token is None and not self.waive_token

    def check(self, address: Address) -> None:
        if self.token is not None and len(self.token) < _SHORTEST_TOKEN:
            raise ArgumentError(
                f"a token of under {_SHORTEST_TOKEN} characters can be guessed: "
                "make one with `openssl rand -hex 32`"
            )
        missing = []
        if self.needs_own_token:  # which other machines could not find
            missing.append("a token (--token-file or $MEMINDEX_TOKEN; --no-auth waives it)")
        if self.tls is None and not self.waive_tls:
            missing.append("TLS (--tls-cert and --tls-key; --no-tls waives it)")
        if missing and not address.is_loopback:
            raise ArgumentError(
                f"other machines can reach {address}, and the index gives out corpus text, "
                f"so this needs {' and '.join(missing)}"
            )


class TokenCheck(grpc.aio.ServerInterceptor):
    """Refuses every call but a health check, before its message is read, without the token."""

    def __init__(self, token: str, on_refusal: Callable[[], None]) -> None:
        self._token = token
        self._on_refusal = on_refusal
        self._refusal: Any = grpc.stream_stream_rpc_method_handler(self._refuse)

    async def intercept_service(
        self,
        continuation: Callable[[grpc.HandlerCallDetails], Awaitable[Any]],
        handler_call_details: grpc.HandlerCallDetails,
    ) -> Any:
        metadata = dict(handler_call_details.invocation_metadata or ())
        scheme, _, token = str(metadata.get("authorization", "")).partition(" ")
        accepted = same_token(token, self._token) and scheme.lower() == "bearer"
        if accepted or handler_call_details.method.startswith(_HEALTH):
            return await continuation(handler_call_details)
        return self._refusal

    async def _refuse(self, _: object, context: Any) -> None:
        self._on_refusal()
        await context.abort(
            grpc.StatusCode.UNAUTHENTICATED,
            "the token is missing or wrong: set $MEMINDEX_TOKEN, or send the metadata "
            "'authorization: Bearer TOKEN'. If the server made its own, whoever started it gets "
            "it from `memindex token`",
        )
