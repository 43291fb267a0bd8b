"""Where a client connects, and how."""

import os
from dataclasses import dataclass, field, fields, replace
from typing import Any

import grpc

from memindex.base.access_tokens import PublishedToken
from memindex.base.addresses import Address
from memindex.base.arguments import parse_share
from memindex.errors import ArgumentError, ArgumentTypeError
from memindex.service.credentials import FilePath, find_token, read_pem

Metadata = tuple[tuple[str, str], ...]

_LONGEST_TIMEOUT = 1e9
"""gRPC takes a deadline that overflows its clock for one that has passed."""

_CHANNEL = (
    # A proxy meant for the web would get the token and the queries.
    ("grpc.enable_http_proxy", 0),
    ("grpc.max_receive_message_length", -1),
    ("grpc.use_local_subchannel_pool", 1),
    ("grpc.enable_retries", 0),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1000),
    ("grpc.min_reconnect_backoff_ms", 10_000),  # despite its name, how long to try to connect
    # Without pings, a call to a machine that has vanished would wait for ever.
    ("grpc.keepalive_time_ms", 10_000),
    ("grpc.keepalive_timeout_ms", 20_000),
    ("grpc.http2.ping_timeout_ms", 20_000),
    ("grpc.http2.max_pings_without_data", 0),
)


@dataclass(frozen=True)
class ClientOptions:
    """The keywords of `memindex.open` for an address. docs/serving.md describes them."""

    token: str | None = field(default=None, repr=False)
    token_file: FilePath | None = None
    tls_ca: FilePath | bytes | None = None
    tls_cert: FilePath | bytes | None = None
    tls_key: FilePath | bytes | None = field(default=None, repr=False)
    tls_name: str | None = None
    plaintext_token: bool = False
    timeout: float | None = None
    wait: float = 2
    retry_for: float = 60
    follow: bool = False
    subset: tuple[int, int] | None = None

    @classmethod
    def of(cls, keywords: dict[str, Any]) -> "ClientOptions":
        known = [option.name for option in fields(cls)]
        if unknown := keywords.keys() - known:
            raise ArgumentTypeError(
                f"{', '.join(sorted(unknown))}: a connection takes tokenizer, {', '.join(known)}"
            )
        options = cls(**keywords)
        for name in ("timeout", "wait", "retry_for"):
            seconds = getattr(options, name)
            if name == "timeout" and seconds is None:
                continue
            if not isinstance(seconds, int | float) or not seconds >= 0:
                raise ArgumentError(f"{name} is a number of seconds, not {seconds!r}")
        if not isinstance(options.token, str | None):
            raise ArgumentTypeError(f"token is a str, not {type(options.token).__name__}")
        return replace(
            options,
            timeout=options.timeout and min(options.timeout, _LONGEST_TIMEOUT),
            subset=None if options.subset is None else parse_share(options.subset, "subset"),
        )


def published_token(url: str, options: ClientOptions) -> PublishedToken | None:
    """The token that a server of this user made for that address, unless the caller names one."""
    is_named = options.token is not None or options.token_file is not None
    return None if is_named else PublishedToken.find(_address(url))


def open_channel(
    url: str, options: ClientOptions, own: PublishedToken | None
) -> tuple[grpc.Channel, Metadata]:
    """A channel, and the metadata for its calls."""
    address = _address(url)
    target = f"dns:///{own.address if own else address}"  # or a host "unix" would name a file
    token = own.token if own else find_token(options.token, options.token_file)
    metadata = (("authorization", f"Bearer {token}"),) if token else ()

    if url.lower().startswith("grpcs://"):
        key, certificate = _pem(options, "tls_key"), _pem(options, "tls_cert")
        if (key is None) != (certificate is None):
            raise ArgumentError("a client certificate needs both tls_cert and tls_key")
        credentials = grpc.ssl_channel_credentials(_pem(options, "tls_ca"), key, certificate)
        name = options.tls_name or (own and str(address))
        override = [("grpc.ssl_target_name_override", name)] if name else []
        return grpc.secure_channel(target, credentials, [*_CHANNEL, *override]), metadata

    if options.tls_ca or options.tls_cert or options.tls_key or options.tls_name:
        raise ArgumentError(f"{url} does not use TLS: write grpcs://{address}")
    allowed = options.plaintext_token or os.environ.get("MEMINDEX_PLAINTEXT_TOKEN") == "1"
    if token and not address.is_loopback and not allowed:
        raise ArgumentError(
            f"{url} would send the token unencrypted: use grpcs://, or allow that with "
            "plaintext_token=True or MEMINDEX_PLAINTEXT_TOKEN=1"
        )
    return grpc.insecure_channel(target, _CHANNEL), metadata


def _address(url: str) -> Address:
    return Address.parse(url.partition("://")[2].removesuffix("/"))


def _pem(options: ClientOptions, name: str) -> bytes | None:
    value = getattr(options, name) or os.environ.get(f"MEMINDEX_{name.upper()}") or None
    return value if value is None or isinstance(value, bytes) else read_pem(value)
