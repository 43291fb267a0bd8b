"""HOST:PORT, as servers listen on it and clients dial it."""

import ipaddress
import re
import socket
from typing import NamedTuple

from memindex.errors import ArgumentError

_HOST_AND_PORT = re.compile(r"(?:\[([0-9A-Fa-f:.]+)\]|([A-Za-z0-9._-]+)):([0-9]{1,5})")


class Address(NamedTuple):
    host: str
    port: int

    @classmethod
    def parse(cls, text: str) -> "Address":
        found = _HOST_AND_PORT.fullmatch(text.strip())
        if not found or int(found[3]) > 65535:
            raise ArgumentError(f"{text!r} is not HOST:PORT, as in 127.0.0.1:50051 or [::1]:50051")
        return cls(found[1] or found[2], int(found[3]))

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def is_loopback(self) -> bool:
        """Whether only this machine can be meant. Other names may resolve to anything."""
        try:
            return ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return self.host.lower() == "localhost"

    def resolve(self) -> list["Address"]:
        """The IP addresses that a client may take this to mean."""
        if self.host.lower() == "localhost":  # gRPC tries both, whatever /etc/hosts says
            return [Address("127.0.0.1", self.port), Address("::1", self.port)]
        found = socket.getaddrinfo(self.host.encode(), None, type=socket.SOCK_STREAM)
        hosts = [str(place[0]) for *_, place in found]
        return [Address(host, self.port) for host in dict.fromkeys(hosts)]
