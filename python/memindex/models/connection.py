"""JSON over HTTP to one API. Only the key and the request are sent, and only to that API."""

import http.client
import ipaddress
import json
import socket
import ssl
import time
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any, NamedTuple
from urllib import request as web
from urllib.parse import urlsplit

from memindex._core import __version__

_LONGEST_REPLY = 1 << 28
"""In bytes: far more than the longest answer that can be asked for."""


class Reply(NamedTuple):
    status: int
    body: Any
    """The JSON value, or else the text."""
    retry_after: float | None = None
    """The seconds that the server asks us to wait."""


class Connection:
    """Threads may share one. It follows no redirect, which would take the key elsewhere."""

    def __init__(self, url: str, key: str, timeout: float) -> None:
        self._url, self._timeout = url.rstrip("/"), timeout
        self._headers = {
            "Content-Type": "application/json",
            "User-Agent": f"memindex/{__version__}",
        } | ({"Authorization": f"Bearer {key}"} if key else {})
        parts = urlsplit(url)
        proxies = {} if _is_this_machine(parts.hostname or "") else web.getproxies()
        proxy = proxies.get(parts.scheme) or proxies.get("all")
        self._opener = web.OpenerDirector()
        self._opener.add_handler(web.ProxyHandler({parts.scheme: proxy} if proxy else {}))
        self._opener.add_handler(web.UnknownHandler())
        self._opener.add_handler(web.HTTPHandler())
        if parts.scheme == "https" or proxy:
            self._opener.add_handler(web.HTTPSHandler(context=ssl.create_default_context()))

    def send(self, path: str, body: Any = None) -> Reply:
        """GET, or with a `body` POST. An `OSError` means that no whole reply came."""
        data = None if body is None else json.dumps(body).encode()
        request = web.Request(f"{self._url}/{path}", data, self._headers)
        try:
            with self._opener.open(request, timeout=self._timeout) as reply:
                content = reply.read(_LONGEST_REPLY)
                if reply.length or reply.read(1):
                    raise ConnectionError("the reply is cut short, or is too long")
        except http.client.HTTPException as error:
            raise ConnectionError(f"the reply is not sound HTTP: {error!r}") from None
        value = content.decode(errors="replace")
        # Not orjson, which refuses the half of a character at which an answer can end.
        with suppress(ValueError, RecursionError):
            value = json.loads(value)
        if 300 <= reply.status < 400:
            value = f"it redirects to {reply.headers['Location']}"
        return Reply(reply.status, value, _retry_after(reply.headers))


def _is_this_machine(host: str) -> bool:
    """Servers often print their address as 0.0.0.0, and users copy it."""
    with suppress(OSError, ValueError):
        host = socket.inet_ntoa(socket.inet_aton(host))  # such as 127.1
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host.rstrip(".").rpartition(".")[2] == "localhost"
    address = getattr(address, "ipv4_mapped", None) or address
    return address.is_loopback or address.is_unspecified


def _retry_after(headers: Any) -> float | None:
    with suppress(TypeError, ValueError):
        return float(headers["retry-after-ms"]) / 1000
    with suppress(TypeError, ValueError):
        return float(headers["Retry-After"])
    with suppress(TypeError, ValueError, OverflowError):
        return float(parsedate_to_datetime(headers["Retry-After"]).timestamp() - time.time())
    return None
