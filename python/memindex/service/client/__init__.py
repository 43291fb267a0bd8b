"""The clients. `connection` makes and repeats calls, and the others build on it."""

from memindex.service.client.remote import RemoteBackend, connect, open_remote

__all__ = ["RemoteBackend", "connect", "open_remote"]
